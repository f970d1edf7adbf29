"""The sample and the four stages. Each result is saved, and an interrupted run resumes from the last."""

from functools import partial

from attrs import evolve

from outlier_core.errors import InputError
from outlier_core.models import pipeline
from outlier_core.run.steps.comparing import compared
from outlier_core.run.steps.references import Plan, Study, require, step
from outlier_core.settings import STAGES

_ORDER = ("sample", *STAGES)


@step("plan")
def sample(plan: Plan) -> Study:
    """Draw the rows that the stages learn from."""
    plan = compared(plan)
    if not (plan.draw and plan.cache):
        raise InputError("A run with a saved model learns nothing: pass its plan to score.")
    finished, state = plan.cache.load()
    if state:
        return Study(state, "sample", plan, tuple(finished), "resumed")
    table = plan.draw.read(plan.source, plan.session.workers, plan.counter("sample"))
    return _saved(Study(plan.draw.begin(table, plan.source.schema), "sample", plan))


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
    spread = study.plan.session.workers.spread if study.plan else map
    return _saved(evolve(study, step=name, spared="", state=pipeline.run_stage(name, study.state, spread)))


def _saved(study: Study) -> Study:
    if study.plan and study.plan.cache:
        own = ("sample", *pipeline.stages_of(study.state.settings))
        study.plan.cache.save(list(own[: own.index(study.step) + 1]), study.state)
    return study
