"""The ways in which people and programs write a date and a time, as patterns of lower-case text."""

import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.text import LETTER, rewritten, tidied

# How each month's name starts in English, French, German, Spanish, Italian, Portuguese and Dutch.
MONTHS = (
    *("j[aä]n|ene|gen", "f[eé][bv]", "m[aä]a?r|mr[tz]", "a[pbv]r", "ma[iyg]|mei", "jui?n|giu"),
    *("jui?l|lug", "aug|ago|aoû", "se[pt]", "o[cktu]t", "nov", "d[eéi][cz]"),
)
ANY_MONTH = "|".join(MONTHS)

_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?"
_MONTH = rf"(?P<month>(?:{ANY_MONTH})[a-zà-ü]{{0,6}})\.?"
_YEAR = r"'?(?P<year>\d{4}|\d\d)"
_BREAK = r" ?(?:[-/._,]|de|of)? ?"

EITHER_ORDER = rf"(?P<day>\d\d?) ?[-/ ] ?(?P<month>\d\d?) ?[-/ ] ?{_YEAR}"  # 31/01/2027, 1/31/27
WITH_POINTS = r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})"  # 31.1.2027
LAYOUTS = (
    r"(?P<year>\d{4})[-/._:年] ?(?P<month>\d\d?)[-/._:月] ?(?P<day>\d\d?)",  # 2027-01-31
    EITHER_ORDER,
    WITH_POINTS,
    r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",  # 31.01.27; but 1.2.10 is a version
    f"{_DAY}{_BREAK}{_MONTH}{_BREAK}{_YEAR}",  # 31-jan-27, 31 de enero de 2027
    f"{_MONTH}[-/ ]{_DAY},?[-/ ]{_YEAR}",  # january 31st, 2027
    rf"(?P<year>\d{{4}}){_BREAK}{_MONTH}{_BREAK}{_DAY}",  # 2027-jan-31
    r"(?P<year>(?:19|20|99)\d\d)(?P<month>\d\d)(?P<day>\d\d)",  # 20270131; with another start, a number
)

_WEEKDAY = rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |{LETTER}+\.?, )?"
_SECOND = r"(?:[:.-]?(?P<second>\d\d(?:\.\d+)?)(?:,\d+)?)?"
_CLOCK = rf"(?P<hour>\d\d?)(?:[:.h-]?(?P<minute>\d\d){_SECOND})? ?(?P<half>[ap]\.?m\.?)?"  # 8:15 pm, 201500
_BEFORE_CLOCK = r"(?:[t:_-]|,? (?:at |- )?)"
_OFFSET = r" ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
_ZONE_NAME = r"(?: [a-z]{3,4}| ?[(\[].*[)\]])?"  # cet, [europe/paris]: passed over


def prepared(cells: pa.Array) -> pa.Array:
    """As `parts_of` needs them."""
    text = pc.utf8_lower(tidied(cells))
    text = rewritten(text, r"( \d\d:\d\d:\d\d(?: \S+)?)( \d{4})$", r"\2\1")  # C and Java put the year last
    return rewritten(text, r"^(\d{8})(\d{6})$", r"\1 \2")


def parts_of(text: pa.Array, layout: str) -> pa.StructArray:
    """The named parts of each cell, as text; null where it has another layout."""
    return pc.extract_regex(
        text, f"^{_WEEKDAY}{layout}[.日]?(?:{_BEFORE_CLOCK}{_CLOCK})?{_OFFSET}{_ZONE_NAME}$"
    )
