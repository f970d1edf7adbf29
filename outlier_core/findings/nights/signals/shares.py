"""Signals from the share of a column's rows that are missing, equal, negative or at odds with a look-up."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from outlier_core.findings.nights.parts.groups import LEAST_ROWS, Groups, ordering
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.parts.steps import Limits, Step
from outlier_core.findings.nights.parts.stretches import UNMARKED
from outlier_core.findings.nights.signals.lookups import mismatches, new_levels
from outlier_core.findings.nights.signals.signal import Figure, Signal

_ALL = 0.97  # of the rows: short of a few strays
_NEARLY_CONSTANT = 0.85  # a part whose commonest value usually holds more cannot be seen to stick
_DISCRETE = 0.25  # a column whose commonest value usually holds more has honest runs of it
_RARE = 0.1  # zeros and negative values must be rarer than this, for a rise in them to be a fault
_LASTING_LEVELS = 0.35  # with more rows in new levels on a usual night, levels come and go
_EXACT_LOOKUP = 0.01  # of rows may usually be at odds with it
_COMPANION_SHARE = 0.8  # of a column's gaps that another shares, if they usually go missing together
_PROBE_ROWS = 4000
_LONG_RUN = 0.2  # of a night, from which on the lower of these will do:
_LONGER_RUN = 3, 6  # times the older nights' longest stretch, whose length has a long tail
_SWINGS = 2  # usual changes of the share of gaps, which a part's own gaps must exceed
_OPTIONAL = 0.5  # a column that is usually missing more often, as gusts are, may be so all night
_GROWN = 1.6  # times its usual rows, for the level that a category is stuck at
_RUN_NOISE = 0.7  # the longest run varies less than a share of the same size would


class _Rise(NamedTuple):
    """How far a share must rise, as an angle: arcsin(sqrt(share)) is as noisy at one share as another."""

    anywhere: float  # in a night or a level
    stretch: float | None  # in the night's longest stretch
    to: float = 0  # the share that it must reach

    @staticmethod
    def limits(least: float) -> Limits:
        return Limits(z=5, least=least, sign=1, nights=3)


_SOME = _Rise(0.45, 0.15)  # from none to 19%, or from 10% to 49%; in a stretch, from none to 2%
_MOST = _Rise(0.9, 0.75)  # from none to 61%, or from 10% to 88%
_EVERY = _Rise(0.9, 0.75, _ALL)
_EVERY_ALIKE = _Rise(0.6, None, _ALL)  # from two thirds
_EVERY_NEW = _Rise(1.1, None, _ALL)


def angle(share: np.ndarray) -> np.ndarray:
    return np.arcsin(np.sqrt(np.clip(share, 0, 1)))


def share_of(angles: np.ndarray | float) -> np.ndarray:
    return np.sin(np.clip(angles, 0, np.pi / 2)) ** 2


def angle_noise(counts: np.ndarray) -> np.ndarray:
    return 0.5 / np.sqrt(counts)


class Shares:
    def __init__(self, scope: Scope) -> None:
        self._scope, self._stack = scope, scope.stack

    def signals(self, name: str) -> Iterator[Signal]:
        usable = self._stack.usable(name)
        if name in self._stack.gaps:
            yield from self._missing(name, usable)
        if name in self._stack.numbers:
            yield from self._of_numbers(name, np.where(usable, self._stack.numbers[name], np.nan))
        elif name in self._stack.categories:
            yield from self._of_levels(name, usable & (self._stack.categories[name].codes >= 0))
        elif name in self._stack.times:  # a date that stands in for none, as 1970 does, is read as NaN
            times = np.nan_to_num(self._stack.times[name], nan=0)
            present = usable & ~self._stack.gaps.get(name, np.False_)
            yield from (
                one for one in self._stuck(name, np.where(present, times, np.nan)) if one.where.by == "night"
            )

    def _of_numbers(self, name: str, values: np.ndarray) -> Iterator[Signal]:
        yield from self._stuck(name, values)
        oldest = values[: self._stack.starts[3]]
        if np.mean(oldest == 0) < _RARE:
            rise = _MOST if name in self._stack.codes else _SOME
            yield from self._marked(name, "stuck", values == 0, np.isfinite(values), rise)
        if np.mean(oldest < 0) < _RARE:
            yield from self._marked(name, "sign", values < 0, np.abs(values) > 0, _EVERY)

    def _of_levels(self, name: str, present: np.ndarray) -> Iterator[Signal]:
        stack, levels = self._stack, self._stack.categories[name]
        codes = np.where(present, levels.codes, np.nan)
        signals = [*self._stuck(name, codes)]
        if present[stack.tonight].any():  # a level that was rare may have taken the place of the commonest
            alike = self._marked(name, "stuck", self._commonest(codes, present), present, _EVERY_ALIKE)
            signals += [one for one in alike if one.where.by == "night" or one.step.change > _EVERY.anywhere]
        yield from filter(self._has_grown, signals)
        new, judged = new_levels(stack, levels, present)
        if new[judged & (stack.night < stack.night[-1])].mean() < _LASTING_LEVELS:
            yield from self._marked(name, "match", new, judged, _EVERY_NEW)
        if found := mismatches(stack, levels):
            rise = _SOME if found.usual <= _EXACT_LOOKUP else _Rise(_SOME.anywhere, _MOST.stretch)
            for signal in self._marked(name, "match", found.marked, present & found.judged, rise):
                yield replace(signal, predictors=frozenset([found.key]))

    def _has_grown(self, signal: Signal) -> bool:
        """Or else the level is only all that is left, when other sources are missing."""
        sizes = np.array([night.n_rows for night in self._stack.nights]) / self._stack.sizes
        rows = self._scope.nights.sums(signal.rows & signal.marked)[:, 0] * sizes
        return bool(rows[-1] > _GROWN * np.median(rows[: signal.step.onset]))

    def _missing(self, name: str, usable: np.ndarray) -> Iterator[Signal]:
        """Gaps that come together mark a kind of row, such as a cancelled flight, whose share swings."""
        gaps = self._stack.gaps
        missing, (shares, _) = gaps[name], self._scope.nights.shares(gaps[name], usable)
        quiet = (shares[:, 0] <= np.nanmedian(shares[:-1]))[self._stack.night]
        usual = np.flatnonzero(missing & quiet)[:_PROBE_ROWS]
        others = [other for other in gaps if other != name] if len(usual) >= LEAST_ROWS else []
        companions = frozenset(other for other in others if gaps[other][usual].mean() >= _COMPANION_SHARE)
        alone = usable & ~np.any([gaps[other] for other in companions], axis=0)
        # Where the share of gaps swings from night to night, a few more may well fall in one small part.
        swing = np.nanmedian(np.abs(np.diff(self._scope.nights.shares(missing, alone)[0][:, 0])))
        signals = [
            signal
            for signal in self._marked(name, "null", missing, alone, _SOME)
            if not np.mean((missing & signal.rows)[self._stack.tonight]) < _SWINGS * swing
        ]
        if companions:
            together = self._marked(name, "null", missing, usable, _MOST)
            signals += [one for one in together if one.where.by != "level" or self._is_whole(one)]
        for signal in signals:
            if np.mean(missing[signal.rows & usable & (self._stack.night < signal.step.onset)]) < _OPTIONAL:
                yield replace(signal, marked=missing, predictors=companions)

    def _is_whole(self, signal: Signal) -> bool:
        size = np.count_nonzero(signal.rows[self._stack.tonight])
        return bool(share_of(signal.step.observed) >= _ALL and size >= 3 * LEAST_ROWS)

    def _marked(
        self, name: str, figure: Figure, marked: np.ndarray, among: np.ndarray, rise: _Rise
    ) -> Iterator[Signal]:
        marked = marked & among
        if np.count_nonzero(marked) < LEAST_ROWS:
            return
        is_seen = np.count_nonzero(marked[self._stack.tonight]) >= LEAST_ROWS
        for groups in self._scope.groupings(name):
            for at, step in self._steps(name, groups, *groups.shares(marked, among), rise):
                yield Signal(name, figure, *self._scope.part(groups, at), step, marked=marked)
        gains = np.where(marked, 1, -UNMARKED) * among
        for order in self._scope.orderings if is_seen else ():
            for step in self._stretch_steps(order.longest(gains), rise):
                yield from self._if_more(Signal(name, figure, *order.stretch(gains), step, marked=marked))

    def _if_more(self, signal: Signal) -> Iterator[Signal]:
        """A stretch counts if the night has more such rows than usual, and is not only sorted anew."""
        stack, marked = self._stack, signal.marked
        assert marked is not None
        shares, _ = self._scope.nights.shares(marked, stack.usable(signal.column))
        more = shares[-1, 0] - np.nanmedian(shares[: signal.step.onset])
        if more > np.mean((marked & signal.rows)[stack.tonight]) / 2:
            yield signal

    def _stuck(self, name: str, values: np.ndarray) -> Iterator[Signal]:
        scope, order = self._scope, ordering(values)
        rise = _EVERY
        for groups in scope.groupings(name):
            shares, counts = groups.commonest(values, order)
            scope.note_dead(name, groups, (shares >= _ALL) & (counts >= LEAST_ROWS) & (shares[-1] < 0.5))
            if groups is scope.nights and name in self._stack.numbers:
                is_discrete = name in self._stack.codes or np.nanquantile(shares[:-1], 0.2) > _DISCRETE
                rise = _Rise(_SOME.anywhere, _MOST.stretch, _ALL) if is_discrete else _SOME
            for at, step in self._steps(name, groups, shares, counts, rise):
                where, rows = scope.part(groups, at)
                if share_of(step.usual) < _NEARLY_CONSTANT:
                    yield Signal(name, "stuck", where, rows, step, marked=self._commonest(values, rows))
        for each in scope.orderings if name in self._stack.numbers else ():
            same = each.repeating(values)
            for step in self._stretch_steps(each.runs(same), rise):
                marked = self._commonest(values, each.stretch(np.where(same, 1, -len(same)))[1])
                where, rows = each.stretch(np.where(marked, 1, -UNMARKED))
                yield from self._if_more(Signal(name, "stuck", where, rows, step, marked=marked))

    def _commonest(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The rows that hold the commonest value of some of tonight's."""
        tonight = values[self._stack.tonight][rows[self._stack.tonight]]
        seen, counts = np.unique(tonight[np.isfinite(tonight)], return_counts=True)
        return values == seen[np.argmax(counts)]

    def _steps(
        self, name: str, groups: Groups, shares: np.ndarray, counts: np.ndarray, rise: _Rise
    ) -> Iterator[tuple[int, Step]]:
        angles = angle(shares)
        self._scope.note_odd(name, groups, (angles - angles[-1]) / rise.anywhere, counts)
        is_high = (shares[-1] >= rise.to) & (np.round(shares[-1] * counts[-1]) >= LEAST_ROWS)
        if is_high.any():
            angles[-1, ~is_high] = np.nan
            yield from self._scope.steps(angles, angle_noise(counts), counts, rise.limits(rise.anywhere))

    def _stretch_steps(self, lengths: np.ndarray, rise: _Rise) -> Iterator[Step]:
        counts = self._stack.sizes[:, None]
        usual = np.median(lengths[: len(lengths) // 3 + 1])
        is_long = lengths[-1] > np.clip(_LONG_RUN, *(usual * np.array(_LONGER_RUN)))
        if rise.stretch and is_long and round(lengths[-1] * counts[-1, 0]) >= LEAST_ROWS:
            noise, limits = _RUN_NOISE * angle_noise(counts), rise.limits(rise.stretch)
            for _, step in self._scope.steps(angle(lengths[:, None]), noise, counts, limits):
                yield step
