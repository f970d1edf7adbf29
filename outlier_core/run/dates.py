"""{date}, {date-1} and so on, in paths. Standard library only."""

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta

from outlier_core.errors import InputError

DATE = "{date}"
# Such as {date}, {date-1} or {date-1:%Y%m%d}. Other braces are part of the path.
PLACEHOLDER = re.compile(r"\{date(?:\s*([-+])\s*(\d{1,4}))?(?::((?:%[Ymd]|[\w=./-])+))?\}")
DIGITS = {"%Y": 4, "%m": 2, "%d": 2}  # of each part that a layout may have
_ISO = "%Y-%m-%d"
_MEANT = re.compile(r"\{\s*date\b[^{}]*\}", re.IGNORECASE)
_WRITTEN = re.compile(r"(?<!\d)\d{4}-\d\d-\d\d(?!\d)")


def today() -> date:
    """In UTC, as it is for a flow run that has no schedule."""
    return datetime.now(UTC).date()


def is_dated(path: str) -> bool:
    return bool(PLACEHOLDER.search(path))


def check_placeholders(option: str, path: str) -> None:
    """Taken as part of the path, a mistyped one would send every night to one folder."""
    for meant in _MEANT.findall(path):
        found = PLACEHOLDER.fullmatch(meant)
        if not found or (found[3] and option == "out"):
            raise InputError(
                f"{option} holds {meant}, which stands for no date. "
                "Write {date} or {date-1} for YYYY-MM-DD. A source may have a layout, as in {date:%Y%m%d}."
            )
    if is_dated(path) and not names_a_day(path):
        raise InputError(f"The dates in {option} must give the year, month and day: %Y, %m and %d.")


def names_a_day(path: str) -> bool:
    layouts = "".join(found[3] or _ISO for found in PLACEHOLDER.finditer(path))
    return all(part in layouts for part in DIGITS)


def with_layouts(path: str, parts: Mapping[str, str]) -> str:
    """Each placeholder as its layout, with text of `parts` for %Y, %m and %d."""
    return PLACEHOLDER.sub(lambda found: re.sub("%.", lambda part: parts[part[0]], found[3] or _ISO), path)


def filled(path: str, day: date) -> str:
    return PLACEHOLDER.sub(lambda found: (day + _offset(found)).strftime(found[3] or _ISO), path)


def offset_of(*paths: str) -> timedelta:
    """That of the first placeholder in any of the paths."""
    found = next(filter(None, map(PLACEHOLDER.search, paths)), None)
    return _offset(found) if found else timedelta()


def _offset(found: re.Match[str]) -> timedelta:
    return timedelta(int(found[1] + found[2]) if found[1] else 0)


def dates_in(text: str) -> list[date]:
    return [day for written in _WRITTEN.findall(text) if (day := _parsed(written))]


def _parsed(text: str) -> date | None:
    try:
        return date.fromisoformat(text)
    except ValueError:
        return None


def run_date(option: str, scheduled: date) -> date:
    """What the option `date` stands for: itself, or else the scheduled day, or a day counted from that."""
    text = filled(option.strip() or DATE, scheduled)
    if not (_WRITTEN.fullmatch(text) and (day := _parsed(text))):
        raise InputError(f"date must be a day such as 2027-01-31, or {{date-1}}, not {option!r}.")
    return day
