"""A night from its rows: one pass, which keeps a bounded sample and exact counts."""

import datetime as dt
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from outlier_core.findings.nights import Night, NightPart
from outlier_core.findings.nights.repeats import repeated_rows
from outlier_core.run.history.days import Calendar
from outlier_core.run.workers import Workers
from outlier_core.sources.pieces import Batch, Piece
from outlier_core.sources.plain import plain_table
from outlier_core.sources.source import Source


@dataclass(frozen=True)
class _Reading:
    columns: list[str]
    n_rows: int
    skim: bool

    def __call__(self, piece: Piece, batches: Iterator[Batch]) -> list[NightPart]:
        parts: list[NightPart] = []
        hashed = True
        for table, first_row, _ in batches:
            parts.append(NightPart.of(table, first_row, self.n_rows, hashed=hashed))
            if self.skim and len(parts) == 1:
                hashed = bool(repeated_rows(parts[0].hashes)[1])
        return parts


def read_night(
    source: Source,
    date: dt.date | None,
    workers: Workers,
    done: Callable[[int], None] = lambda rows: None,
    skim: bool = False,
    columns: list[str] | None = None,
) -> Night:
    """To `skim` is to stop looking for repeated rows if a whole batch has none, which saves half the time."""
    pieces = workers.each(_Reading(columns or source.schema.names, source.n_rows, skim), source.pieces, done)
    return _night([part for parts in pieces for part in parts], source, date)


def read_days(calendar: Calendar, dates: Sequence[dt.date]) -> dict[dt.date, Night]:
    """In one pass, since a row group may hold rows of them all."""
    if not dates:
        return {}
    source, seen = calendar.rows_of(dates), Counter[dt.date]()
    parts: dict[dt.date, list[NightPart]] = {date: [] for date in dates}
    nights = {}
    for batch in (batch for piece in source.pieces for batch in piece.batches(source.schema.names)):
        for date, rows in calendar.split(plain_table(batch.table)):
            parts[date].append(NightPart.of(rows, seen[date], calendar.counts[date]))
            seen[date] += rows.num_rows
            if seen[date] == calendar.counts[date]:
                nights[date] = _night(parts.pop(date), calendar.rows_of([date]), date)
    return nights


def _night(parts: list[NightPart], source: Source, date: dt.date | None) -> Night:
    files = {part.file.label: part.n_rows for part in source.parts}
    return replace(Night.from_parts(parts, date), files=files if len(files) > 1 else {})
