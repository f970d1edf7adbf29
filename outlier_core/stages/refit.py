"""Stage 4, re-estimation on normal rows: no penalty, and each row judged by the fit to the others."""

import numpy as np

from outlier_core.learners.least_squares import LeastSquares
from outlier_core.noise.null import Null
from outlier_core.robust import LEAST_SCALE
from outlier_core.settings import Settings
from outlier_core.stages.regression import Regression
from outlier_core.stages.work import Penalized


def refit(penalized: Penalized, settings: Settings) -> tuple[Regression, np.ndarray, np.ndarray]:
    """The judge, and the centre and spread of each row of the problem."""
    repeated, selected = penalized.repeated, penalized.selected
    problem, held_out = repeated.problem, repeated.held_out
    A, z = repeated.matrix()[:, np.r_[True, selected]], problem.z - held_out.offset
    weights = ~penalized.outliers / held_out.variance
    final = LeastSquares.fit(A, z, weights)
    residual, leverage = final.deleted(A, z, weights)
    spread = np.sqrt(held_out.variance + leverage)
    null = Null.fit(residual / spread, np.count_nonzero(weights) - A.shape[1], LEAST_SCALE / spread.min())

    source = repeated.panel or problem.design.only(selected)
    used = source.columns()
    seen_rare = {
        key for key, codes in problem.features.codes.items() if 0 < np.bincount(codes)[codes].min() < 10
    }
    levels = tuple(
        level for level in repeated.levels if level.matters or level.key[0] in used or level.key in seen_rare
    )
    doubts = tuple(doubt for doubt in repeated.doubts if doubt.key[0] in used)
    judge = Regression(
        problem.target, source, selected, final, levels, repeated.scale, doubts, null, settings.sensitivity
    )
    return judge, problem.z - residual, spread
