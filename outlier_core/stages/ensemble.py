"""Stage 2, ensemble repetition."""

import numpy as np

from outlier_core.learners.least_squares import LeastSquares
from outlier_core.learners.repetition import repeat_until_stable
from outlier_core.noise.null import trimmed_scale
from outlier_core.noise.target import LEAST_SCALE
from outlier_core.noise.variance import Noise
from outlier_core.settings import Settings
from outlier_core.stages.work import SUSPECT_Z, Repeated, Screened


def repeat(screened: Screened, settings: Settings) -> Repeated:
    problem = screened.problem
    A, z = problem.matrix(), problem.z

    def one_round(aside: np.ndarray) -> tuple[np.ndarray, float]:
        residual, leverage = LeastSquares.fit(A, z, ~aside).deleted(A, z, ~aside)
        distance = np.abs(residual) / np.sqrt(1 + leverage)
        scale = max(trimmed_scale(distance), LEAST_SCALE)
        return distance > SUSPECT_Z * scale, scale

    rounds, scale = repeat_until_stable(one_round, screened.suspects, settings.max_rounds, len(z) // 1000)
    return Repeated(
        problem, rounds[-1], rounds, np.full(len(z), scale**2), np.zeros(len(z)), Noise(scale**2, {}, ())
    )
