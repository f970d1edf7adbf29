"""Features as a matrix for linear and kernel models: centred, scaled, filled in and one-hot."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from outlier_core.columns.features import Features, Key
from outlier_core.numerics.broken_line import broken_line
from outlier_core.numerics.robust import median_and_scale, thinned
from outlier_core.numerics.surfaces import surface
from outlier_core.numerics.transform import LEAST_LOGGED_RATIO

COMMON_ROWS = 10  # in the default method, a level with fewer rows is rare: it gets no column or split
_MANY_LEVELS = 200
_ODD_ZEROS = 0.005  # of a feature's values, that its log may take for missing
LARGEST = 1e12  # standardised values are capped here, so that their squares add up without overflow


@dataclass(frozen=True)
class Term:
    """A numeric column of the matrix."""

    key: Key
    center: float = 0.0  # the median, which also stands in for missing values
    scale: float = 1.0
    knot: float = 0.0  # if not 0, the term is the feature's log; it is missing below the knot
    times: Key | None = None  # if given, the term is the product of two features
    curve: tuple[tuple[float, ...], ...] = ()  # if given, the term is the broken line through these xs and ys
    # With `times` too, `curve` holds a grid for each feature and the heights of a surface, row by row.

    @property
    def derived(self) -> bool:
        """Whether the design has this term besides its feature's own."""
        return bool(self.times or self.curve)

    def columns(self) -> set[str]:
        return {self.key[0], (self.times or self.key)[0]}

    def values(self, features: Features) -> np.ndarray:
        values = features.numbers[self.key]
        if self.knot:
            values = np.log(np.where(values > self.knot, values, np.nan))
        if self.times and self.curve:
            return surface(values, features.numbers[self.times], *map(np.array, self.curve))
        if self.times:
            return values * features.numbers[self.times]
        return broken_line(values, *self.curve) if self.curve else values

    def standardised(self, features: Features) -> "Term | None":
        """None if the term is constant."""
        values = self.values(features)
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        if not low < high:
            return None
        some = thinned(values, 2000)
        center, scale = median_and_scale(
            some[~np.isnan(some)] if some.size > np.isnan(some).sum() else np.r_[low]
        )
        return replace(self, center=center, scale=scale or float(high - low))


@dataclass(frozen=True)
class Design:
    """The matrix has a column for each of `terms`, then of `gaps`, then of `levels`."""

    terms: tuple[Term, ...]
    gaps: tuple[Key, ...]  # numbers that also get a column which is 1 where they are missing
    levels: tuple[tuple[Key, int], ...]  # a category's commonest level gets no column

    @classmethod
    def learn(
        cls, features: Features, least_rows: int = 1, most_levels: int = 1000, least_share: float = 0.0
    ) -> "Design":
        """A level or a gap gets a column if `least_rows` have it; the commonest `most_levels` do in all.

        Among very many levels, one also needs `least_share` of the rows.
        """
        terms = [term for key in features.numbers if (term := Term(key).standardised(features))]
        gaps = [
            key
            for key, values in features.numbers.items()
            if least_rows <= np.count_nonzero(np.isnan(values)) <= len(values) - least_rows
        ]
        ranked = []
        for key, codes in features.codes.items():
            counts = np.bincount(codes[codes >= 0])
            common = np.argsort(-counts, kind="stable")[1 : most_levels + 1]
            least = max(least_rows, least_share * len(codes)) if len(counts) > _MANY_LEVELS else least_rows
            ranked += [(-counts[code], key, int(code)) for code in common if counts[code] >= least]
        levels = sorted((key, code) for _, key, code in sorted(ranked)[:most_levels])
        return cls(tuple(terms), tuple(gaps), tuple(levels))

    @property
    def keys(self) -> list[Key]:
        """The feature behind each column of the matrix."""
        return [*(term.key for term in self.terms), *self.gaps, *(key for key, _ in self.levels)]

    def columns(self) -> set[str]:
        return {name for name, _ in self.keys}.union(*(term.columns() for term in self.terms))

    def only(self, keep: np.ndarray) -> "Design":
        """The design of the matrix columns where `keep` is True."""
        terms, gaps, levels = np.split(keep, np.cumsum([len(self.terms), len(self.gaps)]))
        return Design(
            tuple(compress(self.terms, terms)),
            tuple(compress(self.gaps, gaps)),
            tuple(compress(self.levels, levels)),
        )

    def logged(self, features: Features) -> "Design":
        """With the log of each feature that is positive, but for the odd zero, and varies by half or more."""
        terms = list(self.terms)
        for j, term in enumerate(terms):
            values = thinned(features.numbers[term.key], 2000)
            if np.count_nonzero(values <= 0) <= _ODD_ZEROS * len(values):
                values = np.sort(values[values > 0])
                if (
                    len(values)
                    and values[-1 - len(values) // 50] > LEAST_LOGGED_RATIO * values[len(values) // 50]
                ):
                    terms[j] = Term(term.key, knot=float(values[0]) * 1e-6).standardised(features) or term
        return replace(self, terms=tuple(terms))

    def matrix(self, features: Features, intercept: bool = False) -> np.ndarray:
        """(n, p), in column order. With `intercept`, a column of ones comes first."""
        X = np.empty((intercept + len(self.keys), features.n_rows))
        X[:intercept] = 1
        columns = iter(X[intercept:])
        for term, column in zip(self.terms, columns, strict=False):
            np.subtract(term.values(features), term.center, out=column)
            column /= term.scale
            if not column @ column < LARGEST**2:
                column[np.isnan(column)] = 0
                np.clip(column, -LARGEST, LARGEST, out=column)
        for key, column in zip(self.gaps, columns, strict=False):
            column[:] = np.isnan(features.numbers[key])
        for (key, code), column in zip(self.levels, columns, strict=False):
            column[:] = features.codes[key] == code
        return X.T
