"""Features as a matrix for linear and kernel models: centred, scaled, filled in and one-hot."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from outlier_core.features.table import Features, Key
from outlier_core.robust import median_and_scale, thinned

_LARGEST = 1e12  # standardised values are capped here, so that their squares add up without overflow


@dataclass(frozen=True)
class Design:
    """The matrix has a column for each of `numbers`, then of `gaps`, then of `levels`."""

    numbers: tuple[Key, ...]
    center: np.ndarray  # the median, which also stands in for missing values
    scale: np.ndarray
    gaps: tuple[Key, ...]  # numbers that also get a column which is 1 where they are missing
    levels: tuple[tuple[Key, int], ...]  # a category's commonest level gets no column

    @classmethod
    def learn(cls, features: Features, least_rows: int = 1, most_levels: int = 1000) -> "Design":
        """A level or a gap gets a column if `least_rows` have it; the commonest `most_levels` do in all."""
        numbers, gaps, stats = [], [], []
        for key, values in features.numbers.items():
            missing = np.isnan(values)
            present = values[~missing] if missing.any() else values
            if least_rows <= len(values) - len(present) <= len(values) - least_rows:
                gaps.append(key)
            if len(present) and present.min() < present.max():
                center, scale = median_and_scale(thinned(present, 4000))
                numbers.append(key)
                stats.append((center, scale or float(np.abs(present - center).max())))
        ranked = []
        for key, codes in features.codes.items():
            counts = np.bincount(codes[codes >= 0])
            common = np.argsort(-counts, kind="stable")[1 : most_levels + 1]
            ranked += [(-counts[code], key, int(code)) for code in common if counts[code] >= least_rows]
        levels = sorted((key, code) for _, key, code in sorted(ranked)[:most_levels])
        centers, scales = np.reshape(stats, (-1, 2)).T
        return cls(tuple(numbers), centers, scales, tuple(gaps), tuple(levels))

    @property
    def keys(self) -> list[Key]:
        """The feature behind each column of the matrix."""
        return [*self.numbers, *self.gaps, *(key for key, _ in self.levels)]

    def columns(self) -> set[str]:
        return {name for name, _ in self.keys}

    def only(self, keep: np.ndarray) -> "Design":
        """The design of the matrix columns where `keep` is True."""
        numbers, gaps, levels = np.split(keep, np.cumsum([len(self.numbers), len(self.gaps)]))
        return Design(
            tuple(compress(self.numbers, numbers)),
            self.center[numbers],
            self.scale[numbers],
            tuple(compress(self.gaps, gaps)),
            tuple(compress(self.levels, levels)),
        )

    def matrix(self, features: Features) -> np.ndarray:
        """(n, p), in column order, with no intercept."""
        X = np.empty((len(self.keys), features.n_rows))
        columns = iter(X)
        for key, center, scale, column in zip(self.numbers, self.center, self.scale, columns, strict=False):
            np.subtract(features.numbers[key], center, out=column)
            column /= scale
            if not column @ column < _LARGEST**2:
                np.clip(np.nan_to_num(column), -_LARGEST, _LARGEST, out=column)
        for key, column in zip(self.gaps, columns, strict=False):
            column[:] = np.isnan(features.numbers[key])
        for (key, code), column in zip(self.levels, columns, strict=False):
            column[:] = features.codes[key] == code
        return X.T
