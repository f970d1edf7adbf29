"""Stand-ins that do none of a stage's work, and hand on what they were given."""

from dataclasses import replace

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.least_squares import LeastSquares
from outlier_core.numerics.robust import trimmed_scale
from outlier_core.numerics.transform import Transform
from outlier_core.settings import Settings
from outlier_core.stages.learners.scale import LocalScale
from outlier_core.stages.screening import screen
from outlier_core.stages.work import HeldOut, Penalized, Repeated, Screened


def no_screening(
    features: Features, y: np.ndarray, target: Transform, seed: int, with_products: bool
) -> Screened:
    """Every row starts as normal. The transform and the design are still screening's."""
    return replace(screen(features, y, target, seed, with_products), suspects=np.zeros(len(y), bool))


def no_ensemble(screened: Screened, settings: Settings) -> Repeated:
    """Screening's suspects, with one least-squares fit to the rest and one scale."""
    problem, normal = screened.problem, ~screened.suspects
    A, z = problem.design.matrix(problem.features, intercept=True), problem.z
    residuals = LeastSquares.fit(A, z, normal).deleted(A, z, normal)[0]
    scale = trimmed_scale(residuals)
    held_out = HeldOut(z - residuals, np.zeros(len(z)), np.full(len(z), scale**2), A[:, :0])
    return Repeated(problem, [screened.suspects], held_out, None, (), LocalScale(scale), ())


def no_penalty(repeated: Repeated, settings: Settings) -> Penalized:
    """Every column is selected, and every suspect is left out of the last fit."""
    return Penalized(repeated, repeated.rounds[-1], np.ones(repeated.matrix().shape[1] - 1, bool))


WITHOUT = {
    "screening": ("outlier_core.stages.default.screen", no_screening),
    "the ensemble": ("outlier_core.stages.default.repeat", no_ensemble),
    "the penalized fit": ("outlier_core.stages.default.penalize", no_penalty),
}
