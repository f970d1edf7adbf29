"""Levels that are in the habit of moving by themselves, as products do when they go on promotion.

A move of one level is no fault if other levels have made moves as large, on other nights. Such moves are
followed, and so leave the residuals. What moves most of the levels at once stays in them.
"""

from typing import NamedTuple

import numpy as np

from outlier_core.findings.nights.parts.forecasts import medians
from outlier_core.findings.nights.parts.groups import Groups, ordering, spreads_of
from outlier_core.findings.nights.parts.stack import Stack
from outlier_core.findings.nights.parts.steps import LEAST_NIGHTS

_LEAST_LEVELS = 6  # fewer are sources, and their moves are likelier to be past faults than a habit
_AGREEING_ROWS = 3  # of a level in a night: fewer that have moved are wrong rows
_MOVE_Z = 5  # sampling errors; levels and nights are many
_MARGIN = 1.5  # times the habit's size, since the next promotion may be deeper than the last
_BULK_MARGIN = 3  # and may be of better sellers


class Followed(NamedTuple):
    moves: np.ndarray  # how far each row's level stood from its mean on that night
    outdated: np.ndarray  # the earlier rows of levels that have since moved on


def followed(stack: Stack, codes: np.ndarray, residuals: np.ndarray, least: float) -> Followed | None:
    """None if the levels have no such habit. A spread below `least` is rounding."""
    is_large = np.bincount(codes) >= _AGREEING_ROWS * LEAST_NIGHTS
    if is_large.sum() < _LEAST_LEVELS:
        return None
    groups = Groups.of(stack, np.where(is_large, is_large.cumsum() - 1, -1)[codes], int(is_large.sum()))
    slices, counts = groups.slices(residuals, ordering(residuals))
    levels, spreads = np.where(counts >= _AGREEING_ROWS, slices, np.nan)[1], spreads_of(slices)
    scale = max(np.nansum(spreads * counts) / counts.sum(), least)
    errors = np.maximum(spreads, scale) / np.sqrt(counts)
    weights = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    habit = _Habit.of(levels[:-1], errors[:-1], weights[:-1])
    if not habit.size:
        return None
    moves = habit.follow(levels, errors, weights)
    differs = np.abs(moves - moves[-1]) > _MOVE_Z * scale
    has_moved_on = 2 * (differs * counts).sum(axis=0) > counts[:-1].sum(axis=0)
    return Followed(np.append(moves, 0)[groups.index], groups.of_each_row(differs & has_moved_on))


class _Habit(NamedTuple):
    """Its methods take (nights, levels) figures, their sampling errors, and their shares of the rows."""

    size: float  # the largest move that two levels have made, on two nights
    bulk: float  # the most that such moves have shifted the mean of the rows, on two nights

    @classmethod
    def of(cls, levels: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> "_Habit":
        moves = np.diff(levels, axis=0)
        moves -= medians(moves)[:, None]
        moves = np.where(np.abs(moves) > _MOVE_Z * np.hypot(errors[1:], errors[:-1]), moves, 0)
        size = min(np.sort(np.abs(moves).max(axis=axis))[-2] for axis in (0, 1))
        return cls(size, np.sort(np.abs(moves * weights[1:]).sum(axis=1))[-2])

    def follow(self, levels: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Where each level stands on each night, by those of its sure moves that are within the habit."""
        places, place = np.zeros(levels.shape), np.zeros(levels.shape[1])
        is_first = np.isfinite(levels).cumsum(axis=0) == 1
        for night, level in enumerate(levels):
            moves = level - place - medians(level - place)
            moves = np.where(np.abs(moves) > _MOVE_Z * errors[night], moves, 0)
            is_usual = ~is_first[night] & (np.abs(moves) <= _MARGIN * self.size)
            shift = (moves * weights[night])[is_usual].sum()
            # Many have gone one way, as all of one supplier's would.
            if abs(shift) > _BULK_MARGIN * self.bulk:
                is_usual &= moves * shift < 0
            places[night] = place = place + moves * (is_usual | is_first[night])
        return places
