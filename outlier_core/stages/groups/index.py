"""Which group a row belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from outlier_core.columns.features import UNSEEN, Features
from outlier_core.errors import InputError
from outlier_core.numerics.hashing import GOLDEN
from outlier_core.sources.names import listed

MAX_GROUPS = 50_000


@dataclass(frozen=True)
class GroupIndex:
    """Groups are numbered from the largest in the sample to the smallest."""

    names: tuple[str, ...]
    hashes: np.ndarray  # sorted
    numbers: np.ndarray  # of the group with each hash

    @classmethod
    def learn(cls, names: tuple[str, ...], features: Features) -> "GroupIndex":
        hashes, counts = np.unique(_hashes(names, features), return_counts=True)
        if len(hashes) > MAX_GROUPS:
            raise InputError(
                f"group_by {listed(names)} makes more than {MAX_GROUPS:,} groups, which is the limit."
            )
        return cls(names, hashes, np.argsort(np.argsort(-counts, kind="stable")))

    def of(self, features: Features) -> np.ndarray:
        """Each row's group, or UNSEEN."""
        hashes = _hashes(self.names, features)
        found = np.minimum(np.searchsorted(self.hashes, hashes), len(self.hashes) - 1)
        return np.where(self.hashes[found] == hashes, self.numbers[found], UNSEEN)


def _hashes(names: Sequence[str], features: Features) -> np.ndarray:
    hashes = np.zeros(features.n_rows, np.uint64)
    for name in names:
        hashes = hashes * GOLDEN + features.codes[name, ""].astype(np.uint64)
    return hashes


def rows_by_label(labels: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each label with the positions that have it, ascending."""
    order = np.argsort(labels, kind="stable")
    present, starts = np.unique(labels[order], return_index=True)
    return list(zip(present.tolist(), np.split(order, starts[1:]), strict=False))
