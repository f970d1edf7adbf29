"""A run as one night of many: its date, and the places of the other nights."""

import datetime as dt
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import translate

from outlier_core.errors import MissingDataError
from outlier_core.run.dates import DIGITS, PLACEHOLDER, filled, names_a_day, offset_of, with_layouts
from outlier_core.run.request import Request
from outlier_core.sources.listing import Pattern
from outlier_core.sources.location import Location, unless_denied

_ANY_DIGITS = {part: "[0-9]" * digits for part, digits in DIGITS.items()}
_MARKS = dict(zip(DIGITS, "\ue000\ue001\ue002", strict=True))  # private letters, which no pattern escapes


@dataclass(frozen=True)
class Template:
    """A path with {date} in it, which gives a place for each night."""

    text: str
    lag: dt.timedelta  # from a run's date to its night's

    def of(self, night: dt.date) -> str:
        return filled(self.text, night - self.lag)

    def nights(self) -> set[dt.date]:
        """Those that seem to be there. Listings find them, so the feed may be weekly, or have gaps."""
        found = PLACEHOLDER.search(self.text)
        if not found:
            return set()
        head, slash, start = self.text[: found.start()].rpartition("/")
        rest, query = re.split(r"(?=\?\w+=)|$", start + self.text[found.start() :], maxsplit=1)
        ends = (end.start() for end in re.finditer("/|$", rest))
        steps = next(rest[:end] for end in ends if names_a_day(rest[:end]))  # often only one
        shift = self.lag - offset_of(steps)
        return {
            day + shift
            for name in _names(head + slash or "./", with_layouts(steps, _ANY_DIGITS), query)
            if (day := _day_in(name, steps))
        }


def _day_in(name: str, steps: str) -> dt.date | None:
    """The date with which `steps` give `name`, as they are or as a glob."""
    marked = with_layouts(steps, _MARKS)
    parts = [mark for mark in marked if mark in _MARKS.values()]
    for pattern in (re.escape(marked), translate(marked)):
        for part, mark in _MARKS.items():
            pattern = pattern.replace(mark, rf"(\d{{{DIGITS[part]}}})")
        if found := re.fullmatch(pattern, name):
            written = dict(reversed(list(zip(parts, map(int, found.groups()), strict=True))))
            with suppress(ValueError):
                return dt.date(*(written[mark] for mark in _MARKS.values()))
    return None


def _names(folder: str, glob: str, query: str) -> list[str]:
    """Paths of as many steps as the glob has."""
    if folder.endswith("://"):  # a bucket for each night
        return []
    with unless_denied(), suppress(MissingDataError):
        if "/" not in glob and (place := Location.parse(folder + query)).is_folder():
            return os.listdir(place.path) if place.is_local else list(place.entries())  # noqa: PTH208
        pattern, depth = Pattern.parse(folder + glob + query), glob.count("/") + 1  # the folder may be a glob
        paths = [f"{pattern.base.path}/{name}".split("/") for name in pattern.listing().files]
        return list({"/".join(path[at : at + depth]) for path in paths for at in range(len(path))})
    return []


@dataclass(frozen=True)
class Feed:
    night: dt.date
    n_nights: int  # of history
    out: Template
    archive: Template  # where earlier nights' rows are: the source, unless history names another

    @classmethod
    def of(cls, request: Request) -> "Feed":
        lag = offset_of(request.source, request.out)
        archive = request.history_source or request.source
        # An archive of its own is filed under each night's date, unless it says otherwise.
        archive_lag = offset_of(archive) if request.history_source else lag
        return cls(
            request.day + lag,
            request.n_nights,
            Template(request.out, lag),
            Template(archive, archive_lag),
        )
