"""Support vector regression with a Gaussian kernel, tuned one setting at a time as Kaneko does."""

from dataclasses import dataclass, replace

import numpy as np

MAX_KERNEL_ROWS = 5_000  # a kernel takes n^2 memory, and its solver more than n^2 time

_GAMMAS = 2.0 ** np.arange(-20, 11)
_EPSILONS = 2.0 ** np.arange(-10, 1)
_COSTS = 2.0 ** np.arange(-5, 11)
_FIRST_COST = 3.0  # three standard deviations of y
_TUNING_ROWS = 600
_KERNEL_CELLS = 1 << 20


@dataclass(frozen=True)
class SvrSettings:
    """`cost` (C) and `epsilon` are for a standardised target."""

    gamma: float
    cost: float
    epsilon: float


@dataclass(frozen=True)
class KernelModel:
    """f(x) = sum_i weights_i exp(-gamma |x - support_i|^2) + intercept."""

    support: np.ndarray
    weights: np.ndarray
    intercept: float
    gamma: float

    def predict(self, X: np.ndarray) -> np.ndarray:
        step = max(1, _KERNEL_CELLS // max(1, len(self.support)))
        values = np.empty(len(X))
        for start in range(0, len(X), step):
            distances = squared_distances(X[start : start + step], self.support)
            values[start : start + step] = gaussian(distances, self.gamma) @ self.weights
        return values + self.intercept


def squared_distances(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    distances = A @ (-2 * B.T)
    distances += np.vecdot(A, A)[:, None]
    distances += np.vecdot(B, B)
    return np.maximum(distances, 0, out=distances)


def gaussian(distances: np.ndarray, gamma: float) -> np.ndarray:
    # The floor keeps exp() and the solver off subnormal numbers, which are many times slower.
    exponent = np.maximum(-gamma * distances, -60)
    return np.exp(exponent, out=exponent)


def widest_gamma(X: np.ndarray) -> float:
    """The power of two that gives the Gram matrix its largest variance."""
    X = X[:: -(-len(X) // _TUNING_ROWS)]
    distances = squared_distances(X, X)
    return float(max(_GAMMAS, key=lambda gamma: gaussian(distances, gamma).var()))


def tune_svr(X: np.ndarray, y: np.ndarray, seed: int) -> SvrSettings:
    """Gamma by the Gram matrix, then epsilon, C and gamma in turn by two-fold cross-validation."""
    rows = np.random.default_rng(seed).permutation(len(y))[:_TUNING_ROWS]
    X, y = X[rows], (y[rows] - y.mean()) / (y.std() or 1.0)
    distances = squared_distances(X, X)
    first, second = slice(len(y) // 2), slice(len(y) // 2, None)

    def error(settings: SvrSettings) -> float:
        kernel = gaussian(distances, settings.gamma)
        total = 0.0
        for train, test in ((first, second), (second, first)):
            support, weights, intercept = _solve(kernel[train, train], y[train], settings)
            total += np.sum((kernel[test, train][:, support] @ weights + intercept - y[test]) ** 2)
        return total

    best = SvrSettings(widest_gamma(X), _FIRST_COST, _EPSILONS[0])
    for name, grid in (("epsilon", _EPSILONS), ("cost", _COSTS), ("gamma", _GAMMAS)):
        best = min([replace(best, **{name: float(value)}) for value in grid], key=error)
    return best


def fit_svr(
    X: np.ndarray, y: np.ndarray, settings: SvrSettings, weights: np.ndarray | None = None
) -> KernelModel:
    """Fit on standardised X and y in any units. A row of weight k counts as k copies of it."""
    centre = float(np.average(y, weights=weights))
    scale = float(np.sqrt(np.average((y - centre) ** 2, weights=weights))) or 1.0
    kernel = gaussian(squared_distances(X, X), settings.gamma)
    support, dual, intercept = _solve(kernel, (y - centre) / scale, settings, weights)
    return KernelModel(X[support], dual * scale, intercept * scale + centre, settings.gamma)


def _solve(
    kernel: np.ndarray, y: np.ndarray, settings: SvrSettings, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, float]:
    from sklearn.svm import SVR

    svr = SVR(kernel="precomputed", C=settings.cost, epsilon=settings.epsilon).fit(kernel, y, weights)
    return svr.support_, svr.dual_coef_[0], float(svr.intercept_[0])
