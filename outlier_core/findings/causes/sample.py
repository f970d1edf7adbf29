"""A case-control sample of a table: its flagged rows, and others to set them against.

Rows are chosen by a hash of their position, so the sample is the same however the table is split.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.numbers import PLAIN, Notation
from outlier_core.columns.text import decoded, value_counts
from outlier_core.columns.values import kind_of, notation_as_text
from outlier_core.numerics.hashing import GOLDEN

FLAGGED_ROWS = 10_000
NORMAL_ROWS = 40_000  # up to both, the sample is the table, and its counts are exact
MOST_COLUMNS = 60
LONGEST_LEVEL = 120  # letters; longer text is known by its start

_CELL_COLUMNS = ["position", "column", "observed", "suggested", "low", "high", "reason"]


def _rank(position: np.ndarray) -> np.ndarray:
    """Fibonacci hashing: one to one, and the lowest ranks are spread evenly over any stretch of rows."""
    return position.astype(np.uint64) * GOLDEN


def drawn(first_row: int, length: int, share: float) -> np.ndarray:
    """Which rows of a batch are in an even sample of a `share` of the table."""
    if share >= 1:
        return np.ones(length, bool)
    return _rank(np.arange(first_row, first_row + length)) < np.uint64(share * 2**64)


def thin(position: np.ndarray, most: int) -> np.ndarray:
    """Which `most` rows to keep, in the order of their positions."""
    kept = np.argpartition(_rank(position), most)[:most] if len(position) > most else np.arange(len(position))
    return kept[np.argsort(position[kept])]


def short(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Decoded and cut, since a dictionary or a paragraph could make a few rows very large."""
    column = decoded(column)
    return pc.utf8_slice_codeunits(column, 0, LONGEST_LEVEL) if kind_of(column.type) == "text" else column


@dataclass(frozen=True)
class Sample:
    table: pa.Table  # the sampled rows, in order
    position: np.ndarray
    cells: pa.Table  # the flagged cells of those rows
    n_rows: int  # these three count every row, sampled or not
    n_flagged_rows: int
    n_cells: Counter[str]  # by column

    @classmethod
    def of(cls, table: pa.Table, cells: pa.Table, first_row: int, n_rows: int) -> Self:
        """Of one batch of a table of `n_rows`. An incident's cells have their cause already."""
        cells = pa.table({name: decoded(cells[name]) for name in _CELL_COLUMNS})
        cells = cells.filter(pc.not_equal(cells["reason"], "incident"))
        row_of_cell = cells["position"].to_numpy() - first_row
        flagged = np.flatnonzero(np.bincount(row_of_cell))
        kept = drawn(first_row, table.num_rows, NORMAL_ROWS / max(n_rows, 1))
        kept[flagged] = False
        kept[flagged[thin(first_row + flagged, FLAGGED_ROWS)]] = True
        position = first_row + np.flatnonzero(kept)
        rows = table.select(_candidates(table.schema)).take(position - first_row)
        return cls(
            pa.table([short(column) for column in rows.columns], rows.column_names),
            position,
            _in_order(cells.filter(kept[row_of_cell])),
            table.num_rows,
            len(flagged),
            value_counts(cells["column"]),
        )

    @classmethod
    def merged(cls, parts: Sequence["Sample"]) -> Self:
        position = np.concatenate([part.position for part in parts])
        cells = pa.concat_tables(part.cells for part in parts)
        order = np.argsort(position, kind="stable")
        row_of_cell = order[np.searchsorted(position[order], cells["position"].to_numpy())]
        flagged = np.flatnonzero(np.bincount(row_of_cell))
        kept = np.ones(len(position), bool)
        kept[flagged] = False
        kept[flagged[thin(position[flagged], FLAGGED_ROWS)]] = True
        rows = order[kept[order]]
        return cls(
            pa.concat_tables(part.table for part in parts).take(rows),
            position[rows],
            _in_order(cells.filter(kept[row_of_cell])),
            sum(part.n_rows for part in parts),
            sum(part.n_flagged_rows for part in parts),
            sum((part.n_cells for part in parts), Counter()),
        )

    def notation(self, column: str) -> Notation:
        """By which to read a column's `observed` cells."""
        return notation_as_text(self.table[column]) if column in self.table.column_names else PLAIN

    @property
    def is_whole(self) -> bool:
        return len(self.position) == self.n_rows

    @property
    def row_of_cell(self) -> np.ndarray:
        return np.searchsorted(self.position, self.cells["position"].to_numpy())

    @property
    def flagged(self) -> np.ndarray:
        return np.bincount(self.row_of_cell, minlength=len(self.position)) > 0

    @property
    def weights(self) -> np.ndarray:
        """How many of the table's rows each sampled row stands for."""
        flagged = self.flagged
        n_flagged, n_normal = max(flagged.sum(), 1), max((~flagged).sum(), 1)
        return np.where(
            flagged, self.n_flagged_rows / n_flagged, (self.n_rows - self.n_flagged_rows) / n_normal
        )


def _in_order(cells: pa.Table) -> pa.Table:
    return cells.sort_by([("position", "ascending"), ("column", "ascending")])


def _candidates(schema: pa.Schema) -> list[str]:
    """Of a very wide table, dates, text and whole numbers come first: they say where a row came from."""
    usable = [field for field in schema if kind_of(field.type) in ("number", "text", "time")]
    by_promise = sorted(usable, key=lambda f: (pa.types.is_floating(f.type), kind_of(f.type) != "time"))
    chosen = {field.name for field in by_promise[:MOST_COLUMNS]}
    return [field.name for field in usable if field.name in chosen]
