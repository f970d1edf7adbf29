"""Few enough columns for least squares, when the table has too many for its rows."""

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.least_squares import LeastSquares, with_intercept
from outlier_core.numerics.robust import cauchy_weights, robust_loss, thinned, trimmed_scale
from outlier_core.stages.learners.design import Design

_MOST_COLUMNS = 400
_MOST_ROWS = 2500


def preselected(design: Design, features: Features, targets: list[np.ndarray]) -> Design:
    """The design itself if it is narrow enough, else the columns that predict any one of `targets`."""
    if len(design.keys) <= min(max(features.n_rows // 3, 2), _MOST_COLUMNS):
        return design
    rows = thinned(np.arange(features.n_rows), _MOST_ROWS)
    X = np.clip(design.matrix(features.take(rows)), -100, 100)
    keep = np.zeros(X.shape[1], bool)
    for z in targets:
        keep[_stepwise(X, z[rows], max(min(len(rows) // 5, _MOST_COLUMNS // 2), 1))] = True
    return design.only(keep)


def _stepwise(X: np.ndarray, z: np.ndarray, most: int) -> np.ndarray:
    """Robust forward selection past the point of sense, then backward, keeping the best extended BIC.

    Noise and outliers hide a true column at first. Overshooting lets it in, and pruning undoes the rest.
    """
    n, p = X.shape
    price = np.log(n) + 2 * np.log(p)
    chosen = np.empty(0, int)
    fit, weights, deviance = _reweighted(X[:, chosen], z, cauchy_weights(z, 1))
    best = (deviance, chosen, weights)
    for attempt in range(5):
        before, chosen, weights = best
        fit, weights, deviance = _reweighted(X[:, chosen], z, weights)
        patience = 6 + 4 * attempt
        while len(chosen) < most and patience > 0:
            gains = _gains(X, z, chosen, weights)
            entering = np.argsort(-gains)[: min(1 + len(chosen) // 8, most - len(chosen))]
            patience -= len(entering) * (gains.max() < price)
            chosen = np.r_[chosen, entering]
            fit, weights, deviance = _reweighted(X[:, chosen], z, weights)
        while len(chosen):
            if deviance + price * len(chosen) < best[0]:
                best = (deviance + price * len(chosen), chosen, weights)
            if deviance > best[0]:
                break
            t_squared = fit.coef[1:] ** 2 / np.sum(fit.root[1:] ** 2, axis=1)
            chosen = chosen[np.argsort(t_squared)[1 + len(chosen) // 12 :]]
            fit, weights, deviance = _reweighted(X[:, chosen], z, weights)
        if best[0] > before - 1 and len(best[1]):
            break
    return best[1]


def _reweighted(X: np.ndarray, z: np.ndarray, weights: np.ndarray) -> tuple[LeastSquares, np.ndarray, float]:
    """Two steps of robust least squares, judged by deleted residuals. Gives the fit, weights and deviance."""
    A = with_intercept(X)
    for _ in range(2):
        fit = LeastSquares.fit(A, z, weights)
        residuals = fit.deleted(A, z, weights)[0]
        scale = trimmed_scale(residuals, 3)
        weights = cauchy_weights(residuals, 0.8 * scale)
    return fit, weights, 2 * float(np.sum(robust_loss(residuals, scale) + np.log(scale)))


def _gains(X: np.ndarray, z: np.ndarray, chosen: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each column's t^2, were it added."""
    A = with_intercept(X[:, chosen])
    fit = LeastSquares.fit(A, z, weights)
    residuals = z - A @ fit.coef
    squares = np.einsum("i,ij,ij->j", weights, X, X)
    unexplained = squares - np.sum((((A @ fit.root).T * weights) @ X) ** 2, axis=0)
    gains = ((weights * residuals) @ X) ** 2 / np.maximum(unexplained, 1e-9 * squares + 1e-300)
    gains[chosen] = 0
    return gains / max(np.mean(weights * residuals**2), 1e-300)
