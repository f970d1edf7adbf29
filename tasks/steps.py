"""A task for each step of a run. The flows call these, and so can a flow of your own."""

from typing import Any

from prefect import get_run_logger

from outlier_core import validation
from outlier_core.columns.frames import as_table
from outlier_core.errors import InputError
from outlier_core.models import pipeline
from outlier_core.run import steps
from outlier_core.run.request import Notes, build_request
from outlier_core.run.steps import Draft, Plan, Study
from outlier_core.settings import Settings
from prefect_outliers.tasks.artifacts import publish_artifacts
from prefect_outliers.tasks.blocks import OutlierSettings
from prefect_outliers.tasks.dates import scheduled_date
from prefect_outliers.tasks.events import emit_counts
from prefect_outliers.tasks.options import is_dated, on_date
from prefect_outliers.tasks.progress import Bars
from prefect_outliers.tasks.states import step_task
from prefect_outliers.tasks.watching import WATCHER, Watcher


@step_task
def plan(source: str, out: str, settings: OutlierSettings | None = None, **options: Any) -> Plan:
    """Open the source and claim the output, for a `with` block. `options` override those of `settings`."""
    options = (settings.options() if settings else {}) | {"source": source, "out": out, **options}
    request = build_request(on_date(options, scheduled_date()) if is_dated(options) else options)
    validation.warm_up()
    bars = Bars()
    return steps.plan(request, bars.step, bars.progress)


sample = step_task(steps.sample)


@step_task
def screen_candidates(data: Any, target: str = "", **settings: Any) -> Study:
    """Stage 1: set aside the rows that a high-breakdown fit finds suspect.

    It takes the study that `sample` returns, or a table in memory with the arguments of drop_outliers.
    """
    if not isinstance(data, Study | Plan):
        data = Study(pipeline.begin_table(as_table(data), Settings(str(target), **settings)))
    elif target or settings:
        raise InputError("screen_candidates takes no options with a study. Give them to plan.")
    return steps.stage("screen_candidates", data)


@step_task
def repeat_ensemble(study: Study) -> Study:
    """Stage 2: score each row by sub-models that did not see it, until the normal rows are stable."""
    return steps.stage("repeat_ensemble", study)


@step_task
def fit_penalized(study: Study) -> Study:
    """Stage 3: choose the variables and the outliers together, in one penalized fit."""
    return steps.stage("fit_penalized", study)


@step_task
def refit_on_normal(study: Study) -> Study:
    """Stage 4: re-estimate on the normal rows. The result's `fit.model` scores new rows."""
    return steps.stage("refit_on_normal", study)


score = step_task(steps.score)
write = step_task(steps.write)


@step_task
def validate(draft: Draft) -> Draft:
    """Run the checks. After a failure the run goes on, to publish its evidence."""
    draft = steps.validate(draft)
    for failure in draft.summary["validation"]["failures"]:
        get_run_logger().warning(failure)
    return draft


report = step_task(steps.report)


@step_task
def publish(draft: Draft) -> Notes:
    """Put the output in place and show it in Prefect. A failed validation is raised as the `with` ends."""
    result = WATCHER.get(Watcher()).result = steps.publish(draft)
    draft.plan.session.callback(result.raise_if_failed)
    emit_counts(result.summary)
    publish_artifacts(result.summary)
    return result.summary
