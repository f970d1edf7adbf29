"""How large a sample a key needs, whose levels are so many that the usual one has a row or two of each."""

import numpy as np

from outlier_core.columns.encoder import Category, Number
from outlier_core.columns.survey import MAX_LEVELS
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.numerics.robust import median, thinned

# A row needs two others of its level; and so many rows must lack them.
_THIN_ROWS, _LEAST_THIN_SHARE = 2, 0.05
_ROWS_PER_LEVEL = 10  # on average: then hardly any level is thin
_MOST_LEVELS = 0.9 * MAX_LEVELS  # an estimate may be low, and past the limit the key is not read at all
_LEAST_PAIRS, _MOST_PAIRS = 200, 5000
_ALIKE = 0.7  # a key matters if two rows of a level differ by less than this share of what any two do


def rows_for_keys(sample: Rows) -> int:
    """0 if no key that says something of a number is thin."""
    wanted = 0
    for key in (column for column in sample.encoder.columns if isinstance(column, Category)):
        codes = sample.values((key.name, ""))
        counts = np.bincount(codes)
        if counts[counts <= _THIN_ROWS].sum() < _LEAST_THIN_SHARE * sample.n:
            continue
        once, twice = np.count_nonzero(counts == 1), np.count_nonzero(counts == 2)
        n_levels = len(counts) + once**2 / (2 * twice + 2)  # Chao's estimate, with those not yet seen
        if n_levels < _MOST_LEVELS and _matters(codes, sample):
            wanted = max(wanted, int(_ROWS_PER_LEVEL * n_levels))
    return wanted


def pairs_of(codes: np.ndarray) -> np.ndarray:
    """(m, 2) rows that share a level."""
    order = np.argsort(codes, kind="stable")
    same = np.flatnonzero(np.diff(codes[order]) == 0)
    return np.column_stack([order[same], order[same + 1]])


def _matters(codes: np.ndarray, sample: Rows) -> bool:
    pairs = thinned(pairs_of(codes), _MOST_PAIRS)
    for column in (column for column in sample.encoder.columns if isinstance(column, Number)):
        values = sample.values((column.name, ""))[pairs]
        one, other = values[~np.isnan(values).any(axis=1)].T
        if len(one) >= _LEAST_PAIRS:
            within, between = (median(np.abs(one - each)) for each in (other, np.roll(other, len(one) // 2)))
            if within < _ALIKE * between:
                return True
    return False
