"""The table of flagged cells, which every model gives in one shape."""

from typing import Any

import numpy as np
import pyarrow as pa

from outlier_core.columns.text import as_text
from outlier_core.sources.plain import plain_type

CELL_SCHEMA = pa.schema(
    {
        "position": pa.int64(),
        "column": pa.string(),
        "observed": pa.string(),  # text, since columns differ in type
        "suggested": pa.string(),
        "low": pa.float64(),
        "high": pa.float64(),
        "score": pa.float64(),
        "reason": pa.string(),
        "alternative": pa.string(),  # another column that may be the wrong one instead
        "certain": pa.bool_(),  # a rule, a look-up or the value's own digits give `suggested`
    }
)


def cells_of(**columns: Any) -> pa.Table:
    """From arrays by the names of CELL_SCHEMA. NaN becomes null."""
    arrays = [columns[name] for name in CELL_SCHEMA.names]
    arrays = [pa.array(each, from_pandas=True) if isinstance(each, np.ndarray) else each for each in arrays]
    return pa.table(arrays, CELL_SCHEMA.names).cast(CELL_SCHEMA)


def observed_texts(column: pa.ChunkedArray, rows: np.ndarray) -> pa.Array:
    return as_text(column.cast(plain_type(column.type)).take(rows)).cast(pa.string()).combine_chunks()


def number_texts(values: np.ndarray, kind: pa.DataType) -> pa.Array:
    """Suggestions for a column of this type, in full. NaN becomes null."""
    if pa.types.is_boolean(kind):
        return pa.array(values > 0.5, mask=np.isnan(values)).cast(pa.string())
    if pa.types.is_integer(kind):
        values = np.round(values)
    fits = ~(np.abs(values) >= 2**63) & ~(values % 1 > 0)
    if fits.all():  # Arrow would write a large float with an exponent
        return pa.array(np.nan_to_num(values).astype(np.int64), mask=np.isnan(values)).cast(pa.string())
    return pa.array(values, from_pandas=True).cast(pa.string())
