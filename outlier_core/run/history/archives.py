"""Where the rows of earlier nights lie: under dated paths, in one growing table, or in a folder of files."""

import datetime as dt
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Protocol

from outlier_core.errors import InputError
from outlier_core.findings.nights import Night
from outlier_core.run.dates import dates_in
from outlier_core.run.history.days import Calendar
from outlier_core.run.history.feed import Template
from outlier_core.run.history.reading import read_days, read_night
from outlier_core.run.workers import Workers
from outlier_core.sources.listing import Pattern
from outlier_core.sources.source import Source, open_source

Readers = Iterator[tuple[dt.date, Callable[[], Night]]]


class Archive(Protocol):
    @property
    def dates(self) -> Collection[dt.date]: ...

    def state(self, date: dt.date) -> str:
        """Changes when that night's rows may have."""

    def readers(self, dates: Sequence[dt.date]) -> Readers: ...


class _OneByOne(ABC):
    def __init__(self, workers: Workers) -> None:
        self._workers = workers

    @abstractmethod
    def _open(self, date: dt.date) -> Source: ...

    def readers(self, dates: Sequence[dt.date]) -> Readers:
        """The latest is read in full, since tonight may be that delivery over again."""
        return ((date, partial(self._read, date, skim=date != max(dates))) for date in dates)

    def _read(self, date: dt.date, skim: bool) -> Night:
        return read_night(self._open(date), date, self._workers, skim=skim)


class DatedPaths(_OneByOne):
    def __init__(self, template: Template, workers: Workers) -> None:
        super().__init__(workers)
        self._template, self.dates = template, template.nights()

    def state(self, date: dt.date) -> str:
        pattern = Pattern.parse(self._template.of(date))
        return _digest(str(pattern), pattern.listing().files)

    def _open(self, date: dt.date) -> Source:
        return open_source(Pattern.parse(self._template.of(date)))


class GrowingTable:
    def __init__(self, calendar: Calendar) -> None:
        self._calendar, self.dates = calendar, calendar.counts.keys()

    def state(self, date: dt.date) -> str:
        rows = self._calendar.rows_of([date])
        return _digest(rows.fingerprint, rows.stamps)

    def readers(self, dates: Sequence[dt.date]) -> Readers:
        try:
            nights = read_days(self._calendar, dates)
        except InputError:  # one by one, to tell the damaged nights from the sound ones
            return ((date, partial(self._read, date)) for date in dates)
        return ((date, partial(nights.__getitem__, date)) for date in dates)

    def _read(self, date: dt.date) -> Night:
        return read_days(self._calendar, [date])[date]


class DatedFiles(_OneByOne):
    """A folder or glob, in which each file's path gives its date."""

    def __init__(self, pattern: Pattern, workers: Workers) -> None:
        super().__init__(workers)
        self._pattern = pattern
        self.dates: dict[dt.date, dict] = {}
        for name, stamp in pattern.listing().files.items():
            for date in dates_in(name or pattern.base.last)[:1]:
                self.dates.setdefault(date, {})[name] = stamp
        if not self.dates:
            raise InputError(
                f"The history {pattern} does not say which night each row is of. Give a path with {{date}}, "
                "files with dates such as 2027-01-31 in their paths, or a date_column."
            )

    def state(self, date: dt.date) -> str:
        return _digest(str(self._pattern), self.dates[date])

    def _open(self, date: dt.date) -> Source:
        return open_source(self._pattern, only=self.dates[date].keys())


def _digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]
