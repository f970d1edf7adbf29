"""Columns that name each row, and so explain nothing, even where the rows were loaded more than once."""

import numpy as np
import pyarrow as pa

from outlier_core.columns.text import distinct
from outlier_core.columns.values import kind_of

MOST_LOADS = 4  # a level with more rows than this, all alike, is a look-up such as a product's price
_COMPARED_COLUMNS = 30  # rows that agree in this many are the same row
_LOAD_COLUMNS, _OTHERS_PER_LOAD_COLUMN = 2, 3  # each load may bring its own time and row number


def is_identifier(name: str, codes: np.ndarray, sample: pa.Table, share: float) -> bool:
    """Whether `share` of the different rows have a value of their own. A negative code is no value."""
    rows = np.flatnonzero(codes >= 0)
    _, firsts, places = np.unique(codes[rows], return_index=True, return_inverse=True)
    if len(firsts) >= share * len(rows):
        return True
    if len(firsts) * MOST_LOADS < len(rows):
        return False
    others = [f.name for f in sample.schema if f.name != name and kind_of(f.type) != "other"]
    others = others[-_COMPARED_COLUMNS:]
    earlier = rows[firsts[places]]
    repeats, earlier = rows[rows != earlier], earlier[rows != earlier]
    differences = np.zeros((len(others), len(repeats)), bool)
    for differs, other in zip(differences, others, strict=True):
        values = distinct(sample[other])[1]
        differs[:] = values[repeats] != values[earlier]
    # A column that differs in every repeat belongs to the load, if nearly all the others agree.
    is_measure = np.array([_measures(sample[other].type) for other in others], bool)
    of_the_load = differences.all(axis=1) & ~is_measure
    if of_the_load.sum() <= min(_LOAD_COLUMNS, (~of_the_load).sum() // _OTHERS_PER_LOAD_COLUMN):
        differences = differences[~of_the_load]
    return bool(others and len(firsts) >= share * (len(firsts) + differences.any(axis=0).sum()))


def _measures(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_decimal(kind)
