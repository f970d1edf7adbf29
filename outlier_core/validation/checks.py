"""What a run must satisfy, and what came of checking. Standard library only."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from outlier_core.errors import InputError
from outlier_core.settings import check_options, option

OnFailure = Literal["fail", "warn"]
WhichRows = Literal["clean", "flagged", "all"]


@dataclass(frozen=True)
class Checks:
    """The limits of the default suite and, optionally, a suite or checkpoint of the user's own."""

    max_outlier_rate: float = option(
        0.05,
        "Validation fails when more than this share of the scored rows is flagged.",
        "validation",
        ge=0,
        le=1,
        form=True,
    )
    min_scored_share: float = option(
        0.5, "Validation fails when less than this share of the rows is scored.", "validation", ge=0, le=1
    )
    on_failure: OnFailure = option(
        "fail",
        "Whether a failed validation fails the run or warns.",
        "validation",
        choices=OnFailure,
        form=True,
    )
    gx_project: str = option(
        "", "Your own Great Expectations project's folder.", "validation", metavar="DIR", path=True
    )
    gx_suite: str = option("", "A suite of that project, to run as well.", "validation")
    gx_checkpoint: str = option("", "A checkpoint of that project, to run instead of a suite.", "validation")
    gx_rows: WhichRows = option(  # clean: as in clean/; flagged: as in quarantine/; all: as in flags/
        "clean", "The rows that your suite or checkpoint sees.", "validation", choices=WhichRows
    )

    def __post_init__(self) -> None:
        check_options(self)
        if self.gx_suite and self.gx_checkpoint:
            raise InputError("Give gx_suite or gx_checkpoint, not both.")
        if bool(self.gx_project) != bool(self.gx_suite or self.gx_checkpoint):
            raise InputError("gx_project goes together with gx_suite or gx_checkpoint.")


class Counts(NamedTuple):
    """Totals over every row written."""

    rows: int
    scored: int
    outliers: int

    @property
    def scored_share(self) -> float:
        return self.scored / max(self.rows, 1)

    @property
    def outlier_rate(self) -> float:
        return self.outliers / max(self.scored, 1)


class Subject(NamedTuple):
    """The run whose rows are checked."""

    source: str = ""
    out: str = ""
    key: tuple[str, ...] = ()


class Outcome(NamedTuple):
    """One Expectation's result. `broken` means that the check raised, and says nothing of the data."""

    suite: str
    status: Literal["passed", "failed", "broken"]
    message: str  # a sentence with no cell values


@dataclass(frozen=True)
class Validation:
    """All results. Only `document` can hold cell values: write it to validation.json and pass it nowhere."""

    outcomes: tuple[Outcome, ...]
    data_docs: str = ""  # where the user's project built its Data Docs
    document: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def success(self) -> bool:
        return not self.failures

    @property
    def failures(self) -> list[str]:
        return [outcome.message for outcome in self.outcomes if outcome.status != "passed"]

    def summary(self) -> dict[str, Any]:
        """JSON-safe and free of cell values: for summary.json, the report and Prefect."""
        return {
            "success": self.success,
            "failures": self.failures,
            "checks": [outcome._asdict() for outcome in self.outcomes],
            "data_docs": self.data_docs,
        }
