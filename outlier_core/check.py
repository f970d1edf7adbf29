"""Checks a table that is in memory: every column, or those that are named."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.frames import as_table, flag_frame
from outlier_core.errors import InputError
from outlier_core.findings.nights import (
    Comparison,
    FlagTally,
    Incident,
    Lacking,
    Night,
    blanked,
    compare_night,
)
from outlier_core.findings.nights.tally import LEAST_FLAGS
from outlier_core.findings.repairs.in_memory import repaired
from outlier_core.findings.verdicts import verdicts
from outlier_core.models import pipeline
from outlier_core.settings import OUTLIER_COLUMN, Settings
from outlier_core.sources.plain import plain_table
from outlier_core.validation import Check, Checks, Counts, default_checks, incident_checks

_INCIDENT_COLUMNS = ["kind", "column", "where", "rows", "observed", "usual", "message"]


@dataclass(frozen=True)
class Findings:
    """What `check_table` found.

    Attributes:
        flags: The flag columns for each row, with the table's index. `outlier_column` names its worst cell.
        cells: A row for each flagged cell, with its position (from 0) and a suggested value.
        incidents: A row for each thing that is wrong beyond single rows.
        checks: Those of the default validation.
        summary: How each column was checked, and why the others were not. It holds no cell values.
        repaired: With `repair`, a copy of the table in which each flagged cell is mended, or else null.
    """

    flags: pd.DataFrame = field(repr=False)
    cells: pd.DataFrame
    incidents: pd.DataFrame
    checks: tuple[Check, ...] = field(repr=False)
    summary: dict[str, Any] = field(repr=False)
    model: pipeline.AnyModel = field(repr=False)
    repaired: Any = field(default=None, repr=False)

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


def check_table(
    table: Any,
    targets: str | Sequence[str] | None = None,
    history: Sequence[Any] | None = None,
    key: str | Sequence[str] | None = None,
    *,
    repair: bool = False,
    progress: pipeline.Progress | None = None,
    **options: Any,
) -> Findings:
    """Find the cells of a table that do not fit the rest of their rows.

    Args:
        table: A pandas or Polars DataFrame, or an Arrow table.
        targets: The columns to check. By default, every column that can be.
        history: The earlier tables, oldest first; an empty list on a feed's first night.
        key: The columns that identify a row. They are shown with its cells, and explain nothing.
        repair: Also mend the cells whose true value is near certain, and blank the other flagged ones.
        progress: Called with a column's name, how many columns are done, and of how many.
        options: Fields of `outlier_core.settings.Settings`, such as exclude=["id"] or sensitivity=0.01.
    """
    tonight = _as_arrow(table, "table")
    asked = Settings(() if targets is None else targets, key=() if key is None else key, **options)  # type: ignore[arg-type]
    comparison, asked = (None, asked) if history is None else _compared(tonight, history, asked)
    incidents = comparison.incidents if comparison else ()
    sound = blanked(tonight, incidents, np.arange(tonight.num_rows))
    state = pipeline.fit_table(sound, asked, comparison.normal_history if comparison else None, progress)
    assert state.fit is not None
    fit: pipeline.AnyFit = state.fit
    model, assessment = fit.model, fit.assess_whole(sound)
    cutoff = model.cutoff_of(assessment)
    flags, cells = verdicts(model, tonight, assessment, cutoff, key=state.settings.key, incidents=incidents)
    if OUTLIER_COLUMN not in flags.column_names:
        flags = flags.append_column(OUTLIER_COLUMN, _columns_at_fault(cells, flags.num_rows))
    if history is not None and len(cells) >= LEAST_FLAGS:
        ignored = (*state.settings.key, *state.settings.exclude)
        tally = FlagTally.of(tonight, flags[OUTLIER_COLUMN], ignore=ignored)
        incidents = comparison.with_flags(tally).incidents if comparison else tuple(tally.incidents())
    mended = None
    if repair:
        mended, cells = repaired(table, cells, incidents)

    frame = flag_frame(flags, table.index if isinstance(table, pd.DataFrame) else None)
    counts = Counts(len(frame), int(frame["is_outlier"].count()), int(frame["is_outlier"].sum()))
    summary = model.describe() | {"cutoff": cutoff}
    if comparison:
        summary["history"] = {"nights": comparison.nights, "notes": list(comparison.notes)}
    return Findings(
        frame,
        _cell_frame(cells, tonight),
        _incident_frame(incidents),
        tuple(default_checks(Checks(), counts, incident_checks(incidents))),
        summary,
        model,
        mended,
    )


def _compared(
    tonight: pa.Table, history: Sequence[Any], asked: Settings
) -> tuple[Comparison | None, Settings]:
    """With the settings for the fit, which leave out a usual column that is gone."""
    if isinstance(history, pd.DataFrame | pa.Table):
        raise InputError("history must be a list of tables, one for each earlier night and oldest first.")
    earlier = [Night.of(_as_arrow(night, "Each night of history")) for night in history]
    if not earlier:
        return None, asked
    if lacking := Lacking.of(asked, tonight.schema):
        settings = lacking.to_compare(pipeline.settle(lacking.settings, tonight.schema))
        comparison = compare_night(Night.of(tonight), earlier, settings)
        if lacking.is_explained(comparison.incidents, earlier):
            return comparison, lacking.settings
    return compare_night(Night.of(tonight), earlier, pipeline.settle(asked, tonight.schema)), asked


def _columns_at_fault(cells: pa.Table, n_rows: int) -> pa.ChunkedArray:
    """That of each row's first cell."""
    first = pc.index_in(np.arange(n_rows), cells["position"].combine_chunks())
    return cells["column"].take(first).dictionary_encode()


def _incident_frame(incidents: Sequence[Incident]) -> pd.DataFrame:
    rows = [
        (one.kind, one.column, str(one.where) or None, one.rows, one.observed, one.usual, one.message)
        for one in incidents
    ]
    return pd.DataFrame(rows, columns=_INCIDENT_COLUMNS)


def _as_arrow(table: Any, what: str) -> pa.Table:
    if not (isinstance(table, pd.DataFrame | dict) or hasattr(table, "__arrow_c_stream__")):
        raise InputError(f"{what} must be a DataFrame or an Arrow table, not {type(table).__name__}.")
    return plain_table(as_table(table))


def _cell_frame(cells: pa.Table, table: pa.Table) -> pd.DataFrame:
    """With what was observed and suggested as values of their columns' own kinds, rather than as text."""
    frame = cells.to_pandas()
    observed, suggested = np.full((2, len(frame)), None, object)
    for name, rows in frame.groupby("column").indices.items():
        column = table[name].take(frame["position"].to_numpy()[rows])
        observed[rows] = column.to_pylist()
        suggested[rows] = _as_kind(cells["suggested"].take(rows), column.type).to_pylist()
    return frame.assign(
        observed=pd.Series(observed, dtype=object), suggested=pd.Series(suggested, dtype=object)
    )


def _as_kind(texts: pa.ChunkedArray, dtype: pa.DataType) -> pa.ChunkedArray:
    dtype = dtype.value_type if pa.types.is_dictionary(dtype) else dtype
    if pa.types.is_timestamp(dtype):
        return texts.cast(pa.timestamp("us", dtype.tz))
    if pa.types.is_boolean(dtype) or pa.types.is_date(dtype):
        return texts.cast(dtype)
    if pa.types.is_integer(dtype):
        return texts.cast(pa.decimal128(38)).cast(
            pa.uint64() if dtype == pa.uint64() else pa.int64(), safe=False
        )
    return texts if pa.types.is_string(dtype) or pa.types.is_large_string(dtype) else texts.cast(pa.float64())
