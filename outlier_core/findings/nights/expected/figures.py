"""A view's residuals, summed up for each group of rows."""

from functools import cached_property

import numpy as np

from outlier_core.findings.nights.expected.views import View
from outlier_core.findings.nights.parts.groups import Groups, moments_of, spreads_of
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.parts.stack import LEAST_ROWS
from outlier_core.findings.nights.signals.signal import Signal
from outlier_core.numerics.robust import thinned

_MIDDLE_ERROR = 1.2  # the standard error of a normal's middle slice, over that of its mean
_ANGLE_ERROR = 0.8  # times 1 / sqrt(n): between that of no correlation, 1, and that of a strong one
_LEAST_SPREAD = 0.25  # of the usual scale: a few rows may agree by chance
_WILDEST = 0.02  # of the values at each end, which could make a correlation by themselves
_SEASON = 2  # least changes: if the rest of the night has moved further, it is at fault too
_PROBE_ROWS = 2000


class Figures:
    """Each is a (nights, parts) array."""

    def __init__(self, view: View, groups: Groups) -> None:
        self.view, self.groups = view, groups
        self.slices, self.counts = groups.slices(view.residuals, view.order)
        self.levels = self.slices[1]
        self.spreads = spreads_of(self.slices)
        usual = np.nansum(self.spreads[:-1] * self.counts[:-1], axis=0) / self.counts[:-1].sum(axis=0)
        self.noise = (
            _MIDDLE_ERROR * np.fmax(np.fmin(usual, 2 * view.scale), view.scale / 2) / np.sqrt(self.counts)
        )

    @cached_property
    def contrasts(self) -> np.ndarray:
        """Each part's level less that of the night's other parts, which the season moves too."""
        counts = self.counts
        middle = np.maximum((counts > 0).sum(axis=0) // 2 - 1, 0)
        usual = np.sort(self.levels, axis=0)[middle, np.arange(len(middle))]
        sums = np.nan_to_num(self.levels - usual) * counts  # less `usual`, or the mix of parts would move it
        rest = counts.sum(axis=1, keepdims=True) - counts
        others = (sums.sum(axis=1, keepdims=True) - sums) / rest
        return np.where(rest >= LEAST_ROWS, self.levels - others, np.nan)

    @cached_property
    def log_spreads(self) -> np.ndarray:
        return np.log(np.maximum(self.spreads, _LEAST_SPREAD * self.view.scale))

    @property
    def spread_noise(self) -> np.ndarray:
        return 1 / np.sqrt(self.counts)


def expected_tonight(scope: Scope, view: View, signal: Signal) -> tuple[np.ndarray, float]:
    """What tonight's rows should hold if they were in the signal's part; and how far all may miss that."""
    stack = scope.stack
    part, rest = (Figures(view, Groups.of_rows(stack, rows)) for rows in (signal.rows, ~signal.rows))
    own, season = (scope.beside(one.levels, one.noise, 0, signal.step.onset) for one in (part, rest))
    expected = view.expected[stack.tonight] + (own.usual if own else 0)
    if season and abs(season.change) < _SEASON * view.least_change:
        expected = expected + season.change
    return expected, own.scale if own else 0


def correlation_angles(groups: Groups, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The arcsine of each group's correlation, and its sampling error.

    Fisher's z would make much of the honest difference between 0.99 and 0.999.
    """
    correlations, counts = groups.correlations(moments)
    return np.arcsin(np.clip(correlations, -1, 1)), _ANGLE_ERROR / np.sqrt(counts)


def fit_moments(view: View) -> np.ndarray:
    """Of the values and what is expected of them, with the few wildest drawn in."""
    sample = view.values[thinned(view.order, _PROBE_ROWS)]
    low, high = np.quantile(sample, [_WILDEST, 1 - _WILDEST]) + np.array([-1, 1]) * view.spread / 2
    return moments_of(*(np.clip(one, low, high) - view.centre for one in (view.values, view.expected)))
