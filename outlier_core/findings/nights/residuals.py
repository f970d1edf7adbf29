"""Signals from a numeric column's residuals: their level has moved, or the column has stopped fitting."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from outlier_core.findings.nights.groups import LEAST_ROWS, Groups, moments_of, ordering
from outlier_core.findings.nights.relations import View
from outlier_core.findings.nights.signals import Figure, Scope, Signal
from outlier_core.findings.nights.steps import Limits, Step, latest
from outlier_core.findings.nights.stretches import Ordering
from outlier_core.findings.nights.where import Where
from outlier_core.numerics.robust import median, thinned

_LEVEL_Z, _PART_Z, _STRETCH_Z, _FIT_Z = 5.0, 6.0, 6.0, 4.5  # parts are many, and so get more chances
_LEAST_CHANGE = 0.22  # as a log of a ratio: prices and rates honestly move by a fifth overnight
_PART_CHANGE = 1.5  # times that, since one shop or product moves more than all together
_TIGHT_CHANGE = 0.35  # times that, where the other columns all but fix the value
_TIGHT = 0.15  # the residuals' scale over the values', in such a relation
_SPREADS = 0.75, 5  # of the values, between which the least change lies in a column that is not in logs
_TOGETHER = 0.5, 2.0  # the low and high values move by such a multiple of the middle ones in a fault
_SLICES_TO_SIGMA, _MIDDLE_ERROR = 1.42, 1.2  # of a normal's high less low slice; of its middle slice's mean
_UNEXPLAINED, _SIGN_SHARE = 0.75, 0.2
_LEAST_STRETCH = 0.03  # of a night: the rows of a shorter one are flagged singly
_STRETCH_REACH = 6  # scales, beyond which a residual counts no more
_LEAST_CORRELATION, _MOST_CORRELATION = 0.35, 0.97  # Fisher's z grows without limit near 1
_LOOSER = 1.1, 5  # times their usual spread for residuals that have lost their correlation, or a tight fit


def least_change(view: View) -> float:
    """The smallest move of a whole night that is a fault, whatever the earlier nights' spread."""
    change = _LEAST_CHANGE
    if not view.logs:
        change = float(np.clip(change * abs(view.centre), *(view.spread * np.array(_SPREADS))))
    return change * (_TIGHT_CHANGE if is_tight(view) else 1)


def is_tight(view: View) -> bool:
    return view.related and view.scale < _TIGHT * view.spread


class Figures:
    """Of one view in each group."""

    def __init__(self, view: View, groups: Groups) -> None:
        self.view, self.groups = view, groups
        self.slices, self.counts = groups.slices(view.residuals, view.order)
        self.spreads = (self.slices[2] - self.slices[0]) / _SLICES_TO_SIGMA
        usual = np.nansum(self.spreads[:-1] * self.counts[:-1], axis=0) / self.counts[:-1].sum(axis=0)
        self.noise = (
            _MIDDLE_ERROR * np.fmax(np.fmin(usual, 2 * view.scale), view.scale / 2) / np.sqrt(self.counts)
        )

    @cached_property
    def contrasts(self) -> np.ndarray:
        """Each part's level less that of the night's other parts."""
        counts, sums = self.counts, np.nan_to_num(self.slices[1]) * self.counts
        rest = counts.sum(axis=1, keepdims=True) - counts
        usual = np.nan_to_num(
            np.sort(self.slices[1], axis=0)[(counts > 0).sum(axis=0) // 2 - 1, np.arange(counts.shape[1])]
        )
        sums = sums - usual * counts  # or else a change in the mix of the parts would move it
        return np.where(
            rest >= LEAST_ROWS, self.slices[1] - (sums.sum(axis=1, keepdims=True) - sums) / rest, np.nan
        )

    @cached_property
    def log_spreads(self) -> np.ndarray:
        return np.log(np.maximum(self.spreads, self.view.scale / 4))

    @property
    def spread_noise(self) -> np.ndarray:
        return 1 / np.sqrt(self.counts)

    def beside(self, at: int, figure: np.ndarray, noise: np.ndarray, scope: Scope, onset: int) -> Step | None:
        return latest(figure[:, at], noise[:, at], scope.phase, onset)


def fisher(groups: Groups, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fisher's z of the correlation in each group, and its sampling error."""
    correlations, counts = groups.correlations(moments)
    return np.arctanh(np.clip(correlations, -_MOST_CORRELATION, _MOST_CORRELATION)), 1 / np.sqrt(counts - 3)


def fit_moments(view: View) -> np.ndarray:
    """Of the values and what is expected of them, with the few wildest drawn in."""
    sample = thinned(view.values[view.order], 2000)
    low, high = np.quantile(sample, [0.02, 0.98]) + np.array([-1, 1]) * view.spread / 2
    return moments_of(
        *(np.clip(one, low, high) - view.centre for one in (view.values, view.values - view.residuals))
    )


class Residuals:
    def __init__(self, scope: Scope, view: View) -> None:
        self._scope, self._view, self._least = scope, view, least_change(view)

    def signals(self) -> Iterator[Signal]:
        if np.isfinite(self._view.residuals[self._scope.stack.tonight]).sum() < LEAST_ROWS:
            return
        every = [Figures(self._view, groups) for groups in self._scope.groupings(self._view.column)]
        for figures in every:
            yield from self._moved(figures)
            yield from self._unfitting(figures)
        for order in self._scope.orderings:
            yield from self._stretch(order, every[0])

    def _signal(self, figure: Figure, where: Where, rows: np.ndarray, step: Step) -> Signal:
        return Signal(self._view.column, figure, where, rows, step, self._view, None, self._view.predictors)

    def _moved(self, figures: Figures) -> Iterator[Signal]:
        groups, scope, middle = figures.groups, self._scope, figures.slices[1]
        limits = (
            Limits(_PART_Z, _PART_CHANGE * self._least) if groups.column else Limits(_LEVEL_Z, self._least)
        )
        if not self._view.related:
            excess = np.abs(middle - middle[-1]) / np.maximum(limits.least, self._view.spread)
            scope.note_odd(self._view.column, groups, excess * 2, figures.counts)
        found = dict(scope.steps(groups, middle, figures.noise, figures.counts, limits))
        if groups.shape[1] > 1:
            for at, step in scope.steps(groups, figures.contrasts, figures.noise, figures.counts, limits):
                own = figures.beside(at, middle, figures.noise, scope, step.onset)
                if at not in found and own and own.change / step.change > _TOGETHER[0]:
                    found[at] = replace(step, usual=own.observed - step.change, observed=own.observed)
        for at, step in found.items():
            where, rows = scope.part(groups, at)
            is_scaled = not self._view.signed or self._keeps_signs(rows, step.onset)
            if is_scaled and self._moves_together(figures, at, step.onset):
                yield self._signal("level", where, rows, step)

    def _moves_together(self, figures: Figures, at: int, onset: int) -> bool:
        """A fault moves low and high values alike, where a storm or a rush stretches one tail."""
        low, middle, high = (
            figures.beside(at, one, figures.noise, self._scope, onset) for one in figures.slices
        )
        if not (low and middle and high):
            return False
        return all(_TOGETHER[0] <= end.change / middle.change <= _TOGETHER[1] for end in (low, high))

    @cached_property
    def _moments(self) -> np.ndarray:
        return fit_moments(self._view)

    def _unfitting(self, figures: Figures) -> Iterator[Signal]:
        view, groups, scope = self._view, figures.groups, self._scope
        if not view.predictors:
            return
        limits = Limits(_FIT_Z + bool(groups.column), least=0.3, sign=-1)
        for at, step in scope.steps(groups, *fisher(groups, self._moments), figures.counts, limits):
            usual, observed = np.tanh([step.usual, step.observed])
            spread = figures.beside(at, figures.log_spreads, figures.spread_noise, scope, step.onset)
            is_lost = usual >= _LEAST_CORRELATION and observed < usual / 2
            where, rows = scope.part(groups, at)
            if is_lost and spread and spread.change > np.log(_LOOSER[0]) and self._explains_nothing(rows):
                yield self._signal("fit", where, rows, step)

    def _tonights(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        tonight = self._scope.stack.tonight
        return values[tonight][rows[tonight] & np.isfinite(self._view.residuals[tonight])]

    def _explains_nothing(self, rows: np.ndarray) -> bool:
        """Whether the residuals spread as widely as the values. A few wild rows can spoil a correlation."""
        residuals, values = (
            np.ptp(np.quantile(self._tonights(one, rows), [0.2, 0.8]))
            for one in (self._view.residuals, self._view.values)
        )
        return bool(residuals > _UNEXPLAINED * values)

    def _keeps_signs(self, rows: np.ndarray, onset: int) -> bool:
        """A factor leaves as many values below zero as there were. Delays that grow do not."""
        stack = self._scope.stack
        values, before = stack.numbers[self._view.column], stack.night < onset
        usual, now = np.mean(values[rows & before] < 0), np.mean(self._tonights(values, rows) < 0)
        return bool(abs(now - usual) < _SIGN_SHARE)

    def _stretch(self, order: Ordering, nights: Figures) -> Iterator[Signal]:
        view, stack = self._view, self._scope.stack
        low, middle, high = nights.slices[:, :, 0]
        # Where most of the night has moved, its low or high end is still where the other nights are.
        centred = view.residuals - np.clip(np.nanmedian(middle[:-1]), low, high)[stack.night]
        reach = max(_STRETCH_REACH * view.scale, 2 * self._least)
        clipped = np.clip(centred, -reach, reach)
        tried: list[tuple[Figure, np.ndarray]] = [("level", clipped)]
        if view.scale < 0.4 * view.spread:
            tried.append(("fit", np.abs(clipped)))
        for figure, values in tried:
            contrasts, means = order.contrasts(values)
            noise = 0.7 * view.scale / np.sqrt(nights.counts)
            limits = Limits(_STRETCH_Z, least=self._least / 10, sign=1)
            for _, step in self._scope.steps(nights.groups, contrasts[:, None], noise, nights.counts, limits):
                sound, moved = sorted(means, key=abs)
                gains = (values - (sound + moved) / 2) * np.sign(moved - sound)
                where, rows = order.stretch(gains)
                is_scaled = not view.signed or self._keeps_signs(rows, step.onset)
                if is_scaled and self._stands_out(figure, centred, rows):
                    yield self._signal(figure, where, rows, step)

    def _stands_out(self, figure: Figure, centred: np.ndarray, rows: np.ndarray) -> bool:
        tonight = self._scope.stack.tonight
        if figure == "fit" and not (self._tonights(centred, rows).size and self._explains_nothing(rows)):
            return False
        values, rows = centred[tonight], rows[tonight]
        inside, outside = (part[ordering(part)] for part in (values[rows], values[~rows]))
        if len(inside) < max(LEAST_ROWS, _LEAST_STRETCH * len(values)) or len(outside) < LEAST_ROWS / 2:
            return False
        least = _PART_CHANGE * self._least
        if figure == "fit":
            is_wide = np.ptp(np.quantile(inside, [0.25, 0.75])) > least
            return bool(
                is_wide
                and median(np.abs(inside)) > _LOOSER[1] * max(median(np.abs(outside)), self._view.scale / 2)
            )
        low, middle, high = np.quantile(inside, [0.25, 0.5, 0.75]) - np.quantile(outside, [0.25, 0.5, 0.75])
        return bool(
            abs(middle) >= least and all(_TOGETHER[0] <= end / middle <= _TOGETHER[1] for end in (low, high))
        )
