"""Earlier nights' rows, as more rows of tonight's sample."""

import numpy as np
import pyarrow as pa

from outlier_core.columns.text import as_text
from outlier_core.sources.names import aligned

_MOST_ROWS = 40_000  # more would teach little, and every night would pay for them


def with_earlier(sample: pa.Table, earlier: pa.Table | None, seed: int) -> pa.Table:
    """A bounded draw of the earlier rows, then the sample. A column that they lack is null in them."""
    if earlier is None or not earlier.num_rows:
        return sample
    earlier = aligned(earlier, sample.column_names)
    earlier = earlier.select([name for name in sample.column_names if name in earlier.column_names])
    if earlier.num_rows > _MOST_ROWS:
        earlier = earlier.take(
            np.sort(np.random.default_rng(seed).choice(earlier.num_rows, _MOST_ROWS, False))
        )
    columns = {
        name: _joined(
            earlier[name] if name in earlier.column_names else pa.nulls(earlier.num_rows), sample[name]
        )
        for name in sample.column_names
    }
    return pa.table(columns)


def _joined(before: pa.ChunkedArray | pa.Array, tonight: pa.ChunkedArray) -> pa.ChunkedArray:
    """In a type that holds both. Text holds anything, and is read as its values are."""
    try:
        tables = [pa.table({"values": values}) for values in (before, tonight)]
        return pa.concat_tables(tables, promote_options="permissive")["values"]
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        return _joined(as_text(before), as_text(tonight))
