"""Which day each row of a growing table belongs to. Statistics spare reading the days that are not wanted."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.text import Column, decoded
from outlier_core.columns.times import AMBIGUOUS_DATES, DAY, parse_times
from outlier_core.columns.values import kind_of, wall_clock
from outlier_core.errors import InputError
from outlier_core.sources.footers import Part, RowGroup
from outlier_core.sources.names import resolve
from outlier_core.sources.partitions import keys_of
from outlier_core.sources.pieces import cut
from outlier_core.sources.source import Source

_EPOCH = date(1970, 1, 1)
_FIRST, _LAST = (date.min - _EPOCH).days, (date.max - _EPOCH).days
_TICKS_A_DAY = {None: 1, "milliseconds": DAY * 10**3, "microseconds": DAY * 10**6, "nanoseconds": DAY * 10**9}
_NO_DAY = np.iinfo(np.int32).min


class _Group(NamedTuple):
    part: Part
    rows: RowGroup
    first: float  # bounds on its days, counted from 1970
    last: float
    key: str | None  # the text of its folder's name, if that is all that holds the column


class _Days(NamedTuple):
    values: np.ndarray
    places: np.ndarray  # of each row in `values`; a byte or two a row


@dataclass(frozen=True)
class Calendar:
    source: Source
    column: str
    order: str  # of day and month, if the column is text
    days: dict[tuple[str, int], _Days]  # by file and row group; the others hold none of the days wanted
    counts: dict[date, int]  # rows on each of the latest days
    undated: int  # rows that were seen to have no date

    @classmethod
    def of(cls, source: Source, column: str, last: date, n_days: int) -> "Calendar":
        """For the `n_days` latest days that have rows, up to `last`."""
        column, end = resolve(column, source.schema.names), (last - _EPOCH).days
        kind = source.schema.field(column).type
        if kind_of(kind) not in ("time", "text") and not pa.types.is_integer(kind):
            raise InputError(f"The date column {column!r} must hold dates or times, and is {kind}.")
        groups = sorted(
            (each for each in _groups(source, column) if each.first <= end), key=lambda g: -g.last
        )
        order = _order(source, groups, column) if kind_of(kind) == "text" else ""
        days, counts = {}, Counter[int]()
        for group in groups:
            if sum(group.last < day <= end for day in counts) >= n_days:
                break
            numbers = np.concatenate([_day_numbers(each, order) for each in _read(source, group, column)])
            values, places, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
            places = places.astype(np.min_scalar_type(len(values)))
            if len(places) < group.rows.n_rows:  # one value stood for all
                places, sizes = np.broadcast_to(places[0], group.rows.n_rows), np.array([group.rows.n_rows])
            days[group.part.file.name, group.rows.number] = _Days(values, places)
            counts.update(dict(zip(values.tolist(), sizes.tolist(), strict=True)))
        undated = counts.pop(_NO_DAY, 0)
        if undated and not counts:
            raise InputError(f"The date column {column!r} holds no dates.")
        latest = sorted(day for day in counts if day <= end)[-n_days:]
        return cls(source, column, order, days, {_EPOCH + timedelta(d): counts[d] for d in latest}, undated)

    def rows_of(self, dates: Collection[date]) -> Source:
        wanted, parts = [(day - _EPOCH).days for day in dates], []
        for part in self.source.parts:
            found = ((group, self.days.get((part.file.name, group.number))) for group in part.row_groups)
            masks = ((group, days, np.isin(days.values, wanted)) for group, days in found if days)
            groups = tuple(group.only(keep[days.places]) for group, days, keep in masks if keep.any())
            if groups:
                parts.append(replace(part, row_groups=groups))
        return self.source.only(parts, f"{self.column} {sorted(wanted)}")

    def split(self, table: pa.Table) -> Iterator[tuple[date, pa.Table]]:
        """A batch of some days' rows, day by day."""
        numbers = _day_numbers(table[self.column], self.order)
        for day in np.unique(numbers).tolist():
            rows = numbers == day
            yield _EPOCH + timedelta(day), table if rows.all() else table.filter(rows)


def _day_numbers(column: Column, order: str) -> np.ndarray:
    """Days since 1970, by the column's own clock."""
    days = wall_clock(column, order) // DAY
    return np.where((days >= _FIRST) & (days <= _LAST), days, _NO_DAY).astype(np.int32)


def _order(source: Source, groups: list[_Group], column: str) -> str:
    """From the first dates that show it. Empty if none is written in a way that needs it."""
    ambiguous = False
    for text in (text for group in groups for text in _read(source, group, column)):
        times = parse_times(text)
        ambiguous |= bool(times.ambiguous)
        if times.order or (not ambiguous and _has_year_first(text)):
            return times.order
    if ambiguous:
        raise InputError(f"The date column {column!r} holds {AMBIGUOUS_DATES}. Write them as YYYY-MM-DD.")
    return ""


def _has_year_first(text: Column) -> bool:
    return bool(pc.any(pc.match_substring_regex(decoded(text), r"^\d{4}")).as_py())


def _read(source: Source, group: _Group, column: str) -> Iterator[Column]:
    if group.key is not None:
        yield pa.array([group.key])
        return
    (piece,) = cut([replace(group.part, row_groups=(group.rows,))], source.schema, source.int96_unit)
    yield from (batch.table[column] for batch in piece.batches([column]))


def _groups(source: Source, column: str) -> Iterator[_Group]:
    keys = [None if column in p.schema.names else keys_of(p.file.partition).get(column) for p in source.parts]
    key_days = _day_numbers(pa.array(keys, pa.string()), "")
    for part, key, day in zip(source.parts, keys, key_days.tolist(), strict=True):
        bounds = _bounds(part, column) if day == _NO_DAY else {}
        otherwise = (-np.inf, np.inf) if day == _NO_DAY else (day, day)
        for rows in part.row_groups:
            if rows.n_rows:
                first, last = bounds.get(rows.number, otherwise)
                yield _Group(part, rows, first, last, key)


def _bounds(part: Part, column: str) -> dict[int, tuple[int, int]]:
    """By row group. Statistics are in UTC, so in another zone a day more is allowed at each end."""
    if column not in part.schema.names or kind_of(kind := part.schema.field(column).type) != "time":
        return {}
    with part.file.open() as parquet:
        footer = parquet.metadata
    stored, bounds = part.file.stored_names.get(column, column), {}
    paths = [footer.row_group(0).column(index).path_in_schema for index in range(footer.num_columns)]
    for number in range(footer.num_row_groups):
        chunk = footer.row_group(number).column(paths.index(stored))
        if chunk.physical_type == "INT96" or not (chunk.is_stats_set and chunk.statistics.has_min_max):
            continue
        unit = json.loads(chunk.statistics.logical_type.to_json()).get("timeUnit")
        first, last = (
            raw // _TICKS_A_DAY[unit] for raw in (chunk.statistics.min_raw, chunk.statistics.max_raw)
        )
        margin = int(bool(getattr(kind, "tz", None)))
        bounds[number] = first - margin, last + margin
    return bounds
