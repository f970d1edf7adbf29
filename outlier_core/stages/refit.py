"""Stage 4, re-estimation on normal rows: no penalty, and each row judged by the fit to the others."""

from dataclasses import replace

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.least_squares import LeastSquares
from outlier_core.numerics.null import Null
from outlier_core.numerics.robust import thinned
from outlier_core.settings import Settings
from outlier_core.stages.learners.design import COMMON_ROWS
from outlier_core.stages.policy import most_degrees
from outlier_core.stages.regression import Regression
from outlier_core.stages.work import Penalized

_HUBER = 1.5  # scales; 96% as efficient as least squares under normal noise


def refit(penalized: Penalized, settings: Settings) -> tuple[Regression, np.ndarray, np.ndarray]:
    """The scorer, and the centre and spread of each row of the problem."""
    repeated, selected = penalized.repeated, penalized.selected
    problem, held_out = repeated.problem, repeated.held_out
    A, z = repeated.matrix()[:, np.r_[True, selected]], problem.z - held_out.offset
    weights = ~penalized.outliers / held_out.variance
    # Least squares wastes rows when tails are heavy. Huber's weights cost next to nothing when they are not.
    weights *= np.minimum(1, _HUBER * np.sqrt(held_out.variance) / np.abs(problem.z - held_out.center))
    final = LeastSquares.fit(A, z, weights)
    residual, leverage = final.deleted(A, z, weights)
    spread = np.sqrt(held_out.variance + leverage)
    thinnest = most_degrees(len(z), repeated.stack is not None, problem.target.coarse)
    degrees = min(np.count_nonzero(weights) - A.shape[1], thinnest)
    null = Null.fit(residual / spread, degrees)

    source = repeated.stack or problem.design.only(selected)
    used = source.columns()
    seen_rare = {
        key for key, codes in problem.features.codes.items() if np.bincount(codes)[codes].min() < COMMON_ROWS
    }
    levels = tuple(
        level for level in repeated.levels if level.matters or level.key[0] in used or level.key in seen_rare
    )
    uncertainties = tuple(uncertainty for uncertainty in repeated.uncertainties if uncertainty.key[0] in used)
    scorer = Regression(
        problem.target,
        source,
        selected,
        final,
        levels,
        repeated.scale,
        uncertainties,
        null,
        settings.sensitivity,
    )
    return scorer, problem.z - residual, spread


def with_caps(scorer: Regression, features: Features, y: np.ndarray, center: np.ndarray) -> Regression:
    """A point mass at an end of the range is a cap if the model expects its rows at that end.

    `center` holds the predictions for the other rows. A placeholder's rows could be expected anywhere.
    """
    caps = list(scorer.caps)
    for point_mass in scorer.target.point_masses:
        side = int(np.mean(y > point_mass) <= 0.03)
        if np.mean(y > point_mass if side else y < point_mass) > 0.03:
            continue
        trial = replace(scorer, caps=(caps[0], point_mass) if side else (point_mass, caps[1]))
        rows = thinned(np.flatnonzero(y == point_mass), 5000)
        verdict = trial.assess(features.take(rows), y[rows])
        rank = np.mean(center < np.median(verdict.center))
        leans = (rank if side else 1 - rank) > 0.85 and point_mass not in scorer.target.ordinary
        if leans or np.mean(verdict.score > 1) < 0.04:
            caps[side] = point_mass
    return replace(scorer, caps=(caps[0], caps[1]))
