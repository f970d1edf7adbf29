"""Signals from a numeric column's residuals: their level has moved, or the column has stopped fitting."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from outlier_core.findings.nights.figures import Figures, correlation_angles, fit_moments
from outlier_core.findings.nights.groups import LEAST_ROWS, ordering
from outlier_core.findings.nights.signals import Figure, Scope, Signal
from outlier_core.findings.nights.steps import Limits, Step
from outlier_core.findings.nights.stretches import Ordering
from outlier_core.findings.nights.views import View
from outlier_core.findings.nights.where import Where
from outlier_core.numerics.robust import median

_NIGHT_Z, _PART_Z, _FIT_Z = 5.5, 7.0, 4.5  # parts are many, and so get more chances
_PART_CHANGE = 1.5  # times the least change, since one shop or product moves more than all together
_GROSS_CHANGE = 3  # times the least change: nearly twice the usual value
_SMALL_PART, _SMALL_CHANGE = 20, 2  # rows, which may be one group's order; and so much more must they move
_LEAST_STRETCH = 0.03  # of a night: the rows of a shorter one are flagged singly
_WIDER = 0.3  # the share of a stretch's variance by which its night's must have grown
_STRETCH_REACH = 6  # scales, beyond which a residual counts no more
_TOGETHER = 0.5, 2.0  # the low and high values move by such a multiple of the middle ones in a fault
_CLOSELY_TOGETHER = 0.65, 1.5  # the same, where a long tail is not drawn in by logs or other columns
_SMOOTH, _ROUGHER = 0.75, 2.5  # the correlation of neighbours in a series; and its steps once scrambled
_BEYOND_PREDICTORS = 0.75  # a residual's move over the expected value's, which is 1 under a predictor's fault
_MINORITY, _USUAL_MINORITY = (
    0.15,
    0.005,
)  # of tonight's rows; and of a usual night's, to be a known kind of row
_ALL_FAR = 6  # scales: if even the values that moved the least went so far, it matters not how evenly
_SIGN_SHARE = 0.12  # by which the share of negative values may differ from the usual one under a factor
_CHANCE = 2.5  # standard errors, within which a lost correlation lies of zero
_LEAST_CORRELATION = 0.35  # a weaker one cannot be seen to be lost
_LOOSER, _LOOSER_PART, _FAR_LOOSER = 1.2, 1.8, 5  # times the usual residuals, in a night, level and stretch
_WELL_EXPLAINED = 0.35  # only where a view leaves less can a stretch be seen not to fit
_NO_FIT = 0.75  # the residuals' spread over the values', in rows that no longer fit
_CONSISTENT_CHANGE = np.log(1.8)  # a column that moves with its predictors must do so by a unit's factor
_QUARTILES = [0.25, 0.5, 0.75]


def residual_signals(scope: Scope, views: Sequence[View]) -> list[Signal]:
    """Those of one column's views.

    If it still fits the other numbers, then they moved with it. That is a storm or a sale, unless it is by
    as much as a unit would be.
    """
    signals = [signal for view in views for signal in _Residuals(scope, view).signals()]
    if views and not signals:
        return list(_scrambled(scope, views[0]))
    related = [view for view in views if view.related and view.scale < views[0].scale / 2]
    if not related or any(signal.view in related for signal in signals):
        return signals
    return [signal for signal in signals if _is_as_by_a_unit(signal)]


def _scrambled(scope: Scope, view: View) -> Iterator[Signal]:
    """A series whose values have left their order, while those of another column keep it."""
    stack, nights = scope.stack, scope.nights
    values = np.clip(view.values - view.centre, -5 * view.spread, 5 * view.spread)
    if _smoothness(values[: stack.starts[3]]) < _SMOOTH or _smoothness(values[stack.tonight]) > _SMOOTH / 2:
        return
    others = (one for name, one in (stack.numbers | stack.times).items() if name != view.column)
    if not any(_smoothness(one[stack.tonight]) > _SMOOTH for one in others):
        return
    jumps = np.abs(np.diff(values, prepend=np.nan))
    slices, counts = nights.slices(jumps, ordering(jumps))
    limits = Limits(_FIT_Z / 1.5, np.log(_ROUGHER), sign=1)
    for _, step in scope.steps(nights, np.log(slices[2]), 1 / np.sqrt(counts), counts, limits):
        yield Signal(view.column, "order", *scope.part(nights, 0), step, view)


def _smoothness(values: np.ndarray) -> float:
    """The correlation of each value with the next."""
    values = values[np.isfinite(values)]
    return float(1 - np.mean(np.diff(values) ** 2) / (2 * values.var())) if len(values) > LEAST_ROWS else 0.0


def _is_as_by_a_unit(signal: Signal) -> bool:
    view, step = signal.view, signal.step
    assert view is not None
    if signal.figure != "level":
        return not view.signed
    ratio = (view.centre + step.observed) / (view.centre + step.usual)
    change = step.change if view.logs else np.log(np.abs(ratio)) * (view.centre > view.spread)
    return bool(abs(change) > _CONSISTENT_CHANGE * (1 + view.signed))


class _Residuals:
    def __init__(self, scope: Scope, view: View) -> None:
        self._scope, self._stack, self._view = scope, scope.stack, view
        self._gross = _GROSS_CHANGE * max(view.least_change, view.scale)
        self._judged = np.isfinite(view.residuals[scope.stack.tonight])

    def signals(self) -> Iterator[Signal]:
        if self._judged.sum() < LEAST_ROWS:
            return
        every = [Figures(self._view, groups) for groups in self._scope.groupings(self._view.column)]
        for figures in every:
            yield from self._moved(figures)
            yield from self._unfitting(figures)
        for order in () if self._view.signed else self._scope.orderings:
            yield from self._stretch(order, every[0])

    def _signal(self, figure: Figure, where: Where, rows: np.ndarray, step: Step) -> Signal:
        return Signal(self._view.column, figure, where, rows, step, self._view, None, self._view.predictors)

    def _tonights(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return values[self._stack.tonight][rows[self._stack.tonight] & self._judged]

    def _moved(self, figures: Figures) -> Iterator[Signal]:
        view, groups, scope = self._view, figures.groups, self._scope
        limits = Limits(_NIGHT_Z, view.least_change, gross=_GROSS_CHANGE * view.least_change)
        if groups.column:
            limits = Limits(_PART_Z, _PART_CHANGE * view.least_change, gross=self._gross)
        if not view.related:
            excess = np.abs(figures.levels - figures.levels[-1]) / np.maximum(limits.least, view.spread / 2)
            scope.note_odd(view.column, groups, excess, figures.counts)
        for at, step in self._level_steps(figures, limits).items():
            is_small = bool(groups.column) and figures.counts[-1, at] < _SMALL_PART and not view.is_tight
            if is_small and abs(step.change) < _SMALL_CHANGE * limits.least:
                continue
            ends = [scope.beside(one, figures.noise, at, step.onset) for one in figures.slices]
            where, rows = scope.part(groups, at)
            if _is_together(view, [end.change if end else np.nan for end in ends]) and self._is_its_own(
                rows, step
            ):
                yield self._signal("level", where, rows, step)

    def _level_steps(self, figures: Figures, limits: Limits) -> dict[int, Step]:
        """A part must have moved both from its own past and from the rest of the night, and one by far."""
        scope, groups = self._scope, figures.groups
        if groups.shape[1] == 1:
            return dict(scope.steps(groups, figures.levels, figures.noise, figures.counts, limits))
        found: dict[int, Step] = {}
        for figure, other in ((figures.levels, figures.contrasts), (figures.contrasts, figures.levels)):
            for at, step in scope.steps(groups, figure, figures.noise, figures.counts, limits):
                also = scope.beside(other, figures.noise, at, step.onset)
                if also.change / step.change > _TOGETHER[0] if also else figure is figures.levels:
                    observed = figures.levels[-1, at]
                    found.setdefault(at, replace(step, usual=observed - step.change, observed=observed))
        return found

    def _is_its_own(self, rows: np.ndarray, step: Step) -> bool:
        """Whether a move is neither of a column's sign, nor a light model's error far from what it knows."""
        view, stack = self._view, self._stack
        before = rows & (stack.night < step.onset) & np.isfinite(view.residuals)
        if not before.any():
            return False
        if self._is_known_minority(rows, step):
            return False
        if view.signed:
            values = stack.numbers[view.column]
            usual, now = np.mean(values[before] < 0), np.mean(self._tonights(values, rows) < 0)
            return bool(abs(now - usual) < _SIGN_SHARE)
        moved = median(self._tonights(view.expected, rows)) - median(view.expected[before])
        return not view.related or abs(step.change) > _BEYOND_PREDICTORS * abs(moved)

    def _is_known_minority(self, rows: np.ndarray, step: Step) -> bool:
        """Whether a small part has moved to where some rows lie on most nights, as discounted ones do."""
        view, tonights = self._view, self._tonights(self._view.residuals, rows)
        if len(tonights) > _MINORITY * self._judged.sum() or abs(step.change) < 4 * view.scale:
            return False
        alike = np.abs(view.residuals - median(tonights)) < abs(step.change) / 4
        shares, _ = self._scope.nights.shares(alike, np.isfinite(view.residuals))
        return bool(np.nanmedian(shares[: step.onset]) > _USUAL_MINORITY)

    @cached_property
    def _moments(self) -> np.ndarray:
        return fit_moments(self._view)

    def _unfitting(self, figures: Figures) -> Iterator[Signal]:
        view, groups, scope = self._view, figures.groups, self._scope
        looser = np.log(_LOOSER_PART if groups.column else _LOOSER)
        tightest = np.fmin.reduce(figures.log_spreads[:-1], axis=0)
        if not view.predictors or not (figures.log_spreads[-1] > tightest + looser).any():
            return
        limits = Limits(_PART_Z if groups.column else _FIT_Z, least=_LEAST_CORRELATION / 2, sign=-1)
        for at, step in scope.steps(
            groups, *correlation_angles(groups, self._moments), figures.counts, limits
        ):
            usual, observed = np.sin([step.usual, step.observed])
            spread = scope.beside(figures.log_spreads, figures.spread_noise, at, step.onset)
            chance = _CHANCE / np.sqrt(figures.counts[-1, at])
            is_lost = usual >= _LEAST_CORRELATION and observed < np.clip(chance, usual / 3, usual / 2)
            is_large = not groups.column or figures.counts[-1, at] >= _SMALL_PART
            if is_lost and is_large and spread and spread.change > looser:
                where, rows = scope.part(groups, at)
                residuals, values = (self._tonights(one, rows) for one in (view.residuals, view.values))
                is_weather = not view.related and _smoothness(values) > _SMOOTH  # a bad join is jagged
                if _width(residuals) > _NO_FIT * _width(values) and not is_weather:
                    yield self._signal("fit", where, rows, step)

    def _stretch(self, order: Ordering, nights: Figures) -> Iterator[Signal]:
        view, stack = self._view, self._stack
        low, middle, high = nights.slices[:, :, 0]
        # Where most of the night has moved, its low or high end is still where the other nights are.
        centred = view.residuals - np.clip(np.nanmedian(middle[:-1]), low, high)[stack.night]
        reach = max(_STRETCH_REACH * view.scale, 2 * view.least_change)
        clipped = np.clip(centred, -reach, reach)
        tried: dict[Figure, np.ndarray] = {"level": clipped}
        if view.unexplained < _WELL_EXPLAINED:
            tried["fit"] = np.abs(clipped)
        noise, limits = (
            0.7 * view.scale / np.sqrt(nights.counts),
            Limits(_NIGHT_Z, view.least_change / 10, sign=1, gross=self._gross / 2),
        )
        for figure, values in tried.items():
            contrasts, means = order.contrasts(values)
            for _, step in self._scope.steps(nights.groups, contrasts[:, None], noise, nights.counts, limits):
                squares = self._scope.nights.sums(np.nan_to_num(clipped) ** 2) / nights.counts
                if squares[-1, 0] - np.nanmedian(squares[: step.onset]) < _WIDER * contrasts[-1] ** 2:
                    continue  # the same residuals in a new order
                sound, moved = sorted(means, key=abs)
                where, rows = order.stretch((values - (sound + moved) / 2) * np.sign(moved - sound))
                if signal := self._standing_out(self._signal(figure, where, rows, step), centred):
                    yield signal

    def _standing_out(self, signal: Signal, centred: np.ndarray) -> Signal | None:
        """A stretch's signal, with the size of its move, if that is a fault's."""
        view, least = self._view, _PART_CHANGE * self._view.least_change
        inside, outside = self._tonights(centred, signal.rows), self._tonights(centred, ~signal.rows)
        if (
            len(inside) < max(LEAST_ROWS, _LEAST_STRETCH * self._judged.sum())
            or len(outside) < LEAST_ROWS / 2
        ):
            return None
        if signal.figure == "fit":
            values = view.values[self._stack.tonight][self._judged]
            is_loose = median(np.abs(inside)) > _FAR_LOOSER * max(median(np.abs(outside)), view.scale / 2)
            return signal if is_loose and _width(inside) > max(least, _NO_FIT * _width(values)) else None
        moves = np.quantile(inside, _QUARTILES) - np.quantile(outside, _QUARTILES)
        step = Step(signal.step.onset, 0, moves[1], abs(moves[1]) / signal.step.z)
        if abs(moves[1]) >= least and _is_together(view, moves) and self._is_its_own(signal.rows, step):
            return replace(signal, step=step)
        return None


def _is_together(view: View, moves: Sequence[float] | np.ndarray) -> bool:
    """A fault moves low, middle and high values alike, where a storm or a rush stretches one tail.

    Outside logs, a factor moves each in proportion to its size.
    """
    least, most = _TOGETHER if view.related or (view.logs and not view.signed) else _CLOSELY_TOGETHER
    tried = [np.array(moves)]
    if not view.logs and view.quartiles[0] > 0:
        tried.append(tried[0] / view.quartiles)
    is_alike = any(least <= min(one / one[1]) and max(one / one[1]) <= most for one in tried)
    return is_alike or bool(min(tried[0] * np.sign(moves[1])) > max(_ALL_FAR * view.scale, view.least_change))


def _width(values: np.ndarray) -> float:
    return float(np.ptp(np.quantile(values, [0.2, 0.8])))
