"""The flagged cells that a person is shown: the worst of each column in turn, so that none hides the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.text import decoded
from outlier_core.sources.pieces import FilesOf

WORST_CELLS = 50  # on the page, with their rows
LISTED_CELLS = 5000  # in the spreadsheet

_FIELDS = ["position", "column", "observed", "suggested", "low", "high", "score", "reason", "alternative"]


@dataclass(frozen=True)
class Listing:
    cells: pa.Table  # as in cells/, without the key
    keys: dict[str, pa.ChunkedArray]  # of each cell's row
    values: pa.Table  # the rows of the first WORST_CELLS
    files: list[str] | None = None  # of each cell's row, where the source is a folder

    @classmethod
    def of(cls, table: pa.Table, cells: pa.Table, first_row: int, key: Sequence[str]) -> Self:
        cells = pa.table({name: decoded(cells[name]) for name in _FIELDS})
        cells = cells.take(_in_turn(cells))
        rows = cells["position"].to_numpy() - first_row
        keys = {name: decoded(table[name].take(rows)) for name in key}
        return cls(cells, keys, flat_rows(table, rows[:WORST_CELLS]))

    @classmethod
    def merged(cls, parts: Sequence["Listing"]) -> Self:
        """A cell among the first of the whole table is among the first of its own part too."""
        cells = pa.concat_tables(part.cells for part in parts)
        order = _in_turn(cells)
        keys = pa.concat_tables(pa.table(part.keys) for part in parts)
        has_values = np.concatenate([np.arange(part.cells.num_rows) < WORST_CELLS for part in parts])
        return cls(
            cells.take(order),
            {name: keys[name].take(order) for name in keys.column_names},
            pa.concat_tables(part.values for part in parts).take(
                has_values.cumsum()[order[:WORST_CELLS]] - 1
            ),
        )

    def with_files(self, files_of: FilesOf) -> Self:
        return replace(self, files=files_of(self.cells["position"].to_numpy()).to_pylist())

    @property
    def suggestions(self) -> list[float | str | None]:
        """As numbers in a column of floats, or in one with accepted ranges that is not boolean."""
        numeric = {field.name for field in self.values.schema if pa.types.is_floating(field.type)}
        numeric |= set(self.cells["column"].filter(self.cells["low"].is_valid()).unique().to_pylist())
        numeric -= {field.name for field in self.values.schema if pa.types.is_boolean(field.type)}
        pairs = zip(self.cells["column"].to_pylist(), self.cells["suggested"].to_pylist(), strict=True)
        return [float(text) if text and column in numeric else text for column, text in pairs]

    @property
    def worst_cells(self) -> list[dict[str, Any]]:
        return self.cells.slice(0, WORST_CELLS).to_pylist()


def _in_turn(cells: pa.Table) -> np.ndarray:
    """Each column's worst, then each one's second worst, and so on. An incident counts as a column."""
    columns = cells["column"].fill_null("")
    names = pc.unique(columns).sort()
    group = 2 * pc.index_in(columns, names).to_numpy() + pc.equal(cells["reason"], "incident").to_numpy()
    score = np.nan_to_num(cells["score"].to_numpy(), nan=-np.inf)
    worst_first = np.lexsort((group, cells["position"].to_numpy(), -score))
    by_group = np.argsort(group[worst_first], kind="stable")
    in_order = group[worst_first][by_group]
    turn = np.empty(len(group), int)
    turn[by_group] = np.arange(len(group)) - np.searchsorted(in_order, in_order)
    return worst_first[np.argsort(turn, kind="stable")[:LISTED_CELLS]]


def flat_rows(table: pa.Table, rows: np.ndarray) -> pa.Table:
    """Nested columns are left out, and dictionaries decoded: either could make a few rows very large."""
    flat = [i for i, kind in enumerate(table.schema.types) if not pa.types.is_nested(kind)]
    taken = table.select(flat).take(rows)
    return pa.table([decoded(column) for column in taken.columns], taken.column_names)
