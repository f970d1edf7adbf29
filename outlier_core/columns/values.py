"""What kind of values a column holds, and those values as numbers."""

import re
from collections import Counter
from functools import cache
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.numbers import AMBIGUOUS_NUMBERS, PLAIN, Notation, parse_numbers
from outlier_core.columns.text import Column, as_text, decoded, is_gap, matches
from outlier_core.columns.time_layouts import ANY_MONTH
from outlier_core.columns.times import parse_times
from outlier_core.errors import InputError
from outlier_core.sources.names import aligned

Kind = Literal["number", "text", "time", "empty", "other"]

PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_STRAY_SHARE = 0.02  # of words that a column of numbers or dates may hold
FEW_STRAYS, _VALUES_PER_STRAY = 2, 5  # a short one may hold a bad cell and a totals row too
_PROBE_ROWS, _PROBE_STRAYS = 50, 10  # words give themselves away at once
_MOST_LABELS = 20  # up to this many values with words among them, such as 1, 2, 3 and "more", are a category
# Every number and every date has these, and they are far quicker to look for than a full reading.
_NUMBER_START = re.compile(r"^[^A-Za-z]*(?:[A-Z]{3}|[A-Zkz][^\W\d]|[A-Z](?=[^\w\s-]))?[^A-Za-z]*\d")
_DATE_PARTS = re.compile(rf"(?i)\d[^\d,]+\d+[^\d,]+\d|(?<![a-z])(?:{ANY_MONTH}).*\d\d|^\W*\d{{8}}")
_DATES_AS_NUMBERS = (1900e4, 2100e4), (1900e10, 2100e10)  # without the time of day, and with it


@cache
def kind_of(dtype: pa.DataType) -> Kind:
    is_ = pa.types
    if is_.is_dictionary(dtype):
        return kind_of(dtype.value_type)
    if is_.is_null(dtype):
        return "empty"
    if is_.is_timestamp(dtype) or is_.is_date(dtype):
        return "time"
    if any(test(dtype) for test in (is_.is_string, is_.is_large_string, is_.is_string_view)):
        return "text"
    numeric = (is_.is_integer, is_.is_floating, is_.is_decimal, is_.is_boolean, is_.is_duration, is_.is_time)
    return "number" if any(test(dtype) for test in numeric) else "other"


def holds_numbers(text: Column) -> bool:
    """Whether a column of text is one of numbers. Leading zeros mark codes, such as 007, which are not."""
    if _are_words(probe := _probe(text), _NUMBER_START) or not _has_digits(text, 1):
        return False
    if parse_numbers(probe).strays > _PROBE_STRAYS:
        return False
    values, _, ambiguous, worded, strays = parse_numbers(text)
    values = values[~np.isnan(values)]
    if worded and len(np.unique(values)) <= _MOST_LABELS:
        strays += worded
    is_code = pc.any(pc.match_substring_regex(as_text(text), r"^\s*0\d+\s*$")).as_py()
    return not is_code and _are_few(strays, len(values) + ambiguous)


def has_decimals(text: Column) -> bool:
    """Whether most cells hold a number such as 12.50, as no identifier does."""
    return bool(matches(as_text(_probe(text)), r"^\D{0,5}\d+(?:[ ,.']\d{3})*[.,]\d\d?\D{0,9}$").mean() > 0.5)


def holds_times(column: Column) -> bool:
    """Whether it has dates: by its type, as text, or as whole numbers such as 20270131."""
    kind = kind_of(column.type)
    if kind not in ("text", "number"):
        return kind == "time"
    probe = _probe(column)
    if kind == "number":
        values = as_numbers(probe)
        if not any(np.any((values > low) & (values < high)) for low, high in _DATES_AS_NUMBERS):
            return False
    elif _are_words(probe, _DATE_PARTS) or not _has_digits(column, 3):
        return False
    if parse_times(probe).strays > _PROBE_STRAYS:
        return False
    times = parse_times(column)
    return _are_few(times.strays, np.count_nonzero(~np.isnan(times.clock)) + times.ambiguous)


def _probe(text: Column) -> Column:
    """Rows from all over, since a sorted column has its strays together."""
    return decoded(text).take(np.arange(0, len(text), len(text) // _PROBE_ROWS + 1))


def _are_words(probe: Column, sign: re.Pattern[str]) -> bool:
    """Whether too many cells are neither gaps nor show `sign`. Beside some that do, one word may be a gap."""
    filled = Counter(filter(None, probe.to_pylist())).most_common()
    words = [(cell, count) for cell, count in filled if not sign.search(cell)]
    own_gaps = int(len(words) < len(filled))
    cells = [word for word, count in words[own_gaps:] for _ in range(count)]
    return len(cells) > _PROBE_STRAYS and bool(np.count_nonzero(~is_gap(pa.array(cells))) > _PROBE_STRAYS)


def _has_digits(text: Column, least: int) -> bool:
    """In any cell. A column that is mostly one word looks like gaps, and the parsers are slow to start."""
    return bool(pc.any(pc.match_substring_regex(as_text(text), r"\D*".join([r"\d"] * least))).as_py())


def _are_few(strays: int, n_values: int | np.integer) -> bool:
    most = max(_STRAY_SHARE * int(n_values), min(FEW_STRAYS, int(n_values) / _VALUES_PER_STRAY))
    return bool(n_values and strays <= most)


def as_numbers(column: Column, notation: Notation | None = None) -> np.ndarray:
    """Floats with NaN for null; times are in seconds. The result may be a read-only view."""
    column = decoded(column)
    dtype = column.type
    if kind_of(dtype) == "text":
        return parse_numbers(column, notation).values
    if pa.types.is_date(dtype):
        return as_numbers(column.cast(pa.timestamp("s"), safe=False))
    if pa.types.is_temporal(dtype):
        ticks = column.cast(pa.int32() if dtype.bit_width == 32 else pa.int64())
        return as_numbers(ticks) / PER_SECOND[dtype.unit]
    if pa.types.is_decimal(dtype):
        column = as_text(column)  # Arrow's direct cast does not always give the nearest float
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def wall_clock(column: Column, order: str = "") -> np.ndarray:
    """Seconds since 1970 by the column's own clock and calendar. `order` is as for `parse_times`."""
    column = decoded(column)
    if kind_of(column.type) != "time":
        return parse_times(column, order).clock
    return as_numbers(pc.local_timestamp(column) if getattr(column.type, "tz", None) else column)


def notation_of(column: Column) -> Notation:
    if kind_of(column.type) == "text":
        return parse_numbers(column).notation
    return Notation.of(as_numbers(column))


def notation_as_text(column: Column) -> Notation:
    """By which to read some of a column's values back from `as_text`."""
    return notation_of(column) if kind_of(column.type) == "text" else PLAIN


def target_values(table: pa.Table, name: str, notation: Notation | None = None) -> np.ndarray:
    """The odd cell that is no number counts as a gap, and its row goes unscored."""
    column = aligned(table, [name])[name]
    if kind_of(column.type) != "text":
        return as_numbers(column)
    values, _, ambiguous, _, strays = parse_numbers(column, notation)
    if ambiguous:
        raise InputError(f"The target {name!r} holds {AMBIGUOUS_NUMBERS}. Write them all in one way.")
    if strays > max(FEW_STRAYS, _STRAY_SHARE * len(values)):
        raise InputError(
            f"The target {name!r} holds text that is not a number, in {strays:,} of {len(values):,} rows. "
            "Numbers may have thousands separators, and signs for a currency, a percentage or one unit."
        )
    return values
