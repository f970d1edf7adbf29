"""The two flows. They take paths, never tables: Prefect stores a flow's parameters in its database."""

from functools import partial
from typing import Annotated, Any

from prefect import flow, get_run_logger
from prefect.states import Completed, State
from pydantic import Field

from outlier_core import job
from outlier_core.settings import LearnerName, MethodName, Settings
from outlier_core.validation import Checks, OnFailure
from prefect_outliers.flows.dates import scheduled_date
from prefect_outliers.flows.watching import WATCHER, Watcher
from prefect_outliers.tasks.artifacts import publish_artifacts
from prefect_outliers.tasks.blocks import OutlierSettings
from prefect_outliers.tasks.events import emit_counts
from prefect_outliers.tasks.options import HELP, build_request, is_dated, on_date
from prefect_outliers.tasks.steps import StepTasks, failed
from prefect_outliers.tasks.wording import headline


def _field(name: str, **limits: Any) -> Any:
    return Field(description=HELP[name], **limits)


Source = Annotated[str, _field("source", min_length=1)]
Out = Annotated[str, _field("out", min_length=1)]
MaxOutlierRate = Annotated[float, _field("max_outlier_rate", ge=0, le=1)]
WhenFailed = Annotated[OnFailure, _field("on_failure")]
Split = Annotated[bool, _field("split")]
Rarer = Annotated[OutlierSettings, _field("settings")]

# Defaults that are a Block and empty lists, not None: the run form draws these as a drop-down and a list.
_DEFAULTS = OutlierSettings()


@flow(retries=0)
def detect_outliers(
    source: Source,
    target: Annotated[str, _field("target", min_length=1)],
    out: Out,
    features: Annotated[list[str], _field("features")] = [],  # noqa: B006
    exclude: Annotated[list[str], _field("exclude")] = [],  # noqa: B006
    group_by: Annotated[list[str], _field("group_by")] = [],  # noqa: B006
    method: Annotated[MethodName, _field("method")] = "auto",
    learner: Annotated[LearnerName, _field("learner")] = "auto",
    sensitivity: Annotated[float, _field("sensitivity", gt=0, lt=1)] = Settings.sensitivity,
    max_outlier_rate: MaxOutlierRate = Checks.max_outlier_rate,
    on_failure: WhenFailed = Checks.on_failure,
    split: Split = False,
    settings: Rarer = _DEFAULTS,
) -> Any:
    """Flag the rows of a Parquet table whose target does not fit the other columns."""
    return _run(**locals())


@flow(retries=0)
def score_outliers(
    source: Source,
    model: Annotated[str, _field("model", min_length=1)],
    out: Out,
    max_outlier_rate: MaxOutlierRate = Checks.max_outlier_rate,
    on_failure: WhenFailed = Checks.on_failure,
    split: Split = False,
    settings: Rarer = _DEFAULTS,
) -> Any:
    """Judge the rows of a Parquet table by the model that an earlier run saved."""
    return _run(**locals())


def _run(settings: OutlierSettings, **form: Any) -> State:
    """The run's final state. The caller of a flow gets the state's data: the summary, or the error raised."""
    watcher, tasks = WATCHER.get(Watcher()), StepTasks()

    def progress(step: str, done: int, total: int) -> None:
        tasks.progress(step, done, total)
        watcher.progress(step, done, total)

    try:
        options = settings.options() | (on_date(form, scheduled_date()) if is_dated(form) else form)
        watcher.result = result = job.run(
            build_request(options),
            hook=lambda name, work: tasks.run(name, partial(watcher.step, name, work)),
            progress=progress,
        )
        emit_counts(result.summary)
        publish_artifacts(result.summary)
        result.raise_if_failed()
    except Exception as error:
        watcher.error = error
        return failed(error)

    for failure in result.summary["validation"]["failures"]:
        get_run_logger().warning(failure)
    return Completed(message=headline(result.summary), data=result.summary)
