"""Which mend each flagged cell gets."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.numbers import PLAIN, Notation
from outlier_core.columns.text import as_text, decoded
from outlier_core.columns.values import as_numbers, kind_of, notation_of
from outlier_core.findings.causes import Cause, Rows
from outlier_core.findings.repairs import numbers
from outlier_core.findings.repairs.digits import Digits
from outlier_core.findings.repairs.typed import as_type, replaced, spelled_like
from outlier_core.sources.names import resolve
from outlier_core.sources.pieces import FilesOf
from outlier_core.sources.plain import plain_table

if TYPE_CHECKING:
    from outlier_core.findings.nights import Incident

DIGIT_ROWS = 2500  # enough to learn a column's digits from


@dataclass(frozen=True)
class Repairs:
    digits: dict[str, Digits]  # of each checked column that holds numbers
    notations: dict[str, Notation]
    causes: tuple[Cause, ...]  # those of a unit
    incidents: tuple[Incident, ...]
    fixed: frozenset[str]  # columns that cannot be changed, since only the names of folders hold them

    @classmethod
    def learn(
        cls,
        normal_rows: pa.Table,
        causes: Sequence[Cause] = (),
        incidents: Sequence[Incident] = (),
        fixed: Collection[str] = (),
    ) -> Self:
        """`normal_rows` is a sample of the rows that were not flagged."""
        names = [field.name for field in normal_rows.schema if kind_of(field.type) in ("number", "text")]
        return cls(
            {name: Digits.learn(as_numbers(normal_rows[name])) for name in names},
            {name: notation_of(normal_rows[name]) for name in names if normal_rows.num_rows},
            tuple(cause for cause in causes if cause.effect.is_round),
            tuple(each for each in incidents if each.factor),
            frozenset(fixed),
        )

    def apply(
        self,
        table: pa.Table,
        cells: pa.Table,
        first_row: int = 0,
        files_of: FilesOf | None = None,
    ) -> tuple[pa.Table, pa.Table]:
        """The batch, mended; and its cells, with the new value as `repaired` and its ground as `repair`."""
        position = cells["position"].to_numpy()
        row, flagged_rows = position - first_row, plain_table(table).take(position - first_row)
        sure = cells.set_column(cells.schema.get_field_index("certain"), "certain", _certain(cells))
        texts, grounds = np.full((2, cells.num_rows), None, object)
        for name in {*pc.unique(cells["column"]).drop_null().to_pylist()} - self.fixed:
            own = np.flatnonzero(pc.equal(cells["column"], name).fill_null(False).to_numpy())
            index = table.schema.get_field_index(resolve(name, table.column_names))
            field = table.field(index)
            rows = Rows(flagged_rows.take(own), position[own], files_of(position[own]) if files_of else None)
            with np.errstate(all="ignore"):
                values, ground = self._mends(name, rows.table.column(index), rows, sure.take(own))
            values = as_type(values, field.type)
            texts[own] = as_text(values).to_pylist()
            grounds[own] = np.where(values.is_valid(), ground, "blanked")
            table = table.set_column(
                index, field.with_nullable(True), replaced(table.column(index), row[own], values)
            )
        cells = cells.append_column("repaired", pa.array(texts, pa.string()))
        return table, cells.append_column("repair", pa.array(grounds, pa.string()))

    def _mends(
        self, name: str, column: pa.ChunkedArray, rows: Rows, cells: pa.Table
    ) -> tuple[pa.Array, np.ndarray]:
        """The new values, null where none is near certain, and the ground for each."""
        certain = cells["certain"].to_numpy()
        reason = decoded(cells["reason"]).to_numpy()
        units = self._units(name, rows)
        low, high = cells["low"].to_numpy(), cells["high"].to_numpy()
        is_swap = certain & np.isin(reason, ["swapped", "incident"])
        suggested = as_numbers(cells["suggested"], PLAIN)
        notation = self.notations.get(name) or notation_of(column)  # an incident may leave no normal row
        if np.isnan(low).all() and not units:
            values = pc.if_else(certain, cells["suggested"], None).combine_chunks()
            if notation.decimal:  # numbers in text, which have a spelling to keep
                spelled = spelled_like(as_text(column), np.where(is_swap, suggested, np.nan), notation)
                values = pc.coalesce(spelled, values)
            return values, np.where(is_swap, "swap", "look-up")

        digits = self.digits.get(name) or Digits.learn(np.empty(0))
        found = numbers.Suspects(as_numbers(column, notation), suggested, low, high)
        is_slip = (reason == "power_of_ten") & cells["alternative"].is_null().to_numpy()
        unit = np.full(len(column), np.nan)
        for factor, covered in units:
            restored = numbers.by_unit(found.observed, factor, digits)
            fits = np.where(reason == "incident", certain, (low <= restored) & (restored <= high))
            unit = np.where(covered & fits, restored, unit)
            is_swap &= ~(covered & (reason == "incident"))
        mends = {
            "swap": np.where(is_swap, found.suggested, np.nan),
            "unit": unit,
            "decimal point": np.where(is_slip, numbers.by_decimal_point(found, digits), np.nan),
            "rule": np.where(certain, numbers.by_rule(found, digits), np.nan),
        }
        holds = [np.isfinite(values) for values in mends.values()]
        values = np.select(holds, list(mends.values()), np.nan)
        grounds = np.select(holds, list(mends), "")
        if kind_of(column.type) == "text":
            return spelled_like(as_text(column), values, notation), grounds
        return pa.array(values, from_pandas=True), grounds

    def _units(self, name: str, rows: Rows) -> list[tuple[float, np.ndarray]]:
        """Each factor that the column is known to be off by, and which of its flagged cells it covers."""
        causes = [(c.effect.amount, c.covers(rows)) for c in self.causes if c.column == name]
        incidents = [
            (i.factor, i.covers_rows(rows.table, rows.position)) for i in self.incidents if i.column == name
        ]
        return [
            (factor, covered) for factor, covered in [*causes, *incidents] if isinstance(factor, int | float)
        ]


def _certain(cells: pa.Table) -> pa.Array:
    """A rule or a look-up reads the rest of the row, so it is not sure where more of that is wrong."""
    _, row, n_wrong = np.unique(cells["position"].to_numpy(), return_inverse=True, return_counts=True)
    reason = decoded(cells["reason"]).to_numpy()
    is_alone = n_wrong[row] <= np.where(reason == "swapped", 2, 1)
    needs_no_row = np.isin(reason, ["incident", "misspelling"])
    return pa.array(cells["certain"].fill_null(False).to_numpy() & (is_alone | needs_no_row))
