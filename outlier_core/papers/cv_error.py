"""CVE: flag the rows whose cross-validated error is more than three scaled MADs of those errors."""

import numpy as np

from outlier_core.numerics.svr import MAX_KERNEL_ROWS
from outlier_core.papers.problem import plain_problem
from outlier_core.papers.residuals import ResidualScorer, residual_scale
from outlier_core.papers.submodels import fit_on_normal, learner_name, submodel_problem
from outlier_core.stages.state import FitState

LIMIT = 3.0  # scaled MADs
FOLDS = 5


def screen_candidates(state: FitState) -> FitState:
    problem, settings = submodel_problem(state, MAX_KERNEL_ROWS), state.settings
    folds = np.random.default_rng(settings.seed).permutation(len(state.y)) % FOLDS
    predicted = np.empty(len(state.y))
    for fold in range(FOLDS):
        held = folds == fold
        predicted[held] = fit_on_normal(problem, held, settings).predict(problem.X[held]).ravel()
    return state.after(predicted, learner=learner_name(settings))


def refit_on_normal(state: FitState) -> FitState:
    problem, predicted = plain_problem(state), state.work
    errors = problem.z - predicted
    spread = residual_scale(errors)
    model = fit_on_normal(problem, np.abs(errors) > LIMIT * spread, state.settings)
    scorer = ResidualScorer.of(problem, model, spread, LIMIT)
    return state.concluded(scorer, scorer.against(predicted, state.y))


STAGES = {"screen_candidates": screen_candidates, "refit_on_normal": refit_on_normal}
