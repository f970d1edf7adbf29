"""A function of two features, as heights on a grid with straight lines between them."""

import numpy as np

from outlier_core.numerics.broken_line import segments
from outlier_core.numerics.least_squares import solve
from outlier_core.numerics.robust import cauchy_weights, trimmed_scale

_BINS = 5
ROUGHNESS = 0.3  # in rows' worth, for each second difference: it fills the cells that have no rows


def surface(x: np.ndarray, y: np.ndarray, xs: np.ndarray, ys: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Level beyond the grid, and NaN where x or y is."""
    corners, shares = _corners(x, y, xs, ys)
    return np.einsum("ij,ij->j", heights[corners], shares)


def fit_surface(x: np.ndarray, y: np.ndarray, xs: np.ndarray, ys: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The heights, by robust least squares."""
    corners, shares = _corners(x, y, xs, ys)
    size, across, along = len(xs) * len(ys), np.eye(len(xs)), np.eye(len(ys))
    bends = np.vstack([np.kron(np.diff(across, 2, 0), along), np.kron(across, np.diff(along, 2, 0))])
    roughness = ROUGHNESS * bends.T @ bends + 1e-3 * np.eye(size)
    cells, residuals = (corners[:, None] * size + corners).ravel(), z
    for _ in range(3):
        weighted = shares * cauchy_weights(residuals, trimmed_scale(residuals))
        gram = np.bincount(cells, (weighted[:, None] * shares).ravel(), size**2).reshape(size, size)
        heights = solve(gram + roughness, np.bincount(corners.ravel(), (weighted * z).ravel(), size))
        residuals = z - np.einsum("ij,ij->j", heights[corners], shares)
    return heights


def _corners(x: np.ndarray, y: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(4, n) the heights around each point, and their weights."""
    (row, down), (column, right) = segments(x, xs), segments(y, ys)
    corners = row * len(ys) + column + np.array([[0], [1], [len(ys)], [len(ys) + 1]])
    both = down * right
    return corners, np.array([1 - down - right + both, right - both, down - both, both])


def most_interacting(columns: np.ndarray, residuals: np.ndarray) -> tuple[tuple[int, int], float]:
    """Of (p, n) columns, the two whose joint bins explain most of the variance, and that share."""
    p, n = columns.shape
    edges = np.sort(columns, axis=1)[:, np.arange(1, _BINS) * n // _BINS]
    bins = (columns[:, None] > edges[..., None]).sum(axis=1)
    member = (bins[:, None] == np.arange(_BINS)[:, None]).reshape(p * _BINS, n).astype(np.float32)
    standard = ((residuals - residuals.mean()) / (residuals.std() or 1)).astype(np.float32)
    explained = ((member * standard) @ member.T) ** 2 / np.maximum(member @ member.T, 1)
    explained = explained.reshape(p, _BINS, p, _BINS).sum(axis=(1, 3))
    alone = np.diag(explained)
    together = np.triu(explained - alone - alone[:, None], 1)
    first, second = divmod(int(together.argmax()), p)
    return (first, second), float(together.max() - 3 * _BINS**2) / n
