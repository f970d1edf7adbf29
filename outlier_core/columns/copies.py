"""Columns that merely repeat the target, and so would vouch for its errors."""

import numpy as np

_PROBE_ROWS = 64  # nearly every column is out of step within this few, which saves looking at the rest
_LEAST_ROWS = 10  # fewer can be in step by chance
_LEAST_STEPS = 15  # a few bands of the target, such as a grade, say too little to hide an error
_UNEVEN_STEPS = 0.2  # the range of the steps over their mean, below which a column counts or keeps time


def is_copy(values: np.ndarray, y: np.ndarray, order: np.ndarray) -> bool:
    """Whether `values` is the target in other units, rounded or under a monotone function, in every row.

    A column that disagrees with the target in some rows is no copy: it is what shows those rows wrong.
    `order` sorts the rows that have a target by it.
    """
    for rows in (order[:: max(1, len(order) // _PROBE_ROWS)], order):
        rows = rows[np.isfinite(values[rows]) & np.isfinite(y[rows])]
        steps = np.diff(values[rows])
        if not ((steps >= 0).all() or (steps <= 0).all()):
            return False
    if len(rows) < _LEAST_ROWS:
        return False
    target_steps = np.diff(y[rows])
    rises = target_steps > 0
    # Two smooth series, such as a date and a running total, are in step too: a copy also shares the ties.
    if steps[~rises].any():
        return False
    if np.count_nonzero(steps) < np.clip(rises.sum(), 1, _LEAST_STEPS):
        return False
    is_uneven = np.ptp(np.abs(steps)) > _UNEVEN_STEPS * np.abs(steps).mean()
    return bool(is_uneven or np.ptp(target_steps) == 0)
