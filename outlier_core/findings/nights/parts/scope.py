"""The ways in which the nights are divided, and the search of each for steps."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from outlier_core.findings.nights.parts.forecasts import medians, phases
from outlier_core.findings.nights.parts.groups import Groups, level_counts, partitions
from outlier_core.findings.nights.parts.stack import LEAST_ROWS, Stack
from outlier_core.findings.nights.parts.steps import LEAST_NIGHTS, Limits, Step, latest, steps
from outlier_core.findings.nights.parts.stretches import Ordering, orderings
from outlier_core.findings.nights.where import Where

_MOST_NEW = 0.4  # of tonight's rows: with more, the category itself is at fault
_FEW_KINDS = 3  # unless they are of so few levels, and come on top of the usual rows
_SURGE = 10  # times its usual rows, with which a rare level is as good as new
_GROSS = 2  # times the least step that counts: an earlier night so unlike tonight teaches nothing


class Scope:
    def __init__(self, stack: Stack) -> None:
        self.stack = stack
        self.nights = Groups.nights(stack)
        self.phase = phases(stack.dates)
        self.dead: dict[str, np.ndarray] = {}  # column -> earlier rows in which it was stuck
        self.odd: dict[str, np.ndarray] = {}  # column -> earlier rows that are grossly unlike tonight

    @cached_property
    def partitions(self) -> list[Groups]:
        return partitions(self.stack)

    @cached_property
    def orderings(self) -> list[Ordering]:
        return orderings(self.stack)

    @cached_property
    def _newcomers(self) -> dict[str, np.ndarray]:
        """By category, the rows with no past to be compared with: of a new store, or of a month's end."""
        stack, found = self.stack, {}
        for groups in self.partitions:
            levels = (stack.categories | stack.codes)[groups.column]
            counts = level_counts(stack, levels) * stack.weights[:, None]
            usual = medians(np.where(counts > 0, counts, np.nan)[:-1].T)
            is_new = (counts[:-1] > 0).sum(axis=0) < LEAST_NIGHTS - 1
            is_new |= counts[-1] > _SURGE * np.fmax(usual, LEAST_ROWS / 2 * stack.weights[-1])
            new, old = counts[-1, is_new].sum(), counts[-1, ~is_new].sum()
            is_on_top = old > (1 - _MOST_NEW) * counts[:-1].sum(axis=1).min()
            if new < _MOST_NEW * (new + old) or (is_on_top and is_new[counts[-1] > 0].sum() <= _FEW_KINDS):
                found[groups.column] = np.append(is_new, False)[levels.codes]
        return found

    def comparable(self, column: str) -> np.ndarray:
        """The rows in which a column can be compared from night to night."""
        new = [rows for name, rows in self._newcomers.items() if name != column]
        return self.stack.usable(column) & ~np.any(new, axis=0)

    def groupings(self, column: str) -> list[Groups]:
        return [self.nights, *(groups for groups in self.partitions if groups.column != column)]

    def steps(
        self, figures: np.ndarray, noise: np.ndarray, counts: np.ndarray, limits: Limits
    ) -> Iterator[tuple[int, Step]]:
        enough = counts >= LEAST_ROWS / 2
        enough[-1] = counts[-1] >= self.stack.least_rows
        return steps(np.where(enough, figures, np.nan), noise, self.phase, limits)

    def beside(self, figures: np.ndarray, noise: np.ndarray, at: int, onset: int) -> Step | None:
        """One part's figure tonight, beside the nights before `onset`."""
        return latest(figures[:, at], noise[:, at], self.phase, onset)

    def knows_weekday(self, known: np.ndarray) -> bool:
        """Whether one of the `known` earlier nights has tonight's place in the cycle."""
        return bool((known & (self.phase == self.phase[-1]))[:-1].any())

    def part(self, groups: Groups, at: int) -> tuple[Where, np.ndarray]:
        where = Where("level", groups.column, (groups.levels[at],)) if groups.column else Where()
        return where, groups.rows(at)

    def note_dead(self, column: str, groups: Groups, dead: np.ndarray) -> None:
        if dead.any():
            self.dead[column] = self.dead.get(column, False) | groups.of_each_row(dead)

    def note_odd(self, column: str, groups: Groups, excess: np.ndarray, counts: np.ndarray) -> None:
        """`excess` is how far each group's figure lies from tonight's, in least steps that count."""
        odd = (excess > _GROSS) & (counts >= LEAST_ROWS) & (counts[-1] >= LEAST_ROWS)
        if odd.any():
            self.note_odd_rows(column, groups.of_each_row(odd))

    def note_odd_rows(self, column: str, rows: np.ndarray) -> None:
        self.odd[column] = self.odd.get(column, False) | rows
