"""Concentration steps (Rousseeuw and Van Driessen, 2006), for many starts at once."""

import numpy as np

from outlier_core.numerics.least_squares import weighted_fits


def smallest(values: np.ndarray, h: int) -> np.ndarray:
    """True at the h smallest entries along the last axis, and at any that tie with them."""
    return values <= np.partition(values, h - 1, axis=-1)[..., h - 1 : h]


def concentrate(
    A: np.ndarray, y: np.ndarray, subsets: np.ndarray, h: int, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Fit each subset and replace it by the h rows that fit best, until none changes or `steps` are done.

    A is (n, p) and y (n,), or a table for each subset: (B, n, p) and (B, n). `subsets` is (B, n) bool.
    Returns the last coefficients (B, p) and their residuals (B, n). No step raises the trimmed squares.
    """
    for _ in range(steps):
        coef = weighted_fits(A, y, subsets)
        residuals = y - (coef @ A.T if A.ndim == 2 else (A @ coef[..., None])[..., 0])
        before, subsets = subsets, smallest(np.abs(residuals), h)
        if np.array_equal(before, subsets):
            break
    return coef, residuals


def trimmed_squares(residuals: np.ndarray, h: int) -> np.ndarray:
    """The objective of least trimmed squares, along the last axis."""
    return np.partition(residuals**2, h - 1, axis=-1)[..., :h].sum(axis=-1)
