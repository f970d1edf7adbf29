"""What `accept` is asked to do. Standard library only."""

import re
from dataclasses import MISSING, dataclass, fields

from outlier_core.errors import InputError
from outlier_core.run import dates
from outlier_core.settings import Names, check_options, option

ALL, LAST = "all", "last"


@dataclass(frozen=True)
class Acceptance:
    out: str = option(MISSING, "The output folder of the run. {date} stands for the date below.", path=True)
    date: str = option(
        "", "The date that fills {date} in the output folder, if it has one.", metavar="YYYY-MM-DD"
    )
    incidents: str = option(
        "", "Accept these incidents as the new normal: all, or numbers such as 1,2.", metavar="all|1,2"
    )
    rows: str = option(
        "", "Accept these flagged rows as true: all, or numbers from 1 such as 7,12.", metavar="all|7,12"
    )
    keys: Names = option((), "Accept the flagged rows that have these keys. Join a key's columns with |.")
    from_file: str = option(
        "",
        "Accept the rows in this CSV file, by its key columns or its column row.",
        metavar="FILE",
        path=True,
    )
    note: str = option("", "Why, for whoever reads the review later.", metavar="TEXT")
    undo: str = option("", "Withdraw a review instead: last, or its id.", metavar="last|ID")

    def __post_init__(self) -> None:
        check_options(self)
        if self.undo and self.accepts:
            raise InputError("Either undo a review or accept findings, not both at once.")
        for name in ("incidents", "rows"):
            if not re.fullmatch(rf"(?i)\s*{ALL}\s*|[0-9,\s]*", getattr(self, name)):
                raise InputError(f"{name} must be all, or numbers such as 1,2.")
        # No default, or the morning's date would choose among nights that the person has not looked at.
        if dates.is_dated(self.out) and not self.date.strip():
            raise InputError("The output folder has {date}, so give the date of the run too.")

    @property
    def accepts(self) -> bool:
        return bool(self.incidents.strip() or self.rows.strip() or self.keys or self.from_file)

    @property
    def folder(self) -> str:
        return dates.filled(self.out, dates.run_date(self.date, dates.today()))


ACCEPT_OPTIONS = {each.name: each for each in fields(Acceptance)}


def numbers(option: str) -> list[int] | None:
    """Those that `incidents` or `rows` lists. None stands for all."""
    return None if option.strip().lower() == ALL else [int(digits) for digits in re.findall(r"\d+", option)]
