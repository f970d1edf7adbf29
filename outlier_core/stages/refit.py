"""Stage 4, re-estimation on normal rows: no penalty, and each row judged by the fit to the others."""

from dataclasses import replace

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.least_squares import LeastSquares
from outlier_core.settings import Settings
from outlier_core.stages.learners.design import COMMON_ROWS
from outlier_core.stages.learners.holidays import fit_holidays
from outlier_core.stages.learners.levels import LevelEffects
from outlier_core.stages.learners.stack import disagreement
from outlier_core.stages.policy import LEAST_NOISE, most_nonlinear_degrees
from outlier_core.stages.regression import Regression
from outlier_core.stages.tails import fit_null
from outlier_core.stages.work import Penalized

_EXACT_DEGREES = 3  # a tail heavier than this shows that a line is no exact rule, but only close to one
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
    noise = repeated.scale.predict(problem.features, held_out.center, disagreement(held_out.learners))
    holidays, on_holidays = fit_holidays(problem.features, residual, noise)
    spread = np.sqrt(held_out.variance + leverage + on_holidays)
    degrees = np.count_nonzero(weights) - A.shape[1]
    if repeated.stack:
        degrees = min(degrees, most_nonlinear_degrees(len(z)))
    null, scale = fit_null(problem.target, problem.z, problem.z - residual, spread, degrees), repeated.scale
    if min(null.degrees) < _EXACT_DEGREES and spread.min() < LEAST_NOISE:
        scale = replace(scale, least=LEAST_NOISE)
        spread = np.sqrt(np.maximum(held_out.variance, LEAST_NOISE**2) + leverage + on_holidays)

    source = repeated.stack or problem.design.only(selected)
    used = source.columns()
    levels = tuple(level for level in repeated.levels if _is_needed(level, used, problem.features))
    uncertainties = tuple(uncertainty for uncertainty in repeated.uncertainties if uncertainty.key[0] in used)
    scorer = Regression(
        problem.target,
        source,
        selected,
        final,
        levels + holidays,
        scale,
        uncertainties,
        null,
        settings.sensitivity,
        surprises=repeated.surprises,
    )
    return scorer, problem.z - residual, spread


def _is_needed(level: LevelEffects, used: set[str], features: Features) -> bool:
    """A category with rare levels is kept even if they show no effect: a new level may have one."""
    codes = features.codes.get(level.key)
    has_rare = codes is not None and np.bincount(codes)[codes].min() < COMMON_ROWS
    return bool(level.matters or level.key[0] in used or has_rare)
