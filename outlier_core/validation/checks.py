"""What a run must satisfy, and what came of checking. Standard library only."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

from outlier_core.errors import InputError

OnFailure = Literal["fail", "warn"]
WhichRows = Literal["clean", "flagged", "all"]


@dataclass(frozen=True)
class Checks:
    """The limits of the default suite and, optionally, a suite or checkpoint of the user's own."""

    max_outlier_rate: float = 0.05  # of the scored rows
    min_scored_share: float = 0.5  # of all rows
    on_failure: OnFailure = "fail"
    gx_project: str = ""  # the folder that holds gx/, or gx/ itself
    gx_suite: str = ""
    gx_checkpoint: str = ""
    gx_rows: WhichRows = "clean"  # clean: as in clean/; flagged: as in quarantine/; all: as in flags/

    def __post_init__(self) -> None:
        for name in ("max_outlier_rate", "min_scored_share"):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"{name} must be a share from 0 to 1, not {getattr(self, name)!r}.")
        for name, choices in (("on_failure", get_args(OnFailure)), ("gx_rows", get_args(WhichRows))):
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}.")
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
