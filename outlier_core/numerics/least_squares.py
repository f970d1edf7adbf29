"""Least squares from Gram matrices, and the leave-one-out residuals that are DBRM's intercepts."""

from dataclasses import dataclass

import numpy as np

# Relative to each column's own sum of squares: enough to solve with collinear columns, too little to bias.
_JITTER = 1e-11


def with_intercept(X: np.ndarray) -> np.ndarray:
    """(..., n, p) -> (..., n, 1 + p)."""
    A = np.empty_like(X, float, shape=(*X.shape[:-1], 1 + X.shape[-1]))  # keeps X's order in memory
    A[..., 0], A[..., 1:] = 1, X
    return A


def steadied(gram: np.ndarray) -> np.ndarray:
    """(..., p, p) Gram matrices that can be inverted, whatever their rank."""
    gram = gram.copy()
    diagonal = np.einsum("...ii->...i", gram)
    diagonal += np.where(diagonal > 0, _JITTER * diagonal, 1e-6)
    return gram


def solve(gram: np.ndarray, moment: np.ndarray) -> np.ndarray:
    """Coefficients (..., p) from X'X (..., p, p) and X'y (..., p)."""
    return np.linalg.solve(steadied(gram), moment[..., None])[..., 0]


def weighted_fits(A: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Coefficients (B, p) for weights (B, n). A is (n, p) or (B, n, p), and y is (n,) or (B, n)."""
    if A.ndim == 2 and A.size > 5000:  # one fit at a time reads only the rows that count
        grams, moments = [], []
        for weight in weights:
            rows = np.flatnonzero(weight)
            part, target = A[rows], y[rows]
            if weight.dtype != bool:
                root = np.sqrt(weight[rows])
                part, target = part * root[:, None], target * root
            grams.append(part.T @ part)
            moments.append(target @ part)
        return solve(np.array(grams), np.array(moments))
    weighted = np.swapaxes(A * weights[..., None], -1, -2)
    return solve(weighted @ A, (weighted @ y[..., None])[..., 0])


@dataclass(frozen=True)
class Hyperplane:
    """One linear model, or a batch of B."""

    coef: np.ndarray  # (p,) or (B, p)
    intercept: np.ndarray | float

    def predict(self, X: np.ndarray) -> np.ndarray:
        """(n,) or (B, n)."""
        values = self.coef @ X.T
        values += np.asarray(self.intercept)[..., None]
        return values


@dataclass(frozen=True)
class LeastSquares:
    coef: np.ndarray  # (p,)
    root: np.ndarray  # (p, p), with root @ root.T the inverse of the Gram matrix

    @classmethod
    def fit(cls, A: np.ndarray, y: np.ndarray, weights: np.ndarray) -> "LeastSquares":
        """A holds the intercept's column, if one is wanted. Rows of weight 0 take no part."""
        root_weight = np.sqrt(weights, dtype=float)
        scaled, target = A * root_weight[:, None], np.where(weights > 0, y, 0) * root_weight
        root = np.linalg.inv(np.linalg.cholesky(steadied(scaled.T @ scaled))).T
        coef = root @ (target @ scaled @ root)
        coef += root @ ((target - scaled @ coef) @ scaled @ root)  # refinement undoes the jitter
        return cls(coef, root)

    def leverage(self, A: np.ndarray) -> np.ndarray:
        """a' (A'WA)^-1 a for each row: its prediction's variance, in units of the noise's."""
        whitened = self.root.T @ A.T
        return np.einsum("ij,ij->j", whitened, whitened)

    def deleted(self, A: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For the fitted data: each row's residual, and its leverage, under the fit to the other rows."""
        leverage = self.leverage(A)
        kept = np.maximum(1 - weights * leverage, 1e-9)
        return (y - A @ self.coef) / kept, leverage / kept
