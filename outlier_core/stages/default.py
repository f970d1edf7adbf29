"""The default method: its four stages as steps from one `FitState` to the next."""

import numpy as np

from outlier_core.numerics.transform import Transform
from outlier_core.stages.ensemble import repeat
from outlier_core.stages.penalized import penalize
from outlier_core.stages.refit import refit, with_caps
from outlier_core.stages.screening import screen
from outlier_core.stages.state import FitState, Stage


def screen_candidates(state: FitState) -> FitState:
    target = Transform.learn(state.y)
    rows = _modelled(state, target)
    features = state.features if rows.all() else state.features.take(rows)
    screened = screen(features, state.y[rows], target, state.settings.seed, state.settings.learner == "auto")
    return state.after(screened, candidates=int(screened.suspects.sum()))


def repeat_ensemble(state: FitState) -> FitState:
    repeated = repeat(state.work, state.settings)
    rounds = np.zeros((len(repeated.rounds), len(state.y)), bool)
    rounds[:, _modelled(state, repeated.problem.target)] = repeated.rounds
    return state.after(repeated).with_rounds(rounds)


def fit_penalized(state: FitState) -> FitState:
    penalized = penalize(state.work, state.settings)
    return state.after(penalized, shifted=int(penalized.outliers.sum()))


def refit_on_normal(state: FitState) -> FitState:
    scorer, center, spread = refit(state.work, state.settings)
    rows = _modelled(state, scorer.target)
    verdict = scorer.verdict(state.y[rows], center, spread)
    if not rows.all():
        scorer = with_caps(scorer, state.features, state.y, center)
        held_out, verdict = verdict, scorer.assess_in_pieces(state.features, state.y)
        verdict.put(rows, held_out)
    return state.after(None).concluded(scorer, verdict)


def _modelled(state: FitState, target: Transform) -> np.ndarray:
    return ~np.isin(state.y, target.point_masses)


DEFAULT_STAGES: dict[str, Stage] = {
    stage.__name__: stage for stage in (screen_candidates, repeat_ensemble, fit_penalized, refit_on_normal)
}
