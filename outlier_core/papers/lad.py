"""Least absolute deviations, and the LAD-lasso of Wang, Li and Jiang (2007)."""

import numpy as np

from outlier_core.numerics.least_squares import solve, with_intercept
from outlier_core.papers.problem import least_squares_problem
from outlier_core.papers.residuals import ResidualScorer, residual_scale
from outlier_core.stages.state import FitState

LIMIT = 2.5  # residual scales, as for least trimmed squares

_GAP = 1e-10  # the duality gap at which to stop, as a share of the first objective
_INSIDE = 0.9995  # of the way to the boundary, as Portnoy and Koenker go
_MAX_STEPS = 100
_ZERO = 1e-5  # of the unpenalized slope: what the interior point leaves of an exact zero


def least_absolute(A: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Minimise sum |y - A b|.

    This is the Frisch-Newton interior point method (Portnoy and Koenker, 1997) on the dual, maximise y'a
    subject to A'a = A'1/2 and 0 <= a <= 1. A step costs one weighted least-squares fit, where a general
    linear programme solver takes time quadratic in the rows.
    """
    b = solve(A.T @ A, A.T @ y)
    residuals = y - A @ b
    least_gap = _GAP * (np.abs(residuals).sum() + 1e-4 * np.abs(y).sum())
    box = np.full((2, len(y)), 0.5)  # a and 1 - a
    parts = np.maximum([-residuals, residuals], 0) + np.abs(residuals).mean()  # r = parts[1] - parts[0]
    for _ in range(_MAX_STEPS):
        gap = np.vdot(box, parts)
        if gap <= least_gap:
            break
        weights = 1 / (parts / box).sum(axis=0)
        rooted = A * np.sqrt(weights)[:, None]
        normal = rooted.T @ rooted
        # Mehrotra's predictor and corrector: how far the first gets decides how much to centre the second.
        _, d_box, d_parts = _newton(A, normal, weights, box, parts, -box * parts)
        reached = np.vdot(box + _stride(box, d_box) * d_box, parts + _stride(parts, d_parts) * d_parts)
        wanted = (reached / gap) ** 3 * gap / box.size - box * parts - d_box * d_parts
        d_b, d_box, d_parts = _newton(A, normal, weights, box, parts, wanted)
        stride = _stride(parts, d_parts)
        b += stride * d_b
        parts += stride * d_parts
        box += _stride(box, d_box) * d_box
    return b


def _newton(
    A: np.ndarray,
    normal: np.ndarray,
    weights: np.ndarray,
    box: np.ndarray,
    parts: np.ndarray,
    wanted: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The feasible step that changes each product box * parts by `wanted`, to first order."""
    pull = wanted[0] / box[0] - wanted[1] / box[1]
    d_b = solve(normal, A.T @ (weights * pull))
    d_a = weights * (pull - A @ d_b)
    d_box = np.stack([d_a, -d_a])
    return d_b, d_box, (wanted - parts * d_box) / box


def _stride(values: np.ndarray, step: np.ndarray) -> float:
    """The longest stride, up to 1, that keeps the values positive."""
    return _INSIDE / max(_INSIDE, float(np.max(-step / values)))


def lad_lasso(A: np.ndarray, y: np.ndarray, penalty: float) -> tuple[np.ndarray, float]:
    """Minimise sum |r_i| / s + n * penalty * sum |b_j / c_j|, and give the scale of the residuals.

    c is the unpenalized fit and s its residual scale, without which the target's units would decide
    what is selected. A has the intercept's column first, which is not penalized.
    """
    n, p = A.shape
    first = least_absolute(A, y)
    units = np.r_[1, first[1:]]
    # Each penalty is one more row, with a target of 0.
    penalties = n * penalty * _scale(y - A @ first, p) * np.eye(p)[1:]
    shares = least_absolute(np.vstack([A * units, penalties]), np.r_[y, np.zeros(p - 1)])
    shares[1:][np.abs(shares[1:]) < _ZERO] = 0
    coef = shares * units
    return coef, _scale(y - A @ coef, int(np.count_nonzero(coef)))


def _scale(residuals: np.ndarray, n_coefficients: int) -> float:
    """The fit passes through as many rows as it has coefficients, and those say nothing of the noise."""
    return residual_scale(np.sort(np.abs(residuals))[n_coefficients:])


def fit_penalized(state: FitState) -> FitState:
    problem, n = least_squares_problem(state), len(state.y)
    penalty = state.settings.penalty or float(np.log(n) / n)  # the authors' BIC-like choice
    coef, spread = lad_lasso(with_intercept(problem.X), problem.z, penalty)
    scorer = ResidualScorer.linear(problem, coef, spread, LIMIT)
    return scorer.concludes(state, learner="linear", penalty=penalty)


STAGES = {"fit_penalized": fit_penalized}
