"""Stage 1, candidate screening: DBRM intercepts, measured against a high-breakdown subset.

A row's DBRM intercept is minus its leave-one-out residual. Against all rows, a cluster of bad ones hides
itself; against the half of the rows that agree best, it cannot.
"""

import numpy as np

from outlier_core.features.table import Features
from outlier_core.learners.concentration import concentrate, smallest
from outlier_core.learners.design import Design
from outlier_core.learners.least_squares import LeastSquares, with_intercept
from outlier_core.learners.levels import level_medians
from outlier_core.noise.null import trimmed_scale
from outlier_core.noise.target import LEAST_SCALE, Target
from outlier_core.robust import median, thinned
from outlier_core.stages.narrowing import narrowed
from outlier_core.stages.work import LARGEST_Z, SUSPECT_Z, Problem, Screened

_ROWS = 1200  # enough to find the subset, with at least `_ROWS_PER_COLUMN`
_ROWS_PER_COLUMN = 10
_TRANSFORM_GAIN = 8.0  # log-likelihood that a transform must gain over none


def screen(features: Features, y: np.ndarray, target: Target, seed: int) -> Screened:
    y = target.unrounded(y, np.random.default_rng([seed, 1]))
    whole = Design.learn(features, least_rows=10, most_levels=min(len(y) // 10, 300))
    options = target.rescalings(y)
    scaled = [np.clip(option.forward(y), -LARGEST_Z, LARGEST_Z) for option in options]
    design = narrowed(whole, features, scaled)
    rows = thinned(np.arange(len(y)), max(_ROWS, _ROWS_PER_COLUMN * len(design.keys)))
    A = np.ascontiguousarray(with_intercept(design.matrix(features.take(rows))))

    starts, trust = _starts(A)
    best = None
    for option, z in zip(options, scaled, strict=True):
        # Other scales start from the subset that the first one found, and from the centre.
        subset = _best_subset(
            A, z[rows], _with_halves_of(starts, A, z[rows]) if best is None else starts, trust
        )
        fit, normal, intercepts = _grown(A, z[rows], subset)
        gain = _log_likelihood(intercepts, option, y[rows]) - (_TRANSFORM_GAIN if best else 0)
        if best is None or gain > best[0]:
            best, starts = (gain, option, z, fit, normal), np.array([normal, starts[0]])
    assert best is not None
    _, target, z, fit, normal = best

    problem = Problem(features, target, z, design, whole)
    weights = np.zeros(len(y))
    weights[rows] = normal
    intercepts, leverage = fit.deleted(problem.matrix(), z, weights)
    # A row that the subset says little about is no suspect, unless its own level speaks against it.
    distance = np.abs(_less_level_means(intercepts, features)) / np.sqrt(1 + np.minimum(leverage, 3))
    return Screened(problem, distance > SUSPECT_Z * max(trimmed_scale(distance), LEAST_SCALE))


def _starts(A: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Halves of the rows, the one nearest the centre of X first; and how far to trust each row's features."""
    X, half = A[:, 1:], _half(A)
    distance = np.einsum("ij,ij->i", X, X)
    signs = X / np.sqrt(np.maximum(distance, 1e-300))[:, None]
    directions = np.linalg.eigh(signs.T @ signs)[1][:, -2:]
    along = (X @ directions).T
    trust = np.minimum(1, (1.5 * median(distance) + 2) / np.maximum(distance, 1e-100)) ** 2
    return smallest(np.vstack([distance, along, -along]), half), trust


def _with_halves_of(starts: np.ndarray, A: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Adds the lower, middle and upper halves of the target, and all but its wildest rows."""
    return np.vstack([starts, smallest(np.array([z, np.abs(z), -z]), _half(A)), np.abs(z) < 30])


def _half(A: np.ndarray) -> int:
    return min((sum(A.shape) + 1) // 2, len(A))


def _best_subset(A: np.ndarray, z: np.ndarray, starts: np.ndarray, trust: np.ndarray) -> np.ndarray:
    half = _half(A)
    for steps, kept in ((2, 3), (6, 1)):
        residuals = np.abs(concentrate(A, z, starts, half, steps)[1])
        # Trimmed squares, in which rows far out in X count less: a tight cluster of them, even a third
        # of the table, would otherwise pull the best half onto itself.
        order = np.argsort(residuals, axis=1)
        weights = trust[order]
        inside = np.cumsum(weights, axis=1) <= trust.sum() * half / len(z) * (1 + 1e-9)
        objective = (inside * weights * np.take_along_axis(residuals, order, 1) ** 2).sum(axis=1)
        starts = smallest(residuals[np.argsort(objective, kind="stable")[:kept]], half)
    return starts[0]


def _grown(A: np.ndarray, z: np.ndarray, normal: np.ndarray) -> tuple[LeastSquares, np.ndarray, np.ndarray]:
    """Takes in every row that the subset can account for. Gives the fit, its rows and all rows' intercepts."""
    for remaining in range(4, -1, -1):
        fit = LeastSquares.fit(A, z, normal)
        intercepts, leverage = fit.deleted(A, z, normal)
        distance = np.abs(intercepts) / np.sqrt(1 + np.minimum(leverage, 3))
        grown = distance <= SUSPECT_Z * max(trimmed_scale(distance), LEAST_SCALE)
        if not remaining or np.count_nonzero(grown != normal) <= len(z) // 300:
            break
        normal = grown
    return fit, normal, intercepts


def _log_likelihood(residuals: np.ndarray, target: Target, y: np.ndarray) -> float:
    """Of y, with Student noise on the target's scale. A row can lose only so much, however wrong it is."""
    scale = max(trimmed_scale(residuals), LEAST_SCALE)
    slope = target.log_slope(y) - np.log(scale)
    return float(np.sum(slope - 3 * np.log1p(np.minimum((residuals / scale) ** 2, 25) / 5)))


def _less_level_means(residuals: np.ndarray, features: Features) -> np.ndarray:
    """Where the subset left out most of a level, the level has a mean of its own."""
    for key, codes in features.codes.items():
        limit = 2 * trimmed_scale(residuals)
        counts = np.bincount(codes)
        lost = (2 * np.bincount(codes, np.abs(residuals) > limit) > counts) & (counts >= 3)
        if lost.any():
            rows = np.flatnonzero(lost[codes])
            residuals[rows] -= level_medians(codes[rows], residuals[rows], features.n_levels[key])[0][
                codes[rows]
            ]
    return residuals
