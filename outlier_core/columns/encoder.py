"""How each input column becomes features. Learned once from the sample, applied to any batch."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.features import UNSEEN, Features, Key
from outlier_core.columns.values import as_numbers, as_text, decoded, kind_of, parse_times
from outlier_core.numerics.robust import NINES

CALENDAR = {"hour": pc.hour, "weekday": pc.day_of_week, "day of year": pc.day_of_year}
LARGEST = 1e150  # the square of a larger value could overflow


@dataclass(frozen=True)
class Number:
    name: str
    low: float  # sentinels and runs of nines count as missing only outside low..high
    high: float
    sentinels: tuple[float, ...]

    def encode(self, column: pa.ChunkedArray) -> dict[Key, np.ndarray]:
        values = as_numbers(column)
        if len(values) and not self.low <= np.fmin.reduce(values) <= np.fmax.reduce(values) <= self.high:
            rows = np.flatnonzero((values < self.low) | (values > self.high))
            rows = rows[np.isin(values[rows], [*NINES, *self.sentinels]) | (np.abs(values[rows]) > LARGEST)]
            if len(rows):
                values = values.copy()
                values[rows] = np.nan
        return {(self.name, ""): values}


@dataclass(frozen=True)
class Moment:
    name: str
    parts: tuple[str, ...]  # of CALENDAR, in the column's own time zone

    def encode(self, column: pa.ChunkedArray) -> dict[Key, np.ndarray]:
        column = decoded(column)
        if kind_of(column.type) == "text":
            column = parse_times(column)
        if not pa.types.is_timestamp(column.type):
            column = column.cast(pa.timestamp("s"), safe=False)
        parts = {(self.name, part): as_numbers(CALENDAR[part](column)) for part in self.parts}
        return {(self.name, ""): as_numbers(column), **parts}


@dataclass(frozen=True)
class Category:
    name: str
    levels: pa.Array  # of text, sorted, with null last if the sample had one

    def encode(self, column: pa.ChunkedArray) -> dict[Key, np.ndarray]:
        codes = pc.index_in(as_text(column), value_set=self.levels)
        return {(self.name, ""): codes.fill_null(UNSEEN).to_numpy()}


@dataclass(frozen=True)
class Encoder:
    columns: tuple[Number | Moment | Category, ...]

    def encode(self, table: pa.Table) -> Features:
        features = Features(table.num_rows, {}, {}, {})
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


@dataclass(frozen=True)
class Reader:
    """What a model reads from a table."""

    target: str
    encoder: Encoder
    kinds: dict[str, str]  # column -> kind of type, in the input's order, with the target
    left_out: dict[str, str]  # column -> why it is no feature

    def only(self, names: set[str]) -> "Reader":
        kinds = {name: kind for name, kind in self.kinds.items() if name in names or name == self.target}
        return replace(self, encoder=self.encoder.only(names), kinds=kinds)
