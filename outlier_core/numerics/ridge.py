"""Ridge regression and its kernel form. Both give exact leave-one-out predictions from one factorisation."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, get_lapack_funcs

from outlier_core.numerics.least_squares import Hyperplane
from outlier_core.numerics.robust import thinned
from outlier_core.numerics.svr import squared_distances

MAX_KERNEL_RIDGE_ROWS = 3000
_PENALTIES = 10.0 ** np.arange(-9, 1.1, 0.5)  # relative to the largest eigenvalue
_TUNING_ROWS = 400
_BLOCK = 128
_LEAST_SINGLE_PENALTY = 0.01  # from here on the kernel is well enough conditioned for floats of half the size


def fit_ridge(X: np.ndarray, z: np.ndarray, weights: np.ndarray) -> tuple[Hyperplane, np.ndarray]:
    """The weighted fit with the penalty that predicts best; and held-out predictions."""
    rows = thinned(np.flatnonzero(weights), max(20_000, 100 * X.shape[1]))
    part, share, root = X[rows], weights[rows] / weights[rows].sum(), np.sqrt(weights[rows])
    mean, level = share @ part, share @ z[rows]
    part -= mean
    part *= root[:, None]
    centred, wide = (z[rows] - level) * root, X.shape[1] > len(rows)
    values, vectors = np.linalg.eigh(part @ part.T if wide else part.T @ part)
    values, vectors = values[values > 1e-13 * values[-1]], vectors[:, values > 1e-13 * values[-1]]
    basis = vectors if wide else part @ (vectors / np.sqrt(values))
    spectrum = _Spectrum(values, basis, centred @ basis, centred, share)
    penalty = spectrum.best_penalty()[1]
    shrunk = spectrum.projections / (values + penalty)
    coef = (vectors @ shrunk) @ part if wide else vectors @ (shrunk * np.sqrt(values))
    model = Hyperplane(coef, float(level - mean @ coef))
    prediction = model.predict(X)
    prediction[rows] = z[rows] - spectrum.deleted(np.array([penalty]), slice(None))[:, 0] / root
    return model, prediction


class _Spectrum(NamedTuple):
    """A ridge problem in the eigenvectors of XX', where every penalty is cheap to try."""

    values: np.ndarray
    basis: np.ndarray
    projections: np.ndarray
    z: np.ndarray
    own: np.ndarray  # the intercept's part of each row's leverage

    def deleted(self, penalties: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        """(rows, penalties) leave-one-out residuals, e / (1 - h)."""
        kept, basis = self.values[:, None] / (self.values[:, None] + penalties), self.basis[rows]
        errors = self.z[rows, None] - basis @ (kept * self.projections[:, None])
        return errors / np.maximum(1 - self.own[rows, None] - basis**2 @ kept, 1e-12)

    def best_penalty(self) -> tuple[float, float]:
        """The least mean absolute leave-one-out error, and its penalty."""
        penalties = _PENALTIES * (self.values.max(initial=0) or 1)
        errors = np.abs(self.deleted(penalties, thinned(np.arange(len(self.z)), 5000))).mean(axis=0)
        return float(errors.min()), float(penalties[errors.argmin()])


@dataclass(frozen=True)
class KernelRidge:
    """A Gaussian process's mean, with a Matérn 3/2 kernel on X @ metric."""

    metric: np.ndarray
    support: np.ndarray
    weights: np.ndarray
    intercept: float

    def predict(self, X: np.ndarray) -> np.ndarray:
        pieces = np.array_split(X @ self.metric, len(X) // _BLOCK + 1)
        return (
            np.concatenate([_matern(piece, self.support) @ self.weights for piece in pieces]) + self.intercept
        )


def _matern(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    distance = squared_distances(A, B)
    np.sqrt(distance, out=distance)
    np.minimum(distance, 60, out=distance)  # subnormal numbers are many times slower
    decay = np.exp(-distance)
    distance += 1
    distance *= decay
    return distance


def _kernel(points: np.ndarray) -> np.ndarray:
    """Of the points with themselves: half of it is computed, in blocks that stay in the cache."""
    kernel = np.empty((len(points), len(points)), points.dtype)
    for start in range(0, len(points), _BLOCK):
        rows, stop = slice(start, start + _BLOCK), start + _BLOCK
        kernel[rows, :stop] = block = _matern(points[rows], points[:stop])
        kernel[:stop, rows] = block.T
    return kernel


def _length_scales(X: np.ndarray, z: np.ndarray, start: np.ndarray) -> np.ndarray:
    """One inverse length for each column, by sign steps up the Gaussian process's marginal likelihood."""
    logs, steps, before = np.log(np.r_[start + 1e-9, 0.03]), np.full(len(start) + 1, 0.4), 0.0
    for _ in range(14):
        points, penalty = X * np.exp(logs[:-1]), np.exp(logs[-1])
        distance = np.sqrt(squared_distances(points, points))
        decay = np.exp(-np.minimum(distance, 60))
        inverse = np.linalg.inv((1 + distance) * decay + (penalty + 1e-9) * np.eye(len(z)))
        dual = inverse @ z
        pull = np.outer(dual, dual) * len(z) / max(z @ dual, 1e-300) - inverse  # 2 d(likelihood) / d(kernel)
        decay *= pull
        signs = np.sign(
            np.r_[np.sum(points * (decay @ points), axis=0) - decay.sum(axis=0) @ points**2, np.trace(pull)]
        )
        steps *= np.where(signs * before < 0, 0.5, 1.1)
        logs, before = np.minimum(logs + steps * signs, 3), signs
    return np.exp(logs[:-1])


class KernelRidgeLearner:
    """Tunes the metric, the length scale and the penalty on the first rows that it is given."""

    def __init__(self, X: np.ndarray, z: np.ndarray, normal: np.ndarray, relevance: np.ndarray) -> None:
        rows = thinned(np.flatnonzero(normal), _TUNING_ROWS)
        part, centred = X[rows], z[rows] - z[rows].mean()
        _, singular, directions = np.linalg.svd(thinned(X, 1000), full_matrices=False)
        metrics = [
            directions.T,
            # Partly whitened: in spectra, the signal lies in directions of little variance.
            directions.T / (singular + 0.01 * singular[0] + 1e-300),
            np.diag(relevance + 0.1 * relevance.mean()),
        ]

        def tried(metric: np.ndarray) -> tuple[float, float, np.ndarray]:
            values, basis = np.linalg.eigh(_matern(part @ metric, part @ metric))
            return *_Spectrum(
                np.maximum(values, 0), basis, centred @ basis, centred, 0 * centred
            ).best_penalty(), metric

        unit = [metric / (np.sqrt(np.sum(np.var(X @ metric, axis=0))) or 1) for metric in metrics]
        best = min((tried(0.5 * metric) for metric in unit), key=lambda trial: trial[0])
        trials = [best, tried(best[2] * 3), tried(best[2] / 3)]
        if X.shape[1] <= len(rows) / 6:
            error, penalty, metric = tried(np.diag(_length_scales(part, centred, 0.5 * np.diag(unit[2]))))
            # It was fitted to these rows.
            trials.append((error * (1 + X.shape[1] / len(rows)), penalty, metric))
        _, self._penalty, self._metric = min(trials, key=lambda trial: trial[0])
        self._points = X @ self._metric
        self._kernel = _kernel(
            self._points.astype(np.float32 if self._penalty > _LEAST_SINGLE_PENALTY else float)
        )

    def fit(self, z: np.ndarray, weights: np.ndarray) -> tuple[KernelRidge, np.ndarray]:
        normal = weights > 0
        level, kernel = z[normal].mean(), self._kernel[normal].compress(normal, axis=1)
        kernel[np.diag_indices_from(kernel)] += self._penalty / weights[normal] + 1e-8
        lower = cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
        root = get_lapack_funcs("trtri", [lower])(lower, lower=1, overwrite_c=1)[0]
        dual = ((root @ (z[normal] - level).astype(root.dtype)) @ root).astype(float)
        prediction = np.empty(len(z))
        prediction[~normal] = self._kernel[~normal][:, normal] @ dual + level
        prediction[normal] = z[normal] - dual / np.einsum("ij,ij->j", root, root)
        return KernelRidge(self._metric, self._points[normal], dual, float(level)), prediction
