"""In-memory tables, as users hold them, to Arrow and back."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils.validation import column_or_1d

from outlier_core.errors import InputError
from outlier_core.sources.plain import filter_rows, plain_type


def as_table(X: Any) -> pa.Table:
    if not isinstance(X, pd.DataFrame):
        return pa.table(X)
    return pa.Table.from_arrays(
        [_as_array(column) for _, column in X.items()], names=list(map(str, X.columns))
    )


def _as_array(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "f":
        return pa.array(column.to_numpy())  # NaN means missing already: no need to search for it
    if isinstance(column.dtype, pd.SparseDtype):
        return _as_array(column.sparse.to_dense())
    if _holds_ranges(column.dtype):  # from pd.cut, or to_period
        return pa.array(column.astype("string"))
    try:
        return pa.array(column)
    except (pa.ArrowException, OverflowError):  # Python objects of mixed types
        if column.map(lambda value: isinstance(value, dict | list | set)).any():
            return pa.nulls(len(column), pa.binary())  # nested: left out, and said so
        return pa.array(column.astype("string"))


def _holds_ranges(dtype: Any) -> bool:
    if isinstance(dtype, pd.CategoricalDtype):
        dtype = dtype.categories.dtype
    return isinstance(dtype, pd.IntervalDtype | pd.PeriodDtype)


def as_target(y: Any) -> pa.Array | pa.ChunkedArray:
    if y is None:
        raise InputError("OutlierDetector requires y to be passed, but the target y is None.")
    if isinstance(y, pa.Array | pa.ChunkedArray):
        return y
    return _as_array(y if isinstance(y, pd.Series) else pd.Series(column_or_1d(y, warn=True), copy=False))


def with_target(table: pa.Table, name: str, y: pa.Array | pa.ChunkedArray) -> pa.Table:
    if not table.num_columns:
        return pa.table({name: y})
    if len(y) != table.num_rows:
        raise InputError(
            f"X has {table.num_rows:,} rows and y has {len(y):,}: inconsistent numbers of samples."
        )
    return table.select([j for j, other in enumerate(table.column_names) if other != name]).append_column(
        name, y
    )


def keep_rows(data: Any, keep: np.ndarray) -> Any:
    if isinstance(data, pd.DataFrame | pd.Series):
        return _keep_pandas_rows(data, keep)
    if isinstance(data, pa.Table):
        return filter_rows(data, keep)
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return data.cast(plain_type(data.type)).filter(keep).cast(data.type)
    return data.filter(keep) if hasattr(data, "filter") else np.asarray(data)[keep]


def _keep_pandas_rows(data: pd.DataFrame | pd.Series, keep: np.ndarray) -> pd.DataFrame | pd.Series:
    """pandas leaves Arrow's columns to Arrow, which cannot pick rows of a string view."""
    dtypes = [data.dtype] if isinstance(data, pd.Series) else list(data.dtypes)
    arrow = [dtype.pyarrow_dtype for dtype in dtypes if isinstance(dtype, pd.ArrowDtype)]
    if all(plain_type(kind) == kind for kind in arrow):
        return data.loc[keep]
    if isinstance(data, pd.DataFrame):
        columns = [_keep_pandas_rows(column, keep) for _, column in data.items()]
        return pd.concat(columns, axis=1).set_axis(data.columns, axis=1)
    kept = pd.arrays.ArrowExtensionArray(keep_rows(pa.array(data), keep))
    return pd.Series(kept, index=data.index[keep], name=data.name)


def flag_frame(flags: pa.Table, index: pd.Index | None) -> pd.DataFrame:
    frame = flags.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get)
    return frame if index is None else frame.set_axis(index)
