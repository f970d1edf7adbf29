"""Arrow types and values, read as numbers or as text."""

from functools import cache
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.errors import InputError
from outlier_core.sources.plain import plain_type

Kind = Literal["number", "text", "time", "empty", "other"]

_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_BLANKS = pa.array(["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"])
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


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


def decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without dictionary encoding or string views, for which Arrow lacks many kernels."""
    column = column.cast(plain_type(column.type))
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return decoded(column).cast(pa.large_string())


def parse_numbers(column: pa.ChunkedArray) -> tuple[np.ndarray, int]:
    """Text as floats, NaN where it is no number; and how many cells are neither a number nor blank."""
    text = pc.utf8_trim_whitespace(as_text(column))
    is_number = pc.match_substring_regex(text, _NUMBER)
    words = pc.utf8_lower(text.filter(pc.invert(is_number)))
    strays = len(words) - (pc.sum(pc.is_in(words, _BLANKS)).as_py() or 0)
    return pc.if_else(is_number, text, None).cast(pa.float64()).to_numpy(), strays


def parse_times(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """ISO 8601 text as timestamps, to the minute and as written, whatever the zone; null where it is not."""
    text = pc.replace_substring(as_text(column), "T", " ")
    minute, day = (
        pc.strptime(pc.utf8_slice_codeunits(text, 0, length), layout, "s", error_is_null=True)
        for length, layout in ((16, "%Y-%m-%d %H:%M"), (10, "%Y-%m-%d"))
    )
    return pc.coalesce(minute, day)


def as_numbers(column: pa.ChunkedArray) -> np.ndarray:
    """Floats with NaN for null; times are in seconds. The result may be a read-only view."""
    column = decoded(column)
    dtype = column.type
    if kind_of(dtype) == "text":
        return parse_numbers(column)[0]
    if pa.types.is_date(dtype):
        return as_numbers(column.cast(pa.timestamp("s"), safe=False))
    if pa.types.is_temporal(dtype):
        ticks = column.cast(pa.int32() if dtype.bit_width == 32 else pa.int64())
        return as_numbers(ticks) / _PER_SECOND[dtype.unit]
    if pa.types.is_decimal(dtype):
        column = as_text(column)  # Arrow's direct cast does not always give the nearest float
    return column.cast(pa.float64(), safe=False).to_numpy()


def target_values(table: pa.Table, name: str) -> np.ndarray:
    if kind_of(table[name].type) != "text":
        return as_numbers(table[name])
    values, strays = parse_numbers(table[name])
    if strays:
        raise InputError(
            f"The target {name!r} holds text that is not a number. It must be numeric, or numbers written "
            "with a decimal point and with no thousands separators, currency signs or units."
        )
    return values
