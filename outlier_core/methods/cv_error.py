"""CVE: flag the rows whose cross-validated error is more than three scaled MADs of those errors."""

import numpy as np

from outlier_core.learners.svr import MAX_KERNEL_ROWS
from outlier_core.methods.problem import Problem
from outlier_core.methods.residuals import ResidualJudge, residual_scale
from outlier_core.methods.submodels import fit_on_normal, learner_name, submodel_problem
from outlier_core.study import Study

LIMIT = 3.0
FOLDS = 5


def screen_candidates(study: Study) -> Study:
    problem, settings = submodel_problem(study, MAX_KERNEL_ROWS), study.settings
    folds = np.random.default_rng(settings.seed).permutation(len(study.y)) % FOLDS
    predicted = np.empty(len(study.y))
    for fold in range(FOLDS):
        held = folds == fold
        predicted[held] = fit_on_normal(problem, held, settings).predict(problem.X[held]).ravel()
    return study.after(predicted, learner=learner_name(settings))


def refit_on_normal(study: Study) -> Study:
    problem, predicted = Problem.of(study), study.work
    errors = problem.y - predicted
    spread = residual_scale(errors)
    model = fit_on_normal(problem, np.abs(errors) > LIMIT * spread, study.settings)
    judge = ResidualJudge.of(problem, model, spread, LIMIT)
    return study.concluded(judge, judge.against(predicted, study.y))


STAGES = {"screen_candidates": screen_candidates, "refit_on_normal": refit_on_normal}
