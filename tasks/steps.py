"""A task for each step of a run. The flows call these, and so can a flow of your own."""

from pathlib import Path
from typing import Any

from prefect import get_run_logger
from prefect.context import TaskRunContext

from outlier_core import validation
from outlier_core.columns.frames import as_table
from outlier_core.errors import InputError
from outlier_core.run import steps
from outlier_core.run.dates import DATE, PLACEHOLDER, is_dated
from outlier_core.run.request import Notes, build_request, failure_message
from outlier_core.run.steps import Draft, Fitting, Plan
from outlier_core.run.steps.learning import fitting_of
from outlier_core.settings import Settings
from outlier_core.sources.location import in_full
from prefect_outliers.tasks.artifacts import clear_earlier_attempts, publish_artifacts
from prefect_outliers.tasks.blocks import OutlierSettings
from prefect_outliers.tasks.dates import scheduled_date
from prefect_outliers.tasks.events import emit_counts
from prefect_outliers.tasks.lasting import refuse_passing_output
from prefect_outliers.tasks.progress import Bars
from prefect_outliers.tasks.shown import shown_summary
from prefect_outliers.tasks.states import Setback, step_task
from prefect_outliers.tasks.watching import watcher


@step_task
def plan(
    source: str | Path, out: str | Path, settings: OutlierSettings | None = None, **options: Any
) -> Plan:
    """Open the source and claim the output, for a `with` block. `options` override those of `settings`."""
    clear_earlier_attempts()
    options = (settings.options() if settings else {}) | {"source": source, "out": out, **options}
    request = build_request(options)
    request = request.on(scheduled_date()) if request.is_dated else request
    refuse_passing_output(request.filled(request.out))
    validation.warm_up()
    bars = Bars()
    return steps.plan(request, bars.step, bars.progress)


compare_nights = step_task(steps.compare_nights)
sample = step_task(steps.sample)


@step_task
def screen_candidates(data: Any, target: Any = None, **settings: Any) -> Fitting:
    """Stage 1: set aside the rows that a high-breakdown fit finds suspect.

    It takes the fitting that `sample` returns, or a table in memory with the arguments of drop_outliers.
    """
    if not isinstance(data, Fitting | Plan):
        data = fitting_of(as_table(data), Settings(target, **settings))
    elif target is not None or settings:
        raise InputError("screen_candidates takes no options with a fitting. Give them to plan.")
    return steps.stage("screen_candidates", data)


@step_task
def repeat_ensemble(fitting: Fitting) -> Fitting:
    """Stage 2: score each row by sub-models that did not see it, until the normal rows are stable."""
    return steps.stage("repeat_ensemble", fitting)


@step_task
def fit_penalized(fitting: Fitting) -> Fitting:
    """Stage 3: choose the variables and the outliers together, in one penalized fit."""
    return steps.stage("fit_penalized", fitting)


@step_task
def refit_on_normal(fitting: Fitting) -> Fitting:
    """Stage 4: re-estimate on the normal rows. The result's `fit.model` scores new rows."""
    return steps.stage("refit_on_normal", fitting)


score = step_task(steps.score)
write = step_task(steps.write)


@step_task
def validate(draft: Draft) -> Draft:
    """Run the checks. If they fail, so does this task, but its caller goes on to publish the evidence."""
    draft = steps.validate(draft)
    if draft.summary["verdict"] == "failed":
        raise Setback(failure_message(draft.summary), draft)
    if draft.summary["verdict"] == "warned" and TaskRunContext.get():
        get_run_logger().warning(failure_message(draft.summary))
    return draft


report = step_task(steps.report)


@step_task
def publish(draft: Draft) -> Notes:
    """Put the output in place and show it in Prefect. A failed validation is raised as the `with` ends."""
    result = watcher().result = steps.publish(draft)
    draft.plan.session.callback(result.raise_if_failed)
    request = draft.plan.request
    feed = in_full(PLACEHOLDER.sub(DATE, request.source))  # the same on every night
    shown = shown_summary(result, request.show_values) | ({"feed": feed} if is_dated(request.source) else {})
    emit_counts(shown, request.base_url)
    publish_artifacts(shown, request.base_url)
    return result.summary
