"""What is wrong with a night or a part of it, beyond single rows."""

import base64
import datetime as dt
import zlib
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.text import as_levels
from outlier_core.columns.values import as_numbers
from outlier_core.findings.nights import wording
from outlier_core.findings.nights.where import Where

Kind = Literal[
    "unit",
    "shift",
    "stuck",
    "zeroed",
    "null",
    "swapped",
    "unrelated",
    "flagged",
    "too_few_rows",
    "loaded_twice",
    "source_missing",
    "column_gone",
]
# These leave the column's cells wrong, where the others leave rows or a column absent or repeated.
CELL_KINDS = ("unit", "shift", "stuck", "zeroed", "null", "swapped", "unrelated")
# One fault may be taken for any of these on different nights.
_MISFITS = ("unit", "shift", "swapped", "unrelated", "flagged")


@dataclass(frozen=True)
class Incident:
    """`observed` and `usual` are typical values, shares of rows, correlations or counts, by the kind."""

    kind: Kind
    column: str | None
    where: Where = field(default_factory=Where)
    rows: int = 0
    observed: float | None = None
    usual: float | None = None
    factor: float | None = None  # unit: observed over usual
    offset: float | None = None  # shift: observed less usual
    exact: bool = False  # whether that factor or offset leaves the rows fitting as well as ever
    value: float | str | None = None  # stuck, zeroed: what the rows hold, if it is one value
    other: str | None = None  # swapped: the second column
    numeric: bool = True  # whether the column is read as numbers, or as levels
    date: dt.date | None = None  # the night's
    since: dt.date | None = None  # the first night's
    nights: int = 1  # how many it has lasted, with tonight
    repeats: str = field(default="", repr=False)  # loaded_twice: the repeated rows, by `packed`

    def __post_init__(self) -> None:
        for name in ("rows", "observed", "usual", "factor", "offset", "exact"):  # as JSON can hold them
            value = getattr(self, name)
            if value is not None:
                object.__setattr__(self, name, np.asarray(value).item() if np.isfinite(value) else None)

    @property
    def id(self) -> str:
        """The same on every night that the incident lasts. It holds no cell value."""
        parts = (
            self.kind,
            self.column,
            self.where.lasting.column,
            self.where.lasting.levels,
            str(self.since),
        )
        return f"{zlib.crc32(repr(parts).encode()):08x}"

    @property
    def message(self) -> str:
        return wording.sentence(self, safe=False)

    @property
    def safe_message(self) -> str:
        return wording.sentence(self, safe=True)

    @property
    def columns(self) -> tuple[str, ...]:
        """Those whose cells are wrong."""
        return tuple(name for name in (self.column, self.other) if name and self.kind in CELL_KINDS)

    @property
    def reads(self) -> tuple[str, ...]:
        """The columns that tell which rows it covers."""
        return (*self.columns, self.where.column) if self.columns and self.where.column else self.columns

    @property
    def is_short_night(self) -> bool:
        return self.kind == "too_few_rows" and self.where.by == "night"

    def is_like(self, other: "Incident") -> bool:
        """Whether one could be the other on another night."""
        same = (self.kind, {self.column, self.other}) == (other.kind, {other.column, other.other})
        if {self.kind, other.kind} <= set(_MISFITS):
            same = not {self.column, self.other}.isdisjoint({other.column, other.other} - {None})
        return same and self.where.lasting.by == other.where.lasting.by and self.where.overlaps(other.where)

    def covers(self, table: pa.Table, first_row: int = 0) -> np.ndarray:
        """Which rows of a batch of the night the incident makes wrong."""
        return self.covers_rows(table, np.arange(first_row, first_row + table.num_rows))

    def covers_rows(self, table: pa.Table, positions: np.ndarray) -> np.ndarray:
        """`covers`, for rows from anywhere in the night. A table without the incident's columns has none."""
        if self.kind == "loaded_twice":
            return (self._repeats[positions >> 3] << (positions & 7) & 128).astype(bool)
        if not self.columns or not set(self.reads) <= set(table.column_names):
            return np.zeros(table.num_rows, bool)
        return self.where.covers(table, positions) & self.shows_in(table)

    def shows_in(self, table: pa.Table) -> np.ndarray:
        """Which rows' values are as the incident would leave them, wherever they lie."""
        column = table[self.column]
        if not self.numeric:
            levels, value = as_levels(column), as_levels(pa.array([str(self.value)]))[0]
            missing, holding = (
                levels.is_null().to_numpy(),
                pc.equal(levels, value).fill_null(False).to_numpy(),
            )
        else:
            values = as_numbers(column)
            missing, holding = ~np.isfinite(values), values == self.value
            if self.other:  # equal values are none the worse for a swap
                return ~missing & (values != as_numbers(table[self.other]))
        if self.kind == "null":
            return missing
        return holding if self.value is not None else ~missing

    @cached_property
    def _repeats(self) -> np.ndarray:
        return np.frombuffer(zlib.decompress(base64.b64decode(self.repeats)), np.uint8)

    def to_json(self) -> dict[str, Any]:
        dates = {name: getattr(self, name) and getattr(self, name).isoformat() for name in ("date", "since")}
        where = asdict(self.where) | {"levels": list(self.where.levels), "text": str(self.where)}
        return {"id": self.id, "message": self.message} | asdict(self) | dates | {"where": where}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Incident":
        dates = {name: stored[name] and dt.date.fromisoformat(stored[name]) for name in ("date", "since")}
        where = _known(Where, stored["where"] | {"levels": tuple(stored["where"]["levels"])})
        return cls(**_known(cls, stored | dates | {"where": Where(**where)}))


def packed(positions: np.ndarray, n_rows: int) -> str:
    """A bit for each row, compressed, as text."""
    bits = np.zeros(n_rows, bool)
    bits[positions] = True
    return base64.b64encode(zlib.compress(np.packbits(bits).tobytes(), 1)).decode()


def _known(cls: type, stored: dict[str, Any]) -> dict[str, Any]:
    return {one.name: stored[one.name] for one in fields(cls)}
