"""Quick tests on a linear fit's residuals, for signs that more can be explained."""

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.robust import median, thinned
from outlier_core.stages.learners.design import Design, Term
from outlier_core.stages.minorities.clusters import is_cluster
from outlier_core.stages.policy import CLEARLY_OUT_Z

_ROWS = 6000
_COLUMNS = 60
_LEAST_SHARE = 0.004  # of the residuals' variance; anything less changes no verdict


class Structure:
    """Looks at a few thousand rows, and at the columns most related to the target."""

    def __init__(self, design: Design, features: Features, center: np.ndarray, distance: np.ndarray) -> None:
        """`distance` is the residuals in units of their spread."""
        rows = thinned(np.arange(len(center)), _ROWS)
        self._design, self._features, self._distance = design, features, distance[rows]
        self._out = np.abs(self._distance) > CLEARLY_OUT_Z
        X = np.clip(np.c_[design.matrix(features.take(rows)), center[rows]], -8, 8)
        X = (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-12)
        self._columns = np.sort(np.argsort(-np.abs(X[:, -1] @ X[:, :-1]), kind="stable")[:_COLUMNS])
        self._X = X[:, [*self._columns, -1]]

    def best_product(self) -> Term | None:
        """The product of two plain features that the residuals most call for."""
        terms = self._design.terms
        plain = [
            i for i, j in enumerate(self._columns) if j < len(terms) and not (terms[j].knot or terms[j].times)
        ]
        scores = _pair_scores(self._X[:, plain], np.clip(self._distance, -3, 3))
        if not plain or scores.max() < max(self._limit(scores.size), 0.03 * len(self._X)):
            return None
        first, second = (
            terms[self._columns[plain[i]]].key for i in np.unravel_index(scores.argmax(), scores.shape)
        )
        return Term(first, times=second).standardised(self._features)

    def is_curved(self) -> bool:
        """Whether the normal rows show curvature or an interaction."""
        return self._depends(self._X[~self._out], self._distance[~self._out])

    def nonlinear_terms(self, most: int = 6) -> list[Term]:
        """The features along which the residuals rise and fall most."""
        excess, terms = self._unevenness(self._X[:, :-1], np.clip(self._distance, -3, 3)), self._design.terms
        nonlinear = [self._columns[i] for i in np.argsort(-excess, kind="stable") if excess[i] > 0]
        varied = [
            j
            for j in nonlinear
            if j < len(terms) and len(np.unique(self._X[:, np.searchsorted(self._columns, j)])) > 4
        ]
        return [terms[j] for j in varied if not terms[j].derived][:most]

    def plain_terms(self) -> list[Term]:
        terms = self._design.terms
        return [terms[j] for j in self._columns if j < len(terms) and not terms[j].derived]

    def has_regime(self) -> bool:
        """Whether the rows that do not fit follow a rule of their own, as past a step in a tariff.

        A tight cluster, a distant one and a stretch of time do not count: those are how faults look.
        """
        X, out = self._X[:, :-1], self._out
        if out.sum() < 8 or not X.size:
            return False
        return not (is_cluster(X[out], X[~out]) or self._in_one_stretch()) and self._depends(X, out * 1.0)

    def _in_one_stretch(self) -> bool:
        """Whether those rows fill one stretch of time, or of a column that counts the rows.

        A stretch that reaches an end is a lasting change instead, unless it is a short one in time.
        """
        dated, keys = {(name, "") for name, part in self._features.numbers if part}, self._design.keys
        for j, column in zip(self._columns, self._X.T, strict=False):
            if keys[j] in dated or _counts(self._features.numbers.get(keys[j], column)):
                out = self._out[np.argsort(column, kind="stable")]
                edge = max(len(out) // 200, 3)
                first, last = np.quantile(np.flatnonzero(out), [0.2, 0.8]).astype(int)
                lasting = max(out[:edge].mean(), out[-edge:].mean()) > 0.5
                if out[first : last + 1].mean() > 0.7 and (
                    not lasting or (keys[j] in dated and out.mean() < 0.1)
                ):
                    return True
        return False

    def _limit(self, tests: int) -> float:
        return max(2 * np.log(max(tests, 1)) + 6, _LEAST_SHARE * len(self._X))

    def _depends(self, X: np.ndarray, values: np.ndarray) -> bool:
        """Whether the mean of `values` varies with a product of two columns, or across one column's bins."""
        if _pair_scores(X, values).max(initial=0) > self._limit(X.shape[1] ** 2):
            return True
        return bool((self._unevenness(X, values) > 0).any())

    def _unevenness(self, X: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each column, how far the chi-squared of the means in its bins exceeds what chance allows."""
        values, n, excess = values - values.mean(), len(X), []
        n_bins, surprise = int(np.clip(n // 25, 3, 24)), self._limit(X.shape[1])
        edges = np.sort(thinned(X, 600), axis=0)[np.arange(1, n_bins) * min(n, 600) // n_bins]
        for column, cuts in zip(X.T, edges.T, strict=True):
            bins = np.searchsorted(cuts, column, "right")
            counts, sums = np.bincount(bins), np.bincount(bins, values)
            chi_squared, degrees = (
                np.sum(sums**2 / np.maximum(counts * values.var(), 1e-9)),
                np.count_nonzero(counts),
            )
            excess.append(chi_squared - degrees - np.sqrt(2 * degrees * surprise) - surprise)
        return np.array(excess)


def _counts(values: np.ndarray) -> bool:
    """Whether a column goes up in even steps, and has a value for each row."""
    steps = np.diff(np.sort(values))
    return bool(np.mean(np.isclose(steps, median(steps)) & (steps > 0)) > 0.9)


def _pair_scores(X: np.ndarray, values: np.ndarray) -> np.ndarray:
    """t^2 for the product of each two columns, squares included. It holds under uneven noise."""
    values = values - values.mean()
    weighted, means = X * values[:, None], X.T @ X / len(X)
    squares = X**2
    variance = (weighted**2).T @ squares - 2 * means * (weighted.T @ weighted) + means**2 * (values @ values)
    if_even = (
        squares.T @ squares - len(X) * means**2
    ) * values.var()  # a floor, for products that few rows have
    return (weighted.T @ X) ** 2 / np.maximum(np.maximum(variance, if_even / 2), 1e-9)


def has_dense_signal(design: Design, features: Features, distance: np.ndarray) -> bool:
    """Whether many columns each explain a little of the residuals: the score test for a ridge."""
    rows = thinned(np.arange(len(distance)), _ROWS)
    X, values = np.clip(design.matrix(features.take(rows)), -8, 8), np.clip(distance[rows], -3, 3)
    t_squared = ((values - values.mean()) @ X) ** 2 / np.maximum(
        len(rows) * X.var(axis=0) * values.var(), 1e-9
    )
    return bool(t_squared.sum() > len(t_squared) + 4 * np.sqrt(2 * len(t_squared)))
