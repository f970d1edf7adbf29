"""Signals from a numeric column's residuals: their level has moved, or the column has stopped fitting."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from outlier_core.findings.nights.expected.figures import Figures, correlation_angles, fit_moments
from outlier_core.findings.nights.expected.views import MOST_EVIDENCE, View
from outlier_core.findings.nights.parts.groups import Groups
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.parts.stack import LEAST_ROWS
from outlier_core.findings.nights.parts.steps import Limits, Step
from outlier_core.findings.nights.parts.stretches import Ordering
from outlier_core.findings.nights.signals.events import is_event, is_shared_event, moves_together
from outlier_core.findings.nights.signals.order import runs_on, scrambled
from outlier_core.findings.nights.signals.signal import Figure, Signal
from outlier_core.findings.nights.where import Where
from outlier_core.numerics.robust import median

_NIGHT_Z, _PART_Z, _FIT_Z = 5.5, 7.0, 4.5  # parts are many, and so get more chances
_PART_CHANGE = 1.5  # times the least change, since one shop or product moves more than all together
_GROSS_CHANGE = 3  # times the least change: nearly twice the usual value
_SMALL_PART, _SMALL_CHANGE = 20, 2  # rows, which may be one group's order; and so much more must they move
_LEAST_CORRELATION = 0.35  # a weaker one cannot be seen to be lost
_CHANCE = 2.5  # standard errors, within which a lost correlation lies of zero
_LOOSER, _LOOSER_PART = 1.2, 1.8  # times the usual residuals, where the fit is lost
_NO_FIT = 0.75  # the residuals' spread over the values', in rows that no longer fit
_EVIDENCE_NOISE = 0.45  # of the square root of the nats in a sound night's worst stretch
_EXPLAINED = 0.85  # only where a view leaves less can a stretch be seen not to fit
_LEAST_STRETCH = 0.04  # of a night: the rows of a shorter one are flagged singly
_STRETCH_REACH = 6  # scales, beyond which a residual counts no more
_STRETCH_NOISE = 0.7  # the sampling error of the largest contrast, over that of a mean
_UNMOVED = 0.6  # of their spread: shuffled values are no higher or lower than they were
_WIDER = 0.3  # the share of a stretch's variance by which its night's must have grown
_QUARTILES = [0.25, 0.5, 0.75]


def residual_signals(scope: Scope, views: Sequence[View]) -> list[Signal]:
    """Those of one column's views."""
    signals = [one for view in views for one in _Residuals(scope, view).signals() if not is_event(scope, one)]
    if views and not signals:
        return list(scrambled(scope, views[0]))
    related = next((view for view in views if view.related), None)
    if related is None or any(one.view is related for one in signals if one.figure == "fit"):
        return signals
    return [replace(one, is_shared=is_shared_event(scope, one, related)) for one in signals]


class _Residuals:
    def __init__(self, scope: Scope, view: View) -> None:
        self._scope, self._stack, self._view = scope, scope.stack, view
        self._gross = _GROSS_CHANGE * max(view.least_change, view.scale)
        # Levels grow apart by themselves, so a view that leans on them must be exact.
        self._is_fixed = view.is_rule or (view.is_tight and view.predictors <= scope.stack.numbers.keys())
        self._judged = np.isfinite(view.residuals[scope.stack.tonight])

    def signals(self) -> Iterator[Signal]:
        if self._judged.sum() < self._stack.least_rows:
            return
        every = [Figures(self._view, groups) for groups in self._scope.groupings(self._view.column)]
        for figures in every:
            yield from self._moved(figures)
            yield from self._unfitting(figures)
        for order in () if self._view.signed and not self._view.related else self._scope.orderings:
            yield from self._moved_stretch(order, every[0])
            yield from self._unfitting_stretch(order, every[0])

    def _signal(self, figure: Figure, where: Where, rows: np.ndarray, step: Step) -> Signal:
        return Signal(self._view.column, figure, where, rows, step, self._view, None, self._view.predictors)

    def _tonights(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return values[self._stack.tonight][rows[self._stack.tonight] & self._judged]

    def _moved(self, figures: Figures) -> Iterator[Signal]:
        view, groups, scope = self._view, figures.groups, self._scope
        limits = Limits(_NIGHT_Z, view.least_change, gross=_GROSS_CHANGE * view.least_change)
        if groups.column:
            limits = Limits(_PART_Z, _PART_CHANGE * view.least_change, gross=self._gross)
        if self._is_fixed:  # prices creep, but not away from the columns that fix them, nor in one part alone
            limits = replace(limits, drift=limits.least if groups.column else limits.gross)
        if not view.related:
            excess = np.abs(figures.levels - figures.levels[-1]) / np.maximum(limits.least, view.spread / 2)
            scope.note_odd(view.column, groups, excess, figures.counts)
        for at, step in self._level_steps(figures, limits).items():
            is_small = bool(groups.column) and figures.counts[-1, at] < _SMALL_PART and not view.is_tight
            if is_small and abs(step.change) < _SMALL_CHANGE * limits.least:
                continue
            ends = [scope.beside(one, figures.noise, at, step.onset) for one in figures.slices]
            if moves_together(view, [end.change if end else np.nan for end in ends]):
                yield self._signal("level", *scope.part(groups, at), step)

    def _level_steps(self, figures: Figures, limits: Limits) -> dict[int, Step]:
        """A part must have moved from its own past and from the rest of the night: far, and half as far."""
        scope, groups = self._scope, figures.groups
        if groups.shape[1] == 1:
            return dict(scope.steps(figures.levels, figures.noise, figures.counts, limits))
        found: dict[int, Step] = {}
        for figure, other in ((figures.levels, figures.contrasts), (figures.contrasts, figures.levels)):
            for at, step in scope.steps(figure, figures.noise, figures.counts, limits):
                also = scope.beside(other, figures.noise, at, step.onset)
                is_alone = also is None and figure is figures.levels
                if is_alone or (also and also.change / step.change > 0.5):
                    observed = figures.levels[-1, at]
                    found.setdefault(at, replace(step, usual=observed - step.change, observed=observed))
        return found

    @cached_property
    def _moments(self) -> np.ndarray:
        return fit_moments(self._view)

    def _unfitting(self, figures: Figures) -> Iterator[Signal]:
        view, groups, scope = self._view, figures.groups, self._scope
        looser = np.log(_LOOSER_PART if groups.column else _LOOSER)
        tightest = np.fmin.reduce(figures.log_spreads[:-1], axis=0)
        is_large = figures.counts[-1] >= (_SMALL_PART if groups.column else LEAST_ROWS)
        if not view.predictors or not (is_large & (figures.log_spreads[-1] > tightest + looser)).any():
            return
        limits = Limits(_PART_Z if groups.column else _FIT_Z, least=_LEAST_CORRELATION / 2, sign=-1)
        for at, step in scope.steps(*correlation_angles(groups, self._moments), figures.counts, limits):
            usual, observed = np.sin([step.usual, step.observed])
            if not (is_large[at] and self._has_lost(usual, observed, figures.counts[-1, at])):
                continue
            spread = scope.beside(figures.log_spreads, figures.spread_noise, at, step.onset)
            where, rows = scope.part(groups, at)
            if spread and spread.change > looser and self._is_jumbled(rows):
                yield self._signal("fit", where, rows, step)

    def _centred(self, nights: Figures) -> np.ndarray:
        """Where most of a night has moved, its low or high end is still where the other nights are."""
        low, middle, high = nights.slices[:, :, 0]
        return self._view.residuals - np.clip(np.nanmedian(middle[:-1]), low, high)[self._stack.night]

    def _moved_stretch(self, order: Ordering, nights: Figures) -> Iterator[Signal]:
        view, scope, centred = self._view, self._scope, self._centred(nights)
        reach = max(_STRETCH_REACH * view.scale, 2 * view.least_change)
        clipped = np.clip(centred, -reach, reach)
        noise = _STRETCH_NOISE * view.scale / np.sqrt(nights.counts)
        limits = Limits(_NIGHT_Z, view.least_change / 10, sign=1, gross=self._gross / 3)
        if self._is_fixed:
            limits = replace(limits, drift=limits.least)
        contrasts, means = order.contrasts(clipped)
        for _, step in scope.steps(contrasts[:, None], noise, nights.counts, limits):
            squares = scope.nights.sums(np.nan_to_num(clipped) ** 2) / nights.counts
            if squares[-1, 0] - np.nanmedian(squares[: step.onset]) < _WIDER * contrasts[-1] ** 2:
                continue  # the same residuals in a new order
            sound, moved = sorted(means, key=abs)
            where, rows = order.stretch((clipped - (sound + moved) / 2) * np.sign(moved - sound))
            if not self._is_stretch(rows):
                continue
            inside, outside = self._tonights(centred, rows), self._tonights(centred, ~rows)
            moves = np.quantile(inside, _QUARTILES) - np.quantile(outside, _QUARTILES)
            if abs(moves[1]) >= _PART_CHANGE * view.least_change and moves_together(view, moves):
                yield self._signal(
                    "level", where, rows, Step(step.onset, 0, moves[1], abs(moves[1]) / step.z)
                )

    def _unfitting_stretch(self, order: Ordering, nights: Figures) -> Iterator[Signal]:
        view, scope = self._view, self._scope
        if view.unexplained > _EXPLAINED:
            return
        centred = self._centred(nights)
        means = scope.nights.sums(np.nan_to_num(view.bounded)) / scope.nights.sums(np.isfinite(view.values))
        gains = view.misfit(centred, view.centre + means[self._stack.night, 0]) / MOST_EVIDENCE
        evidence = np.sqrt(np.maximum(order.longest(gains), 0) * MOST_EVIDENCE)[:, None]
        noise, limits = _EVIDENCE_NOISE / np.sqrt(nights.counts), Limits(_FIT_Z, _LEAST_STRETCH, sign=1)
        for _, step in scope.steps(evidence, noise, nights.counts, limits):
            where, rows = order.stretch(gains)
            if self._is_stretch(rows) and self._is_shuffled(rows, step.onset):
                yield self._signal("fit", where, rows, step)

    def _is_shuffled(self, rows: np.ndarray, onset: int) -> bool:
        correlations, counts = Groups.of_rows(self._stack, rows).correlations(self._moments)
        if not self._has_lost(np.nanmedian(correlations[:onset]), correlations[-1, 0], counts[-1, 0]):
            return False
        inside, outside = (self._tonights(self._view.residuals, one) for one in (rows, ~rows))
        has_moved = abs(inside.mean() - median(outside)) > _UNMOVED * inside.std()
        return not has_moved and self._is_jumbled(rows)

    def _is_jumbled(self, rows: np.ndarray) -> bool:
        view = self._view
        residuals, values = (self._tonights(one, rows) for one in (view.residuals, view.values))
        return _width(residuals) > _NO_FIT * _width(values) and not runs_on(self._scope, view, rows)

    @staticmethod
    def _has_lost(usual: float, observed: float, count: float) -> bool:
        chance = np.clip(_CHANCE / np.sqrt(count), usual / 3, usual / 2)
        return bool(usual >= _LEAST_CORRELATION and observed < chance)

    def _is_stretch(self, rows: np.ndarray) -> bool:
        inside, judged = np.count_nonzero(rows[self._stack.tonight] & self._judged), self._judged.sum()
        return bool(max(self._stack.least_rows, _LEAST_STRETCH * judged) <= inside <= judged - LEAST_ROWS / 2)


def _width(values: np.ndarray) -> float:
    return float(np.ptp(np.quantile(values, [0.2, 0.8])))
