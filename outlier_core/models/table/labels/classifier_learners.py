"""A logistic regression, a kernel and boosted trees, each scored on rows that it did not see."""

import warnings

import numpy as np
from scipy.special import log_softmax

from outlier_core.models.table.labels.classifier import (
    Learners,
    log_chances,
    similarities,
)
from outlier_core.numerics.least_squares import with_intercept
from outlier_core.numerics.threads import in_threads
from outlier_core.numerics.trees import Forest

_LANDMARKS, _RIDGE = 800, 0.1
_TREES = {
    "eta": 0.15,
    "max_depth": 6,
    "subsample": 0.8,
    "colsample_bynode": 0.5,
    "min_child_weight": 0.5,
    "max_bin": 64,
}
_MOST_TREES, _PATIENCE = 150, 8


def cross_fitted(
    X: np.ndarray, y: np.ndarray, weights: np.ndarray, folds: np.ndarray, thorough: bool, seed: int
) -> tuple[Learners, list[np.ndarray]]:
    """The learners, and their scores of the rows that they did not see."""
    k, held = y.max() + 1, [folds == fold for fold in range(folds.max() + 1)]
    lines = [_logistic(X, y, weights * ~rows) for rows in held]
    scores = np.empty((3 if thorough else 1, len(y), k))
    for rows, line in zip(held, lines, strict=True):
        scores[0, rows] = log_softmax(with_intercept(X[rows]) @ line, axis=1)
    if not thorough:
        return Learners(np.mean(lines, axis=0), X[:0], 1.0, np.empty((0, k)), None), list(scores)
    landmarks, bandwidth = X[:_LANDMARKS], max(float(X.var(axis=0).sum()), 1e-9)
    kernel, scores[1] = _kernel_ridge(X, np.eye(k)[y], weights, landmarks, bandwidth)
    boosters = []
    for rows, (booster, chances) in zip(
        held, in_threads(lambda rows: _boosted(X, y, weights, rows, seed), held), strict=True
    ):
        boosters.append(booster)
        scores[2, rows] = log_chances(chances)
    return Learners(np.mean(lines, axis=0), landmarks, bandwidth, kernel, Forest(tuple(boosters[:2]))), list(
        scores
    )


def _logistic(X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(1 + p, classes)."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(max_iter=60, tol=1e-3).fit(X, y, weights)
    coef = np.vstack([model.intercept_, model.coef_.T])
    return coef if coef.shape[1] > 1 else np.hstack([0 * coef, coef])


def _kernel_ridge(
    X: np.ndarray, Y: np.ndarray, weights: np.ndarray, landmarks: np.ndarray, bandwidth: float
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients on the landmarks (Nystroem), and exact leave-one-out predictions."""
    values, axes = np.linalg.eigh(similarities(landmarks, landmarks, bandwidth))
    whiten = axes[:, values > 1e-6] / np.sqrt(values[values > 1e-6])
    A = similarities(X, landmarks, bandwidth).astype(np.float32) @ whiten.astype(np.float32)
    inverse = np.linalg.inv((A.T * weights.astype(np.float32)) @ A + _RIDGE * np.eye(A.shape[1]))
    coef = inverse @ (A.T @ (Y * weights[:, None]).astype(np.float32))
    leverage = np.minimum(weights * np.einsum("ij,ij->i", A @ inverse.astype(np.float32), A), 0.999)
    return whiten @ coef, Y - (Y - A @ coef.astype(np.float32)) / (1 - leverage[:, None])


def _boosted(
    X: np.ndarray, y: np.ndarray, weights: np.ndarray, held: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    import xgboost

    parameters = _TREES | {
        "objective": "multi:softprob",
        "num_class": y.max() + 1,
        "nthread": 1,
        "seed": seed % 2**31,
    }
    train, test = (
        xgboost.DMatrix(X[rows], y[rows], weight=weights[rows], nthread=1) for rows in (~held, held)
    )
    stop = xgboost.callback.EarlyStopping(rounds=_PATIENCE, min_delta=1e-4)
    booster = xgboost.train(
        parameters, train, _MOST_TREES, evals=[(test, "held")], callbacks=[stop], verbose_eval=False
    )
    return np.frombuffer(booster.save_raw("ubj"), np.uint8), booster.predict(test)
