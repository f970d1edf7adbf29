"""Choi, Park and Lee (2018): screen by the difference-based regression model, then fit shifts and slopes."""

from typing import Any

import numpy as np

from outlier_core.errors import InputError
from outlier_core.numerics.least_squares import LeastSquares, with_intercept
from outlier_core.numerics.mean_shift import MeanShift, ShiftFit, lasso_on_gram
from outlier_core.numerics.robust import LEAST_SCALE
from outlier_core.papers.problem import least_squares_problem, plain_problem
from outlier_core.papers.residuals import ResidualScorer
from outlier_core.stages.state import FitState

_L1_RATIOS = {"dbrm-lasso": 1.0, "dbrm-enet": 0.5}
_FOLDS = 10  # as in glmnet
_PATIENCE = 3  # penalties tried past the best one
_DECISIVE_LEVERAGE = 1e8  # h / (1 - h) of a row without which a coefficient is undecided
_JUST_ABOVE = 1.001  # so that rounding cannot put a score of 1 over the limit
_PENALTIES = np.geomspace(1, 1e-3, 31)  # as shares of the least penalty that selects nothing


def dbrm_intercepts(X: Any, y: Any) -> np.ndarray:
    """For each row j, the intercept of the regression of y_i - y_j on x_i - x_j over the other rows.

    That is minus the row's leave-one-out residual, so one factorisation gives them all. It is NaN for a
    row that alone decides a coefficient. X is (n, p) and y is (n,), both numeric with no missing values.
    """
    try:
        X, y = np.asarray(X, dtype=float), np.asarray(y, dtype=float)
    except (TypeError, ValueError):
        raise InputError("dbrm_intercepts needs numeric X and y. Encode categories first.") from None
    if X.ndim != 2 or y.shape != X.shape[:1]:
        raise InputError(f"X must be (n, p) and y must be (n,), and they are {X.shape} and {y.shape}.")
    if not (np.isfinite(X).all() and np.isfinite(y).all()):
        raise InputError("dbrm_intercepts cannot use missing or infinite values in X or y.")
    if len(y) < X.shape[1] + 2:
        raise InputError(f"dbrm_intercepts needs two more rows than columns, and X is {X.shape}.")
    A, y, weights = with_intercept(_standardised(X)[0]), y - y.mean(), np.ones(len(y))
    residuals, leverage = LeastSquares.fit(A, y, weights).deleted(A, y, weights)
    return np.where(leverage < _DECISIVE_LEVERAGE, -residuals, np.nan)


def candidates_of(intercepts: np.ndarray, share: float) -> np.ndarray:
    """Step 2: True for that share of the rows, rounded down, whose intercepts are largest."""
    count = max(1, int(share * len(intercepts) + 1e-9))  # 0.3 * 10 may fall just short of 3
    candidates = np.zeros(len(intercepts), bool)
    candidates[np.argsort(-np.abs(intercepts), kind="stable")[:count]] = True
    return candidates


def fit_shifts(X: np.ndarray, y: np.ndarray, candidates: np.ndarray, l1: float, l2: float) -> ShiftFit:
    """Step 3: the elastic net on X and an indicator for each candidate, with every column standardised.

    In scikit-learn's terms l1 = alpha * l1_ratio and l2 = alpha * (1 - l1_ratio). The result is in X's units.
    """
    Z, mean, deviation = _standardised(X)
    size = _indicator_deviation(len(y))
    fit = MeanShift.of(Z, y, candidates).fit(l1, l1 * size, l2, l2 * size**2)
    coef = fit.coef / deviation
    return ShiftFit(float(fit.intercept - coef @ mean), coef, fit.shifts)


def tune_penalty(Z: np.ndarray, y: np.ndarray, l1_ratio: float, seed: int) -> tuple[float, float]:
    """The largest (l1, l2) whose cross-validated error is within one standard error of the least.

    Z is standardised. As in glmnet, the ratio holds for a standardised y, so that its units do not matter.
    """
    n, width = Z.shape
    ridge = (1 - l1_ratio) / l1_ratio / max(float(y.std()), LEAST_SCALE)
    rows = np.c_[np.ones(n), Z, y - y.mean()][np.random.default_rng(seed).permutation(n)]
    grams = np.array([fold.T @ fold for fold in np.array_split(rows, min(_FOLDS, n))])
    whole = grams.sum(axis=0)
    penalties = max(np.abs(whole[1:-1, -1]).max() / n, LEAST_SCALE) * _PENALTIES
    kept, slopes = whole - grams, np.arange(width + 1) > 0
    coefs, means, margins = np.zeros((len(grams), width + 1)), [], []
    for l1 in penalties:
        for coef, gram in zip(coefs, kept, strict=True):
            l1s = l1 * gram[0, 0] * slopes
            coef[:] = lasso_on_gram(gram[:-1, :-1] + np.diag(ridge * l1s), gram[:-1, -1], l1s, coef)
        misses = np.c_[coefs, -np.ones(len(grams))]
        errors = np.vecdot(misses, (grams @ misses[..., None])[..., 0]) / grams[:, 0, 0]
        means.append(errors.mean())
        margins.append(errors.std(ddof=1) / np.sqrt(len(grams)))
        least = int(np.argmin(means))
        # Past the minimum the fits only overfit, and they are the costly ones.
        if len(means) > least + _PATIENCE and means[-1] > means[least] + margins[least]:
            break
    best = np.argmax(np.array(means) <= means[least] + margins[least])
    return float(penalties[best]), float(penalties[best] * ridge)


def _standardised(X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    mean = X.mean(axis=0)
    deviation = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)
    return (X - mean) / deviation, mean, deviation


def _indicator_deviation(n: int) -> float:
    return float(np.sqrt(n - 1) / n)


def screen_candidates(state: FitState) -> FitState:
    problem = least_squares_problem(state)
    intercepts = np.nan_to_num(dbrm_intercepts(problem.X, problem.z))
    candidates = candidates_of(intercepts, state.settings.candidate_share)
    least_intercept = np.abs(intercepts[candidates]).min()
    return state.after((candidates, least_intercept), candidates=int(candidates.sum()))


def fit_penalized(state: FitState) -> FitState:
    problem, settings, (candidates, least_intercept) = plain_problem(state), state.settings, state.work
    X, y, unit = problem.X, problem.z, problem.target.unit
    ratio = settings.l1_ratio or _L1_RATIOS[settings.method]
    if settings.penalty is None:
        l1, l2 = tune_penalty(_standardised(X)[0][~candidates], y[~candidates], ratio, settings.seed)
    else:
        l1, l2 = settings.penalty * ratio / unit, settings.penalty * (1 - ratio)
    fit = fit_shifts(X, y, candidates, l1, l2)
    predicted = fit.intercept + X @ fit.coef
    threshold = max(len(y) * l1 * _indicator_deviation(len(y)), 3 * LEAST_SCALE)  # a shift is 0 up to here
    # A new row must also miss by enough to have been a candidate.
    reach = max(threshold, least_intercept)
    scorer = ResidualScorer.linear(problem, np.r_[fit.intercept, fit.coef], reach, 1.0)
    # A fitted row that is no candidate passes, whatever its residual.
    own_reach = np.where(candidates, threshold, np.maximum(reach, _JUST_ABOVE * np.abs(y - predicted)))
    alpha = l1 * unit + l2
    verdict = scorer.against(predicted, state.y, own_reach / reach)
    return state.concluded(scorer, verdict, learner="linear", penalty=alpha, l1_ratio=l1 * unit / alpha)


STAGES = {"screen_candidates": screen_candidates, "fit_penalized": fit_penalized}
