"""A run as one night of many: its date, and the places of the other nights."""

import datetime as dt
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase

from outlier_core.errors import MissingDataError
from outlier_core.run.dates import PLACEHOLDER, dates_in, filled, offset_of
from outlier_core.run.request import Request
from outlier_core.sources.listing import Pattern
from outlier_core.sources.location import Location, unless_denied

_ANY_DATE = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"


@dataclass(frozen=True)
class Template:
    """A path with {date} in it, which gives a place for each night."""

    text: str
    lag: dt.timedelta  # from a run's date to its night's

    def of(self, night: dt.date) -> str:
        return filled(self.text, night - self.lag)

    def nights(self) -> set[dt.date]:
        """Those that seem to be there. One listing finds them, so the feed may be weekly, or have gaps."""
        found = PLACEHOLDER.search(self.text)
        if not found:
            return set()
        head, slash, start = self.text[: found.start()].rpartition("/")
        step, query = re.split(r"(?=\?\w+=)|$", start + self.text[found.start() :], maxsplit=1)
        step = step.partition("/")[0]
        shift = self.lag - offset_of(step)
        return {
            day + shift
            for name in _names(head + slash or "./", step, query)
            for day in dates_in(name)
            if _fits(name, filled(step, day - offset_of(step)))
        }


def _fits(name: str, step: str) -> bool:
    return name == step or fnmatchcase(name, step)


def _names(folder: str, step: str, query: str) -> list[str]:
    if folder.endswith("://"):  # a bucket for each night
        return []
    with unless_denied(), suppress(MissingDataError):
        if (place := Location.parse(folder + query)).is_folder():
            return os.listdir(place.path) if place.is_local else list(place.entries())  # noqa: PTH208
        pattern = Pattern.parse(folder + PLACEHOLDER.sub(_ANY_DATE, step) + query)  # the folder may be a glob
        return [name for path in pattern.listing().files for name in path.split("/")]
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
