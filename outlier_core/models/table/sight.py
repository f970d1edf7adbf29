"""Counts the rows that a table's model has to judge without one of its columns."""

import numpy as np

from outlier_core.columns.encoder import Category
from outlier_core.columns.features import UNSEEN
from outlier_core.models.safeguards import Tally
from outlier_core.models.table.inputs.rows import Rows


def tally(rows: Rows, scored: np.ndarray) -> Tally:
    """A column in another unit needs no count here: it is checked itself, so its cells are flagged."""
    found = Tally()
    for column in rows.encoder.columns:
        values = rows.values((column.name, ""))
        if isinstance(column, Category):
            null = len(column.levels) - 1 if column.levels.null_count else UNSEEN
            missing = rows.table[column.name].is_null().to_numpy()[rows.positions()] | (values == null) & (
                null != UNSEEN
            )
            found[column.name, "unseen"] = int(np.count_nonzero((values == UNSEEN) & ~missing & scored))
        else:
            missing = np.isnan(values)
        found[column.name, "missing"] = int(np.count_nonzero(missing & scored))
    return found


def usual_gaps(sample: Rows) -> dict[tuple[str, str], float]:
    counts = tally(sample, np.ones(sample.n, bool))
    for name, gap in counts:
        if gap == "unseen":  # Good and Turing: new rows bring new levels as often as these brought lone ones
            counts[name, gap] = int(np.count_nonzero(np.bincount(sample.values((name, "")) + 1) == 1))
    return {key: count / sample.n for key, count in counts.items()}
