"""The lasso and the elastic net with a shift for each candidate row (Choi, Park and Lee, 2018, step 3).

    minimise  |y - b0 - X b - g|^2 / 2n + sum_j (l1_j |b_j| + l2_j b_j^2 / 2)
                                      + sum_i (s1_i |g_i| + s2_i g_i^2 / 2)

with g_i = 0 outside the candidates. Given b, each g_i is a thresholded residual, so the shifts are
profiled out and never become columns: what is left is a Huber-like loss in b, solved on its Gram matrix.
"""

from typing import NamedTuple

import numpy as np

from outlier_core.numerics.least_squares import solve, with_intercept


class ShiftFit(NamedTuple):
    intercept: float
    coef: np.ndarray  # (p,)
    shifts: np.ndarray  # (k,), one for each candidate


def soft_threshold(values: np.ndarray, threshold: np.ndarray | float) -> np.ndarray:
    return np.sign(values) * np.maximum(np.abs(values) - threshold, 0)


def lasso_on_gram(gram: np.ndarray, moment: np.ndarray, l1: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The exact minimum of b'Gb / 2 - m'b + sum l1_j |b_j|, by an active-set search over signs."""
    coef = start.copy()
    signs, free = np.sign(coef), l1 == 0
    slack = 1e-10 * np.abs(moment).max(initial=0)
    for _ in range(20 * len(coef) + 20):
        active = np.flatnonzero((signs != 0) | free)
        goal = solve(gram[active[:, None], active], moment[active] - l1[active] * signs[active])
        crossing = (goal * signs[active] < 0) & ~free[active]
        if crossing.any():  # go as far as the first coefficient to reach zero, and drop it
            now = coef[active]
            reach = np.where(crossing, now / np.where(crossing, now - goal, 1), np.inf)
            coef[active] = now + reach.min() * (goal - now)
            coef[active[reach.argmin()]] = signs[active[reach.argmin()]] = 0
            continue
        coef[active] = goal
        pull = moment - gram[:, active] @ goal
        excess = np.abs(pull) - l1
        excess[active] = 0
        if excess.max(initial=0) <= slack:
            break
        signs[excess.argmax()] = np.sign(pull[excess.argmax()])
    return coef


class MeanShift:
    """One table, ready to be fitted at many penalties. Each fit starts from the one before."""

    def __init__(self, A: np.ndarray, y: np.ndarray, candidates: np.ndarray) -> None:
        """A (n, 1 + p) has the intercept's column first; `candidates` is (n,) bool."""
        self.n = len(y)
        rest = A[~candidates]
        self.gram, self.moment = rest.T @ rest, y[~candidates] @ rest
        self.A, self.y = A[candidates], y[candidates]
        self.coef = np.zeros(A.shape[1])

    @classmethod
    def of(cls, X: np.ndarray, y: np.ndarray, candidates: np.ndarray) -> "MeanShift":
        return cls(with_intercept(X), y, candidates)

    def fit(
        self,
        l1: np.ndarray | float,
        shift_l1: np.ndarray | float,
        l2: np.ndarray | float = 0.0,
        shift_l2: np.ndarray | float = 0.0,
        tolerance: float = 1e-10,
    ) -> ShiftFit:
        n, A, y = self.n, self.A, self.y
        p = len(self.coef) - 1
        l1, l2 = (n * np.r_[0, np.broadcast_to(penalty, p)] for penalty in (l1, l2))
        threshold, shrink = n * np.asarray(shift_l1), 1 + n * np.asarray(shift_l2)
        gram = self.gram + np.diag(l2)
        residual = y - A @ self.coef
        for _ in range(500):
            # A candidate pulls on the fit with r - g(r). As a weight on r, that majorises its loss.
            shifts = soft_threshold(residual, threshold) / shrink
            weighted = A.T * (1 - np.divide(shifts, residual, out=np.zeros(len(y)), where=shifts != 0))
            before = self.coef
            self.coef = lasso_on_gram(gram + weighted @ A, self.moment + weighted @ y, l1, before)
            residual = y - A @ self.coef
            if np.abs(self.coef - before).max() <= tolerance * np.abs(self.coef).max():
                break
        return ShiftFit(float(self.coef[0]), self.coef[1:], soft_threshold(residual, threshold) / shrink)
