"""How the outcome of a step or a flow becomes a Prefect state."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.context import TaskRunContext
from prefect.states import Completed, Failed, State

from outlier_core.errors import OutlierError, ValidationFailedError
from prefect_outliers.tasks.failures import Fault, explain, without_values
from prefect_outliers.tasks.watching import watcher

P = ParamSpec("P")
R = TypeVar("R")

_SPARED = {"resumed": "Cached", "skipped": "Skipped"}


class Setback(ValidationFailedError):
    """Fails a step's task, whose caller still gets `made`."""

    def __init__(self, message: str, made: Any = None) -> None:
        super().__init__(message)
        self.made = made

    def __reduce__(self) -> Any:
        return ValidationFailedError, self.args  # `made` holds cell values, and is never stored


def failed(error: Exception) -> State:
    """Returned, not raised: Prefect logs a traceback for whatever is raised, bad input included."""
    safe = error
    if not isinstance(error, Fault):
        watcher().error = error
        safe = without_values(error)
        safe.__context__, safe.__suppress_context__ = error, True
    return Failed(message=explain(safe)[0], data=safe)


class StepTask(Task):
    """A task whose function may return a state. Its caller gets that state's value, or its error."""

    def __call__(self, *args: Any, return_state: bool = False, **kwargs: Any) -> Any:
        state = super().__call__(*args, return_state=True, **kwargs)
        try:
            return state if return_state else state.result(_sync=True)
        except Setback as setback:
            return setback.made

    def with_options(self, **options: Any) -> Any:
        changed = super().with_options(**options)
        changed.__class__ = type(self)  # Prefect makes a plain Task
        return changed


def _is_news(record: logging.LogRecord) -> bool:
    """Prefect's engine repeats a failed state's message with a traceback, as if it were a bug."""
    if not (record.exc_info and record.module in ("flow_engine", "task_engine")):
        return True
    error, context = record.exc_info[1], TaskRunContext.get()
    if error is None:
        return not (context and isinstance(context.task, StepTask))
    return not isinstance(error, OutlierError)


for _name in ("prefect.flow_runs", "prefect.task_runs"):
    logging.getLogger(_name).addFilter(_is_news)


def step_task(function: Callable[P, R]) -> Task[P, R]:
    """A task that neither hashes nor stores what it handles: a run has its own cache and retries."""

    @wraps(function)
    def in_a_state(*args: P.args, **kwargs: P.kwargs) -> Any:
        context = TaskRunContext.get()
        as_task = context and context.task.fn is in_a_state  # and not as task.fn
        try:
            made = function(*args, **kwargs)
        except Setback as setback:
            return Failed(message=explain(setback)[0], data=setback) if as_task else setback.made
        except Exception as error:
            if as_task:
                return failed(error)
            raise without_values(error) from None
        spared = getattr(made, "spared", "")
        return Completed(name=_SPARED[spared], data=made) if spared and as_task else made

    name = function.__name__
    return StepTask(in_a_state, task_run_name=name, cache_policy=NO_CACHE, persist_result=False, retries=0)
