"""The values of a numeric column that stand for "unknown", such as -9999 or a length of zero."""

import numpy as np

from outlier_core.columns.encoder import LARGEST, Number
from outlier_core.numerics.robust import NINES

# How far an extreme value lies from the others, in units of their range, to be a sentinel.
_GAP_OF_NINES = 1  # 999 is a sentinel by its look, so it need only stand clear
_GAP_OF_OTHERS = 10  # any other value could be the end of a long tail
_LEAST_REPEATS = 3  # and could be a slip, unless it recurs

# Zero means unknown in a measurement that is rarely zero, has many values, and stays well clear of zero.
_LEAST_POSITIVE_SHARE = 0.98
_LEAST_STEPS = 50  # with fewer distinct values it is a count or a rating, where zero is ordinary
_LOW_QUANTILE = 200  # one value in this many may be low by mistake
_MOST_MEDIAN_TO_LOW = 3


def number_of(name: str, ordered: np.ndarray) -> Number:
    """The encoder of a column whose finite values, in ascending order, are `ordered`."""
    sentinels = []
    for end in (ordered[0], ordered[-1]):
        rest = ordered[ordered != end]
        if _is_sentinel(end, len(ordered) - len(rest), rest):
            sentinels.append(float(end))
            ordered = rest
    low, high = float(max(ordered[0], -LARGEST)), float(min(ordered[-1], LARGEST))
    low, high = low - (high - low), high + (high - low)
    if _zero_is_impossible(ordered):
        return Number(name, float(np.finfo(float).tiny), high, (*sentinels, 0.0))
    return Number(name, low, high, tuple(sentinels))


def _is_sentinel(end: float, repeats: int, rest: np.ndarray) -> bool:
    if len(rest) < 2 or rest[0] == rest[-1]:
        return False
    gap = min(abs(end - rest[0]), abs(end - rest[-1])) / (rest[-1] - rest[0])
    if end in NINES:
        return gap > _GAP_OF_NINES
    return repeats >= _LEAST_REPEATS and gap > _GAP_OF_OTHERS


def _zero_is_impossible(ordered: np.ndarray) -> bool:
    positive = ordered[np.searchsorted(ordered, 0, "right") :]
    if ordered[0] < 0 or len(positive) < _LEAST_POSITIVE_SHARE * len(ordered):
        return False
    if np.count_nonzero(np.diff(positive)) < _LEAST_STEPS:
        return False
    low, median = positive[len(positive) // _LOW_QUANTILE], positive[len(positive) // 2]
    return bool(low > median / _MOST_MEDIAN_TO_LOW)
