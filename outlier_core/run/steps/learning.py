"""The sample and the four stages. Each result is saved, and an interrupted run resumes from the last."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa
from attrs import evolve

from outlier_core.errors import InputError
from outlier_core.findings.nights import blanked
from outlier_core.models import pipeline
from outlier_core.models.level_means import LevelMeans
from outlier_core.run.sampling import Draw
from outlier_core.run.scoring import LevelPass
from outlier_core.run.steps.comparing import compared
from outlier_core.run.steps.references import Fitting, Plan, require, step
from outlier_core.settings import STAGES, Settings

_ORDER = ("sample", *STAGES)


@step("plan")
def sample(plan: Plan) -> Fitting:
    """Draw the rows that the stages learn from."""
    plan = compared(plan)
    if not (plan.draw and plan.cache):
        raise InputError("A run with a saved model learns nothing: pass its plan to score.")
    finished, state = plan.cache.load()
    if state:
        return Fitting(state, "sample", plan, tuple(finished), "resumed")
    state = _begun(plan, plan.draw)
    if (rows := pipeline.more_rows(state, plan.source.n_rows)) is not None:
        state = _begun(plan, replace(plan.draw, rows=rows))
    return _saved(Fitting(state, "sample", plan))


def _begun(plan: Plan, draw: Draw) -> pipeline.AnyState:
    reading = replace(draw, columns=plan.reading(*draw.columns))
    table = reading.read(plan.source, plan.session.workers, plan.counter("sample"))
    sound = blanked(table, plan.hidden, draw.rows).select(draw.columns)
    earlier = plan.tonight.comparison.normal_history if plan.tonight else None
    return draw.begin(sound, plan.source.schema, earlier)


def fitting_of(table: pa.Table, settings: Settings) -> Fitting:
    """What `sample` gives, for a table in memory."""
    return Fitting(pipeline.begin_table(table, settings), table=table)


def stage(name: str, fitting: Fitting) -> Fitting:
    """One of STAGES. A method that has no work for it passes the fitting on: one flow serves all."""
    require(name, fitting, _ORDER[_ORDER.index(name) - 1])
    work = partial(_learn, name, fitting)
    return fitting.plan.session.do(name, work) if fitting.plan else work()


def _learn(name: str, fitting: Fitting) -> Fitting:
    if name not in pipeline.stages_of(fitting.state.settings):
        return evolve(fitting, step=name, spared="skipped")
    if name in fitting.resumed:
        return evolve(fitting, step=name, spared="resumed")
    if fitting.plan:
        state = _stage_of_run(name, fitting.state, fitting.plan)
    else:
        state = pipeline.with_level_means_of(pipeline.run_stage(name, fitting.state), fitting.table)
    return _saved(evolve(fitting, step=name, spared="", state=state))


def _stage_of_run(name: str, state: pipeline.AnyState, plan: Plan) -> pipeline.AnyState:
    workers = plan.session.workers

    def progress(column: str, done: int, total: int) -> None:
        plan.session.progress(f"{name}: {column}", done, total)

    def residuals(means: LevelMeans) -> Iterator[pa.Table]:
        work = LevelPass(plan.reading(*means.columns), means, plan.hidden)
        return workers.each(work, plan.source.pieces, plan.counter(name))

    state = pipeline.run_stage(name, state, workers.spread, progress)
    return plan.retrying(name, lambda: pipeline.with_level_means(state, plan.source.n_rows, residuals))


def _saved(fitting: Fitting) -> Fitting:
    if fitting.plan and fitting.plan.cache:
        own = ("sample", *pipeline.stages_of(fitting.state.settings))
        fitting.plan.cache.save(list(own[: own.index(fitting.step) + 1]), fitting.state)
    return fitting
