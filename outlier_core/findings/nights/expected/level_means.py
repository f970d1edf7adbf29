"""A column less the means of its rows' levels, in the few categories that explain the most.

The means are taken within nights, so that what moves a whole night stays in the residuals. Tonight teaches
nothing, and no night is judged by means that it had a part in.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from outlier_core.columns.times import DAY, HOUR
from outlier_core.findings.nights.expected.habits import followed
from outlier_core.findings.nights.parts.groups import Groups, ordering
from outlier_core.findings.nights.parts.stack import Stack
from outlier_core.numerics.robust import cauchy_weights, median

LEAST_GAIN = 0.06  # the share of what is left unexplained that one more predictor must explain
_DECISIVE = 0.5  # with more, as of a product on its price, the rows of a new level cannot be judged
_OWN_VALUES = 0.4  # of a column's scale, which levels with values of their own leave at most
_MOST_LOOKUPS = 3
_RECURRING_SHARE = 0.4  # of rows whose level is seen on another night too, in a category worth looking up
_SOME_MISSING = 0.05  # with so many gaps and so many values, whether there is one may say the most
_LEAST_SCALE = 1e-3  # of the values' spread: less is rounding
_REACH = 4  # scales, beyond which a residual counts no more in the choice of a category
_QUARTILE_Z = 1.15  # three quarters of a normal lie within it
_NO_WEIGHT = 1e-9  # what rounding leaves of a level that no other night has
_REWEIGHTINGS = 2
_SPARSE = 4  # codes to a row, beyond which counting them costs more than numbering them anew


@dataclass(frozen=True, eq=False)
class Lookup:
    column: str
    codes: np.ndarray  # from 0, with missing as a level
    night: np.ndarray

    @cached_property
    def pairs(self) -> np.ndarray:
        """A code for each level in each night."""
        pairs = self.night * (self.codes.max() + 1) + self.codes
        return np.unique(pairs, return_inverse=True)[1] if pairs.max() > _SPARSE * len(pairs) else pairs


@dataclass(frozen=True)
class Fit:
    uncentred: np.ndarray  # the residuals, before their usual level is taken off
    centres: np.ndarray  # for each row, its night's middle one
    usual: float
    lookups: tuple[Lookup, ...]
    scale: float
    outdated: np.ndarray | None = None  # as in `Followed`

    @property
    def residuals(self) -> np.ndarray:
        return self.uncentred - self.usual


def quartile_scale(residuals: np.ndarray) -> float:
    """By the upper quartile of their sizes, since most residuals of a price are exactly zero."""
    sizes = np.abs(residuals[np.isfinite(residuals)])
    at = 3 * len(sizes) // 4
    return float(np.partition(sizes, at)[at] / _QUARTILE_Z) if len(sizes) else np.inf


class LevelMeans:
    def __init__(self, stack: Stack, rows: np.ndarray) -> None:
        """`rows` are some of the nights' that teach, on which categories are chosen and scales measured."""
        self._stack, self._rows, self._nights = stack, rows, Groups.nights(stack)
        self._earlier = stack.night <= stack.night[rows[-1]]
        every = (Lookup(name, codes, stack.night) for name, codes in self._codings())
        self.lookups = [lookup for lookup in every if lookup.column in stack.keys or self._recurs(lookup)]

    def fit(self, y: np.ndarray, lookups: Sequence[Lookup], spread: float) -> Fit:
        least, left_over = _LEAST_SCALE * spread, list(lookups)
        fit = plain = self._fit_of(y, (), least)
        while left_over and len(fit.lookups) < _MOST_LOOKUPS and fit.scale > least:
            within = fit.uncentred - fit.centres
            bounded = np.clip(np.nan_to_num(within[self._rows]), -_REACH * fit.scale, _REACH * fit.scale)
            gains = [self.gain(lookup, bounded) for lookup in left_over]
            if max(gains) < LEAST_GAIN:
                break
            lookup = left_over.pop(int(np.argmax(gains)))
            means = self._means(lookup, within, least)
            if fit.lookups or max(gains) <= _DECISIVE:
                means = np.nan_to_num(means)
            tried = self._fit_of(fit.uncentred - means, (*fit.lookups, lookup), least)
            if tried.scale > fit.scale:
                break
            fit = tried
        return self._with_habit(fit, _OWN_VALUES * plain.scale, least) if fit.lookups else fit

    def _with_habit(self, fit: Fit, tight: float, least: float) -> Fit:
        """Only levels that each have a value of their own, within `tight`, can be seen to change it."""
        first = fit.lookups[0]
        if first.column in self._stack.times or fit.scale > 2 * tight:
            return fit
        if not (habit := followed(self._stack, first.codes, fit.uncentred, least)):
            return fit
        tried = self._fit_of(fit.uncentred - habit.moves, fit.lookups, least)
        return replace(tried, outdated=habit.outdated) if tried.scale < tight else fit

    def _fit_of(self, residuals: np.ndarray, lookups: tuple[Lookup, ...], least: float) -> Fit:
        centres = self._centres(residuals)
        scale = max(quartile_scale(residuals[self._rows] - centres[self._rows]), least)
        return Fit(residuals, centres, median(centres[self._rows]), lookups, scale)

    def gain(self, lookup: Lookup, y: np.ndarray) -> float:
        """The share of the variance of y, at `rows`, that level means explain beyond what chance would."""
        codes, y = lookup.codes[self._rows], y - y.mean()
        counts, total = np.bincount(codes), y @ y
        within = total - np.sum(np.bincount(codes, y) ** 2 / np.maximum(counts, 1))
        return 1 - within / max(len(y) - np.count_nonzero(counts), 1) / (total / len(y)) if total else 0

    def _centres(self, y: np.ndarray) -> np.ndarray:
        """For each row, its night's middle value."""
        middles = self._nights.slices(y, self._rows[ordering(y[self._rows])])[0][1, :, 0]
        present = np.isfinite(middles)
        return np.where(present, middles, np.median(middles[present]) if present.any() else 0)[
            self._stack.night
        ]

    def _means(self, lookup: Lookup, y: np.ndarray, least: float) -> np.ndarray:
        """For each row, its level's robust mean on the other nights."""
        codes, filled, teaching = lookup.codes, np.nan_to_num(y), self._earlier & np.isfinite(y)

        def weighed(residuals: np.ndarray) -> np.ndarray:
            scale = max(quartile_scale(residuals[self._rows]), least)
            return np.where(teaching, cauchy_weights(residuals, scale), 0)

        def on_other_nights(values: np.ndarray) -> np.ndarray:
            return np.bincount(codes, values)[codes] - np.bincount(lookup.pairs, values)[lookup.pairs]

        weights = weighed(y)
        for _ in range(_REWEIGHTINGS):
            weights = weighed(y - (np.bincount(codes, weights * filled) / np.bincount(codes, weights))[codes])
        weight = on_other_nights(weights)
        return np.where(weight > _NO_WEIGHT, on_other_nights(weights * filled) / weight, np.nan)

    def _codings(self) -> list[tuple[str, np.ndarray]]:
        """Categories, small whole numbers, hours of the day, and whether a category has a value."""
        stack = self._stack
        every = stack.categories | stack.codes | stack.keys
        codings = [
            (name, np.where(stack.usable(name), levels.codes + 1, 0)) for name, levels in every.items()
        ]
        codings += [(name, np.nan_to_num(one % DAY // HOUR).astype(int)) for name, one in stack.times.items()]
        for name, levels in stack.categories.items():
            if _SOME_MISSING < np.mean(levels.codes[self._rows] < 0) < 1 - _SOME_MISSING:
                codings.append((name, (levels.codes < 0).astype(int)))
        return codings

    def _recurs(self, lookup: Lookup) -> bool:
        codes, pairs = lookup.codes, lookup.pairs
        on_other_nights = np.bincount(codes)[codes[self._rows]] > np.bincount(pairs)[pairs[self._rows]]
        return bool(on_other_nights.mean() >= _RECURRING_SHARE and np.ptp(codes[self._rows]))
