"""history/ in an output: its own night, and the earlier ones that have no output to keep them.

A night that a run judged is named by its date. One that was only read is named by its date and the state of
its files, so that it is read again if they change.
"""

import datetime as dt
from collections.abc import Mapping

from outlier_core.run.dates import dates_in
from outlier_core.sources.location import Location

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
