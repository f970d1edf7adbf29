"""The stretch of each night, in the order of its rows or of a time, that differs most from the rest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outlier_core.findings.nights.parts.stack import LEAST_ROWS, Stack
from outlier_core.findings.nights.where import Where

_BLOCKS = 36  # of a night, between whose edges a stretch is sought before its ends are set row by row
UNMARKED = 2  # what a row that is not marked costs a stretch, so that most of its rows are
_FILE_OVERLAP = 0.85  # of a stretch and the files that it is taken for


@dataclass(frozen=True)
class Ordering:
    stack: Stack
    rows: np.ndarray  # night by night
    time: str = ""  # the column that orders them; empty for their position

    @cached_property
    def _places(self) -> np.ndarray:
        """How far through its night each row comes, from 0 to 1."""
        night, places = self.stack.night, np.empty(len(self.rows))
        places[self.rows] = (np.arange(len(night)) - self.stack.starts[night] + 0.5) / self.stack.sizes[night]
        return places

    @cached_property
    def _blocks(self) -> np.ndarray:
        return self.stack.night * _BLOCKS + (self._places * _BLOCKS).astype(int)

    def repeating(self, values: np.ndarray) -> np.ndarray:
        """Which rows hold the same value as the one before."""
        same = np.zeros(len(values), bool)
        same[self.rows[1:]] = values[self.rows[1:]] == values[self.rows[:-1]]
        return same

    def runs(self, same: np.ndarray) -> np.ndarray:
        """For each night, the share of its rows in the longest run of one value. `same` is by `repeating`."""
        at, goes_on = np.arange(len(same)), same[self.rows]
        goes_on[self.stack.starts] = False
        lengths = at + 1 - np.maximum.accumulate(np.where(goes_on, 0, at))
        return np.maximum.reduceat(lengths, self.stack.starts) / self.stack.sizes

    def longest(self, gains: np.ndarray) -> np.ndarray:
        """For each night, the largest sum of `gains`, each at most 1, in a stretch; as a share of rows."""
        gains = gains[self.rows]
        # Each night starts below all before it, so that one running minimum serves them all.
        running = np.cumsum(gains) - 2 * len(gains) * self.stack.night
        sums = running - np.minimum.accumulate(running - np.maximum(gains, 0))
        return np.maximum.reduceat(sums, self.stack.starts) / self.stack.sizes

    def contrasts(self, values: np.ndarray) -> tuple[np.ndarray, tuple[float, float]]:
        """For each night, the largest standardised difference of a stretch's mean from the rest's.

        Also tonight's means inside that stretch and outside it.
        """
        present, size = np.isfinite(values), len(self.stack.nights) * _BLOCKS
        first, last = np.triu_indices(_BLOCKS + 1, 1)
        inside, whole = [], []
        for weights in (present, np.where(present, values, 0)):
            running = np.bincount(self._blocks, weights, size).reshape(-1, _BLOCKS).cumsum(axis=1)
            running = np.hstack([np.zeros((len(running), 1)), running])
            inside.append(running[:, last] - running[:, first])
            whole.append(running[:, -1:])
        (n, total), (all_n, all_total) = inside, whole
        within, without = total / n, (all_total - total) / (all_n - n)
        contrast = np.abs(within - without) * np.sqrt(n * (all_n - n)) / all_n
        contrast[(n < self.stack.least_rows) | (all_n - n < LEAST_ROWS / 2)] = 0
        best = np.argmax(contrast[-1])
        largest = contrast.max(axis=1)
        return np.where(largest > 0, largest, np.nan), (within[-1, best], without[-1, best])

    def stretch(self, gains: np.ndarray) -> tuple[Where, np.ndarray]:
        """Tonight's stretch with the largest sum of `gains`, and the rows at its place in every night."""
        rows = self.rows[self.stack.tonight]
        running = np.concatenate([[0], np.cumsum(np.nan_to_num(gains[rows]))])
        stop = max(int(np.argmax(running - np.minimum.accumulate(running))), 1)
        start = stop - 1 - int(np.argmin(running[:stop][::-1]))
        first, last = rows[start], rows[stop - 1]
        mask = (self._places >= self._places[first]) & (self._places <= self._places[last])
        if self.time:
            times = self.stack.times[self.time][rows[start:stop]]
            return Where("time", self.time, start=float(np.nanmin(times)), end=float(np.nanmax(times))), mask
        return self._of_rows(start, stop), mask

    def _of_rows(self, start: int, stop: int) -> Where:
        """By the files, if it is some of them. Else its ends are halfway to the next rows of the sample."""
        night = self.stack.nights[-1]
        around = np.concatenate(
            [[-night.positions[0] - 1], night.positions, [2 * night.n_rows - night.positions[-1]]]
        )
        first, end = (int(around[at] + around[at + 1] + 1) // 2 for at in (start, stop))
        end = min(end, night.n_rows)
        edges = np.cumsum([0, *night.files.values()])
        low, high = (int(np.argmin(np.abs(edges - place))) for place in (first, end))
        shared = min(end, edges[high]) - max(first, edges[low])
        if night.files and shared >= _FILE_OVERLAP * (max(end, edges[high]) - min(first, edges[low])):
            names = tuple(night.files)[low:high]
            return Where("file", "", names, int(edges[low]), int(edges[high]) - 1)
        return Where("rows", start=first, end=end - 1)


def orderings(stack: Stack) -> list[Ordering]:
    """By position, and by the first time that varies within tonight and puts its rows in another order."""
    found = [Ordering(stack, np.arange(len(stack.night)))]
    for name, times in stack.times.items():
        tonight = times[stack.tonight]
        if np.isfinite(tonight).all() and (np.diff(tonight) < 0).any():
            return [*found, Ordering(stack, np.lexsort((times, stack.night)), name)]
    return found
