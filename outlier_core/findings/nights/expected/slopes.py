"""The few other numbers that best explain a column within nights, each as it is or in logs."""

from typing import NamedTuple

import numpy as np

from outlier_core.findings.nights.expected.level_means import LEAST_GAIN, Lookup, quartile_scale
from outlier_core.findings.nights.expected.views import is_positive, magnitudes
from outlier_core.numerics.least_squares import solve
from outlier_core.numerics.robust import cauchy_weights, median_and_scale

_MOST_SLOPES, _MOST_CANDIDATES = 4, 24
_PAIR_GAIN = 0.3  # pairs are many, and some gain by chance
_PRESENT_SHARE = 0.7  # of rows in which a predictor must have a value
_FAR = 8  # scales from the centre, beyond which a value teaches nothing
_SHARED_ROWS = 0.75  # at least so many are left when rows with a far or missing value are dropped for all
_REWEIGHTINGS = 3
_NOTHING_LEFT = 1e-6  # of a column's variance: the rest is rounding


class Line(NamedTuple):
    values: np.ndarray
    predictors: list[str]
    scale: float = np.inf  # of its residuals


class Slopes:
    def __init__(self, numbers: dict[str, np.ndarray], night: np.ndarray, rows: np.ndarray) -> None:
        """`rows` are the earlier ones to fit."""
        self._night, self._rows = night, rows
        self._names: list[str] = []
        self._candidates: list[np.ndarray] = []
        self._centred: dict[Lookup | None, np.ndarray] = {}
        for name, values in numbers.items():
            sample = values[rows][np.isfinite(values[rows])]
            if len(sample) >= _PRESENT_SHARE * len(rows):
                forms = [values, magnitudes(values)] if is_positive(sample > 0) else [values]
                self._names += [name] * len(forms)
                self._candidates += forms
        # An exact rule stays exact only if all its columns are centred on the same rows.
        self._shared = np.ones(len(rows), bool)
        for near in sorted(
            (_near(one[rows])[1] for one in self._candidates), key=np.count_nonzero, reverse=True
        ):
            if np.mean(self._shared & near) > _SHARED_ROWS:
                self._shared &= near

    def line(self, name: str, y: np.ndarray, lookups: list[Lookup], reach: float) -> Line | None:
        """The best of those found as it is and within the levels of each of `lookups`.

        No residual counts for more than `reach`.
        """
        others = np.flatnonzero([other != name for other in self._names])
        if not len(others):
            return None
        names = np.array(self._names)[others]
        tried = [
            _forward_selection(
                self._centred_candidates(lookup)[others], names, self.centred(y, lookup), reach
            )
            for lookup in (None, *lookups)
        ]
        _, scale, chosen, slopes = min(tried, key=lambda one: one[0])
        if not len(chosen):
            return None
        values = slopes @ np.array([self._candidates[at] for at in others[chosen]])
        return Line(values, [self._names[at] for at in others[chosen]], scale)

    def associates(self, y: np.ndarray) -> set[str]:
        """The columns that each explain a fair share of y, which is by `centred`."""
        X = self._centred_candidates(None)
        shares = (X @ y) ** 2 / (np.einsum("ij,ij->i", X, X) * (y @ y))
        return {name for name, share in zip(self._names, shares, strict=True) if share > LEAST_GAIN}

    def centred(self, values: np.ndarray, lookup: Lookup | None = None) -> np.ndarray:
        """At `rows`, less their night's mean and their level's; NaN where missing or far out."""
        distances, near = _near(values[self._rows])
        present = near & self._shared
        left = np.where(present, distances, 0)
        for grouping in (self._night, lookup.codes, self._night) if lookup else (self._night,):
            codes = grouping[self._rows]
            left -= present * (np.bincount(codes, left) / np.maximum(np.bincount(codes, present), 1))[codes]
        return np.where(present, left, np.nan)

    def _centred_candidates(self, lookup: Lookup | None) -> np.ndarray:
        if lookup not in self._centred:
            centred = [self.centred(one, lookup) for one in self._candidates]
            self._centred[lookup] = np.nan_to_num(np.reshape(centred, (len(centred), len(self._rows))))
        return self._centred[lookup]


def _near(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values less their median, and which are not far from it."""
    centre, scale = median_and_scale(values[np.isfinite(values)])
    return values - centre, np.abs(values - centre) <= _FAR * scale


def _forward_selection(
    X: np.ndarray, names: np.ndarray, y: np.ndarray, reach: float
) -> tuple[float, float, np.ndarray, np.ndarray]:
    """The residuals' mean size up to `reach`, their scale, the chosen of X (candidates, rows), the slopes."""
    present = np.isfinite(y)
    closeness = np.nan_to_num(np.abs(X @ np.nan_to_num(y)) / np.sqrt(np.einsum("ij,ij->i", X, X)))
    closest = np.sort(np.argsort(-closeness)[:_MOST_CANDIDATES])
    X, y = X[closest][:, present], y[present]
    A, residuals = np.vstack([X, y]), y
    for _ in range(_REWEIGHTINGS):
        scale = max(quartile_scale(residuals), _NOTHING_LEFT * reach)
        gram = (A * cauchy_weights(residuals, scale)) @ A.T
        chosen = _greedy(gram, names[closest])
        if not chosen:
            return np.inf, np.inf, np.zeros(0, int), np.zeros(0)
        slopes = solve(gram[np.ix_(chosen, chosen)], gram[-1, chosen])
        residuals = y - slopes @ X[chosen]
    return (
        float(np.minimum(np.abs(residuals), reach).mean()),
        quartile_scale(residuals),
        closest[chosen],
        slopes,
    )


def _greedy(gram: np.ndarray, names: np.ndarray) -> list[int]:
    """The rows that, one after another, explain the most of the last. Each is swept out as it is chosen.

    A column is taken in one form only: in two it would bend, and go wild beyond the values that it has seen.
    """
    is_free = np.ones(len(names), bool)
    left = gram
    chosen: list[int] = []
    while len(chosen) < _MOST_SLOPES and left[-1, -1] > _NOTHING_LEFT * gram[-1, -1]:
        variances = left.diagonal()[:-1]
        is_free &= variances > _NOTHING_LEFT * gram.diagonal()[:-1]
        gains = np.where(is_free, left[-1, :-1] ** 2 / variances, 0)
        at = int(np.argmax(gains))
        if gains[at] < LEAST_GAIN * left[-1, -1]:
            at = -1 if chosen else _first_of_pair(left)
        if at < 0:
            break
        chosen.append(at)
        is_free &= names != names[at]
        left = left - np.outer(left[at], left[at]) / left[at, at]
    return _without_redundant(gram, chosen, max(LEAST_GAIN * left[-1, -1], _NOTHING_LEFT * gram[-1, -1]))


def _without_redundant(gram: np.ndarray, chosen: list[int], least: float) -> list[int]:
    """An early choice may add less than `least` to the later ones, and would then be blamed for nothing."""
    if len(chosen) < 2:
        return chosen
    sizes = np.sqrt(gram.diagonal()[chosen])
    inverse = np.linalg.pinv(gram[np.ix_(chosen, chosen)] / np.outer(sizes, sizes), hermitian=True)
    added = (inverse @ (gram[-1, chosen] / sizes)) ** 2 / inverse.diagonal()
    weakest = chosen[int(np.argmin(added))]
    return chosen if added.min() >= least else [at for at in chosen if at != weakest]


def _first_of_pair(gram: np.ndarray) -> int:
    """One of two rows that explain the last only together, as two balances do their difference; or -1."""
    sizes = np.sqrt(gram.diagonal())
    correlations = gram / np.outer(sizes, sizes)
    between, own = correlations[:-1, :-1], correlations[-1, :-1]
    free = 1 - between**2
    gains = np.where(free > _NOTHING_LEFT, (own - between * own[:, None]) ** 2 / free, 0)
    return int(np.argmax(gains.max(axis=1))) if gains.max() > _PAIR_GAIN else -1
