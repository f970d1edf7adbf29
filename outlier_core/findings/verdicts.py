"""The verdict on a batch of rows: its flag columns, and a row for each flagged cell."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.findings.nights.incident import Incident
from outlier_core.findings.nights.rows import with_incidents
from outlier_core.models.cells import CELL_SCHEMA
from outlier_core.models.protocol import AnyModel
from outlier_core.sources.plain import plain_table


class Verdicts(NamedTuple):
    flags: pa.Table  # a row for each row
    cells: pa.Table  # CELL_SCHEMA with the key after the position; by position, then worst first


def verdicts(
    model: AnyModel,
    table: pa.Table,
    assessment: Any,
    cutoff: float,
    first_row: int = 0,
    key: Sequence[str] = (),
    incidents: Sequence[Incident] = (),
) -> Verdicts:
    """`table` starts at position `first_row`. `assessment` is the model's own, of it once `blanked`."""
    flags, cells = model.flags(assessment, cutoff), model.cells(table, assessment, cutoff)
    if incidents:
        flags, cells = with_incidents(model, table, flags, cells, incidents, cutoff, first_row)
    keys = plain_table(table.select(list(key))).take(cells["position"])
    cells = cells.set_column(0, "position", pc.add(cells["position"], first_row))
    for place, name in enumerate(key):
        cells = cells.add_column(1 + place, key_name(name), keys[name])
    return Verdicts(flags, cells)


def key_name(name: str) -> str:
    """What a key column is called among the cells: its own name, unless one of theirs has it."""
    return (
        f"key_{name}"
        if name.casefold() in (*CELL_SCHEMA.names, "file", "repaired", "repair", "row_hash")
        else name
    )
