"""What the steps hand to each other. Each can hold cell values, so none has a repr that shows its fields.

They are attrs classes because Prefect walks through every field of a dataclass, at each task.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from typing import Any, Literal, Self, TypeVar

import pyarrow as pa
from attrs import Factory, frozen

from outlier_core.errors import InputError
from outlier_core.findings.nights import Comparison, Incident, Lacking
from outlier_core.models.pipeline import AnyFit, AnyModel, AnyState
from outlier_core.report import Evidence
from outlier_core.run.cache import Cache
from outlier_core.run.history.days import Calendar
from outlier_core.run.history.tonight import Tonight
from outlier_core.run.outputs.folder import OutputFolder
from outlier_core.run.outputs.layout import Layout
from outlier_core.run.request import Notes, Request
from outlier_core.run.retries import retrying
from outlier_core.run.reviews.standing import Standing
from outlier_core.run.sampling import Draw
from outlier_core.run.session import Session
from outlier_core.sources.names import spellings
from outlier_core.sources.source import Source
from outlier_core.validation import Check

Given = TypeVar("Given")
Made = TypeVar("Made")


@frozen(repr=False, eq=False)
class Plan:
    """A run that may begin. Its output stays locked until its `with` block ends."""

    request: Request
    session: Session
    source: Source
    layout: Layout
    folder: OutputFolder
    draw: Draw | None = None  # with `cache`, when the run fits a model
    cache: Cache | None = None
    saved: AnyModel | None = None  # when it does not
    calendar: Calendar | None = None  # of the whole table, when the source is one day of it
    tonight: Tonight | None = None  # once it is compared with earlier nights
    lacking: Lacking | None = None  # named columns that are not there, which only a history can excuse
    key: tuple[str, ...] = ()  # as the table spells it
    reviews: Standing = Factory(Standing)
    step: str = "plan"

    @property
    def plan(self) -> Self:
        return self

    def __enter__(self) -> Self:
        self.session.is_open = True
        return self

    def __exit__(self, *error: Any) -> None:
        self.session.is_open = False
        self.session.__exit__(*error)

    @property
    def incidents(self) -> tuple[Incident, ...]:
        return self.tonight.incidents if self.tonight else ()

    @property
    def hidden(self) -> tuple[Incident, ...]:
        """The incidents whose cells the models do not see."""
        return (*self.incidents, *self.tonight.comparison.unlearnable) if self.tonight else ()

    def reading(self, *names: str) -> list[str]:
        """What a pass must read for these columns, as the source spells them, and for the incidents."""
        wanted = list(dict.fromkeys([*names, *(name for one in self.hidden for name in one.reads)]))
        found = spellings(wanted, self.source.schema.names)
        return list(found.values())

    def retrying(self, step: str, work: Callable[[], Made]) -> Made:
        """Do work that reads the source, and is safe to repeat."""
        return retrying(f"finish the {step} step", partial(_watching, self.source, work))

    def counter(self, step: str) -> Callable[[int], None]:
        total = self.source.n_rows
        return lambda rows: self.session.progress(step, rows, total)


@frozen(repr=False, eq=False)
class Fitting:
    """The sampled rows, and what the stages so far made of them."""

    state: AnyState
    step: str = "sample"
    plan: Plan | None = None  # None for a table in memory
    resumed: tuple[str, ...] = ()  # the steps that an interrupted run finished; `state` is the last one's
    spared: Literal["", "resumed", "skipped"] = ""  # why `step` had no work
    table: pa.Table | None = None  # the whole of it, if it is in memory

    @property
    def notes(self) -> Notes:
        return self.state.notes

    @property
    def fit(self) -> AnyFit | None:
        return self.state.fit


@frozen(repr=False, eq=False)
class Scores:
    """Every row's score waits in the run's scratch folder."""

    plan: Plan
    model: AnyModel
    cutoff: float
    summary: Notes  # the keys of summary.json that the steps so far have given
    checks: tuple[Check, ...] = ()  # found on the way, for the validation
    step: str = "score"


@frozen(repr=False, eq=False)
class Draft:
    """The output, before it is published."""

    plan: Plan
    model: AnyModel
    cutoff: float
    evidence: Evidence
    summary: Notes
    checks: tuple[Check, ...] = ()
    step: str = "write"

    @property
    def comparison(self) -> Comparison | None:
        return self.plan.tonight.comparison if self.plan.tonight else None

    @property
    def path(self) -> str:
        return str(self.plan.folder.draft)


def require(name: str, given: Any, *after: str) -> None:
    """Refuse to do step `name` out of order."""
    made_by = given.step if isinstance(given, Plan | Fitting | Scores | Draft) else ""
    if made_by not in after:
        instead = f"that of {made_by}" if made_by else f"a {type(given).__name__}"
        raise InputError(f"{name} takes the result of {' or '.join(after)}, and was given {instead}.")
    if given.plan and not given.plan.session.is_open:
        given.plan.session.close()  # or the next run would wait for its lock
        raise InputError(f"{name} must be called inside the block of `with plan(...) as run:`.")


def step(*after: str) -> Callable[[Callable[[Given], Made]], Callable[[Given], Made]]:
    """A step that takes the result of one of `after`, and is tried again if its reads or writes fail."""

    def decorate(function: Callable[[Given], Made]) -> Callable[[Given], Made]:
        name = function.__name__

        @wraps(function)
        def checked(given: Any) -> Made:
            require(name, given, *after)
            if given.plan is None:
                raise InputError(
                    f"{name} takes the steps of a planned run. For a table in memory, call flag_rows."
                )
            return given.plan.session.do(name, partial(given.plan.retrying, name, partial(function, given)))

        return checked

    return decorate


def _watching(source: Source, work: Callable[[], Made]) -> Made:
    """A file that is replaced while it is read looks damaged, or lost: say what really happened."""
    try:
        return work()
    except Exception:
        with suppress(OSError):
            source.refuse_if_changed()
        raise
