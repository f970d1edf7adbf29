"""The rows of incidents: hidden from the models, and flagged in the verdicts."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.text import decoded
from outlier_core.columns.values import as_numbers, kind_of
from outlier_core.findings.nights.incident import Incident
from outlier_core.models.cells import cells_of, number_texts, observed_texts
from outlier_core.models.protocol import AnyModel
from outlier_core.numerics.factors import round_factor, without_noise
from outlier_core.settings import OUTLIER_COLUMN

_SAME_FACTOR = 1e-9


def blanked(table: pa.Table, incidents: Sequence[Incident], positions: np.ndarray) -> pa.Table:
    """With the incidents' cells null, so that they teach nothing and no neighbour is blamed for them.

    `table` is any rows of the night, at `positions`, with the incidents' columns and those of their parts.
    """
    wrong = [(one, one.covers_rows(table, positions)) for one in incidents if one.columns]
    for incident, rows in wrong:
        for name in set(incident.columns) & set(table.column_names) if rows.any() else ():
            column = pc.if_else(rows, None, decoded(table[name]))
            table = table.set_column(table.schema.get_field_index(name), name, column)
    return table


def with_incidents(
    model: AnyModel,
    table: pa.Table,
    flags: pa.Table,
    cells: pa.Table,
    incidents: Sequence[Incident],
    cutoff: float,
    first_row: int,
) -> tuple[pa.Table, pa.Table]:
    """A batch's flags and cells, with the incidents' rows among them. Its first cell's position is 0."""
    positions, found = first_row + np.arange(table.num_rows), []
    score = float(np.nextafter(cutoff, np.inf)) if np.isfinite(cutoff) else 0.0  # the least that is flagged
    for incident in incidents:
        rows = np.flatnonzero(incident.covers_rows(table, positions))
        if len(rows):
            hidden = blanked(table.take(rows), incidents, positions[rows])
            for name in incident.columns or (None,):
                own = _cells(model, table, hidden, incident, name, rows, score)
                found.append(
                    _rechecked(model, hidden, own, name, cutoff) if name and incident.factor else own
                )
    if not found:
        return flags, cells
    added = pa.concat_tables(found)
    cells = pa.concat_tables([added, cells])
    return _flagged(flags, added, score), cells.take(pc.sort_indices(cells["position"]))


def _cells(
    model: AnyModel,
    table: pa.Table,
    hidden: pa.Table,
    incident: Incident,
    name: str | None,
    rows: np.ndarray,
    score: float,
) -> pa.Table:
    """A row that was loaded twice has no column at fault."""
    nothing = pa.nulls(len(rows))
    suggested, certain = (
        _suggestions(model, table, hidden, incident, name, rows) if name else (nothing, False)
    )
    return cells_of(
        position=rows,
        column=pa.repeat(name, len(rows)),
        observed=observed_texts(table[name], rows) if name else nothing,
        suggested=suggested,
        low=nothing,
        high=nothing,
        score=np.full(len(rows), score),
        reason=pa.repeat("incident", len(rows)),
        alternative=nothing,
        certain=np.full(len(rows), certain),
    )


def _rechecked(model: AnyModel, hidden: pa.Table, cells: pa.Table, name: str, cutoff: float) -> pa.Table:
    """A cell may be in another unit and wrong besides: it is certain only if it fits once converted."""
    certain = cells["certain"].to_numpy().copy()
    if not (certain.any() and _can_check(model, hidden, name)):
        return cells
    converted = cells["suggested"].cast(pa.float64())
    restored = hidden.set_column(hidden.schema.get_field_index(name), name, converted)
    wrong = model.cells(restored, model.assess(restored), cutoff)
    certain[wrong.filter(pc.equal(wrong["column"], name))["position"].to_numpy()] = False
    return cells.set_column(cells.schema.get_field_index("certain"), "certain", pa.array(certain))


def _can_check(model: AnyModel, table: pa.Table, name: str) -> bool:
    return name in model.targets and set(model.columns) <= set(table.column_names)


def _suggestions(
    model: AnyModel, table: pa.Table, hidden: pa.Table, incident: Incident, name: str, rows: np.ndarray
) -> tuple[pa.Array, bool]:
    """The values that the cells should hold, as text, and whether the incident itself gives them."""
    column = decoded(table[name])
    if incident.kind == "swapped":
        (other,) = set(incident.columns) - {name}
        if not incident.numeric:
            return observed_texts(table[other], rows), True
        return number_texts(as_numbers(table[other].take(rows)), column.type), True
    if incident.factor or incident.offset:
        factor = incident.factor or 1
        values = (as_numbers(column.take(rows)) - (incident.offset or 0)) / factor
        is_known = factor == -1 or round_factor(factor, _SAME_FACTOR) is not None
        return number_texts(without_noise(values), column.type), is_known and incident.exact
    can_predict = _can_check(model, hidden, name) and kind_of(column.type) != "time"
    expected = model.expected(hidden, name) if can_predict else None
    return pa.nulls(len(rows)) if expected is None else number_texts(expected, column.type), False


def _flagged(flags: pa.Table, cells: pa.Table, score: float) -> pa.Table:
    """Each row of `cells` is flagged for its first cell there, whatever else the model found in it."""
    rows, firsts = np.unique(cells["position"].to_numpy(), return_index=True)
    cells, mask = cells.take(firsts), np.zeros(flags.num_rows, bool)
    mask[rows] = True
    new = {
        "is_outlier": pa.repeat(True, len(rows)),
        "outlier_score": pa.array(np.fmax(flags["outlier_score"].to_numpy()[rows], score)),
        "outlier_reason": cells["reason"].combine_chunks(),
        OUTLIER_COLUMN: cells["column"].combine_chunks(),
    }
    columns = []
    for name, column in zip(flags.column_names, flags.columns, strict=True):
        old = decoded(column).combine_chunks()
        values = new.get(name, pa.nulls(len(rows))).cast(old.type)
        columns.append(pc.replace_with_mask(old, mask, values).cast(column.type))
    return pa.table(columns, flags.column_names)
