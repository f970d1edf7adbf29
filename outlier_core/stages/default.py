"""The default method: its four stages as steps from one `Study` to the next."""

import numpy as np

from outlier_core.noise.target import Target
from outlier_core.stages.ensemble import repeat
from outlier_core.stages.penalized import penalize
from outlier_core.stages.refit import refit, with_caps
from outlier_core.stages.screening import screen
from outlier_core.study import Stage, Study


def screen_candidates(study: Study) -> Study:
    target = Target.learn(study.y)
    rows = _modelled(study, target)
    features = study.features if rows.all() else study.features.take(rows)
    screened = screen(features, study.y[rows], target, study.settings.seed, study.settings.learner == "auto")
    return study.after(screened, candidates=int(screened.suspects.sum()))


def repeat_ensemble(study: Study) -> Study:
    repeated = repeat(study.work, study.settings)
    rounds = np.zeros((len(repeated.rounds), len(study.y)), bool)
    rounds[:, _modelled(study, repeated.problem.target)] = repeated.rounds
    return study.after(repeated).with_rounds(rounds)


def fit_penalized(study: Study) -> Study:
    penalized = penalize(study.work, study.settings)
    return study.after(penalized, shifted=int(penalized.outliers.sum()))


def refit_on_normal(study: Study) -> Study:
    judge, center, spread = refit(study.work, study.settings)
    rows = _modelled(study, judge.target)
    verdict = judge.verdict(study.y[rows], center, spread)
    if not rows.all():
        judge = with_caps(judge, study.features, study.y, center)
        held_out, verdict = verdict, judge.assess_in_pieces(study.features, study.y)
        verdict.put(rows, held_out)
    return study.after(None).concluded(judge, verdict)


def _modelled(study: Study, target: Target) -> np.ndarray:
    return ~np.isin(study.y, target.atoms)


DEFAULT_STAGES: dict[str, Stage] = {
    stage.__name__: stage for stage in (screen_candidates, repeat_ensemble, fit_penalized, refit_on_normal)
}
