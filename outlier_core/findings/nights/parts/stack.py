"""The nights' samples as one set of arrays, oldest first and tonight last."""

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.encoder import Category
from outlier_core.columns.moments import Moment
from outlier_core.columns.survey import Encoding, column_of
from outlier_core.columns.text import as_levels, as_text, canonical, distinct
from outlier_core.columns.times import DAY
from outlier_core.columns.values import as_numbers, kind_of
from outlier_core.findings.nights.night import Night
from outlier_core.numerics.robust import median, thinned
from outlier_core.settings import ALL_FLAG_COLUMNS, Settings

LEAST_ROWS = 8  # of a part that can be judged,
_LARGE_PART = 0.25  # or so much of a small night
_SURVEY_ROWS = 4000
_MOST_CODES = 60  # a whole number with no more values may be a code, as a store's number is
_LONG_NUMBER = 1e6
_FURTHEST_DAY = 100_000  # from 1970, well within what a date can hold
_CALENDAR_NAME = re.compile(r"(?i)(year|quarter|month|week|weekday|wday|dow|day|date)")
_CALENDAR_SHARE = 0.8  # of nights with a single value, in a column that only says which night it is


@dataclass(frozen=True)
class Levels:
    """A category: a code for each row, -1 where it is missing."""

    column: str
    codes: np.ndarray
    names: pa.Array

    @classmethod
    def of(cls, name: str, column: pa.ChunkedArray) -> "Levels":
        spellings, places = distinct(column)
        codes = canonical(spellings).dictionary_encode().indices.fill_null(-1).to_numpy().astype(np.intp)
        levels, firsts = np.unique(codes, return_index=True)
        return cls(name, codes[places], as_text(spellings).take(firsts[levels >= 0]))

    @classmethod
    def of_numbers(cls, name: str, numbers: np.ndarray) -> "Levels":
        """Faster, where the names are never shown."""
        encoded = pa.array(numbers, from_pandas=True).dictionary_encode()
        return cls(name, encoded.indices.fill_null(-1).to_numpy().astype(np.intp), encoded.dictionary)

    @property
    def size(self) -> int:
        return len(self.names)


@dataclass(frozen=True)
class Stack:
    nights: tuple[Night, ...]
    table: pa.Table
    night: np.ndarray  # each row's, from 0
    numbers: dict[str, np.ndarray]
    categories: dict[str, Levels]
    codes: dict[str, Levels]  # whole numbers with few values, read as levels too
    keys: dict[str, Levels]  # whole numbers with more, which recur as an item's number does
    times: dict[str, np.ndarray]  # in seconds
    gaps: dict[str, np.ndarray]  # the missing rows of each column that has any
    known: dict[str, np.ndarray]  # column -> the rows to go by; a column that is not here has all

    @classmethod
    def of(cls, nights: Sequence[Night], table: pa.Table, settings: Settings) -> "Stack":
        """`table` is the nights' samples, by `joined`."""
        night = np.repeat(np.arange(len(nights)), [len(one.positions) for one in nights])
        stack = cls(tuple(nights), table, night, {}, {}, {}, {}, {}, {}, {})
        earlier = table.take(thinned(np.arange(stack.tonight.start), _SURVEY_ROWS))
        columns = {name: column_of(name, earlier) for name in _readable(table.column_names, settings)}
        for name, column in sorted(columns.items(), key=lambda pair: not isinstance(pair[1], Moment)):
            missing = stack._add(name, column, is_key=name in settings.key)
            if missing.any():
                stack.gaps[name] = missing
        return stack

    def _add(self, name: str, column: Encoding | str, is_key: bool) -> np.ndarray:
        """Returns the rows where it is missing, which is all that is watched of identifiers and constants."""
        values = self.table[name]
        if isinstance(column, str):
            return pc.is_null(values, nan_is_null=True).to_numpy()
        if isinstance(column, Moment):
            self.times[name] = column.read(values)[0]
            return (as_levels(values) if kind_of(values.type) == "text" else values).is_null().to_numpy()
        if isinstance(column, Category) or is_key or pa.types.is_boolean(values.type):
            levels = Levels.of(name, values)
            if not self._names_the_night(levels.codes):
                self.categories[name] = levels
            return levels.codes < 0
        numbers = as_numbers(values, column.notation)
        numbers = np.where(np.isinf(numbers), np.nan, numbers)
        seen = np.unique(thinned(numbers[: self.tonight.start], _SURVEY_ROWS))
        is_whole = not (seen[np.isfinite(seen)] % 1).any()
        is_label = is_whole and (self._names_the_day(name, numbers) or self._counts_on(numbers))
        if is_label or self._names_the_night(numbers):
            return pc.is_null(values, nan_is_null=True).to_numpy()
        self.numbers[name] = numbers
        if is_whole and len(seen) <= _MOST_CODES:
            self.codes[name] = Levels.of(name, values)
        elif is_whole and 2 * len(seen) < min(self.tonight.start, _SURVEY_ROWS) and _are_serial(seen):
            self.keys[name] = Levels.of_numbers(name, numbers)
        return np.isnan(numbers)

    def _ends(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each night's least and greatest."""
        return np.fmin.reduceat(values, self.starts), np.fmax.reduceat(values, self.starts)

    def _counts_on(self, numbers: np.ndarray) -> bool:
        """As an invoice's number does, from where the night before ended."""
        lowest, highest = self._ends(numbers)
        return bool(np.mean(lowest[1:] > highest[:-1]) >= _CALENDAR_SHARE)

    def _names_the_day(self, name: str, numbers: np.ndarray) -> bool:
        """As the month does in a week's rows, by its name or by changing only with the date."""
        if _CALENDAR_NAME.fullmatch(name.strip()):
            lowest, highest = self._ends(numbers)
            return (
                "year" not in name.lower() or not np.mean(highest - lowest > 1) > 0.5
            )  # unlike a film's year
        earlier = slice(0, self.starts[len(self.starts) // 2])
        for times in (self.times[name] for name in self._nights_days):
            _, firsts, days = np.unique(times[earlier] // DAY, return_index=True, return_inverse=True)
            if 2 * len(firsts) <= len(days) and np.array_equal(numbers[earlier], numbers[firsts][days]):
                return True
        return False

    def _names_the_night(self, values: np.ndarray) -> bool:
        """As a year, a weekday or a batch's number does, by having one value a night."""
        lowest, highest = self._ends(values)
        single = lowest == highest
        early = single[: max(1, len(single) // 4)]  # or else it may be a column that has got stuck
        return bool(single.mean() >= _CALENDAR_SHARE and early.mean() >= 0.5)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.searchsorted(self.night, np.arange(len(self.nights)))

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts, append=len(self.night))

    @cached_property
    def least_rows(self) -> int:
        """Of a part of tonight: fewer wrong rows are single flags, not an incident."""
        return int(np.clip(_LARGE_PART * self.sizes[-1], LEAST_ROWS / 2, LEAST_ROWS))

    @cached_property
    def weights(self) -> np.ndarray:
        """How many of its night's rows each row of a sample stands for."""
        return np.array([night.n_rows for night in self.nights]) / self.sizes

    @cached_property
    def tonight(self) -> slice:
        return slice(int(self.starts[-1]), len(self.night))

    @cached_property
    def positions(self) -> np.ndarray:
        return np.concatenate([night.positions for night in self.nights])

    @cached_property
    def dates(self) -> list[dt.date | None]:
        """As given; or else by a time column that moves on from night to night."""
        given = [night.date for night in self.nights]
        if all(given):
            return given
        for days in self._nights_days.values():
            if (
                (np.diff(days[:-1]) > 0).all()
                and days[-1] >= days[-2]
                and (np.abs(days) < _FURTHEST_DAY).all()
            ):
                return [dt.date(1970, 1, 1) + dt.timedelta(day) for day in days]
        return given

    @cached_property
    def _nights_days(self) -> dict[str, np.ndarray]:
        """Each night's middle day, by each time column that mostly moves on from night to night."""
        found = {}
        for name, times in self.times.items():
            parts = [part[np.isfinite(part)] for part in np.split(times, self.starts[1:])]
            days = np.array([median(part) // DAY if len(part) else np.nan for part in parts])
            if np.mean(np.diff(days) > 0) > 0.5:
                found[name] = days
        return found

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.numbers, *self.categories, *self.times, *self.gaps]))

    def forgetting(self, names: Sequence[str], rows: np.ndarray) -> "Stack":
        """With some rows of the named columns no longer to go by."""
        known = {name: self.usable(name).copy() for name in names}
        for usable in known.values():
            usable[rows] = False
        return replace(self, known=self.known | known)

    def usable(self, name: str) -> np.ndarray:
        return self.known.get(name, np.ones(len(self.night), bool))


def _are_serial(numbers: np.ndarray) -> bool:
    """Whether sorted whole numbers were given out in turn, or are as long as bar codes."""
    return bool(median(np.diff(numbers[np.isfinite(numbers)])) == 1 or numbers[0] >= _LONG_NUMBER)


def joined(nights: Sequence[Night]) -> pa.Table:
    """The samples in tonight's columns, with nulls where a night lacks one."""
    columns = {}
    for name in nights[-1].kinds:
        parts = [night.sample[name] if name in night.kinds else None for night in nights]
        types = {part.type for part in parts if part is not None} - {pa.null()}
        if len(types) > 1:
            parts = _alike(parts, types, nights[-1].sample[name].type)
        dtype = next((part.type for part in parts if part is not None and part.type != pa.null()), pa.null())
        chunks: list[pa.Array] = []
        for night, part in zip(nights, parts, strict=True):
            absent = part is None or part.type == pa.null()
            chunks += [pa.nulls(len(night.positions), dtype)] if absent else part.chunks  # type: ignore[union-attr]
        columns[name] = pa.chunked_array(chunks, dtype).combine_chunks()
    return pa.table(columns)


def _alike(parts: list, types: set[pa.DataType], tonights: pa.DataType) -> list:
    kinds = set(map(kind_of, types))

    def converted(part: pa.ChunkedArray) -> pa.ChunkedArray:
        if kinds == {"number"}:
            return pa.chunked_array([pa.array(as_numbers(part), from_pandas=True)])
        if kinds == {"time"}:
            return pc.cast(part, pa.timestamp("us", getattr(tonights, "tz", None)), safe=False)
        return as_text(part)

    return [None if part is None else converted(part) for part in parts]


def _readable(names: Sequence[str], settings: Settings) -> list[str]:
    """All but those that are excluded, or are outside the named features. A key may name a source."""
    named = {*settings.target, *settings.features, *settings.group_by, *settings.key}
    left_out = {*settings.exclude, *ALL_FLAG_COLUMNS}
    return sorted(name for name in names if name not in left_out and (name in named or not settings.features))
