"""A model for each sample of rows, for `elo` and `cv-error`, by any learner."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from outlier_core.errors import InputError
from outlier_core.numerics.least_squares import Hyperplane, weighted_fits, with_intercept
from outlier_core.numerics.pls import cross_validated_pls
from outlier_core.numerics.regressors import seeded_copy
from outlier_core.numerics.svr import KernelModel, fit_svr, tune_svr
from outlier_core.numerics.threads import in_threads
from outlier_core.numerics.trees import Forest
from outlier_core.papers.problem import plain_problem
from outlier_core.settings import Settings
from outlier_core.stages.learners.stack import Predictor
from outlier_core.stages.state import FitState
from outlier_core.stages.work import Problem

LEAST_NORMAL_ROWS = 4  # two for each fold
# Small and on one thread, since a round fits a hundred of them side by side.
_TREES, _BINS = 60, 64
_BOOSTING = {
    "nthread": 1,
    "verbosity": 0,
    "eta": 0.15,
    "max_depth": 5,
    "min_child_weight": 10,
    "max_bin": _BINS,
}


@dataclass(frozen=True)
class Autoscaling:
    """Drops the columns that are constant in a sample, and standardises the rest on it."""

    varies: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def learn(cls, X: np.ndarray) -> "Autoscaling":
        varies = np.ptp(X, axis=0) > 0
        varies[0] |= not varies.any()  # a regressor needs a column, if only of zeros
        deviation = X.std(axis=0, ddof=1)[varies]
        return cls(varies, X.mean(axis=0)[varies], np.where(deviation > 0, deviation, 1))

    def apply(self, X: np.ndarray) -> np.ndarray:
        return (X[:, self.varies] - self.mean) / self.deviation


@dataclass(frozen=True)
class Autoscaled:
    """A model that was fitted on standardised X and y."""

    x_scaling: Autoscaling
    y_scaling: Autoscaling
    inner: Predictor

    def predict(self, X: np.ndarray) -> np.ndarray:
        standardised = np.ravel(self.inner.predict(self.x_scaling.apply(X)))
        return standardised * self.y_scaling.deviation + self.y_scaling.mean


@dataclass
class SelfTuningSvr:
    """A learner for `elo` that tunes every sub-model anew, as the author's program does."""

    model: KernelModel | None = None

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.model = fit_svr(X, y, tune_svr(X, y, seed=0))
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        assert self.model is not None
        return self.model.predict(X)


def learner_name(settings: Settings) -> str:
    if not isinstance(settings.learner, str):
        return type(settings.learner).__name__
    return "pls" if settings.learner == "auto" else settings.learner


def submodel_problem(state: FitState, most_kernel_rows: int) -> Problem:
    """Refuses the tables that the learner cannot suit."""
    name, problem = learner_name(state.settings), plain_problem(state)
    n, p = problem.X.shape
    if name in ("svr", SelfTuningSvr.__name__) and n > most_kernel_rows:
        why = f"takes at most {most_kernel_rows:,} rows here, and the table has more"
    elif name == "linear" and n <= 2 * (p + 1):  # a bootstrap sample holds only 63% of the rows
        why = f"needs over twice as many rows as columns here, and the features make {p:,} for {n:,} rows"
    else:
        return problem
    raise InputError(f"Learner {name!r} {why}. Use learner 'pls'.")


def fit_submodels(problem: Problem, samples: np.ndarray, settings: Settings) -> Iterator[Predictor]:
    """Models for the rows of `samples` (B, m), in order. Linear ones come as one stack of B."""
    X, y = problem.X, problem.z
    match learner_name(settings):
        case "pls":
            yield Hyperplane(*cross_validated_pls(X, y, samples, settings.max_components))
        case "linear":
            counts = np.array([np.bincount(rows, minlength=len(y)) for rows in samples], dtype=float)
            coef = weighted_fits(with_intercept(X), y, counts)
            yield Hyperplane(coef[:, 1:], coef[:, 0])
        case "svr":
            yield from _svr_submodels(X, y, samples, settings.seed)
        case "trees":
            yield from in_threads(lambda rows: _trees(X[rows], y[rows]), samples)
        case _:
            for number, rows in enumerate(samples):
                x_scaling, y_scaling = Autoscaling.learn(X[rows]), Autoscaling.learn(y[rows, None])
                regressor = seeded_copy(settings.learner, settings.seed + number)
                regressor.fit(x_scaling.apply(X[rows]), y_scaling.apply(y[rows, None])[:, 0])
                yield Autoscaled(x_scaling, y_scaling, regressor)


def fit_on_normal(problem: Problem, aside: np.ndarray, settings: Settings) -> Predictor:
    """The final model of Kaneko's comparison. If too few rows are left to learn from, all are used."""
    normal = np.flatnonzero(~aside)
    if len(normal) < LEAST_NORMAL_ROWS:
        normal = np.arange(len(aside))
    shuffled = np.random.default_rng(settings.seed).permutation(normal)  # the folds are its two halves
    return next(fit_submodels(problem, shuffled[None], settings))


def _svr_submodels(X: np.ndarray, y: np.ndarray, samples: np.ndarray, seed: int) -> Iterator[Predictor]:
    drawn = np.unique(samples)
    tuned = tune_svr(Autoscaling.learn(X[drawn]).apply(X[drawn]), y[drawn], seed)
    for sample in samples:
        x_scaling, y_scaling = Autoscaling.learn(X[sample]), Autoscaling.learn(y[sample, None])
        rows, times = np.unique(sample, return_counts=True)
        model = fit_svr(x_scaling.apply(X[rows]), y_scaling.apply(y[rows, None])[:, 0], tuned, times)
        yield Autoscaled(x_scaling, y_scaling, model)


def _trees(X: np.ndarray, y: np.ndarray) -> Forest:
    import xgboost

    booster = xgboost.train(_BOOSTING, xgboost.QuantileDMatrix(X, y, nthread=1, max_bin=_BINS), _TREES)
    return Forest((np.frombuffer(booster.save_raw("ubj"), np.uint8),))
