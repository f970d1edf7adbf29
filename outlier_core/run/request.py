"""What a run is asked to do, and what it hands back. Standard library only."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from outlier_core.errors import InputError, ValidationFailedError
from outlier_core.settings import Settings
from outlier_core.validation import Checks

if TYPE_CHECKING:
    from outlier_core.models.column import Model
    from outlier_core.report import Evidence

Notes = dict[str, Any]  # JSON-safe, and free of cell values

# Given a step's name and its work, do the work once, in this process, and return what it returns.
StepHook = Callable[[str, Callable[[], Notes]], Notes]

# (step, rows done, rows in all), on the thread that does the step's work. "wait" means another run has `out`.
Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Request:
    """One run. Give `settings` to fit a model, or `model` to judge the rows by an earlier run's."""

    source: str  # a Parquet file, folder, glob or URL
    out: str  # a folder or URL
    settings: Settings | None = None
    model: str = ""  # an earlier run's folder, or the model/ inside it
    keep: tuple[str, ...] = ()  # the input columns to carry into flags/; empty carries all
    split: bool = False
    dask: str = ""  # a scheduler's address
    checks: Checks = field(default_factory=Checks)

    def __post_init__(self) -> None:
        if (self.settings is None) == (not self.model):
            raise InputError("Give either a target to fit or an earlier run's model, and not both.")
        if self.settings and not isinstance(self.settings.learner, str):
            raise InputError("A run saves its model, so its learner must be given by name.")
        for name in ("source", "out"):
            if not getattr(self, name):
                raise InputError(f"{name} must be a path or a URL, and is empty.")


@dataclass(frozen=True)
class Result:
    """A published run."""

    summary: Notes  # as in summary.json
    evidence: Evidence = field(repr=False)  # holds cell values: never hand it to Prefect
    model: Model = field(repr=False)  # likewise

    def raise_if_failed(self) -> None:
        """Raise if validation failed and the run was not asked merely to warn."""
        if self.summary["verdict"] == "failed":
            failures = " ".join(self.summary["validation"]["failures"])
            raise ValidationFailedError(f"{failures} The evidence is in {self.summary['out']}.")
