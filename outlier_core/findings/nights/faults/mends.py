"""The factor or the offset that brings a part's values back to what was expected of them."""

from typing import NamedTuple

import numpy as np

from outlier_core.findings.nights.expected.figures import expected_tonight
from outlier_core.findings.nights.expected.views import LOOSE, View
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.signals.signal import Signal
from outlier_core.numerics.factors import round_factor
from outlier_core.numerics.robust import MAD_TO_SIGMA, median

_NIGHTLY_ERROR = 0.3  # of the residuals' scale, by which all of a night's rows may be off together
_EXACT, _ROUNDING = 0.015, 0.04  # a factor is taken for a round one within this, plus this share of its log
_MENDED = 2.5  # times the usual residual, within which a mend has brought the values back
_EXACT_FIT = 1.2  # scales: the median residual of sound rows is two thirds of one
_NEGLIGIBLE = 0.05  # of the least change that counts: less is rounding
_LEAST_FACTOR, _NEAR_ONE_ODDS = 0.1, 3  # one nearer to 1, as of a latitude, must beat the offset by so much
_FACTOR_ODDS = 0.75  # a factor is the commoner fault, and is named unless an offset leaves less than this
_SLIGHT = 0.8  # of the least change, since a move is measured here in another way than it was found


class Mend(NamedTuple):
    factor: float | None
    offset: float | None
    is_exact: bool  # whether it leaves the rows fitting as well as ever
    is_slight: bool  # whether it is too small to be a fault, as a rise in prices is
    typical: float  # of the values as they came
    view: View

    @property
    def usual(self) -> float:
        return (self.typical - (self.offset or 0)) / (self.factor or 1)


def best_mend(scope: Scope, views: list[View], signal: Signal) -> Mend | None:
    """By the closest of a column's views in which the signal's part has moved."""
    shown = shown_view(views, signal)
    if not (moved := _Moved.of(scope, shown, signal)):
        return None
    for view in views:
        closer = view.logs == shown.logs and view.scale < moved.view.scale and _Moved.of(scope, view, signal)
        # Columns that went wrong together still fit one another.
        if closer and 2 * len(closer.observed) >= len(moved.observed) and 2 * closer.misfit >= moved.move:
            moved = closer
    return moved.mend(has_moved=signal.figure == "level")


def shown_view(views: list[View], signal: Signal) -> View:
    return (
        signal.view if signal.view and signal.view in views else min(views, key=lambda one: one.unexplained)
    )


class _Moved(NamedTuple):
    view: View
    observed: np.ndarray  # as they came
    expected: np.ndarray  # on the view's scale

    @classmethod
    def of(cls, scope: Scope, view: View, signal: Signal) -> "_Moved | None":
        tonight = scope.stack.tonight
        observed = scope.stack.numbers[view.column][tonight][signal.rows[tonight]]
        expected = expected_tonight(scope, view, signal)[0][signal.rows[tonight]]
        both = np.isfinite(expected + view.scaled(observed)) & (view.natural(expected) != 0)
        return cls(view, observed[both], expected[both]) if both.any() else None

    @property
    def move(self) -> float:
        return abs(median(self.view.scaled(self.observed) - self.expected))

    @property
    def misfit(self) -> float:
        return self._left(self.observed)

    def _left(self, values: np.ndarray) -> float:
        return median(np.nan_to_num(np.abs(self.view.scaled(values) - self.expected), nan=np.inf))

    def mend(self, has_moved: bool) -> Mend | None:
        view, usual = self.view, self.view.natural(self.expected)
        observed = np.abs(self.observed) if view.logs else self.observed
        factor, offset = median(observed / usual), median(observed - usual)
        by_factor, by_offset = self._left(observed / factor), self._left(observed - offset)
        # Squeezing the values together leaves small residuals, and mends nothing.
        if view.unexplained > LOOSE:
            sound = view.scale / MAD_TO_SIGMA
            by_factor, by_offset = (max(one, np.divide(sound**2, one)) for one in (by_factor, by_offset))
        left, close = min(by_factor, by_offset), _MENDED * view.scale
        is_mended = left < min(close, self.misfit / 2) and self.misfit > view.scale
        is_eased = has_moved and self.move > view.least_change / 2 and left < max(2 * close, self.misfit / 2)
        if not (is_mended or is_eased):
            return None
        enough = max(_EXACT_FIT * view.scale, _NEGLIGIBLE * view.least_change)
        is_slight, typical = self.move < _SLIGHT * view.least_change, median(self.observed)
        known = self._rounded(factor)
        odds = _FACTOR_ODDS if view.logs or known else 1
        if abs(factor - 1) < _LEAST_FACTOR:
            odds = _NEAR_ONE_ODDS
        if factor and odds * by_factor <= by_offset:
            return Mend(known or factor, None, by_factor < enough, is_slight, typical, view)
        return Mend(None, offset, by_offset < enough, is_slight, typical, view)

    def _rounded(self, factor: float) -> float | None:
        error = self.view.scale * (1 / np.sqrt(len(self.observed)) + _NIGHTLY_ERROR)
        tolerance = 2 * error / (1 if self.view.logs else np.abs(np.median(self.expected)))
        return round_factor(factor, np.clip(tolerance, _EXACT, _EXACT + _ROUNDING * abs(np.log(abs(factor)))))
