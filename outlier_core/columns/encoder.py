"""How each input column becomes features. Learned once from the sample, applied to any batch."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.features import UNSEEN, Features, Key
from outlier_core.columns.moments import Moment
from outlier_core.columns.numbers import AMBIGUOUS_NUMBERS, Notation, parse_numbers
from outlier_core.columns.text import EXACT_INTEGERS, Column, as_text, canonical, distinct
from outlier_core.columns.values import FEW_STRAYS, as_numbers, kind_of, target_values
from outlier_core.errors import InputError
from outlier_core.numerics.robust import NINES
from outlier_core.sources.names import aligned, listed, spellings

LARGEST = 1e150  # the square of a larger value could overflow
_MOST_FAULTS = 12  # in one message


@dataclass(frozen=True)
class Number:
    name: str
    low: float  # sentinels and runs of nines count as missing only outside low..high
    high: float
    sentinels: tuple[float, ...]
    notation: Notation = field(default_factory=Notation)

    def encode(self, column: Column) -> dict[Key, np.ndarray]:
        values = self._parse(column) if kind_of(column.type) == "text" else as_numbers(column)
        if len(values) and not self.low <= np.fmin.reduce(values) <= np.fmax.reduce(values) <= self.high:
            rows = np.flatnonzero((values < self.low) | (values > self.high))
            rows = rows[np.isin(values[rows], [*NINES, *self.sentinels]) | (np.abs(values[rows]) > LARGEST)]
            if len(rows):
                values = values.copy()
                values[rows] = np.nan
        return {(self.name, ""): values}

    def _parse(self, text: Column) -> np.ndarray:
        values, _, ambiguous, _, strays = parse_numbers(text, self.notation)
        n_read = np.count_nonzero(~np.isnan(values))
        if ambiguous > n_read:
            raise InputError(f"Column {self.name!r} holds {AMBIGUOUS_NUMBERS}. Write them all in one way.")
        if strays > FEW_STRAYS and not n_read:
            raise InputError(f"Column {self.name!r} held numbers, and now holds text that is not a number.")
        return values


@dataclass(frozen=True)
class Category:
    name: str
    levels: pa.Array  # of text: each level's commonest spelling, with null last if the sample had one

    @classmethod
    def learn(cls, name: str, column: Column) -> "Category":
        values, places = distinct(column)
        counts = np.bincount(places, minlength=len(values))
        level = canonical(values)
        spelling = pc.utf8_trim_whitespace(as_text(values)) if kind_of(values.type) == "text" else level
        seen = pa.table({"level": level, "count": -counts, "spelling": spelling}).filter(counts > 0)
        seen = seen.sort_by([(each, "ascending") for each in seen.column_names])
        firsts = pc.index_in(pc.unique(seen["level"]), seen["level"].combine_chunks())
        levels = pc.if_else(seen["level"].is_valid(), seen["spelling"], None).take(firsts)
        return cls(name, levels.combine_chunks())

    def encode(self, column: Column) -> dict[Key, np.ndarray]:
        values, places = distinct(column)
        codes = pc.index_in(as_text(values), self.levels)
        if codes[:-1].null_count:  # the last of the values is null, which has one spelling
            codes = pc.coalesce(codes, pc.index_in(canonical(values), self._canonical))
        if codes[:-1].null_count and pa.types.is_float64(values.type):
            rounded = pc.index_in(values, self._long_keys, skip_nulls=True)
            codes = pc.coalesce(codes, rounded)
        return {(self.name, ""): codes.fill_null(UNSEEN).to_numpy()[places]}

    @cached_property
    def _canonical(self) -> pa.Array:
        return canonical(self.levels)

    @property
    def _long_keys(self) -> pa.Array:
        """The levels that a float holds only roughly, where that still tells them apart."""
        keys = as_numbers(self.levels)
        _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return pa.array(keys, mask=~(np.abs(keys) >= EXACT_INTEGERS) | (counts[places] > 1))


@dataclass(frozen=True)
class Encoder:
    columns: tuple[Number | Moment | Category, ...]

    def encode(self, table: pa.Table) -> Features:
        features = Features(table.num_rows, {}, {}, {})
        table = aligned(table, [column.name for column in self.columns])
        for column in self.columns:
            encoded = column.encode(table[column.name])
            if isinstance(column, Category):
                features.codes.update(encoded)
                features.n_levels[column.name, ""] = len(column.levels)
            else:
                features.numbers.update(encoded)
        return features

    def only(self, names: Collection[str]) -> "Encoder":
        return Encoder(tuple(column for column in self.columns if column.name in names))

    def check(self, kinds: dict[str, str], schema: pa.Schema) -> None:
        """Refuse a table that lacks a column in `kinds`, or has it in a type that cannot be read."""
        found = spellings(list(kinds), schema.names)
        missing = [name for name in kinds if name not in found]
        faults = [f"it has no column {listed(missing)}"] if missing else []
        columns = {column.name: column for column in self.columns}
        for name, spelling in found.items():
            now = schema.field(spelling).type
            is_usual = kind_of(now) in (kinds[name], "text", "empty")
            if not (is_usual or _reads(columns.get(name), kind_of(now))):
                faults.append(f"column {name!r} was {kinds[name]} and is now {now}")
        if faults:
            raise InputError(f"The table does not match the model: {'; '.join(faults[:_MOST_FAULTS])}.")


def _reads(column: Number | Moment | Category | None, kind: str) -> bool:
    """Whether a column that was text may now come in the type of its values. A target has no encoder."""
    if isinstance(column, Category):
        parsed = parse_numbers(column.levels)
        are_words = parsed.worded + parsed.strays > len(column.levels) / 2
        are_booleans = set(canonical(column.levels).to_pylist()) <= {"true", "false", None}
        return kind == "number" and (are_booleans or not are_words)
    return kind == ("time" if isinstance(column, Moment) else "number")


@dataclass(frozen=True)
class Reader:
    """What a model reads from a table."""

    target: str
    encoder: Encoder
    kinds: dict[str, str]  # column -> kind of type, in the input's order, with the target
    left_out: dict[str, str]  # column -> why it is no feature
    notation: Notation = field(default_factory=Notation)  # of the target

    def only(self, names: set[str]) -> "Reader":
        kinds = {name: kind for name, kind in self.kinds.items() if name in names or name == self.target}
        return replace(self, encoder=self.encoder.only(names), kinds=kinds)

    def y(self, table: pa.Table) -> np.ndarray:
        return target_values(table, self.target, self.notation)
