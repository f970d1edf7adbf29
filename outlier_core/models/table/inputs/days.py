"""Days as the table's other columns count them, which may not be those of its timestamps' zone."""

import numpy as np

from outlier_core.columns.moments import Moment
from outlier_core.columns.times import DAY, HOUR
from outlier_core.models.table.inputs.rows import Partition, Rows

_MOST_VALUES = 32  # of a column that may be a part of the date
_LEAST_ROWS_A_DAY = 4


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
        if not 2 <= (last - first) / DAY <= min(sample.n / _LEAST_ROWS_A_DAY, rows.n / 2.5):
            continue
        order = np.argsort(rows.values(key))[: np.count_nonzero(~np.isnan(rows.values(key)))]
        hours, changes = (rows.values(key)[order] // HOUR).astype(int), np.zeros(24)
        for partition in coarse:
            moves = np.flatnonzero(np.diff(partition.codes(rows)[order]))
            if partition.column != column.name and len(moves) < 1.5 * (last - first) / DAY:
                # Each move votes for every hour since the row before it.
                since = (np.arange(24) - hours[moves, None] - 1) % 24
                changes += (since < (hours[moves + 1] - hours[moves])[:, None]).sum(axis=0)
        hour = int(changes.argmax())
        start = (first - hour * HOUR) // DAY * DAY + hour * HOUR
        edges = np.arange(start, last + DAY + 1, DAY)
        found.append(Partition(key, len(edges), edges, binned=True))
    return found
