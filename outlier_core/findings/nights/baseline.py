"""What the earlier nights may teach: nothing of an incident, until a person accepts it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.values import as_numbers
from outlier_core.findings.nights.faults.diagnosis import Finding
from outlier_core.findings.nights.incident import Incident
from outlier_core.findings.nights.parts.stack import Stack
from outlier_core.findings.nights.parts.stacking import stacked
from outlier_core.findings.nights.repeats import repeated_rows, row_hashes
from outlier_core.settings import Settings

_WIDE = 8  # columns
_BY_CHANCE = 0.05  # of the rows, which may be equal to another without being a copy


def without_stored_incidents(stack: Stack) -> Stack:
    for start, night in zip(stack.starts, stack.nights[:-1], strict=False):
        for incident in night.incidents:
            if incident.columns and set(incident.reads) <= night.kinds.keys():
                rows = np.flatnonzero(incident.where.covers(night.sample, night.positions))
                stack = stack.forgetting(incident.columns, start + rows)
    return stack


def without_repeats(stack: Stack) -> Stack:
    """Fifty equal rows of one group's booking are one piece of evidence. Narrow rows are equal by chance."""
    if stack.table.num_columns < _WIDE or not any(night.repeated for night in stack.nights):
        return stack
    repeats, _ = repeated_rows(row_hashes(stack.table.append_column("", pa.array(stack.night))))
    return stack.forgetting([*stack.numbers, *stack.categories], repeats)


def at_accepted_levels(
    stack: Stack, accepted: Sequence[tuple[Incident, Finding]], settings: Settings
) -> Stack:
    """The nights before an accepted incident are converted, if a unit or shift does it, or forgotten.

    Each comes with tonight's finding of it. A stretch is not the same rows on another night, and is left.
    """
    table = stack.table
    for incident, finding in accepted:
        columns = list({*incident.columns, *finding.incident.columns} & set(table.column_names))
        if not columns or incident.where != incident.where.lasting:
            continue
        before = (stack.night < finding.onset) & incident.where.covers(table, stack.positions)
        if not (incident.exact and (incident.factor or incident.offset)):
            stack = stack.forgetting(columns, before)
        else:
            values = as_numbers(table[incident.column])
            values = np.where(before, values * (incident.factor or 1) + (incident.offset or 0), values)
            at = table.schema.get_field_index(incident.column)
            table = table.set_column(at, incident.column, pa.array(values, from_pandas=True))
    return replace(stacked(stack.nights, table, settings), known=stack.known)


def normal_rows(stack: Stack, before: int, odd: np.ndarray) -> pa.Table | None:
    """Those of the nights `before` an incident, but for the `odd` and flagged ones and for failed nights."""
    normal = (stack.night < before) & ~odd & ~np.concatenate([night.flagged for night in stack.nights])
    normal &= ~_carried_over(stack)
    for known in stack.known.values():
        normal &= known
    passed = np.array([night.passed and not night.incidents for night in stack.nights])[stack.night]
    if (normal & passed).any():  # or else the sound rows of failed nights are all that there is
        normal &= passed
    if not normal.any():
        return None
    rows, types = stack.table.filter(normal), stack.nights[-1].sample.schema.types
    return pa.table([_as_type(*pair) for pair in zip(rows.columns, types, strict=True)], rows.column_names)


def _carried_over(stack: Stack) -> np.ndarray:
    """In a snapshot, the rows that a later night has too. A wrong one would vouch for itself."""
    oldest = stack.table[: stack.starts[1]]  # a stamp of the load has one value in it
    varied = [name for name in oldest.column_names if len(oldest[name].unique()) > 1]
    table, carried = stack.table.select(varied), np.zeros(len(stack.night), bool)
    last, tonight = np.split(row_hashes(table[stack.starts[-2] :]), [stack.sizes[-2]])
    is_by_chance = repeated_rows(tonight)[1] > _BY_CHANCE
    if varied and not is_by_chance and np.isin(tonight, last).mean() > _BY_CHANCE:
        carried[::-1][repeated_rows(row_hashes(table)[::-1])[0]] = True
    return carried


def _as_type(column: pa.ChunkedArray, dtype: pa.DataType) -> pa.ChunkedArray:
    """Tonight's type, wherever that holds the earlier values."""
    if pa.types.is_integer(dtype) and pa.types.is_floating(column.type):
        column = pc.round(column)
    try:
        return column.cast(dtype)
    except pa.ArrowException:
        return column
