"""Numbers and cells as short text."""

import math
import re
import zlib
from collections.abc import Sequence

import pyarrow as pa

LONGEST_CELL = 60
LONGEST_NAME = 150
FLOAT_DIGITS = 15  # that a float holds exactly, and so a spreadsheet too
MISSING = "(missing)"


def number(value: float | None, digits: int = 4) -> str:
    """At least `digits` significant digits, and every digit before the point."""
    if value is None or math.isnan(value):
        return ""
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if value and not 1e-4 <= abs(value) < 10**FLOAT_DIGITS:
        return f"{value:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value)))) if value else 0
    text = f"{value + 0.0:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def figure(value: float | None, digits: int = 4) -> str:
    """A value of a column, which may be a year or a code: `number`, with no thousands separators."""
    return number(value, digits).replace(",", "")


def roughly(value: float, digits: int) -> str:
    """With no more than `digits` significant digits."""
    return number(float(f"{value:.{digits}g}"), digits)


def either(names: Sequence[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} or {last}" if others else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(part: int, whole: int) -> str:
    """Never rounds some to 0% or nearly all to 100%."""
    share = 100 * part / max(whole, 1)
    if 99.9 < share < 100:
        return ">99.9%"
    return f"{share:.1f}%" if share >= 1 else f"{number(share, 2)}%"


def shorten(text: str, most: int = LONGEST_CELL) -> str:
    """Cut in the middle: long names and paths tend to differ at their ends."""
    return text if len(text) <= most else f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}"


def name(text: str) -> str:
    """Whole or, if it must be cut, with a checksum, so that no two look alike."""
    if len(text) <= LONGEST_NAME:
        return text
    return f"{shorten(text, LONGEST_NAME - 10)} #{zlib.crc32(text.encode(errors='replace')):08x}"


def cells(column: pa.ChunkedArray, most: int = LONGEST_CELL) -> list[str]:
    """The values of a column of any type but the nested ones."""
    if pa.types.is_floating(column.type):
        digits = 12 if column.type == pa.float64() else 7
        return [figure(value, digits) or MISSING for value in column.to_pylist()]
    if pa.types.is_boolean(column.type):
        column = column.cast(pa.string())  # as in cells/
    if pa.types.is_temporal(column.type) and not pa.types.is_interval(column.type):
        # Python's own types end at microseconds and at year 9999.
        unit = f" {column.type.unit}" if pa.types.is_duration(column.type) else ""
        texts = column.cast(pa.string()).to_pylist()
        return [MISSING if text is None else re.sub(r"\.0+(?!\d)", "", text) + unit for text in texts]
    return [MISSING if value is None else shorten(str(value), most) for value in column.to_pylist()]
