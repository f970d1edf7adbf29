"""The local scale: a second, small model, of how large a good row's residual is."""

from dataclasses import dataclass, replace

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.least_squares import solve
from outlier_core.numerics.mean_shift import lasso_on_gram
from outlier_core.numerics.robust import LEAST_SCALE, thinned, trimmed_scale
from outlier_core.numerics.trees import Boosting, Forest, Objective
from outlier_core.stages.learners.design import Design
from outlier_core.stages.learners.tree_inputs import TreeInputs

_LEAST_ROWS = 60  # with fewer, an uneven scale would only follow the errors
_MOST_ROWS = 20_000
_CAP, _IGNORED = 3.0, 6.0  # in scales: residuals count as at most the first, and not at all beyond the second
_CROWDED_IGNORED, _CROWDED_SHARE = 3.5, 0.1  # so many errors would widen the scale, and so take in more
_TOLERANCE = 0.02  # in the log of the scale
_LEAST_TREE_GAIN = 0.003  # in mean held-out loss: less is not worth their time on every later row
_MEAN_SIZE = 0.8  # E|r| / sigma, for normal noise
_NO_COLUMNS = Design((), (), ())


@dataclass(frozen=True)
class LocalScale:
    """log sigma is linear in a few features and in hinges of the prediction; trees may add to that."""

    base: float
    design: Design = _NO_COLUMNS
    knots: np.ndarray | None = None  # quantiles of the prediction; None if the scale is constant
    coef: np.ndarray | None = None
    bounds: tuple[float, float] = (0.0, 0.0)
    trees: tuple[TreeInputs, Forest] | None = None
    least: float = LEAST_SCALE
    feature_cap: float = 2.5  # in scales: the noise is not extrapolated along a feature
    least_disagreement: float = 0.25  # of `base`: learners that agree better say no more of the noise

    def predict(self, features: Features, center: np.ndarray, disagreement: np.ndarray) -> np.ndarray:
        log_scale = np.zeros(len(center))
        if self.coef is not None:
            log_scale += np.clip(self._matrix(features, center, disagreement) @ self.coef, *self.bounds)
        if self.trees:
            inputs, forest = self.trees
            log_scale += forest.predict(inputs.matrix(features, center, disagreement))
        return np.maximum(self.base * np.exp(log_scale), self.least)

    def columns(self) -> set[str]:
        return self.design.columns() | ({name for name, _ in self.trees[0].keys} if self.trees else set())

    def _matrix(self, features: Features, center: np.ndarray, disagreement: np.ndarray) -> np.ndarray:
        assert self.knots is not None
        low, lower, middle, upper, high = self.knots
        center = np.clip(center, low, high)
        hinges = np.array([center - middle, lower - center, middle - center, center - middle, center - upper])
        np.maximum(hinges[1:], 0, out=hinges[1:])
        X = np.clip(self.design.matrix(features, intercept=True), -self.feature_cap, self.feature_cap)
        differ = np.log(disagreement / self.base + self.least_disagreement)
        return np.vstack([X.T, hinges / (high - low or 1), differ]).T


def fit_scale(
    design: Design,
    features: Features,
    center: np.ndarray,
    disagreement: np.ndarray,
    size: np.ndarray,
    rows: np.ndarray,
    start: float,
) -> LocalScale:
    """From the absolute residuals `size` of `rows`. The scale is constant unless the data object.

    The search goes from `start`, if that is so far above the typical residual that its like would be ignored.
    """
    rows = thinned(rows, _MOST_ROWS)
    typical = trimmed_scale(size[rows])
    constant = LocalScale(start if start > _CAP * typical else typical)
    if len(rows) < _LEAST_ROWS:
        return constant
    model = replace(
        constant, design=design, knots=np.quantile(thinned(center, 2000), [0.005, 0.2, 0.5, 0.8, 0.995])
    )
    X, size = model._matrix(features.take(rows), center[rows], disagreement[rows]), size[rows] / constant.base
    means = X.mean(axis=0)
    means[0] = 0
    X -= means
    gram = X.T @ X
    least_t = np.sqrt(2 * np.log(len(gram)) + np.log(len(rows)) + 3)
    coef, used = np.zeros(len(gram)), np.arange(len(gram)) == 0
    for step in range(12):  # Fisher scoring; the lasso names the columns, and the step itself is unshrunk
        relative = size / np.exp(X @ coef)
        crowded = np.mean(relative > _CROWDED_IGNORED) > _CROWDED_SHARE
        excess = _excess(relative, _CROWDED_IGNORED if crowded else _IGNORED)
        moment = gram @ coef + excess @ X
        penalty = least_t * excess.std() * np.sqrt(np.diag(gram)) * ~used
        if step == 0 and (np.abs(moment[1:]) <= penalty[1:] + 1e-9).all():
            return constant
        used |= lasso_on_gram(gram, moment, penalty + 1e-9 * ~used, coef) != 0
        before, coef = coef, np.zeros(len(gram))
        coef[used] = solve(gram[used][:, used], moment[used])
        if (coef - before) @ gram @ (coef - before) < _TOLERANCE**2 * len(rows):
            break
    low, high = np.quantile(X @ coef, [0.002, 1])
    coef[0] -= means @ coef
    in_design = slice(1, 1 + len(design.keys))
    kept = np.r_[True, used[in_design], np.ones(len(used) - in_design.stop, bool)]
    return replace(
        model, design=design.only(used[in_design]), coef=coef[kept], bounds=(float(low), float(high))
    )


def _excess(size: np.ndarray, reach: float = _IGNORED) -> np.ndarray:
    """The slope of the likelihood in log sigma: positive where residuals are larger than the scale says."""
    return (np.minimum(size, _CAP) / _MEAN_SIZE - 1) * (size < reach)


def boosted_scale(
    inputs: TreeInputs, X: np.ndarray, size: np.ndarray, usable: np.ndarray, folds: np.ndarray, seed: int
) -> tuple[tuple[TreeInputs, Forest] | None, np.ndarray]:
    """Trees for what the linear scale leaves in `size`, if they help; and their held-out factor on it."""

    def derivatives(rows: np.ndarray, output: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        relative = size[rows] * np.exp(-output)
        return -_excess(relative) * usable[rows], 1.0 * (usable[rows] & (relative < _IGNORED))

    def loss(rows: np.ndarray, output: np.ndarray) -> float:
        relative = np.minimum(size[rows] * np.exp(-output), _IGNORED)
        huber = np.minimum(relative, _CAP) + _CAP * np.log(np.maximum(relative / _CAP, 1))
        return float((huber / _MEAN_SIZE + output * (relative < _IGNORED)) @ usable[rows])

    boosting = Boosting(
        X, folds, seed, eta=0.2, max_depth=5, min_child_weight=np.clip(len(X) / 100, 40, 100), max_bin=64
    )
    boosting.grow(lambda _: Objective(derivatives, loss), 50, 0.002)
    everyone = np.arange(len(X))
    if loss(everyone, np.zeros(len(X))) - loss(everyone, boosting.held_out) < _LEAST_TREE_GAIN * len(X):
        return None, np.ones(len(X))
    return (inputs, boosting.forest()), np.exp(boosting.held_out)
