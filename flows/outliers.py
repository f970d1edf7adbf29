"""The two flows. They take paths, never tables: Prefect stores a flow's parameters in its database."""

from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, ParamSpec

from prefect import flow
from prefect.states import Completed
from pydantic import BeforeValidator, Field

from outlier_core.job import Notes
from outlier_core.settings import LearnerName, MethodName, Settings, as_names
from outlier_core.validation import Checks, OnFailure
from prefect_outliers.tasks.blocks import PATH, OutlierSettings, form_field
from prefect_outliers.tasks.options import BLOCK_HELP
from prefect_outliers.tasks.states import failed
from prefect_outliers.tasks.steps import (
    compare_nights,
    fit_penalized,
    plan,
    publish,
    refit_on_normal,
    repeat_ensemble,
    report,
    sample,
    score,
    screen_candidates,
    validate,
    write,
)
from prefect_outliers.tasks.wording import headline

P = ParamSpec("P")

_AS_TEXT = BeforeValidator(str)  # from Python, a date, a number or a Path
_AS_LIST = BeforeValidator(lambda names: list(as_names(names)))
_REQUIRED: Any = ...  # as pydantic marks a field that follows an optional one

Source = Annotated[str, form_field("source", min_length=1), PATH]
Out = Annotated[str, form_field("out", min_length=1), PATH]
MaxOutlierRate = Annotated[float, form_field("max_outlier_rate")]
WhenFailed = Annotated[OnFailure, form_field("on_failure")]
Split = Annotated[bool, form_field("split")]
Repair = Annotated[bool, form_field("repair")]
Replace = Annotated[bool, form_field("replace")]
Date = Annotated[str, form_field("date"), _AS_TEXT]
History = Annotated[str, form_field("history"), _AS_TEXT]
DateColumn = Annotated[str, form_field("date_column")]
Key = Annotated[list[str], form_field("key"), _AS_LIST]
Rarer = Annotated[OutlierSettings, Field(description=BLOCK_HELP)]

# Defaults that are a Block and empty lists, not None: the run form draws these as a drop-down and a list.
_DEFAULTS = OutlierSettings()


def _with_verdict(body: Callable[P, Notes]) -> Callable[P, Any]:
    """Put the verdict, or the failure, in the final state. The caller gets the summary, or the error."""

    @wraps(body)
    def concluded(*args: P.args, **kwargs: P.kwargs) -> Any:
        try:
            summary = body(*args, **kwargs)
        except Exception as error:
            return failed(error)
        return Completed(message=headline(summary), data=summary)

    return concluded


@flow(retries=0)
@_with_verdict
def detect_outliers(
    source: Source,
    target: Annotated[str | list[str], form_field("target"), _AS_LIST] = "",
    out: Out = _REQUIRED,
    features: Annotated[list[str], form_field("features"), _AS_LIST] = [],  # noqa: B006
    exclude: Annotated[list[str], form_field("exclude"), _AS_LIST] = [],  # noqa: B006
    group_by: Annotated[list[str], form_field("group_by"), _AS_LIST] = [],  # noqa: B006
    method: Annotated[MethodName, form_field("method")] = "auto",
    learner: Annotated[LearnerName, form_field("learner")] = "auto",
    sensitivity: Annotated[float, form_field("sensitivity")] = Settings.sensitivity,
    max_outlier_rate: MaxOutlierRate = Checks.max_outlier_rate,
    on_failure: WhenFailed = Checks.on_failure,
    split: Split = False,
    settings: Rarer = _DEFAULTS,
    key: Key = [],  # noqa: B006
    replace: Replace = False,
    date: Date = "",
    history: History = "",
    date_column: DateColumn = "",
    repair: Repair = False,
) -> Notes:
    """Flag the values in a table that do not fit the other columns or the earlier nights."""
    options = locals()  # the parameters above
    with plan(**options) as run:
        if run.request.n_nights:
            run = compare_nights(run)
        fitting = sample(run)
        fitting = screen_candidates(fitting)
        fitting = repeat_ensemble(fitting)
        fitting = fit_penalized(fitting)
        fitting = refit_on_normal(fitting)
        scores = score(fitting)
        draft = write(scores)
        draft = validate(draft)
        draft = report(draft)
        return publish(draft)


@flow(retries=0)
@_with_verdict
def score_outliers(
    source: Source,
    model: Annotated[str, form_field("model", min_length=1), PATH],
    out: Out,
    max_outlier_rate: MaxOutlierRate = Checks.max_outlier_rate,
    on_failure: WhenFailed = Checks.on_failure,
    split: Split = False,
    settings: Rarer = _DEFAULTS,
    key: Key = [],  # noqa: B006
    replace: Replace = False,
    date: Date = "",
    history: History = "",
    date_column: DateColumn = "",
    repair: Repair = False,
) -> Notes:
    """Judge the rows of a table by the model that an earlier run saved."""
    options = locals()
    with plan(**options) as run:
        if run.request.n_nights:
            run = compare_nights(run)
        scores = score(run)
        draft = write(scores)
        draft = validate(draft)
        draft = report(draft)
        return publish(draft)
