"""Joins the nights' samples, and sorts their columns by what can be compared from night to night."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.encoder import Category
from outlier_core.columns.moments import Moment
from outlier_core.columns.survey import Encoding, column_of
from outlier_core.columns.text import as_levels, as_text
from outlier_core.columns.times import DAY
from outlier_core.columns.values import as_numbers, kind_of
from outlier_core.findings.nights.night import Night
from outlier_core.findings.nights.parts.stack import Levels, Stack
from outlier_core.numerics.robust import median, thinned
from outlier_core.settings import ALL_FLAG_COLUMNS, Settings

_SURVEY_ROWS = 4000
_MOST_CODES = 60  # a whole number with no more values may be a code, as a store's number is
_LONG_NUMBER = 1e6  # such as a bar code, which names a thing wherever it lies among the others
_CALENDAR_NAME = re.compile(r"(?i)(year|quarter|month|week|weekday|wday|dow|day|date)")
_CALENDAR_SHARE = 0.8  # of nights with a single value, in a column that only says which night it is


def stacked(nights: Sequence[Night], table: pa.Table, settings: Settings) -> Stack:
    """`table` is the nights' samples, by `joined`."""
    night = np.repeat(np.arange(len(nights)), [len(one.positions) for one in nights])
    stack = Stack(tuple(nights), table, night)
    earlier = table.take(thinned(np.arange(stack.tonight.start), _SURVEY_ROWS))
    columns = {name: column_of(name, earlier) for name in _readable(table.column_names, settings)}
    # The times come first, since they tell which numbers are parts of the date.
    for name, column in sorted(columns.items(), key=lambda pair: not isinstance(pair[1], Moment)):
        missing = _add(stack, name, column, is_key=name in settings.key)
        if missing.any():
            stack.gaps[name] = missing
    return stack


def _add(stack: Stack, name: str, column: Encoding | str, is_key: bool) -> np.ndarray:
    """Returns the rows where it is missing, which is all that is watched of identifiers and constants."""
    values = stack.table[name]
    if isinstance(column, Moment):
        stack.times[name] = column.read(values)[0]
        return (as_levels(values) if kind_of(values.type) == "text" else values).is_null().to_numpy()
    if isinstance(column, str):
        return pc.is_null(values, nan_is_null=True).to_numpy()
    if isinstance(column, Category) or is_key or pa.types.is_boolean(values.type):
        levels = Levels.of(name, values)
        if not _names_the_night(stack, levels.codes):
            stack.categories[name] = levels
        return levels.codes < 0
    numbers = as_numbers(values, column.notation)
    numbers = np.where(np.isinf(numbers), np.nan, numbers)
    earlier = thinned(numbers[: stack.tonight.start], _SURVEY_ROWS)
    seen = np.unique(earlier[np.isfinite(earlier)])
    is_whole = not (seen % 1).any()
    is_label = is_whole and (_names_the_day(stack, name, numbers) or _counts_on(stack, numbers))
    if is_label or _names_the_night(stack, numbers):
        return pc.is_null(values, nan_is_null=True).to_numpy()
    stack.numbers[name] = numbers
    if is_whole and len(seen) <= _MOST_CODES:
        stack.codes[name] = Levels.of(name, values)
    elif is_whole and 2 * len(seen) < len(earlier) and _are_serial(seen):
        stack.keys[name] = Levels.of_numbers(name, numbers)
    return np.isnan(numbers)


def _ends(stack: Stack, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each night's least and greatest."""
    return np.fmin.reduceat(values, stack.starts), np.fmax.reduceat(values, stack.starts)


def _counts_on(stack: Stack, numbers: np.ndarray) -> bool:
    """As an invoice's number does, from where the night before ended."""
    lowest, highest = _ends(stack, numbers)
    return bool(np.mean(lowest[1:] > highest[:-1]) >= _CALENDAR_SHARE)


def _names_the_day(stack: Stack, name: str, numbers: np.ndarray) -> bool:
    """As the month does in a week's rows, by its name or by changing only with the date."""
    if _CALENDAR_NAME.fullmatch(name.strip()):
        lowest, highest = _ends(stack, numbers)
        # As films' years do.
        spans_years = "year" in name.lower() and median(np.nan_to_num(highest - lowest)) > 1
        return not spans_years
    earlier = slice(0, stack.starts[len(stack.starts) // 2])
    for times in map(stack.times.__getitem__, stack.days):
        _, firsts, days = np.unique(times[earlier] // DAY, return_index=True, return_inverse=True)
        if 2 * len(firsts) <= len(days) and np.array_equal(numbers[earlier], numbers[firsts][days]):
            return True
    return False


def _names_the_night(stack: Stack, values: np.ndarray) -> bool:
    """As a year, a weekday or a batch's number does, by having one value a night."""
    single = np.equal(*_ends(stack, values))
    early = single[: max(1, len(single) // 4)]  # or else it may be a column that has got stuck
    return bool(single.mean() >= _CALENDAR_SHARE and 2 * early.sum() >= len(early))


def _are_serial(numbers: np.ndarray) -> bool:
    """Whether sorted whole numbers were given out in turn, or are as long as bar codes."""
    return bool(median(np.diff(numbers)) == 1 or numbers[0] >= _LONG_NUMBER)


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
