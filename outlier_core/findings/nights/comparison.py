"""Tonight beside the nights before it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.values import as_numbers
from outlier_core.findings.nights.acceptance import acceptance_of, is_return
from outlier_core.findings.nights.diagnosis import Finding
from outlier_core.findings.nights.incident import Incident
from outlier_core.findings.nights.night import Night
from outlier_core.findings.nights.search import Search, search
from outlier_core.findings.nights.series import Series
from outlier_core.findings.nights.stack import Stack, joined
from outlier_core.findings.nights.window import LEAST_NIGHTS, Window
from outlier_core.numerics.threads import one_blas_thread
from outlier_core.settings import Settings


@dataclass(frozen=True)
class Comparison:
    night: Night  # tonight, as its output must store it
    incidents: tuple[Incident, ...] = ()
    normal_history: pa.Table | None = None  # the earlier rows that are fit to teach, in tonight's columns
    notes: tuple[str, ...] = ()  # without cell values
    nights: int = 0  # the earlier nights that were used
    series: tuple[Series, ...] = ()  # those of the incidents come first


def compare_night(
    tonight: Night, earlier: Sequence[Night], settings: Settings, accepted: Sequence[Incident] = ()
) -> Comparison:
    """`earlier` is oldest first. Of those with a date, any that is not before tonight's is ignored."""
    accepted = [one for one in accepted if not (one.since and tonight.date) or one.since <= tonight.date]
    window = Window.of(tonight, earlier, accepted)
    n_nights = len(window.nights)
    if n_nights < LEAST_NIGHTS:
        note = f"Too little history ({n_nights} of {LEAST_NIGHTS} nights needed): this night is judged alone."
        return Comparison(tonight, notes=(*window.notes, note))
    if not tonight.n_rows:
        usual = round(np.median([night.n_rows for night in window.nights]))
        incident = Incident(
            "too_few_rows", None, observed=0, usual=usual, date=tonight.date, since=tonight.date
        )
        return Comparison(
            replace(tonight, incidents=(incident,)),
            (incident,),
            joined((*window.nights, tonight)),
            window.notes,
            n_nights,
        )

    nights = (*window.nights, tonight)
    with np.errstate(all="ignore"), one_blas_thread():
        stack = _without_stored_incidents(Stack.of(nights, joined(nights), settings))
        found = search(stack, settings)
        if continued := [one for one in found.findings if acceptance_of(one.incident, accepted)]:
            stack = _at_accepted_levels(stack, continued, settings)
            found = search(stack, settings)
    findings = [
        one
        for one in found.findings
        if not acceptance_of(one.incident, accepted) and not is_return(one.incident, accepted)
    ]
    findings = _without_remnants(findings)
    incidents = tuple(one.incident for one in findings)
    series = (*(one.series for one in findings if one.series), *found.series)
    night = replace(tonight, incidents=incidents, kept=window.to_keep(incidents))
    return Comparison(
        night, incidents, _normal_history(stack, found, findings), window.notes, n_nights, series
    )


def _without_remnants(findings: list[Finding]) -> list[Finding]:
    """What is left of a load that was cut short is no fair sample, and its odd mix is no second incident."""
    cuts = [
        one.onset for one in findings if one.incident.kind == "too_few_rows" and one.incident.column is None
    ]
    return [
        one
        for one in findings
        if not cuts or one.onset < cuts[0] or not one.incident.columns or one.incident.kind == "null"
    ]


def _without_stored_incidents(stack: Stack) -> Stack:
    for start, night in zip(stack.starts, stack.nights[:-1], strict=False):
        for incident in night.incidents:
            where = incident.where
            if incident.columns and (not where.column or where.column in night.kinds):
                rows = np.flatnonzero(where.covers(night.sample, night.positions))
                _forget(stack, incident, start + rows)
    return stack


def _forget(stack: Stack, incident: Incident, rows: np.ndarray) -> None:
    for name in incident.columns:
        stack.known.setdefault(name, stack.usable(name))[rows] = False


def _at_accepted_levels(stack: Stack, continued: Sequence[Finding], settings: Settings) -> Stack:
    """The nights before an accepted unit or shift are converted to it; before any other, forgotten."""
    table = stack.table
    for finding in continued:
        incident = finding.incident
        if not incident.columns or incident.where != incident.where.lasting:
            continue
        before = (stack.night < finding.onset) & incident.where.covers(table, stack.positions)
        if incident.factor is None and incident.offset is None:
            _forget(stack, incident, np.flatnonzero(before))
        else:
            values = as_numbers(table[incident.column])
            values = np.where(before, values * (incident.factor or 1) + (incident.offset or 0), values)
            at = table.schema.get_field_index(incident.column)
            table = table.set_column(at, incident.column, pa.array(values, from_pandas=True))
    return replace(Stack.of(stack.nights, table, settings), known=stack.known)


def _normal_history(stack: Stack, found: Search, findings: Sequence[Finding]) -> pa.Table | None:
    """Flagged rows, failed nights and the nights of an incident teach nothing."""
    began = min((one.onset for one in findings), default=len(stack.nights) - 1)
    passed = np.array([night.passed and not night.incidents for night in stack.nights])
    fit = (stack.night < began) & ~found.odd
    fit &= ~np.concatenate([night.flagged for night in stack.nights])
    for known in stack.known.values():
        fit &= known
    if (fit & passed[stack.night]).any():  # or else the sound rows of failed nights are all that there is
        fit &= passed[stack.night]
    if not fit.any():
        return None
    rows = stack.table.filter(fit)
    types = stack.nights[-1].sample.schema.types
    return pa.table([_as_type(*pair) for pair in zip(rows.columns, types, strict=True)], rows.column_names)


def _as_type(column: pa.ChunkedArray, dtype: pa.DataType) -> pa.ChunkedArray:
    """Tonight's type, wherever that holds the earlier values."""
    if pa.types.is_integer(dtype) and pa.types.is_floating(column.type):
        column = pc.round(column)
    try:
        return column.cast(dtype)
    except pa.ArrowException:
        return column
