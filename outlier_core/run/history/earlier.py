"""Gather the earlier nights: from their outputs where those exist, and else from their rows."""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from outlier_core.errors import InputError, MissingDataError
from outlier_core.findings.nights import Night
from outlier_core.findings.nights.window import EARLIER_ROWS
from outlier_core.run.history import stored
from outlier_core.run.history.archives import Archive
from outlier_core.run.history.feed import Feed
from outlier_core.sources.location import Location, is_denied, unless_denied


@dataclass
class Earlier:
    nights: dict[dt.date, Night] = field(default_factory=dict)
    carried: dict[str, bytes] = field(default_factory=dict)  # for tonight's output to keep, by file name
    notes: list[str] = field(default_factory=list)
    n_judged: int = 0  # of the nights, those that come with a run's verdict


def gather(feed: Feed, archive: Archive) -> Earlier:
    outputs = feed.out.nights()
    # What the nearest outputs keep. Of a later one's, only the nights before tonight are ever asked for.
    before, after = [d for d in outputs if d < feed.night], [d for d in outputs if d > feed.night]
    kept: dict[str, Location] = {}
    for night in filter(None, [min(after, default=None), max(before, default=None), feed.night]):
        with unless_denied():
            kept |= stored.files_in(Location.parse(feed.out.of(night)))

    earlier, unread = Earlier(), dict[dt.date, str]()
    dates = {*outputs, *archive.dates, *stored.judged_dates(kept)}
    for date in sorted((date for date in dates if date < feed.night), reverse=True):
        if len(earlier.nights) + len(unread) + len(earlier.notes) >= feed.n_nights:
            break
        own = Location.parse(feed.out.of(date)) / stored.HISTORY / stored.name_of(date)
        with _passing_over(earlier, date):
            if (date in outputs and _take(earlier, date, own, carry=False)) or _take(
                earlier, date, kept.get(own.last), carry=True
            ):
                earlier.n_judged += 1
            elif date in archive.dates:
                name = stored.name_of(date, archive.state(date))
                if not _take_copy(earlier, date, kept.get(name)):
                    unread[date] = name
    for date, read in archive.readers(sorted(unread)):
        with _passing_over(earlier, date):
            earlier.nights[date] = read().thinned(EARLIER_ROWS)
            earlier.carried[unread[date]] = earlier.nights[date].to_bytes()
    return earlier


def _take(earlier: Earlier, date: dt.date, file: Location | None, carry: bool) -> bool:
    if file is None or not file.exists():
        return False
    content = file.read()
    earlier.nights[date] = replace(Night.from_bytes(content), date=date)
    if carry:
        earlier.carried[file.last] = content
    return True


def _take_copy(earlier: Earlier, date: dt.date, file: Location | None) -> bool:
    """A copy that cannot be read is no loss: the rows are there."""
    with suppress(InputError, FileNotFoundError):
        return _take(earlier, date, file, carry=True)
    return False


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
