"""A whole run, from a source to a published folder. Importing this module imports nothing heavy."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from outlier_core import validation
from outlier_core.run.request import Notes, Progress, Request, Result, StepHook
from outlier_core.run.retries import StorageError

if TYPE_CHECKING:
    import pyarrow as pa

    from outlier_core.settings import Settings

__all__ = ["Notes", "Progress", "Request", "Result", "StepHook", "StorageError", "read_sample", "run"]


def _directly(name: str, work: Callable[[], Notes]) -> Notes:
    return work()


def _silently(step: str, done: int, total: int) -> None:
    pass


def run(request: Request, hook: StepHook = _directly, progress: Progress = _silently) -> Result:
    """Do every step in order, each through `hook`. A failed validation is published, not raised."""
    validation.warm_up()
    from outlier_core.run.steps import Job

    with Job(request, progress) as job:

        def step(name: str, work: Callable[[], Notes]) -> None:
            hook(name, partial(job.timed, name, work))

        step("plan", job.plan)
        if request.settings:
            step("sample", job.sample)
            for stage in job.stages:
                step(stage, partial(job.stage, stage))
        step("score", job.score)
        step("write", job.write)
        step("validate", job.validate)
        step("report", job.report)
        step("publish", job.publish)
        return job.result()


def read_sample(source: str, settings: Settings) -> tuple[pa.Table, Settings, int]:
    """The bounded sample that a run would learn from, the settled settings, and the source's row count."""
    from outlier_core.run.sampling import open_and_sample

    return open_and_sample(source, settings)
