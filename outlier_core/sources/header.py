"""The table in a CSV file's grid of cells: below any title, without its empty rows."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import reduce
from statistics import median_high

import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.errors import InputError
from outlier_core.sources.location import Location

_PROBE_ROWS = 200
_MOST_TITLE_ROWS = 20
_LEAST_SERIES = 4  # fewer numbers may be in order by chance
_NUMBER = re.compile(r"[-+]?[\d.,]*\d")

Row = list[str]


@dataclass(frozen=True)
class Header:
    file: Location
    cells: tuple[str | None, ...]  # as written, up to the last that is not empty
    names: list[str]
    n_rows: int  # down to the header itself

    @classmethod
    def find(cls, grid: pa.Table, file: Location) -> "Header":
        """The first row that is as wide as most, and at least half full."""
        top = list(zip(*(column[:_PROBE_ROWS].to_pylist() for column in grid.columns), strict=True))
        rows = [_trimmed(row) for row in top]
        if not any(rows):
            return cls(file, (), [], len(rows))
        widths = [len(row) for row in rows if row]
        width = median_high(widths)
        candidates = enumerate(rows[: _MOST_TITLE_ROWS + 1])
        first_filled = next(at for at, row in enumerate(rows) if row)
        at = next((at for at, row in candidates if _spans(row, width)), first_filled)
        names = [name or f"Unnamed: {place}" for place, name in enumerate(rows[at])]
        if len(names) == 1 and re.search("[,;\t|]", names[0]):
            raise InputError(
                f"{file} cannot be read as CSV: a quote is not closed, or rows have other separators."
            )
        if at + 1 < len(rows) and _is_data(rows[at], rows[at + 1]):
            raise InputError(f"{file} has no header that names each column. Add one as its first line.")
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise InputError(f"{file} has {count} columns named {name!r}. Give each its own name.")
        return cls(file, top[at][: len(names)], names, at + 1)

    def table(self, grid: pa.Table, first_row: int) -> pa.Table:
        """The rows of data among those of the grid that start at `first_row`."""
        skipped = max(self.n_rows - first_row, 0)
        grid = grid.slice(skipped)
        for column in grid.columns[len(self.names) :]:
            if column.null_count < len(column):
                row = first_row + skipped + pc.index(column.is_valid(), True).as_py() + 1
                raise InputError(
                    f"{self.file} has more cells in row {row:,} than its header has names. "
                    "Put quotes around a cell that holds the separator."
                )
        table = grid.select(range(len(self.names))).rename_columns(self.names)
        if self.names and all(column.null_count for column in table.columns[1:]):
            first = pc.not_equal(pc.utf8_trim_whitespace(table[0]), "").fill_null(False)
            table = table.filter(reduce(pc.or_, (column.is_valid() for column in table.columns[1:]), first))
        named = [(column, cell) for column, cell in zip(table.columns, self.cells, strict=True) if cell]
        if len(named) > 1 and pc.any(pc.equal(*named[0])).as_py():  # files were joined, headers and all
            repeats = reduce(pc.and_, (pc.equal(column, cell) for column, cell in named))
            table = table.filter(pc.invert(repeats.fill_null(False)))
        return table


def _trimmed(cells: tuple[str | None, ...]) -> Row:
    row = [(cell or "").strip() for cell in cells]
    while row and not row[-1]:
        row.pop()
    return row


def _spans(row: Row, width: int) -> bool:
    return len(row) >= width and 2 * row.count("") <= len(row)


def _is_data(row: Row, below: Row) -> bool:
    """It has a number wherever the next row has, and those do not count up as years or wavelengths would."""
    above = [cell for cell, other in zip(row, below, strict=False) if _NUMBER.fullmatch(other)]
    if not above or not all(map(_NUMBER.fullmatch, above)):
        return False
    return len(above) < _LEAST_SERIES or above != sorted(set(above), key=lambda cell: (len(cell), cell))
