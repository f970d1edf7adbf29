"""Show the steps of a job in Prefect: a named task for each, and a progress bar for the long ones."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import cast
from uuid import UUID

import httpx
from prefect import get_run_logger, task
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed, Failed, State

from outlier_core.job import Notes
from prefect_outliers.tasks.failures import explain, without_values

PROGRESS_SECONDS = 2.0  # a step gets a bar once it has run this long, and the bar moves no more often


def failed(error: Exception) -> State:
    """Returned, not raised: Prefect logs a traceback for whatever is raised, bad input included."""
    safe = without_values(error)
    return Failed(message=explain(safe)[0], data=safe)


class StepTasks:
    """The hook and the progress callback of one `job.run`."""

    def __init__(self) -> None:
        self._previous: list[State] = []
        self._bar: UUID | None = None
        self._shown_at = 0.0

    def run(self, name: str, work: Callable[[], Notes]) -> Notes:
        notes: Notes = {}
        errors: list[Exception] = []

        # The job keeps its own cache and retries its own I/O, with or without Prefect.
        @task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False, retries=0)
        def step() -> State:
            try:
                notes.update(work())
            except Exception as error:
                errors.append(error)
                return failed(error)
            return Completed(name="Cached" if notes.get("resumed") is True else "Completed")

        self._bar, self._shown_at = None, time.monotonic()
        self._previous = [step(wait_for=self._previous, return_state=True)]
        if errors:
            raise errors[0]
        return notes

    def progress(self, step: str, done: int, total: int) -> None:
        if step == "wait":
            get_run_logger().info("Another run is writing this output. Waiting for it to finish.")
            return
        due = time.monotonic() - self._shown_at >= PROGRESS_SECONDS
        if not (due or (self._bar and done == total)):
            return
        percent = 100 * done / max(total, 1)
        with suppress(httpx.HTTPError):  # a lost update must not cost hours of work
            if self._bar:
                update_progress_artifact(self._bar, percent)
            else:
                self._bar = cast(
                    UUID, create_progress_artifact(percent, description=f"{step}: {total:,} rows")
                )
        self._shown_at = time.monotonic()
