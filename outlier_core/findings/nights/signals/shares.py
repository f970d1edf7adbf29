"""A rise in the share of a column's rows that bear some mark: in the night, in a level or in a stretch."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from outlier_core.findings.nights.parts.angles import angle, angle_noise
from outlier_core.findings.nights.parts.groups import Groups
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.parts.steps import Limits, Step
from outlier_core.findings.nights.parts.stretches import UNMARKED
from outlier_core.findings.nights.signals.signal import Figure, Signal

ALL = 0.97  # of the rows: short of a few strays
_Z, _NIGHTS_BEFORE = 5, 3  # a share that was nil needs few nights to go by
_LONG_RUN = 0.2  # of a night, from which on the lower of these will do:
_LONGER_RUN = 3, 7.5  # times the older nights' longest stretch, whose length has a long tail
_RUN_NOISE = 0.7  # the longest run varies less than a share of the same size would


class Rise(NamedTuple):
    """How far a share must rise, as an angle."""

    anywhere: float  # in a night or a level
    stretch: float | None  # in the night's longest stretch
    to: float = 0  # the share that it must reach


SOME = Rise(0.45, 0.15)  # from none to 19%, or from 10% to 49%; in a stretch, from none to 2%
MOST = Rise(0.9, 0.75)  # from none to 61%, or from 10% to 88%


@dataclass(frozen=True)
class Shares:
    scope: Scope
    column: str

    @property
    def _least(self) -> int:
        return self.scope.stack.least_rows

    def of_marks(self, figure: Figure, marked: np.ndarray, among: np.ndarray, rise: Rise) -> Iterator[Signal]:
        scope = self.scope
        if np.count_nonzero(marked & among) < self._least:
            return
        for groups in scope.groupings(self.column):
            for at, step in self.steps(groups, *groups.shares(marked, among), rise):
                yield Signal(self.column, figure, *scope.part(groups, at), step, marked=marked)
        if rise.stretch is None or np.count_nonzero((marked & among)[scope.stack.tonight]) < self._least:
            return
        gains = np.where(marked, 1, -UNMARKED) * among
        for order in scope.orderings:
            for step in self.stretch_steps(order.longest(gains), rise):
                signal = Signal(self.column, figure, *order.stretch(gains), step, marked=marked)
                if self.has_more(signal, among):
                    yield signal

    def steps(
        self, groups: Groups, shares: np.ndarray, counts: np.ndarray, rise: Rise
    ) -> Iterator[tuple[int, Step]]:
        angles = angle(shares)
        self.scope.note_odd(self.column, groups, (angles - angles[-1]) / rise.anywhere, counts)
        is_high = (shares[-1] >= rise.to) & (np.round(shares[-1] * counts[-1]) >= self._least)
        if is_high.any():
            angles[-1, ~is_high] = np.nan
            yield from self.scope.steps(angles, angle_noise(counts), counts, _limits(rise.anywhere))

    def stretch_steps(self, lengths: np.ndarray, rise: Rise) -> Iterator[Step]:
        """`lengths` are of each night's longest stretch, as shares of its rows."""
        counts = self.scope.stack.sizes[:, None]
        usual = np.median(lengths[: len(lengths) // 3 + 1])
        is_long = lengths[-1] > np.clip(_LONG_RUN, *(usual * np.array(_LONGER_RUN)))
        if rise.stretch and is_long and round(lengths[-1] * counts[-1, 0]) >= self._least:
            noise = _RUN_NOISE * angle_noise(counts)
            for _, step in self.scope.steps(angle(lengths[:, None]), noise, counts, _limits(rise.stretch)):
                yield step

    def has_more(self, stretch: Signal, among: np.ndarray) -> bool:
        """Whether the night has more marked rows than usual, and is not only sorted anew."""
        stack, marked = self.scope.stack, stretch.marks
        shares, _ = self.scope.nights.shares(marked, among)
        usual = np.nanmedian(shares[: stretch.step.onset])
        added = np.mean((marked & stretch.rows)[stack.tonight][among[stack.tonight]]) * (1 - usual)
        return bool(shares[-1, 0] - usual > added / 2)


def _limits(least: float) -> Limits:
    return Limits(_Z, least, sign=1, nights=_NIGHTS_BEFORE)
