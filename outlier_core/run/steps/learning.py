"""The sample and the four stages. Each result is saved, and an interrupted run resumes from the last."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa
from attrs import evolve

from outlier_core.errors import InputError
from outlier_core.findings.nights import blanked
from outlier_core.models import pipeline
from outlier_core.models.level_means import LevelMeans
from outlier_core.run.scoring import LevelPass
from outlier_core.run.steps.comparing import compared
from outlier_core.run.steps.references import Plan, Study, require, step
from outlier_core.settings import STAGES, Settings
from outlier_core.sources.plain import plain_table

_ORDER = ("sample", *STAGES)
_DIGEST_ROWS = 200


@step("plan")
def sample(plan: Plan) -> Study:
    """Draw the rows that the stages learn from."""
    plan = compared(plan)
    if not (plan.draw and plan.cache):
        raise InputError("A run with a saved model learns nothing: pass its plan to score.")
    finished, state = plan.cache.load()
    if state:
        return Study(state, "sample", plan, tuple(finished), "resumed")
    draw = replace(plan.draw, columns=plan.reading(*plan.draw.columns))
    table = draw.read(plan.source, plan.session.workers, plan.counter("sample"))
    sound = blanked(table, plan.incidents, draw.rows).select(plan.draw.columns)
    earlier = plan.tonight.comparison.normal_history if plan.tonight else None
    return _saved(Study(draw.begin(sound, plan.source.schema, earlier), "sample", plan))


def study_of(table: pa.Table, settings: Settings) -> Study:
    """What `sample` gives, for a table in memory."""
    state = pipeline.begin_table(table, settings)
    return Study(state, digest=digest_of(table, state))


def digest_of(table: pa.Table, state: pipeline.AnyState) -> bytes:
    """Of a few of the studied rows: enough to tell another table, or another order, from the right one."""
    if table.num_rows <= state.rows[-1]:
        return b""
    rows = state.rows[:: max(len(state.rows) // _DIGEST_ROWS, 1)]
    checked = state.settings.target or [column.name for column in state.reader.encoder.columns]
    columns = [name for name in checked if name in table.column_names]
    return hashlib.sha256(repr(plain_table(table.select(columns)).take(rows).to_pydict()).encode()).digest()


def stage(name: str, study: Study) -> Study:
    """One of STAGES. A method that has no work for it passes the study on: one flow serves all."""
    require(name, study, _ORDER[_ORDER.index(name) - 1])
    work = partial(_learn, name, study)
    return study.plan.session.do(name, work) if study.plan else work()


def _learn(name: str, study: Study) -> Study:
    if name not in pipeline.stages_of(study.state.settings):
        return evolve(study, step=name, spared="skipped")
    if name in study.resumed:
        return evolve(study, step=name, spared="resumed")
    if not study.plan:
        return evolve(study, step=name, spared="", state=pipeline.run_stage(name, study.state))
    session = study.plan.session

    def progress(column: str, done: int, total: int) -> None:
        session.progress(f"{name}: {column}", done, total)

    state = pipeline.run_stage(name, study.state, session.workers.spread, progress)
    state = pipeline.with_level_means(state, study.plan.source.n_rows, partial(_residuals, study.plan, name))
    return _saved(evolve(study, step=name, spared="", state=state))


def _residuals(plan: Plan, name: str, means: LevelMeans) -> Iterator[pa.Table]:
    work = LevelPass(plan.reading(*means.columns), means, plan.incidents)
    return plan.session.workers.each(work, plan.source.pieces, plan.counter(name))


def _saved(study: Study) -> Study:
    if study.plan and study.plan.cache:
        own = ("sample", *pipeline.stages_of(study.state.settings))
        study.plan.cache.save(list(own[: own.index(study.step) + 1]), study.state)
    return study
