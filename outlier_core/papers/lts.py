"""Least trimmed squares by FAST-LTS, then the reweighting of Rousseeuw and Leroy (1987)."""

import numpy as np

from outlier_core.numerics.concentration import concentrate, smallest, trimmed_squares
from outlier_core.numerics.least_squares import LeastSquares, with_intercept
from outlier_core.papers.problem import least_squares_problem, plain_problem
from outlier_core.papers.residuals import ResidualScorer, residual_scale
from outlier_core.stages.state import FitState

LIMIT = 2.5  # residual scales, as in Rousseeuw and Leroy

# FAST-LTS takes a few steps from many starts on some of the rows, and then many from the best.
_FIRST_STEPS, _LAST_STEPS = 3, 30
_STARTS = 500
_START_WORK = 1e9  # rows x columns^2, over all starts: wide tables get fewer
_SEARCH_ROWS, _SEARCH_ROWS_PER_COLUMN = 1500, 5
_FINALISTS = 10


def least_trimmed_squares(A: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    """Coefficients that minimise the (n + p + 1) // 2 smallest squared residuals, by a random search."""
    rng, (n, p) = np.random.default_rng(seed), A.shape
    rows = rng.permutation(n)[: max(_SEARCH_ROWS, _SEARCH_ROWS_PER_COLUMN * p)]
    part, target, h = A[rows], y[rows], (len(rows) + p + 1) // 2
    starts = int(np.clip(_START_WORK / (len(rows) * p**2), _FINALISTS, _STARTS))
    subsets = smallest(rng.random((starts, len(rows))), p)
    for steps, survivors in ((_FIRST_STEPS, _FINALISTS), (_LAST_STEPS, 1)):
        coef, residuals = concentrate(part, target, subsets, h, steps)
        best = np.argsort(trimmed_squares(residuals, h))[:survivors]
        subsets = smallest(np.abs(residuals[best]), h)
    h = (n + p + 1) // 2
    return concentrate(A, y, smallest(np.abs(y - coef[best] @ A.T), h), h, _LAST_STEPS)[0][0]


def screen_candidates(state: FitState) -> FitState:
    problem = least_squares_problem(state, rows_per_column=2)
    return state.after(least_trimmed_squares(with_intercept(problem.X), problem.z, state.settings.seed))


def refit_on_normal(state: FitState) -> FitState:
    problem = plain_problem(state)
    A, y = with_intercept(problem.X), problem.z
    n, p = A.shape
    residuals = y - A @ state.work
    # The fit can pass through p rows whatever the noise, so the p smallest residuals say nothing of it.
    first_scale = (1 + 5 / (n - p)) * residual_scale(np.sort(np.abs(residuals))[p:])
    normal = np.abs(residuals) <= LIMIT * first_scale
    coef = LeastSquares.fit(A, y, normal).coef
    spread = float(np.sqrt(np.sum((y - A @ coef)[normal] ** 2) / (normal.sum() - p)))
    return ResidualScorer.linear(problem, coef, spread, LIMIT).concludes(state, learner="linear")


STAGES = {"screen_candidates": screen_candidates, "refit_on_normal": refit_on_normal}
