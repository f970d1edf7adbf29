"""What a run is asked to do, and what it hands back. Standard library only."""

import datetime as dt
import re
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any

from outlier_core.errors import InputError, ValidationFailedError
from outlier_core.run import dates
from outlier_core.settings import Names, Settings, check_options, option
from outlier_core.validation import Checks

if TYPE_CHECKING:
    from outlier_core.findings.nights import Comparison
    from outlier_core.models.protocol import AnyModel
    from outlier_core.report import Evidence

Notes = dict[str, Any]  # JSON-safe, and free of cell values

# Given a step's name and its work, do the work once, in this process, and return what it returns.
StepHook = Callable[[str, Callable[[], Any]], Any]

# (step, done, in all), of rows or columns, on the thread that does the step's work. The step may be followed
# by ": " and a column's name. "wait" means that another run has `out`.
Progress = Callable[[str, int, int], None]

DEFAULT_NIGHTS = 28  # four of each weekday
MOST_NIGHTS = 400  # a year and more; each is held in memory

_DATED = "{date} stands for the run's date, and {date-1} for the day before."


@dataclass(frozen=True)
class Request:
    """One run. Give `settings` to fit a model, or `model` to judge the rows by an earlier run's."""

    source: str = option(
        MISSING, f"A Parquet, CSV or Delta file, folder, glob or URL. {_DATED}", form=True, path=True
    )
    out: str = option(
        MISSING,
        f"The folder or URL for the results; a rerun replaces them. {_DATED}",
        metavar="DIR",
        path=True,
        form=True,
    )
    settings: Settings | None = None
    model: str = option(
        "",
        "The output folder of an earlier run, whose model judges these rows.",
        metavar="EARLIER_DIR",
        path=True,
        form=True,
    )
    keep: Names = option((), "The input columns to carry into flags/. Empty means all.", "output")
    split: bool = option(False, "Also write clean/ and quarantine/.", "output", form=True)
    dask: str = option(
        "",
        "The address of a Dask scheduler on which to score, write and fit groups.",
        "running",
        metavar="ADDRESS",
    )
    checks: Checks = field(default_factory=Checks)
    replace: bool = option(
        False, "Replace a dated output even if it is that of other rows or targets.", "output", form=True
    )
    base_url: str = option(
        "",
        "The web address of DIR, or of the folder above its date. Prefect then links to the report.",
        "output",
        metavar="URL",
    )

    date: str = option(
        "",
        "The run's date, or {date-1} for the day before. Empty means the scheduled day, or today.",
        "history",
        metavar="YYYY-MM-DD",
        form=True,
    )
    history: str = option(
        "",
        "How many earlier nights to compare this one with, or a source that holds them. "
        f"Empty means {DEFAULT_NIGHTS} if the run is dated, and 0 means none.",
        "history",
        metavar="N|SOURCE",
        form=True,
    )
    date_column: str = option(
        "",
        "The source is one growing table, and the night is its rows with the run's date in this column.",
        "history",
        metavar="COLUMN",
        form=True,
    )
    key: Names = ()  # for a run with a saved model, which has no settings to hold it
    repair: bool = option(
        False,
        "Also write repaired/: every row, with each flagged cell mended where near certain, or else null.",
        "output",
        form=True,
    )
    show_values: bool = option(
        False, "Show levels and keys in Prefect's artifacts and events, which then stores them.", "output"
    )

    def __post_init__(self) -> None:
        check_options(self)
        for name in ("date", "history"):  # a date, a number or a Path, from Python
            object.__setattr__(self, name, str(getattr(self, name)).strip())
        self._check_history()
        if (self.settings is None) == (not self.model):
            raise InputError("Give either a target to fit or an earlier run's model, and not both.")
        if self.settings and not isinstance(self.settings.learner, str):
            raise InputError("A run saves its model, so its learner must be given by name.")
        if self.base_url and not self.base_url.startswith(("https://", "http://")):
            raise InputError("base_url must start with https:// or http://.")
        for name in ("source", "out"):
            if not getattr(self, name):
                raise InputError(f"{name} must be a path or a URL, and is empty.")
        if re.search("[\ud800-\udfff]", self.out):  # how Python holds such bytes; Arrow cannot write there
            raise InputError("The name of out is not UTF-8. Give it another.")

    def _check_history(self) -> None:
        dates.run_date(self.date, dates.today())
        for name in ("source", "out", "model", "history"):
            dates.check_placeholders(name, getattr(self, name))
        if not self.history_source and not 0 <= self.n_nights <= MOST_NIGHTS:
            raise InputError(
                f"history must be from 0 to {MOST_NIGHTS} nights, or a source, not {self.history}."
            )
        if self.n_nights and not (self.history_source or self._has_nights):
            raise InputError("history needs {date} in the source or the output, or a date_column.")

    @property
    def day(self) -> dt.date:
        return self._day(None)

    def _day(self, scheduled: dt.date | None) -> dt.date:
        return dates.run_date(self.date, self._named_day or scheduled or dates.today())

    @property
    def _named_day(self) -> dt.date | None:
        """The date in the path of one old night, which must not be compared with itself or later ones."""
        if self._has_nights or not self.history_source:
            return None
        shared = dates.dates_in(self.history_source)
        return next((day for day in reversed(dates.dates_in(self.source)) if day not in shared), None)

    def on(self, scheduled: dt.date | None = None) -> "Request":
        """With its date fixed, so that a run that passes midnight keeps it."""
        return replace(self, date=str(self._day(scheduled)))

    def filled(self, path: str) -> str:
        return dates.filled(path, self.day)

    @property
    def is_dated(self) -> bool:
        """Whether the run's date matters."""
        return self._has_nights or bool(self.history_source) or dates.is_dated(self.model)

    @property
    def history_source(self) -> str:
        return history_source(self.history)

    @property
    def n_nights(self) -> int:
        """Of history; 0 for none."""
        if self.history and not self.history_source:
            return int(self.history)
        return DEFAULT_NIGHTS if self.history or self._has_nights else 0

    @property
    def _has_nights(self) -> bool:
        return dates.is_dated(self.source) or dates.is_dated(self.out) or bool(self.date_column)


def history_source(option: str) -> str:
    """The source that the option `history` names; empty if it is a number of nights."""
    return "" if re.fullmatch(r"(-?\d+)?", option) else option


# Every option, by name. The command line, the run form and the block are all made from this.
OPTIONS = {each.name: each for kind in (Settings, Request, Checks) for each in fields(kind) if each.metadata}


def build(kind: type, options: Mapping[str, Any], **parts: Any) -> Any:
    """A `Settings`, `Checks` or `Request` from those of the flat options that are its fields."""
    return kind(**{each.name: options[each.name] for each in fields(kind) if each.name in options} | parts)


def build_request(options: Mapping[str, Any]) -> Request:
    """Score by the model that the options name; with none, fit one."""
    if unknown := sorted(options.keys() - OPTIONS.keys()):
        raise InputError(f"There is no option {', '.join(unknown)}.")
    settings = None if "model" in options and not options.get("target") else build(Settings, options)
    return build(Request, options, settings=settings, checks=build(Checks, options))


@dataclass(frozen=True)
class Result:
    """A published run."""

    summary: Notes  # as in summary.json
    evidence: "Evidence" = field(repr=False)  # holds cell values: never hand it to Prefect
    model: "AnyModel" = field(repr=False)  # likewise
    comparison: "Comparison | None" = field(default=None, repr=False)  # likewise; None without a history

    def raise_if_failed(self) -> None:
        """Raise if validation failed and the run was not asked merely to warn."""
        if self.summary["verdict"] == "failed":
            evidence = f"The evidence is in {self.summary['out']}."
            raise ValidationFailedError(f"{failure_message(self.summary)} {evidence}")


def failure_message(summary: Notes) -> str:
    """The failed checks, what follows from them, and the option that decides so."""
    failures = " ".join(summary["validation"]["failures"])
    if summary["verdict"] == "warned":
        return f"{failures} The run goes on, since on_failure is warn."
    if summary["withheld"]:
        return f"{failures} clean/ is withheld; with on_failure warn (--on-failure warn) it is written."
    return f"{failures} With on_failure warn (--on-failure warn), this would not fail the run."
