"""Numbers written as text: 1,234.50, 1.234,50, 1 234, $(12), 12 %, 5 kg, and a dash for none.

Most cells show by themselves which mark is the decimal one. Only the likes of 1,234 and 1.234 do not,
and are read as the rest of their column is written.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.text import (
    LETTER,
    MIXED_SHARE,
    Column,
    are_mixed,
    as_text,
    count_words,
    distinct,
    matches,
    tidied,
)
from outlier_core.sources.text_types import COULD_BE_THOUSANDS

AMBIGUOUS_NUMBERS = "numbers such as 1,234, in which the comma or point could mark decimals or thousands"

# Before a number, other letters make it a code, such as A12. After it, any short word is a unit.
_CODES = (
    "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|RMB|INR|SEK|NOK|DKK|PLN|CZK|HUF|RON|RUB|UAH|TRY|ILS|AED|SAR|EGP|NGN|"
    r"KES|ZAR|BRL|MXN|ARS|CLP|COP|SGD|HKD|TWD|KRW|THB|MYR|IDR|PHP|VND|PKR|RM|Rp|zł|Kč|(?:[kK]r|Rs|Fr|S/)\.?"
)
_CURRENCY = rf"(?:[A-Z]{{0,2}}\p{{Sc}}|{_CODES})"
_SIGN = r"[-+\x{2212}\x{2013}]?"
_DRESSED = " ?".join(
    [
        rf"^(?P<before>\(? ?{_SIGN} ?(?:%|{_CURRENCY})? ?\(?{_SIGN})",
        r"(?P<digits>[.,]?\d(?:[\d.,'\x{2019} ]*\d)?\.?(?:[eE][-+]?\d+)?|(?i:inf|infinity))(?:[.,]\p{Pd}+)?",
        rf"(?P<after>(?:%|{_CURRENCY})? ?[-+)]? ?{_CURRENCY}?)",
        rf"(?P<unit>(?:{LETTER}|°)(?:{LETTER}|[/.]){{0,7}}[23]?)?$",
    ]
)
_MULTIPLIER = "^(k|m|mn|mio|b|bn)$"  # beside a bare 500, the k of 2k is no unit
_NEGATIVE = r"[-(\x{2212}\x{2013}]"
_PROBE_ROWS = 1000
_NEAR_A_THOUSAND = r"^[1-9]\d\d$"  # beside 1.234, a bare 987 suggests that the point marks thousands
_FRACTION_SHARE = 0.95  # of a column's values within -1..1, for 12% to mean 0.12 in it


def _written_with(decimal: str, thousands: str) -> str:
    mark = rf"[{thousands}'\x{{2019}} ]"
    whole = rf"\d+|[1-9]\d{{0,2}}({mark}\d{{3}})+|[1-9]\d?({mark}\d\d)+{mark}\d{{3}}"  # the last is Indian
    return rf"(?i)^((({whole})([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf|infinity)$"


_WITH_POINT, _WITH_COMMA = _written_with(".", ","), _written_with(",", ".")


@dataclass(frozen=True)
class Notation:
    """What a fit saw of a column, by which to read later text that could mean two things."""

    decimal: str = ""  # the mark, if the column was text that showed it
    percent: float = 1.0  # what 1% is: 0.01 in a column of fractions
    typical: float = 0.0  # the median size of the values; 0 if unknown

    @classmethod
    def of(cls, values: np.ndarray) -> "Notation":
        """For a column that holds numbers as numbers."""
        values = values[:: len(values) // _PROBE_ROWS + 1]
        sizes = np.abs(values[np.isfinite(values)])
        if not len(sizes):
            return cls()
        are_fractions = np.mean(sizes <= 1) >= _FRACTION_SHARE and (sizes % 1).any()
        return cls("", 0.01 if are_fractions else 1.0, float(np.median(sizes)))


PLAIN = Notation(decimal=".")  # as a program writes numbers


class Parsed(NamedTuple):
    values: np.ndarray  # NaN for a gap, a stray or an ambiguous cell
    notation: Notation
    ambiguous: int = 0
    worded: int = 0  # cells with the column's own unit, or its own word for a gap, such as "unknown"
    strays: int = 0  # cells with any other word


def parse_numbers(column: Column, known: Notation | None = None) -> Parsed:
    text = as_text(column)
    with suppress(pa.ArrowInvalid):  # plain numbers are read ten times as fast
        text[:_PROBE_ROWS].cast(pa.float64())  # a cast that fails is slow
        values = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
        pointed = text.filter(pc.match_substring(text, "."))[:_PROBE_ROWS]
        if not len(pointed) or matches(pointed, COULD_BE_THOUSANDS).mean() < 1 - MIXED_SHARE:
            notation = known or replace(Notation.of(values), decimal="." if len(pointed) else "")
            return Parsed(values, notation)
    cells, places = distinct(text)
    counts = np.bincount(places, minlength=len(cells))
    parts = pc.extract_regex(tidied(cells), _DRESSED)
    before, digits, after, unit = (pc.struct_field(parts, [place]) for place in range(4))
    values, is_number, decimal = _unsigned(digits, counts, known or Notation())
    values[matches(before, _NEGATIVE) | matches(after, "-")] *= -1
    is_percent = matches(before, "%") | matches(after, "%")
    percent = (known or Notation.of(values[~is_percent])).percent
    values[is_percent] *= percent
    own_gaps, words = count_words(cells, counts, ~is_number)
    own_unit, other_units = _count_units(unit.filter(is_number), counts[is_number])
    ambiguous = counts[is_number & np.isnan(values)].sum()
    values = values[places]
    notation = known or Notation(decimal, percent, Notation.of(values).typical)
    return Parsed(values, notation, int(ambiguous), own_gaps + own_unit, words + other_units)


def _count_units(units: pa.Array, counts: np.ndarray) -> tuple[int, int]:
    """How many cells have the column's own unit, and how many have another."""
    names, places = distinct(pc.utf8_lower(units))
    totals = np.bincount(places, counts, len(names)).astype(int)
    has_unit = matches(names, ".")
    multiplies = matches(names, _MULTIPLIER) & totals[~has_unit].any()
    own = int(totals[has_unit & ~multiplies].max(initial=0))
    return own, int(totals[has_unit].sum()) - own


def _unsigned(digits: pa.Array, counts: np.ndarray, known: Notation) -> tuple[np.ndarray, np.ndarray, str]:
    """The values, which cells are numbers, and the column's decimal mark if it shows one."""
    readings = {".": _read(digits, _WITH_POINT, "."), ",": _read(digits, _WITH_COMMA, ",")}
    point, comma = readings.values()
    values = np.where(np.isnan(point), comma, point)
    is_number = ~np.isnan(values)
    shows = {".": is_number & np.isnan(comma), ",": is_number & np.isnan(point)}
    either = is_number & ~shows["."] & ~shows[","] & (point != comma)
    for mark, other in (".,", ",."):
        has_mark = matches(digits, f"[{mark}]")
        if not (rows := either & has_mark).any():
            continue
        # The votes of the cells that can be read in one way only.
        as_decimal, as_thousands = counts[shows[mark]].sum(), counts[shows[other] & has_mark].sum()
        if are_mixed(as_decimal, as_thousands):
            values[rows] = np.nan
            continue
        if as_decimal < MIXED_SHARE * counts[rows].sum():  # too few to outweigh a hint
            as_thousands += counts[shows[other]].sum()
            if not known.decimal:
                as_thousands += counts[matches(digits, _NEAR_A_THOUSAND)].sum()
        is_decimal = as_decimal > as_thousands
        if as_decimal == as_thousands:
            is_decimal = _was_decimal(mark, float(np.median(readings[mark][rows])), known)
        values[rows] = readings[mark if is_decimal else other][rows]
    fitting = {mark: counts[values == reading].sum() for mark, reading in readings.items()}
    decimal = "" if fitting["."] == fitting[","] else max(fitting, key=fitting.__getitem__)
    return values, is_number, decimal


def _was_decimal(mark: str, size: float, known: Notation) -> bool:
    """With no other cell to go by, the two readings differ by a factor of 1,000 in every row."""
    if known.decimal:
        return mark == known.decimal
    if known.typical:
        return known.typical < size * 1000**0.5
    return mark == "."


def _read(digits: pa.Array, pattern: str, decimal: str) -> np.ndarray:
    values, fits = np.full(len(digits), np.nan), matches(digits, pattern)
    bare = pc.replace_substring_regex(digits.filter(fits), rf"[^\w+\-{decimal}]", "")
    values[fits] = pc.replace_substring(bare, decimal, ".").cast(pa.float64()).to_numpy()
    return values
