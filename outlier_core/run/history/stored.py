"""history/ in an output: its own night, and the earlier ones that have no output to keep them.

A night that a run judged is named by its date. One that was only read is named by its date and the state of
its files, so that it is read again if they change.
"""

import datetime as dt
import json
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from outlier_core.errors import InputError
from outlier_core.findings.nights import Night
from outlier_core.run.dates import dates_in
from outlier_core.run.history.reading import read_night
from outlier_core.run.outputs.folder import SUMMARY
from outlier_core.run.workers import Threads
from outlier_core.settings import ALL_FLAG_COLUMNS
from outlier_core.sources.listing import Pattern
from outlier_core.sources.location import Location
from outlier_core.sources.source import open_source

HISTORY = "history"


def name_of(date: dt.date, state: str = "") -> str:
    return f"{date}.{state}.night" if state else f"{date}.night"


def files_in(out: Location) -> dict[str, Location]:
    folder = out / HISTORY
    return {name: folder / name for name in folder.entries()} if folder.is_folder() else {}


def judged_dates(files: Mapping[str, Location]) -> set[dt.date]:
    return {date for name in files for date in dates_in(name) if name == name_of(date)}


def write(out: Location, nights: Mapping[str, bytes]) -> None:
    for name, content in nights.items():
        (out / HISTORY / name).write(content)


def night_from_flags(out: Location, date: dt.date) -> Night:
    """For an output that was written without a history, and whose source is gone."""
    source = open_source(Pattern(out / "flags", ()))
    try:
        passed = json.loads((out / SUMMARY).read())["verdict"] == "passed"
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{out / SUMMARY} is damaged.") from None
    columns = [name for name in source.schema.names if name not in ALL_FLAG_COLUMNS]
    batches = (batch for piece in source.pieces for batch in piece.batches(["is_outlier"]))
    flagged = [np.flatnonzero(each.table[0].fill_null(False).to_numpy()) + each.first_row for each in batches]
    night = read_night(source, date, Threads(), columns=columns)
    return replace(night, files={}).judged(np.concatenate(flagged), passed)
