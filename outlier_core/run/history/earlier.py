"""Gather the earlier nights: from their outputs where those exist, and else from their rows."""

import datetime as dt
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace

from outlier_core.errors import InputError, MissingDataError
from outlier_core.findings.nights import Night
from outlier_core.findings.nights.window import EARLIER_ROWS
from outlier_core.run.history import stored
from outlier_core.run.history.archives import Archive
from outlier_core.run.history.feed import Feed
from outlier_core.run.outputs.folder import SUMMARY
from outlier_core.sources.location import Location, is_denied, unless_denied

_NIGHTS_AT_ONCE = 3  # a night is often one piece, which one thread decodes


@dataclass
class Earlier:
    nights: dict[dt.date, Night] = field(default_factory=dict)
    carried: dict[str, bytes] = field(default_factory=dict)  # for tonight's output to keep, by file name
    notes: list[str] = field(default_factory=list)
    n_judged: int = 0  # of the nights, those that come with a run's verdict

    def load(self, date: dt.date, file: Location, carry: bool) -> None:
        content = file.read()
        self.nights[date] = replace(Night.from_bytes(content), date=date)
        if carry:
            self.carried[file.last] = content

    def add(self, date: dt.date, night: Night, name: str) -> None:
        self.nights[date] = night.thinned(EARLIER_ROWS)
        self.carried[name] = self.nights[date].to_bytes()


def gather(feed: Feed, archive: Archive) -> Earlier:
    outputs = feed.out.nights()
    kept = _kept_nearby(feed, outputs)
    earlier, unread = Earlier(), dict[dt.date, str]()

    def find(date: dt.date) -> None:
        out, name = Location.parse(feed.out.of(date)) if date in outputs else None, stored.name_of(date)
        if out and (out / stored.HISTORY / name).exists():
            earlier.load(date, out / stored.HISTORY / name, carry=False)
        elif name in kept:
            earlier.load(date, kept[name], carry=True)
        elif date in archive.dates and (state := _state(archive, date)):
            unread[date] = stored.name_of(date, state)
            with suppress(KeyError, InputError, FileNotFoundError):  # without a sound copy, the rows are read
                earlier.load(date, kept[unread[date]], carry=True)
                del unread[date]
            return
        elif out and (out / SUMMARY).exists():
            earlier.add(date, stored.night_from_flags(out, date), name)
        earlier.n_judged += date in earlier.nights

    dates = {*outputs, *archive.dates, *stored.judged_dates(kept)}
    for date in sorted((date for date in dates if date < feed.night), reverse=True):
        if len(earlier.nights) + len(unread) + len(earlier.notes) >= feed.n_nights:
            break
        with _passing_over(earlier, date):
            find(date)
    with ExitStack() as leaving:
        pool = ThreadPoolExecutor(_NIGHTS_AT_ONCE)
        leaving.callback(pool.shutdown, cancel_futures=True)
        for date, night in [(date, pool.submit(read)) for date, read in archive.readers(sorted(unread))]:
            with _passing_over(earlier, date):
                earlier.add(date, night.result(), unread[date])
    return earlier


def _kept_nearby(feed: Feed, outputs: set[dt.date]) -> dict[str, Location]:
    """The files in the nearest outputs' history/. Of a later one's, only earlier nights are ever opened."""
    before = max((date for date in outputs if date < feed.night), default=feed.night)
    after = min((date for date in outputs if date > feed.night), default=feed.night)
    kept: dict[str, Location] = {}
    for out in dict.fromkeys(map(feed.out.of, (after, feed.night, before))):
        with unless_denied():
            kept |= stored.files_in(Location.parse(out))
    return kept


def _state(archive: Archive, date: dt.date) -> str:
    """Empty for a date whose folder is there, and whose file is not."""
    with suppress(MissingDataError):
        return archive.state(date)
    return ""


@contextmanager
def _passing_over(earlier: Earlier, date: dt.date) -> Iterator[None]:
    """A disk or a store that fails is no reason to: the step is tried again."""
    try:
        yield
    except MissingDataError:  # a date with no delivery
        pass
    except (InputError, OSError) as error:
        if isinstance(error, OSError) and not (isinstance(error, FileNotFoundError) or is_denied(error)):
            raise
        earlier.notes.append(f"The night of {date} was passed over: {error}")
