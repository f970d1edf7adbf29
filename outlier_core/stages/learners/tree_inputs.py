"""Features as trees take them: missing values stay missing, and a category is one column."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from outlier_core.columns.features import Features, Key
from outlier_core.stages.learners.design import COMMON_ROWS, Term
from outlier_core.stages.learners.levels import level_medians


@dataclass(frozen=True)
class TreeInputs:
    terms: tuple[Term, ...]
    ranks: dict[Key, np.ndarray]  # (levels + 1,): a common level's median target; NaN for the others
    grids: np.ndarray  # (terms, points): each term's quantiles, about as close together as trees can split
    edge_z: float = 3.0  # a row at a step may be off by the step's height, which counts as this many scales

    @classmethod
    def learn(cls, terms: tuple[Term, ...], features: Features, z: np.ndarray) -> "TreeInputs":
        ranks = {}
        for key, codes in features.codes.items():
            medians, counts = level_medians(codes, z, features.n_levels[key])
            common = counts >= COMMON_ROWS
            if common.any():
                order = np.argsort(np.argsort(medians, kind="stable"))
                ranks[key] = np.r_[np.where(common, order, np.nan), np.nan]
        points = int(np.clip(len(z) // 6, 10, 200))
        some = cls(terms, {}, np.empty(0)).matrix(features.thinned(8000))
        present = np.count_nonzero(~np.isnan(some), axis=0)
        positions = (np.linspace(0, 1, points)[:, None] * np.maximum(present - 1, 0)).astype(int)
        return cls(terms, ranks, np.take_along_axis(np.sort(some, axis=0), positions, axis=0).T)

    @property
    def keys(self) -> list[Key]:
        return [*(term.key for term in self.terms), *self.ranks]

    def matrix(self, features: Features, *more: np.ndarray) -> np.ndarray:
        """(n, p) float32, with the columns `more` last."""
        X = np.zeros((len(self.keys) + len(more) or 1, features.n_rows), np.float32)  # XGBoost needs a column
        columns = iter(X)
        for term, column in zip(self.terms, columns, strict=False):
            column[:] = np.clip((term.values(features) - term.center) / term.scale, -1e30, 1e30)
        for (key, ranks), column in zip(self.ranks.items(), columns, strict=False):
            column[:] = ranks[np.minimum(features.codes[key], len(ranks) - 1)]  # as UNSEEN, if added since
        for values, column in zip(more, columns, strict=False):
            column[:] = values
        return np.ascontiguousarray(X.T)

    def edge_variance(self, X: np.ndarray, predict: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Trees place a step only to within a few rows. Nudging the features shows which rows lie at one."""
        down, up = X.copy(), X.copy()
        for j, grid in enumerate(self.grids):
            left, right = np.searchsorted(grid, X[:, j], "left"), np.searchsorted(grid, X[:, j], "right")
            free = (right - left < 2) & ~np.isnan(X[:, j])  # a value that many rows share is known exactly
            down[free, j] = np.minimum(grid[np.maximum(left[free] - 2, 0)], X[free, j])
            up[free, j] = np.maximum(grid[np.minimum(right[free] + 1, len(grid) - 1)], X[free, j])
        here = predict(X)
        return np.maximum((predict(down) - here) ** 2, (predict(up) - here) ** 2) / self.edge_z**2
