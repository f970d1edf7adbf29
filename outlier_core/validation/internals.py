"""All that we need of Great Expectations beyond its public API. Look here first when it is upgraded."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from great_expectations.data_context.data_context.context_factory import project_manager
from great_expectations.data_context.types import resource_identifiers as ids
from great_expectations.exceptions import DataContextRequiredError


@contextmanager
def keeping_current_project() -> Iterator[None]:
    """Opening a context makes it the current project, which is the caller's to choose."""
    earlier = None
    with suppress(DataContextRequiredError):
        earlier = project_manager._project  # get_current_project() is only in the latest releases
    try:
        yield
    finally:
        project_manager.set_project(earlier)


def without_progress_bars(context: Any) -> Any:
    context.variables.progress_bars = {"globally": False}  # in memory only
    return context


def saved_names(context: Any, kind: str) -> list[str]:
    """Of the suites or the checkpoints. Their `all()` would build each, and fail on another's fault."""
    store = context.expectations_store if kind == "suite" else context.checkpoint_store
    return sorted(".".join(key.to_tuple()) for key in store.list_keys())


def saved_types(context: Any, suite: str) -> list[str]:
    """The type of each Expectation in the suite's file, whether or not it can be built."""
    store = context.expectations_store
    return [each["type"] for each in store.get(store.get_key(suite))["expectations"]]


def result_key(result: Any, batch_id: str) -> Any:
    suite = ids.ExpectationSuiteIdentifier(result.suite_name)
    return ids.ValidationResultIdentifier(suite, result.meta["run_id"], batch_id)


def store_result(context: Any, key: Any, result: Any) -> None:
    """The public way, a validation definition, would add a data source to the project."""
    context.validation_results_store.set(key, result)
