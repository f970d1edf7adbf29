"""Signals from the share of a column's rows that are missing, equal, negative or at odds with a look-up."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from outlier_core.findings.nights.groups import LEAST_ROWS, Groups, ordering
from outlier_core.findings.nights.signals import Figure, Scope, Signal
from outlier_core.findings.nights.stack import Levels, Stack
from outlier_core.findings.nights.steps import Limits, Step
from outlier_core.findings.nights.stretches import UNMARKED
from outlier_core.numerics.robust import thinned

# Shares are compared as angles, arcsin(sqrt(share)), whose sampling error is the same at any share.
# A rise of 0.45 is from none to 19%, or from 10% to 49%; one of 0.9 is from none to 61%, or from 10% to 88%.
_SCATTERED = Limits(z=5, least=0.45, sign=1, nights=3)
_NEARLY_ALL = Limits(z=5, least=0.9, sign=1, nights=3)
_STRETCH = Limits(z=5, least=0.15, sign=1, nights=3)
_LONG_STRETCH = Limits(z=5, least=0.75, sign=1, nights=3)
_ALL_NEW = Limits(z=8, least=1.1, sign=1, nights=3)
_NEW_NIGHTS, _SETTLED_SHARE = 7, 0.35  # a level is new for so long; with more such rows, levels never last
_DISCRETE = 0.25  # a column whose commonest value usually holds more has honest runs of it
_ALL = 0.97  # of the rows: short of a few strays
_RELAXED = 0.85  # a column whose commonest value holds more on a usual night cannot be seen to stick
_COMPANION_SHARE = 0.8  # of a column's gaps that another shares, if they usually go missing together
_LOOKUP_SHARE = 0.9  # of rows in which one category must give another's level
_PROBE_ROWS = 4000


def angle(share: np.ndarray) -> np.ndarray:
    return np.arcsin(np.sqrt(np.clip(share, 0, 1)))


def share_of(an_angle: float) -> float:
    return float(np.sin(np.clip(an_angle, 0, np.pi / 2)) ** 2)


def angle_noise(counts: np.ndarray) -> np.ndarray:
    return 0.5 / np.sqrt(counts)


class Shares:
    def __init__(self, scope: Scope) -> None:
        self._scope, self._stack = scope, scope.stack
        gaps = {name: np.isnan(values) for name, values in (self._stack.numbers | self._stack.times).items()}
        gaps |= {name: levels.codes < 0 for name, levels in self._stack.categories.items()}
        self._gaps = {name: missing for name, missing in gaps.items() if missing.any()}

    def signals(self, name: str) -> Iterator[Signal]:
        stack, usable = self._stack, self._stack.usable(name)
        if name in self._gaps:
            yield from self._missing(name, usable)
        if name in stack.numbers:
            values = np.where(usable, stack.numbers[name], np.nan)
            yield from self._stuck(name, values, _SCATTERED)
            if np.mean(values[: stack.starts[_SCATTERED.nights]] == 0) < _DISCRETE / 2:
                yield from self._marked(name, "stuck", values == 0, np.isfinite(values), _SCATTERED, _STRETCH)
            yield from self._marked(
                name, "sign", values < 0, np.abs(values) > 0, _NEARLY_ALL, _LONG_STRETCH, _ALL
            )
        elif name in stack.categories:
            levels = stack.categories[name]
            present = usable & (levels.codes >= 0)
            yield from self._stuck(name, np.where(present, levels.codes, np.nan), _NEARLY_ALL)
            new, judged = _new(stack, levels, present)
            if new[judged & (stack.night < stack.night[-1])].mean() < _SETTLED_SHARE:
                yield from self._marked(name, "match", new, judged, _ALL_NEW, None, _ALL)
            for other, mismatched, judged in _mismatches(stack, levels):
                for signal in self._marked(name, "match", mismatched, present & judged, _SCATTERED, _STRETCH):
                    yield replace(signal, predictors=frozenset([other]))

    def _missing(self, name: str, usable: np.ndarray) -> Iterator[Signal]:
        """Gaps that come together mark a kind of row, such as a cancelled flight, whose share swings."""
        missing, companions = self._gaps[name], np.zeros(len(usable), bool)
        nights, _ = self._scope.nights.shares(missing, usable)
        quiet = (nights[:, 0] <= np.nanmedian(nights[:-1]))[self._stack.night]
        usual = np.flatnonzero(missing & quiet)[:_PROBE_ROWS]
        others = []
        for other, theirs in self._gaps.items():
            if other != name and len(usual) >= LEAST_ROWS and theirs[usual].mean() >= _COMPANION_SHARE:
                companions |= theirs
                others.append(other)
        signals = [*self._marked(name, "null", missing & ~companions, usable, _SCATTERED, _STRETCH)]
        if companions.any():
            signals += self._marked(name, "null", missing, usable, _NEARLY_ALL, _LONG_STRETCH)
        return (replace(signal, marked=missing, predictors=frozenset(others)) for signal in signals)

    def _marked(
        self,
        name: str,
        figure: Figure,
        marked: np.ndarray,
        among: np.ndarray,
        limits: Limits,
        in_stretch: Limits | None,
        least_share: float = 0,
    ) -> Iterator[Signal]:
        marked = marked & among
        if np.count_nonzero(marked) < LEAST_ROWS:
            return
        for groups in self._scope.groupings(name):
            shares, counts = groups.shares(marked, among)
            for at, step in self._steps(name, groups, shares, counts, limits, least_share):
                yield Signal(name, figure, *self._scope.part(groups, at), step, marked=marked)
        if in_stretch and np.count_nonzero(marked[self._stack.tonight]) >= LEAST_ROWS:
            for order in self._scope.orderings:
                for step in self._stretch_steps(order.longest(marked), among, in_stretch):
                    where, rows = order.stretch(np.where(marked, 1, -UNMARKED))
                    yield Signal(name, figure, where, rows, step, marked=marked)

    def _stuck(self, name: str, values: np.ndarray, limits: Limits) -> Iterator[Signal]:
        is_number, order = name in self._stack.numbers, ordering(values)
        for groups in self._scope.groupings(name):
            shares, counts = groups.commonest(values, order)
            if not groups.column:
                is_discrete = np.nanquantile(shares[:-1], 0.2) > _DISCRETE
            for at, step in self._steps(name, groups, shares, counts, limits, 0 if is_number else _ALL):
                where, rows = self._scope.part(groups, at)
                is_whole = shares[-1, at] >= _ALL
                if share_of(step.usual) < _RELAXED and (is_whole or not is_discrete):
                    yield Signal(name, "stuck", where, rows, step, marked=self._commonest(values, rows))
        for each in self._scope.orderings if is_number else ():
            same = each.repeating(values)
            for step in self._stretch_steps(
                each.runs(same), np.isfinite(values), _LONG_STRETCH if is_discrete else _STRETCH
            ):
                marked = self._commonest(values, each.stretch(np.where(same, 1, -len(same)))[1])
                yield Signal(
                    name, "stuck", *each.stretch(np.where(marked, 1, -UNMARKED)), step, marked=marked
                )

    def _commonest(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The rows that hold the commonest value of some of tonight's."""
        tonight = values[self._stack.tonight][rows[self._stack.tonight]]
        seen, counts = np.unique(tonight[np.isfinite(tonight)], return_counts=True)
        return values == seen[np.argmax(counts)]

    def _steps(
        self,
        name: str,
        groups: Groups,
        shares: np.ndarray,
        counts: np.ndarray,
        limits: Limits,
        least_share: float,
    ) -> Iterator[tuple[int, Step]]:
        angles = angle(shares)
        self._scope.note_odd(name, groups, (angles - angles[-1]) / limits.least, counts)
        for at, step in self._scope.steps(groups, angles, angle_noise(counts), counts, limits):
            if shares[-1, at] >= least_share and shares[-1, at] * counts[-1, at] >= LEAST_ROWS - 0.5:
                yield at, step

    def _stretch_steps(self, lengths: np.ndarray, among: np.ndarray, limits: Limits) -> Iterator[Step]:
        nights = self._scope.nights
        counts = nights.sums(among)
        if lengths[-1] * len(self._stack.nights[-1].positions) >= LEAST_ROWS - 0.5:
            for _, step in self._scope.steps(
                nights, angle(lengths[:, None]), 0.7 * angle_noise(counts), counts, limits
            ):
                yield step


def _older_half(stack: Stack) -> slice:
    """The rows that a fault which has lasted some nights is the least likely to have reached."""
    return slice(0, stack.starts[len(stack.starts) // 2])


def _new(stack: Stack, levels: Levels, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose level came only lately, and those of nights late enough to tell."""
    lately = min(_NEW_NIGHTS, len(stack.nights) // 3)
    first = np.full(levels.size + 1, len(stack.nights))
    first[levels.codes[present][::-1]] = stack.night[present][::-1]  # the last to be written is the earliest
    return first[levels.codes] > stack.night - lately, present & (stack.night >= lately)


def _mismatches(stack: Stack, levels: Levels) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The category that best gives this one's level, the rows where it does not, and those it can judge."""
    rows = thinned(np.arange(_older_half(stack).stop), _PROBE_ROWS)
    teach, test = rows[::2], rows[1::2]
    if not len(test) or np.bincount(levels.codes[rows] + 1).max() > _RELAXED * len(rows):
        return
    best: tuple[float, Levels] | None = None
    for other in (*stack.categories.values(), *stack.codes.values()):
        if other is not levels and other.size >= levels.size / 2:
            given = _looked_up(other, levels, teach)[other.codes[test]]
            agreeing = (
                np.mean(given[given >= 0] == levels.codes[test][given >= 0])
                if (given >= 0).mean() > 0.5
                else 0
            )
            if agreeing >= _LOOKUP_SHARE and (best is None or (given == levels.codes[test]).mean() > best[0]):
                best = (given == levels.codes[test]).mean(), other
    if best:
        given = _looked_up(best[1], levels, rows)[best[1].codes]
        yield best[1].column, given != levels.codes, given >= 0


def _looked_up(by: Levels, levels: Levels, rows: np.ndarray) -> np.ndarray:
    """The commonest of `levels` for each of `by`, and -1 for those unseen and, last, for a missing one."""
    rows = rows[(by.codes[rows] >= 0) & (levels.codes[rows] >= 0)]
    pairs, counts = np.unique(by.codes[rows] * levels.size + levels.codes[rows], return_counts=True)
    pairs = pairs[np.argsort(counts, kind="stable")]
    table = np.full(by.size + 1, -1)
    table[pairs // levels.size] = pairs % levels.size  # the last to be written is the commonest
    return table
