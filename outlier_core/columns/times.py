"""Dates and times written as text: 2027-01-31T08:00Z, 31/01/2027, 1/31/27 8:00 PM, 31 Jan 2027."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.text import Column, are_mixed, as_levels, as_text, count_words, distinct, matches
from outlier_core.columns.time_layouts import EITHER_ORDER, LAYOUTS, MONTHS, WITH_POINTS, parts_of, prepared

DAY_FIRST, MONTH_FIRST = "day first", "month first"
AMBIGUOUS_DATES = "dates that could be day first or month first"
HOUR, DAY = 3600, 86_400

_PROBE_ROWS = 64
_NEAR_DAYS = 8  # a week's gap; the two readings of a date are at least four weeks apart
_FIRST_SHORT_YEAR = 69  # as in POSIX, 69 is 1969 and 68 is 2068


class Times(NamedTuple):
    clock: np.ndarray  # seconds since 1970 by the clock as written; NaN for a gap, stray or ambiguous cell
    offset: np.ndarray  # the seconds by which that clock is ahead of UTC; NaN where the text does not say
    strays: int  # cells that are neither a date, a gap nor the column's own word for one, such as "never"
    ambiguous: int
    order: str  # DAY_FIRST or MONTH_FIRST, if any date showed it or it was known


def parse_times(column: Column, order: str = "") -> Times:
    """The column's own dates decide between 01/02 and 02/01, and `order` does where they do not."""
    text = as_levels(column) if pa.types.is_floating(column.type) else as_text(column)
    with suppress(pa.ArrowInvalid):  # plain ISO 8601 is read twenty times as fast
        text[:_PROBE_ROWS].cast(pa.timestamp("us"))  # a cast that fails is slow
        clock = text.cast(pa.timestamp("us")).cast(pa.int64()).cast(pa.float64(), safe=False)
        return Times(clock.to_numpy(zero_copy_only=False) / 1e6, np.full(len(text), np.nan), 0, 0, order)
    cells, places = distinct(text)
    counts = np.bincount(places, minlength=len(cells))
    text = prepared(cells)
    clock, offset = np.full((2, len(cells)), np.nan)
    unread, either = np.arange(len(cells) - 1), np.zeros(len(cells), bool)
    swapped = np.full(len(cells), np.nan)  # the month-first reading of those that stay ambiguous
    for layout in LAYOUTS:
        if not len(unread):
            break
        parts = parts_of(text.take(unread), layout)
        fits = parts.is_valid().to_numpy(zero_copy_only=False)
        if not fits.any():
            continue
        parts, rows, unread = parts.filter(fits), unread[fits], unread[~fits]
        year, month, day = _year(parts), _month(parts), _number(parts, "day")
        days = _days(year, month, day)
        time = _time_of_day(parts)
        if layout == EITHER_ORDER:
            month_first = _days(year, day, month)
            days, either[rows], order = _in_order(days, month_first, counts[rows], order)
            swapped[rows] = month_first * DAY + time
        elif layout == WITH_POINTS:  # the day comes first, unless the column shows otherwise
            days = _in_order(days, _days(year, day, month), counts[rows], DAY_FIRST)[0]
        clock[rows], offset[rows] = days * DAY + time, _offset(parts)
    if either.any():
        order = _order_by_nearness(clock[either], swapped[either], clock[~either & ~np.isnan(clock)])
        clock[either] = {DAY_FIRST: clock[either], MONTH_FIRST: swapped[either], "": np.nan}[order]
        either &= not order
    _, strays = count_words(cells, counts, np.isnan(clock) & ~either)
    return Times(clock[places], offset[places], strays, int(counts[either].sum()), order)


def _in_order(
    day_first: np.ndarray, month_first: np.ndarray, counts: np.ndarray, order: str
) -> tuple[np.ndarray, np.ndarray, str]:
    """The days, which of them remain ambiguous (and are given day first), and the order."""
    no_day_first, no_month_first = np.isnan(day_first), np.isnan(month_first)
    either = ~no_day_first & ~no_month_first & (day_first != month_first)
    for_day = counts[no_month_first & ~no_day_first].sum()
    for_month = counts[no_day_first & ~no_month_first].sum()
    if are_mixed(for_day, for_month):
        order = ""
    elif for_day != for_month:
        order = DAY_FIRST if for_day > for_month else MONTH_FIRST
    days = np.where(no_day_first, month_first, day_first)
    if order == MONTH_FIRST:
        days[either] = month_first[either]
    return days, either & (not order), order


def _order_by_nearness(day_first: np.ndarray, month_first: np.ndarray, others: np.ndarray) -> str:
    """A night written as 03/04 follows the nights that are written otherwise, or lies among them."""
    for known in (others.max(keepdims=True), others) if len(others) else ():
        for_day, for_month = (
            np.abs(known - np.median(each)).min() / DAY for each in (day_first, month_first)
        )
        if min(for_day, for_month) <= _NEAR_DAYS and max(for_day, for_month) > 2 * _NEAR_DAYS:
            return DAY_FIRST if for_day < for_month else MONTH_FIRST
    return ""


def _number(parts: pa.StructArray, name: str) -> np.ndarray:
    """0 where the part is absent."""
    return pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.float64()).to_numpy()


def _year(parts: pa.StructArray) -> np.ndarray:
    year = _number(parts, "year")
    century = np.where(year < _FIRST_SHORT_YEAR, 2000, 1900)
    return year + century * (pc.binary_length(parts.field("year")).to_numpy() == 2)


def _month(parts: pa.StructArray) -> np.ndarray:
    if matches(parts.field("month")[:1], r"\d").all():
        return _number(parts, "month")
    names, places = distinct(parts.field("month"))
    return 1.0 + np.argmax([matches(names, f"^(?:{start})") for start in MONTHS], axis=0)[places]


def _days(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Since 1970; NaN where the calendar has no such date."""
    months = ((year - 1970) * 12 + np.nan_to_num(month) - 1).astype(np.int64).astype("datetime64[M]")
    first, following = (
        each.astype("datetime64[D]").astype(np.int64) for each in (months, months + np.timedelta64(1, "M"))
    )
    exists = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    return np.where(exists, first + day - 1, np.nan)


def _time_of_day(parts: pa.StructArray) -> np.ndarray:
    hour, minute, second = (_number(parts, name) for name in ("hour", "minute", "second"))
    half = parts.field("half")
    hour = np.where(matches(half, "m"), hour % 12 + 12 * matches(half, "p"), hour)
    return np.where((hour <= 24) & (minute < 60) & (second < 61), hour * HOUR + minute * 60 + second, np.nan)


def _offset(parts: pa.StructArray) -> np.ndarray:
    size = _number(parts, "zone_hour") * HOUR + _number(parts, "zone_minute") * 60
    is_given = matches(parts.field("sign"), ".") | matches(parts.field("utc"), ".")
    return np.where(is_given, np.where(matches(parts.field("sign"), "-"), -size, size), np.nan)
