"""Residuals whose level has moved, as under another unit or a shift."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from outlier_core.findings.nights.expected.figures import Figures
from outlier_core.findings.nights.parts.steps import Limits, Step
from outlier_core.findings.nights.parts.stretches import Ordering
from outlier_core.findings.nights.signals.events import moves_together
from outlier_core.findings.nights.signals.signal import Signal
from outlier_core.findings.nights.signals.watch import PART_Z, SMALL_PART, Watch

_NIGHT_Z = 5.5
_PART_CHANGE = 1.5  # times the least change, since one shop or product moves more than all together
_SMALL_CHANGE = 2  # times that again, in a small part
_GROSS_CHANGE = 3  # times the least change: nearly twice the usual value
_STRETCH_REACH = 6  # scales, beyond which a residual counts no more
_STRETCH_NOISE = 0.7  # the sampling error of the largest contrast, over that of a mean
# A stretch's contrast is its move times sqrt(p (1 - p)), for a share p of the night: 1% of it, and an eighth.
_LEAST_CONTRAST, _GROSS_CONTRAST = 0.1, 1 / 3
_WIDER = 0.3  # the share of a stretch's variance by which its night's must have grown
_QUARTILES = [0.25, 0.5, 0.75]


class Moves:
    def __init__(self, watch: Watch) -> None:
        self._watch, self._scope, self._view = watch, watch.scope, watch.view
        view, numbers = watch.view, watch.scope.stack.numbers
        self._gross = _GROSS_CHANGE * max(view.least_change, view.scale)
        # Prices creep, but not away from the numbers that fix them. Levels do grow apart, unless by a rule.
        self._cannot_drift = view.is_rule or (view.is_tight and view.predictors <= numbers.keys())

    def in_groups(self, figures: Figures) -> Iterator[Signal]:
        view, groups, scope = self._view, figures.groups, self._scope
        limits = Limits(_NIGHT_Z, view.least_change, gross=_GROSS_CHANGE * view.least_change)
        if groups.column:
            limits = Limits(PART_Z, _PART_CHANGE * view.least_change, gross=self._gross)
        if self._cannot_drift:
            limits = replace(limits, drift=limits.least if groups.column else limits.gross)
        if not view.related:
            excess = np.abs(figures.levels - figures.levels[-1]) / np.maximum(limits.least, view.spread / 2)
            scope.note_odd(view.column, groups, excess, figures.counts)
        for at, step in self._steps(figures, limits).items():
            is_small = bool(groups.column) and figures.counts[-1, at] < SMALL_PART and not view.is_tight
            if is_small and abs(step.change) < _SMALL_CHANGE * limits.least:
                continue
            ends = [scope.beside(one, figures.noise, at, step.onset) for one in figures.slices]
            if moves_together(view, [end.change if end else np.nan for end in ends]):
                yield self._watch.signal("level", *scope.part(groups, at), step)

    def _steps(self, figures: Figures, limits: Limits) -> dict[int, Step]:
        """A part must have moved from its own past and from the rest of the night: far, and half as far."""
        scope = self._scope
        if figures.groups.shape[1] == 1:
            return dict(scope.steps(figures.levels, figures.noise, figures.counts, limits))
        found: dict[int, Step] = {}
        for figure, other in ((figures.levels, figures.contrasts), (figures.contrasts, figures.levels)):
            for at, step in scope.steps(figure, figures.noise, figures.counts, limits):
                also = scope.beside(other, figures.noise, at, step.onset)
                is_alone = also is None and figure is figures.levels
                if is_alone or (also and 2 * also.change / step.change > 1):
                    observed = figures.levels[-1, at]
                    found.setdefault(at, replace(step, usual=observed - step.change, observed=observed))
        return found

    def in_a_stretch(self, order: Ordering) -> Iterator[Signal]:
        view, scope, counts = self._view, self._scope, self._watch.figures[0].counts
        reach = max(_STRETCH_REACH * view.scale, 2 * view.least_change)
        clipped = np.clip(self._watch.centred, -reach, reach)
        least = _LEAST_CONTRAST * view.least_change
        drift = least if self._cannot_drift else np.inf
        limits = Limits(_NIGHT_Z, least, sign=1, gross=_GROSS_CONTRAST * self._gross, drift=drift)
        contrasts, means = order.contrasts(clipped)
        noise = _STRETCH_NOISE * view.scale / np.sqrt(counts)
        for _, step in scope.steps(contrasts[:, None], noise, counts, limits):
            squares = scope.nights.sums(np.nan_to_num(clipped) ** 2) / counts
            if squares[-1, 0] - np.nanmedian(squares[: step.onset]) < _WIDER * contrasts[-1] ** 2:
                continue  # the same residuals in a new order
            sound, moved = sorted(means, key=abs)
            where, rows = order.stretch((clipped - (sound + moved) / 2) * np.sign(moved - sound))
            if move := self._move_of(rows):
                yield self._watch.signal("level", where, rows, Step(step.onset, 0, move, abs(move) / step.z))

    def _move_of(self, rows: np.ndarray) -> float:
        """Of a stretch from the rest of the night, if it is a fault's; and else 0."""
        watch, view = self._watch, self._view
        if not watch.is_stretch(rows):
            return 0
        inside, outside = (
            np.quantile(watch.tonights(watch.centred, one), _QUARTILES) for one in (rows, ~rows)
        )
        moves = inside - outside
        is_fault = abs(moves[1]) >= _PART_CHANGE * view.least_change and moves_together(view, moves)
        return moves[1] if is_fault else 0
