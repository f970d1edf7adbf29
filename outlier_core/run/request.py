"""What a run is asked to do, and what it hands back. Standard library only."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from typing import TYPE_CHECKING, Any

from outlier_core.errors import InputError, ValidationFailedError
from outlier_core.settings import Names, Settings, check_options, option
from outlier_core.validation import Checks

if TYPE_CHECKING:
    from outlier_core.models.column import Model
    from outlier_core.report import Evidence

Notes = dict[str, Any]  # JSON-safe, and free of cell values

# Given a step's name and its work, do the work once, in this process, and return what it returns.
StepHook = Callable[[str, Callable[[], Any]], Any]

# (step, rows done, rows in all), on the thread that does the step's work. "wait" means another run has `out`.
Progress = Callable[[str, int, int], None]

_DATED = "{date} stands for the run's date."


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
        False, "Replace a dated output even if it is that of another source or target.", "output", form=True
    )
    base_url: str = option(
        "",
        "The web address of DIR, or of the folder above its date. Prefect then links to the report.",
        "output",
        metavar="URL",
    )

    def __post_init__(self) -> None:
        check_options(self)
        if (self.settings is None) == (not self.model):
            raise InputError("Give either a target to fit or an earlier run's model, and not both.")
        if self.settings and not isinstance(self.settings.learner, str):
            raise InputError("A run saves its model, so its learner must be given by name.")
        if self.base_url and not self.base_url.startswith(("https://", "http://")):
            raise InputError("base_url must start with https:// or http://.")
        for name in ("source", "out"):
            if not getattr(self, name):
                raise InputError(f"{name} must be a path or a URL, and is empty.")


# Every option, by name. The command line, the run form and the block are all made from this.
OPTIONS = {each.name: each for kind in (Settings, Request, Checks) for each in fields(kind) if each.metadata}


def build(kind: type, options: Mapping[str, Any], **parts: Any) -> Any:
    """A `Settings`, `Checks` or `Request` from those of the flat options that are its fields."""
    return kind(**{each.name: options[each.name] for each in fields(kind) if each.name in options} | parts)


def build_request(options: Mapping[str, Any]) -> Request:
    """Fit a model if the options name a target; otherwise score by the model that they name."""
    if unknown := sorted(options.keys() - OPTIONS.keys()):
        raise InputError(f"There is no option {', '.join(unknown)}.")
    settings = build(Settings, options) if "target" in options else None
    return build(Request, options, settings=settings, checks=build(Checks, options))


@dataclass(frozen=True)
class Result:
    """A published run."""

    summary: Notes  # as in summary.json
    evidence: "Evidence" = field(repr=False)  # holds cell values: never hand it to Prefect
    model: "Model" = field(repr=False)  # likewise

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
