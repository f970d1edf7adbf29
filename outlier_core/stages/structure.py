"""Quick tests on a linear fit's residuals, for signs that more can be explained."""

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.robust import median, thinned, winsorized
from outlier_core.stages.learners.design import Design, Term
from outlier_core.stages.minorities.clusters import fills_a_stretch, is_cluster
from outlier_core.stages.policy import CLEARLY_OUT_Z

_ROWS = 6000
_COLUMNS = 60
_REACH = 8  # in scales: a feature counts as at most this far out
_EVIDENCE = 6  # chi-squared beyond the price of the search: chance gives that once in a hundred
_DENSE_Z = 4  # standard errors; the columns are seldom independent
_LEAST_PRODUCT_SHARE = 0.03  # of the residuals' variance, for a product to be tried
_LEAST_REGIME_ROWS = 8  # fewer cannot show a rule
_ROWS_PER_BIN, _BINS = 25, (3, 24)
_BRIEF_SHARE = 0.1  # of the rows: a change that is so new may yet be a fault
_LEAST_SHARE = 0.004  # of the residuals' variance; anything less changes no verdict


class Structure:
    """Looks at a few thousand rows, and at the columns most related to the target."""

    def __init__(self, design: Design, features: Features, center: np.ndarray, distance: np.ndarray) -> None:
        """`distance` is the residuals in units of their spread."""
        rows = thinned(np.arange(len(center)), _ROWS)
        self._design, self._features, self._distance = design, features, distance[rows]
        self._out = np.abs(self._distance) > CLEARLY_OUT_Z
        X = np.clip(np.c_[design.matrix(features.take(rows)), center[rows]], -_REACH, _REACH)
        X = (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-12)
        self._columns = np.sort(np.argsort(-np.abs(X[:, -1] @ X[:, :-1]), kind="stable")[:_COLUMNS])
        self._X = X[:, [*self._columns, -1]]

    def best_product(self) -> Term | None:
        """The product of two plain features that the residuals most call for."""
        terms = self._design.terms
        plain = [
            i for i, j in enumerate(self._columns) if j < len(terms) and not (terms[j].knot or terms[j].times)
        ]
        scores = _pair_scores(self._X[:, plain], winsorized(self._distance))
        if not plain or scores.max() < max(self._limit(scores.size), _LEAST_PRODUCT_SHARE * len(self._X)):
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
        excess, terms = self._unevenness(self._X[:, :-1], winsorized(self._distance)), self._design.terms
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
        if out.sum() < _LEAST_REGIME_ROWS or not X.size:
            return False
        return not (is_cluster(X[out], X[~out]) or self._in_one_stretch()) and self._depends(X, out * 1.0)

    def _in_one_stretch(self) -> bool:
        """Whether those rows fill one stretch of time, or of a column that counts the rows.

        A stretch that reaches an end is a lasting change instead, unless it is a short one in time.
        """
        dated, keys = {(name, "") for name in self._features.dates()}, self._design.keys
        for j, column in zip(self._columns, self._X.T, strict=False):
            if keys[j] in dated or _counts(self._features.numbers.get(keys[j], column)):
                out = self._out[np.argsort(column, kind="stable")]
                edge = max(len(out) // 200, 3)
                lasting = max(out[:edge].mean(), out[-edge:].mean()) > 0.5
                brief = keys[j] in dated and out.mean() < _BRIEF_SHARE
                if fills_a_stretch(out) and (brief or not lasting):
                    return True
        return False

    def _limit(self, tests: int) -> float:
        return max(2 * np.log(max(tests, 1)) + _EVIDENCE, _LEAST_SHARE * len(self._X))

    def _depends(self, X: np.ndarray, values: np.ndarray) -> bool:
        """Whether the mean of `values` varies with a product of two columns, or across one column's bins."""
        if _pair_scores(X, values).max(initial=0) > self._limit(X.shape[1] ** 2):
            return True
        return bool((self._unevenness(X, values) > 0).any())

    def _unevenness(self, X: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each column, how far the chi-squared of the means in its bins exceeds what chance allows."""
        values, n, excess = values - values.mean(), len(X), []
        n_bins, surprise = int(np.clip(n // _ROWS_PER_BIN, *_BINS)), self._limit(X.shape[1])
        edges = np.sort(thinned(X, 600), axis=0)[np.arange(1, n_bins) * min(n, 600) // n_bins]
        for column, cuts in zip(X.T, edges.T, strict=True):
            bins = np.searchsorted(cuts, column, "right")
            counts, sums = np.bincount(bins), np.bincount(bins, values)
            chi_squared = np.sum(sums**2 / np.maximum(counts * values.var(), 1e-9))
            degrees = np.count_nonzero(counts)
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
    # A floor, for products that few rows have.
    if_even = (squares.T @ squares - len(X) * means**2) * values.var()
    return (weighted.T @ X) ** 2 / np.maximum(np.maximum(variance, if_even / 2), 1e-9)


def has_dense_signal(design: Design, features: Features, distance: np.ndarray) -> bool:
    """Whether many columns each explain a little of the residuals: the score test for a ridge."""
    rows = thinned(np.arange(len(distance)), _ROWS)
    X, values = np.clip(design.matrix(features.take(rows)), -_REACH, _REACH), winsorized(distance[rows])
    variances = np.maximum(len(rows) * X.var(axis=0) * values.var(), 1e-9)
    t_squared = ((values - values.mean()) @ X) ** 2 / variances
    return bool(t_squared.sum() > len(t_squared) + _DENSE_Z * np.sqrt(2 * len(t_squared)))
