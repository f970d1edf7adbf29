"""Show a long step's progress in Prefect, and pass every step on to the command line if it is watching."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast
from uuid import UUID

import httpx
from prefect import get_run_logger
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.context import TaskRunContext

from prefect_outliers.tasks.artifacts import PREFIX
from prefect_outliers.tasks.watching import watcher
from prefect_outliers.tasks.wording import WAITING

PROGRESS_SECONDS = 2.0  # a step gets a bar once it has run this long, and the bar moves no more often


class Bars:
    """The hook and the progress callback of one run."""

    def __init__(self) -> None:
        self._watcher = watcher()
        self._bar: UUID | None = None
        self._shown_at = 0.0

    def step(self, name: str, work: Callable[[], Any]) -> Any:
        self._bar, self._shown_at = None, time.monotonic()
        return self._watcher.step(name, work)

    def progress(self, step: str, done: int, total: int) -> None:
        self._watcher.progress(step, done, total)
        if not TaskRunContext.get():
            return
        if step == "wait":
            get_run_logger().info(WAITING)
            return
        due = time.monotonic() - self._shown_at >= PROGRESS_SECONDS
        if not (due or (self._bar and done == total)):
            return
        name = f"{PREFIX}: {step.partition(':')[0]}"
        percent = 100 * done / max(total, 1)
        with suppress(httpx.HTTPError):  # a lost update must not cost hours of work
            if self._bar:
                update_progress_artifact(self._bar, percent)
            else:
                self._bar = cast(UUID, create_progress_artifact(percent, description=name))
        self._shown_at = time.monotonic()
