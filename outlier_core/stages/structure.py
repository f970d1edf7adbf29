"""Quick tests on a linear fit's residuals, for signs that more can be explained."""

import numpy as np

from outlier_core.learners.design import Term
from outlier_core.robust import thinned
from outlier_core.stages.work import Problem

_ROWS = 6000
_COLUMNS = 60
_LEAST_SHARE = 0.004  # of the residuals' variance; anything less changes no verdict


class Structure:
    """Looks at a few thousand rows, and at the columns most related to the target."""

    def __init__(
        self, problem: Problem, center: np.ndarray, spread: np.ndarray, suspects: np.ndarray
    ) -> None:
        rows = thinned(np.arange(len(center)), _ROWS)
        self._problem, self._suspects = problem, suspects[rows]
        self._residual = np.clip((problem.z - center)[rows] / spread[rows], -3, 3)
        X = np.clip(problem.design.matrix(problem.features.take(rows)), -8, 8)
        X = (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-12)
        strength = np.abs(np.clip(problem.z[rows], -3, 3) @ X)
        self._columns = np.sort(np.argsort(-strength, kind="stable")[:_COLUMNS])
        fitted = np.clip(center[rows], -8, 8)
        self._X = np.c_[X[:, self._columns], (fitted - fitted.mean()) / max(fitted.std(), 1e-12)]
        self._pairs = self._pair_scores()

    def _pair_scores(self) -> np.ndarray:
        """t^2 for the product of each two columns, squares included. It holds under uneven noise."""
        X, residual = self._X[~self._suspects], self._residual[~self._suspects]
        weighted = X * (residual - residual.mean())[:, None]
        centred = X.T @ X / len(X)
        variance = (
            (weighted**2).T @ X**2
            - 2 * centred * (weighted.T @ weighted)
            + centred**2 * (residual @ residual)
        )
        return (weighted.T @ X) ** 2 / np.maximum(variance, 1e-9)

    def _limit(self, tests: int) -> float:
        return max(2 * np.log(tests) + 6, _LEAST_SHARE * len(self._X))

    def best_product(self) -> Term | None:
        """The product of two plain features that the residuals most call for."""
        terms = self._problem.design.terms
        plain = [
            i for i, j in enumerate(self._columns) if j < len(terms) and not (terms[j].knot or terms[j].times)
        ]
        scores = self._pairs[np.ix_(plain, plain)]
        if not plain or scores.max() < max(self._limit(scores.size), 0.03 * len(self._X)):
            return None
        first, second = (
            terms[self._columns[plain[i]]].key for i in np.unravel_index(scores.argmax(), scores.shape)
        )
        return Term(first, times=second).standardised(self._problem.features)

    def is_curved(self) -> bool:
        """Whether the normal rows show a bend or an interaction, or the suspects fill a whole region."""
        if self._pairs.max() > self._limit(self._pairs.size):
            return True
        n, normal = len(self._X), ~self._suspects
        n_bins = int(np.clip(n // 25, 3, 24))
        for column in self._X.T:
            bins = np.searchsorted(
                np.sort(thinned(column, 600))[np.arange(1, n_bins) * min(n, 600) // n_bins], column
            )
            counts = np.bincount(bins, normal)
            sums, squares = (np.bincount(bins, normal * self._residual**power) for power in (1, 2))
            chi_squared = np.sum(sums**2 / np.maximum(squares, 1e-9))
            degrees, surprise = np.count_nonzero(counts), self._limit(self._X.shape[1])
            if chi_squared > degrees + np.sqrt(2 * degrees * surprise) + surprise:
                return True
        return self._fill_a_region()

    def _fill_a_region(self) -> bool:
        """A tariff step or a second regime: all rows past some value of a feature, and unlike in other ways.

        A tight or distant cluster is no such region, nor is a stretch of time: those are how faults look.
        """
        X, suspects = self._X[:, :-1], self._suspects
        run = max(12, len(X) // 200)
        if suspects.sum() < run:
            return False
        center, spread = X[~suspects].mean(axis=0), np.maximum(X[~suspects].std(axis=0), 1e-12)
        keys = self._problem.design.keys
        times = {(name, "") for name, part in self._problem.features.numbers if part}
        for j, column in enumerate(X.T):
            if keys[self._columns[j]] in times or (np.diff(column) >= 0).all():
                continue
            order = np.argsort(column, kind="stable")
            share = np.convolve(suspects[order], np.ones(run) / run, "same")
            members = order[(share > 0.75) & suspects[order]]
            if len(members) >= run // 2:
                others = np.delete((X[members] - center) / spread, j, axis=1)
                distant = np.abs(column[members] - center[j]).min() > 4 * spread[j]
                tight = others.size and np.median(others.std(axis=0)) < 0.5
                if not (distant or tight):
                    return True
        return False
