"""The dates that a column keeps to, and its days as the table's other columns count them."""

import math

import numpy as np

from outlier_core.columns.moments import Moment
from outlier_core.columns.times import DAY, HOUR
from outlier_core.models.table.inputs.partitions import Partition
from outlier_core.models.table.inputs.rows import Rows

DATE_GAP = 3, 10 * 365 * DAY  # as `without_strays` takes them. A saved model stays in use for years
_MOST_STRAYS = 0.05  # of the rows, on one side: more are an era of their own
_MOST_VALUES = 32  # of a column that may be a part of the date
_LEAST_ROWS_A_DAY, _LEAST_SEARCHED_A_DAY = 4, 2.5  # with fewer, a row has too few others of its day
_MOST_MOVES_A_DAY = 1.5  # of a column that follows the date


def without_strays(ordered: np.ndarray, reaches: float, least_gap: float) -> tuple[float, float]:
    """The ends of sorted values, but for the few beyond a wide gap: one of over `least_gap`, and of over
    `reaches` times the distance from the median to where it opens."""
    ends, middle = [], len(ordered) // 2
    for side in (ordered[middle::-1], ordered[middle:]):
        distance = np.abs(side - side[0])
        is_gap = np.diff(distance) > np.maximum(reaches * distance[:-1], least_gap)
        is_gap[: max(len(side) - 1 - math.ceil(_MOST_STRAYS * len(ordered)), 0)] = False
        ends.append(float(side[is_gap.argmax() if is_gap.any() else -1]))
    return ends[0], ends[1]


def usual_dates(ordered: np.ndarray) -> tuple[float, float]:
    """The first and the last, but for such strays as 1970 and 2062."""
    return without_strays(ordered, *DATE_GAP)


def local_days(rows: Rows, sample: Rows, partitions: list[Partition]) -> list[Partition]:
    """For each time column, its days. They start when the columns that follow the date move on."""
    coarse = [
        each for each in partitions if not each.binned and each.size <= _MOST_VALUES and not each.key[1]
    ]
    found = []
    for column in sample.encoder.columns:
        if not isinstance(column, Moment):
            continue
        key = column.name, ""
        first, last = np.nanmin(sample.values(key)), np.nanmax(sample.values(key))
        if not 2 <= (last - first) / DAY <= min(sample.n / _LEAST_ROWS_A_DAY, rows.n / _LEAST_SEARCHED_A_DAY):
            continue
        order = np.argsort(rows.values(key))[: np.count_nonzero(~np.isnan(rows.values(key)))]
        hours, changes = (rows.values(key)[order] // HOUR).astype(int), np.zeros(24)
        for partition in coarse:
            moves = np.flatnonzero(np.diff(partition.codes(rows)[order]))
            if partition.column != column.name and len(moves) < _MOST_MOVES_A_DAY * (last - first) / DAY:
                # Each move votes for every hour since the row before it.
                since = (np.arange(24) - hours[moves, None] - 1) % 24
                changes += (since < (hours[moves + 1] - hours[moves])[:, None]).sum(axis=0)
        hour = int(changes.argmax())
        start = (first - hour * HOUR) // DAY * DAY + hour * HOUR
        edges = np.arange(start, last + DAY + 1, DAY)
        found.append(Partition(key, len(edges), edges, binned=True))
    return found
