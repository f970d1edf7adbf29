"""Values that no longer go with what is expected of them, as after a bad join."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from outlier_core.findings.nights.expected.figures import Figures, correlation_angles, fit_moments
from outlier_core.findings.nights.expected.views import MOST_EVIDENCE
from outlier_core.findings.nights.parts.groups import Groups
from outlier_core.findings.nights.parts.stack import LEAST_ROWS
from outlier_core.findings.nights.parts.steps import Limits
from outlier_core.findings.nights.parts.stretches import Ordering
from outlier_core.findings.nights.signals.order import runs_on
from outlier_core.findings.nights.signals.signal import Signal
from outlier_core.findings.nights.signals.watch import LEAST_STRETCH, PART_Z, SMALL_PART, Watch
from outlier_core.numerics.robust import median

_FIT_Z = 4.5  # less than a move needs, since the correlation must also be lost
_LEAST_CORRELATION = 0.35  # a weaker one cannot be seen to be lost
_CHANCE = 2.5  # standard errors, within which a lost correlation lies of zero
_LOST = 1 / 3, 1 / 2  # of the usual correlation, between which that bound is held
_LOOSER, _LOOSER_PART = 1.2, 1.8  # times the usual residuals, where the fit is lost
_NO_FIT = 0.75  # the residuals' spread over the values', in rows that no longer fit
_WIDTH = [0.2, 0.8]  # the quantiles between which those spreads are taken
_EXPLAINED = 0.85  # only where a view leaves less can a stretch be seen not to fit
_EVIDENCE_NOISE = 0.45  # of the square root of the nats in a sound night's worst stretch
_UNMOVED = 0.6  # of their spread: shuffled values are no higher or lower than they were


class Misfits:
    def __init__(self, watch: Watch) -> None:
        self._watch, self._scope, self._view = watch, watch.scope, watch.view

    @cached_property
    def _moments(self) -> np.ndarray:
        return fit_moments(self._view)

    def in_groups(self, figures: Figures) -> Iterator[Signal]:
        groups, scope = figures.groups, self._scope
        looser = np.log(_LOOSER_PART if groups.column else _LOOSER)
        tightest = np.fmin.reduce(figures.log_spreads[:-1], axis=0)
        is_large = figures.counts[-1] >= (SMALL_PART if groups.column else LEAST_ROWS)
        if not self._view.predictors or not (is_large & (figures.log_spreads[-1] > tightest + looser)).any():
            return
        limits = Limits(PART_Z if groups.column else _FIT_Z, least=_LEAST_CORRELATION / 2, sign=-1)
        for at, step in scope.steps(*correlation_angles(groups, self._moments), figures.counts, limits):
            usual, observed = np.sin([step.usual, step.observed])
            if not (is_large[at] and _is_lost(usual, observed, figures.counts[-1, at])):
                continue
            spread = scope.beside(figures.log_spreads, figures.spread_noise, at, step.onset)
            where, rows = scope.part(groups, at)
            if spread and spread.change > looser and self._is_jumbled(rows):
                yield self._watch.signal("fit", where, rows, step)

    def in_a_stretch(self, order: Ordering) -> Iterator[Signal]:
        """The stretch whose values are likeliest to be other rows', beside each earlier night's."""
        watch, view, scope = self._watch, self._view, self._scope
        if view.unexplained > _EXPLAINED:
            return
        means = scope.nights.sums(np.nan_to_num(view.bounded)) / scope.nights.sums(np.isfinite(view.values))
        gains = view.misfit(watch.centred, view.centre + means[scope.stack.night, 0]) / MOST_EVIDENCE
        evidence = np.sqrt(np.maximum(order.longest(gains), 0) * MOST_EVIDENCE)[:, None]
        counts, limits = watch.figures[0].counts, Limits(_FIT_Z, LEAST_STRETCH, sign=1)
        for _, step in scope.steps(evidence, _EVIDENCE_NOISE / np.sqrt(counts), counts, limits):
            where, rows = order.stretch(gains)
            if watch.is_stretch(rows) and self._is_shuffled(rows, step.onset):
                yield watch.signal("fit", where, rows, step)

    def _is_shuffled(self, rows: np.ndarray, onset: int) -> bool:
        correlations, counts = Groups.of_rows(self._scope.stack, rows).correlations(self._moments)
        if not _is_lost(np.nanmedian(correlations[:onset]), correlations[-1, 0], counts[-1, 0]):
            return False
        inside, outside = (self._watch.tonights(self._view.residuals, one) for one in (rows, ~rows))
        has_moved = abs(inside.mean() - median(outside)) > _UNMOVED * inside.std()
        return not has_moved and self._is_jumbled(rows)

    def _is_jumbled(self, rows: np.ndarray) -> bool:
        view = self._view
        residuals, values = (
            np.ptp(np.quantile(self._watch.tonights(one, rows), _WIDTH))
            for one in (view.residuals, view.values)
        )
        return residuals > _NO_FIT * values and not runs_on(self._scope, view, rows)


def _is_lost(usual: float, observed: float, count: float) -> bool:
    chance = np.clip(_CHANCE / np.sqrt(count), *np.multiply(_LOST, usual))
    return bool(usual >= _LEAST_CORRELATION and observed < chance)
