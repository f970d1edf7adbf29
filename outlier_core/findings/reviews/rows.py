"""An accepted row is known again by a hash of its values, wherever it then lies in the table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.moments import Moment
from outlier_core.columns.text import as_levels, as_text, is_gap, matches
from outlier_core.columns.values import as_numbers, kind_of
from outlier_core.findings.nights.repeats import row_hashes
from outlier_core.findings.reviews.log import Review
from outlier_core.findings.verdicts import Verdicts
from outlier_core.models.protocol import AnyModel
from outlier_core.sources.names import spellings
from outlier_core.sources.plain import filter_rows

ROW_HASH = "row_hash"  # a column of cells/
ACCEPTED = "accepted"  # the reason of a row that would otherwise be flagged
_PLAIN_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d+)?$"  # 007 is a code, and a float would round a longer key


def hashed_columns(
    schema: pa.Schema, key: Sequence[str], model: AnyModel, carried: Sequence[str]
) -> tuple[str, ...]:
    """The key and the columns that the model reads, but for dates: the time of a load changes every night.

    With no key, only all that the run `carried` tells one row from another.
    """
    dates = {column.name for column in model.encoder.columns if isinstance(column, Moment)}
    read = spellings([name for name in model.columns if not (key and name in dates)], schema.names)
    return tuple(sorted({*read.values(), *(key or carried)}))


@dataclass(frozen=True, repr=False)
class AcceptedRows:
    hashed: tuple[str, ...]  # the columns of this run's own hashes
    known: dict[tuple[str, ...], np.ndarray]  # the columns of an earlier run's -> the hashes accepted

    @classmethod
    def of(cls, reviews: Iterable[Review], schema: pa.Schema, hashed: tuple[str, ...]) -> "AcceptedRows":
        """A row that has lost a column is not the row that was accepted."""
        known: dict[tuple[str, ...], list[str]] = {}
        for review in reviews:
            present = spellings(review.columns, schema.names)
            if review.hashes and len(present) == len(review.columns):
                known.setdefault(tuple(present[name] for name in review.columns), []).extend(review.hashes)
        return cls(hashed, {columns: np.array(hashes, "S16") for columns, hashes in known.items()})

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for columns in (self.hashed, *self.known) for name in columns))

    def spare(self, found: Verdicts, table: pa.Table, first_row: int) -> tuple[Verdicts, int]:
        """Unflag a batch's accepted rows, and count them. The other cells get their rows' hashes."""
        rows, row_of_cell = np.unique(found.cells["position"].to_numpy() - first_row, return_inverse=True)
        flagged = table.select(self.columns).take(rows)
        hashes = hashes_of(flagged, {self.hashed, *self.known})
        accepted = np.zeros(len(rows), bool)
        for columns, known in self.known.items():
            accepted |= np.isin(hashes[columns], known)
        cells = found.cells.append_column(ROW_HASH, pa.array(hashes[self.hashed][row_of_cell], pa.string()))
        if not accepted.any():
            return Verdicts(found.flags, cells), 0
        spared = np.zeros(table.num_rows, bool)
        spared[rows[accepted]] = True
        cells = filter_rows(cells, pa.array(~accepted[row_of_cell]))
        return Verdicts(_unflagged(found.flags, spared), cells), int(accepted.sum())


def hashes_of(table: pa.Table, choices: Iterable[tuple[str, ...]]) -> dict[tuple[str, ...], np.ndarray]:
    """For each choice of columns, 16 hexadecimal digits a row. Reviews store these: never change them."""
    values = pa.table({name: _comparable(table[name]) for name in table.column_names})
    return {
        columns: np.frombuffer(
            row_hashes(values.select(columns)).astype(">u8").tobytes().hex().encode(), "S16"
        )
        for columns in choices
    }


def _comparable(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """The same for equal values of another type or spelling. One "n/a" makes a CSV's numbers text."""
    column = as_text(column) if column.type == pa.uuid() else column
    kind = kind_of(column.type)
    if kind not in ("number", "time", "text"):
        return pa.nulls(len(column), pa.float64())
    if kind != "text" and not pa.types.is_integer(column.type):
        return pa.array(as_numbers(column) + 0.0, from_pandas=True)
    levels = as_levels(column).combine_chunks()
    numbers = np.where(is_gap(levels), np.nan, row_hashes(pa.table({"level": levels})))
    is_plain = matches(levels, _PLAIN_NUMBER)
    numbers[is_plain] = as_numbers(levels.filter(is_plain).cast(pa.float64())) + 0.0
    return pa.array(numbers, from_pandas=True)


def _unflagged(flags: pa.Table, spared: np.ndarray) -> pa.Table:
    changes = {"is_outlier": False, "outlier_reason": ACCEPTED, "outlier_column": None}
    for place, field in enumerate(flags.schema):
        if field.name in changes:
            plain = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
            changed = pc.if_else(spared, pa.scalar(changes[field.name], plain), flags[place].cast(plain))
            flags = flags.set_column(place, field, changed.cast(field.type))
    return flags
