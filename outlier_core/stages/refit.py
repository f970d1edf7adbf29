"""Stage 4, re-estimation on normal rows: no penalty, and each row judged by the fit to the others."""

import numpy as np

from outlier_core.learners.least_squares import LeastSquares, with_intercept
from outlier_core.noise.null import Null
from outlier_core.noise.target import LEAST_SCALE
from outlier_core.settings import Settings
from outlier_core.stages.regression import Regression
from outlier_core.stages.work import Penalized


def refit(penalized: Penalized, settings: Settings) -> tuple[Regression, np.ndarray, np.ndarray]:
    """The judge, and the centre and spread of each row of the problem."""
    repeated = penalized.repeated
    problem = repeated.problem
    design = problem.design.only(penalized.selected)
    A, z = with_intercept(design.matrix(problem.features)), problem.z - repeated.offset
    weights = ~penalized.outliers / repeated.variance
    final = LeastSquares.fit(A, z, weights)
    residual, leverage = final.deleted(A, z, weights)
    spread = np.sqrt(repeated.variance + leverage)
    null = Null.fit(residual / spread, np.count_nonzero(weights) - A.shape[1], LEAST_SCALE / spread.min())
    judge = Regression(problem.target, design, final, repeated.noise, null, settings.sensitivity)
    return judge, problem.z - residual, spread
