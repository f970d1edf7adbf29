"""How the command line follows a flow that runs in its own process, without any value passing by Prefect."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from outlier_core.job import Result


class Watcher:
    """Sees each step and its progress, and keeps the outcome. This one shows nothing."""

    result: Result | None = None
    error: Exception | None = None

    def step(self, name: str, work: Callable[[], Any]) -> Any:
        return work()

    def progress(self, step: str, done: int, total: int) -> None:
        pass


WATCHER: ContextVar[Watcher] = ContextVar("watcher")


def watcher() -> Watcher:
    """For tasks: Prefect pickles a served flow with the globals that they name, and no ContextVar can be."""
    return WATCHER.get(Watcher())
