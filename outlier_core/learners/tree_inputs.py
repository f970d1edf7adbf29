"""Features as trees take them: missing values stay missing, and a category is one column."""

from dataclasses import dataclass

import numpy as np

from outlier_core.features.table import Features, Key
from outlier_core.learners.design import Term
from outlier_core.learners.levels import level_medians

_LEAST_ROWS = 10


@dataclass(frozen=True)
class TreeInputs:
    terms: tuple[Term, ...]
    ranks: dict[Key, np.ndarray]  # (levels + 1,): a common level's median target; NaN for the others

    @classmethod
    def learn(cls, terms: tuple[Term, ...], features: Features, z: np.ndarray) -> "TreeInputs":
        ranks = {}
        for key, codes in features.codes.items():
            medians, counts = level_medians(codes, z, features.n_levels[key])
            common = counts >= _LEAST_ROWS
            if common.any():
                order = np.argsort(np.argsort(medians, kind="stable"))
                ranks[key] = np.r_[np.where(common, order, np.nan), np.nan]
        return cls(terms, ranks)

    @property
    def keys(self) -> list[Key]:
        return [*(term.key for term in self.terms), *self.ranks]

    def matrix(self, features: Features, *more: np.ndarray) -> np.ndarray:
        """(n, p) float32, with the columns `more` last."""
        X = np.empty((len(self.keys) + len(more), features.n_rows), np.float32)
        columns = iter(X)
        for term, column in zip(self.terms, columns, strict=False):
            column[:] = np.clip((term.values(features) - term.center) / term.scale, -1e30, 1e30)
        for (key, ranks), column in zip(self.ranks.items(), columns, strict=False):
            column[:] = ranks[features.codes[key]]
        for values, column in zip(more, columns, strict=False):
            column[:] = values
        return np.ascontiguousarray(X.T)
