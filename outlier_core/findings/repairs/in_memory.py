"""Mend a table that is in memory, and give it back as the kind of table that it was."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.frames import as_table
from outlier_core.findings.causes import Sample, find_causes
from outlier_core.findings.nights import Incident
from outlier_core.findings.repairs.mending import DIGIT_ROWS, Repairs
from outlier_core.numerics.robust import thinned
from outlier_core.sources.plain import plain_table


def repaired(data: Any, cells: pa.Table, incidents: Sequence[Incident]) -> tuple[Any, pa.Table]:
    """A mended copy of a pandas, Polars or Arrow table, and its cells with each change."""
    table = as_table(data)
    plain, n_rows = plain_table(table), table.num_rows
    normal = np.setdiff1d(np.arange(n_rows), cells["position"].to_numpy())
    at_fault = pc.unique(cells["column"]).drop_null().to_pylist()
    causes = find_causes(Sample.of(plain, cells, 0, n_rows)).causes
    repairs = Repairs.learn(plain.select(at_fault).take(thinned(normal, DIGIT_ROWS)), causes, incidents)
    table, cells = repairs.apply(table, cells)
    if not isinstance(data, pd.DataFrame):
        return table if isinstance(data, pa.Table | dict) else _like(data, table), cells
    frame = data.copy()
    for name in at_fault:
        place = table.column_names.index(name)
        rows = cells["position"].filter(pc.equal(cells["column"], name)).to_numpy()
        values = plain_table(table.select([place])).column(0).take(rows).to_pylist()
        frame.isetitem(place, _with_values(data.iloc[:, place], rows, values))
    return frame, cells


def _like(data: Any, table: pa.Table) -> Any:
    """Without string views: those that pyarrow 22 has cast crash Polars."""
    return type(data)(plain_table(table)) if type(data).__name__ == "DataFrame" else table


def _with_values(column: pd.Series, rows: np.ndarray, values: list[Any]) -> pd.Series:
    """The type stays, but for NumPy's integers and booleans, which need pandas' own to hold a null."""
    dtype = column.dtype
    if isinstance(dtype, pd.SparseDtype):
        dense = _with_values(column.sparse.to_dense().astype(float), rows, values)
        return dense.astype(pd.SparseDtype(float, dtype.fill_value) if dense.hasnans else dtype)
    if isinstance(dtype, pd.CategoricalDtype):
        by_text = {str(level): level for level in dtype.categories}  # ranges are read as text
        values = [by_text.get(str(value), value) for value in values]
        column = column.cat.add_categories(sorted({*values} - {None, *dtype.categories}))
    elif isinstance(dtype, np.dtype) and dtype.kind in "iub" and None in values:
        column = column.convert_dtypes()
    column = column.copy()
    column.iloc[rows] = pd.Series(values, dtype=column.dtype).array
    return column
