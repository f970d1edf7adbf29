"""A whole run, from a source to a published folder. Importing this module imports nothing heavy."""

from __future__ import annotations

from typing import TYPE_CHECKING

from outlier_core import validation
from outlier_core.run.request import Notes, Progress, Request, Result, StepHook
from outlier_core.run.retries import StorageError
from outlier_core.settings import STAGES

if TYPE_CHECKING:
    import pyarrow as pa

    from outlier_core.settings import Settings

__all__ = ["Notes", "Progress", "Request", "Result", "StepHook", "StorageError", "read_sample", "run"]


def run(request: Request, hook: StepHook | None = None, progress: Progress | None = None) -> Result:
    """Do the flows' steps in order, each through `hook`. A failed validation is published, not raised."""
    validation.warm_up()
    from outlier_core.run import steps

    with steps.plan(request, hook, progress) as plan:
        if request.n_nights:
            plan = steps.compare_nights(plan)
        fitting = None
        if request.settings:
            fitting = steps.sample(plan)
            for name in STAGES:
                fitting = steps.stage(name, fitting)
        scores = steps.score(fitting or plan)
        draft = steps.write(scores)
        draft = steps.validate(draft)
        draft = steps.report(draft)
        return steps.publish(draft)


def read_sample(source: str, settings: Settings) -> tuple[pa.Table, Settings, int]:
    """The bounded sample that a run would learn from, the settled settings, and the source's row count."""
    from outlier_core.run.sampling import open_and_sample

    return open_and_sample(source, settings)
