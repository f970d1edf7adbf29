"""Partial least squares with one target, for many resamples at once.

The recursion is the improved kernel algorithm of Dayal and MacGregor (1997). It touches the rows only
through products X'X v, so one pass gives the fit for every number of components, and a stack of
resamples shares each NumPy call.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Product = Callable[[np.ndarray], np.ndarray]  # (B, k, p) vectors v -> X'X v, each with its resample's X

_ROUNDING = 1e-14
_CONSTANT = 1e-12  # a variance below this share of the mean square is what rounding leaves of zero
_CHUNK_BYTES = 12 << 20  # the Gram matrices in use at one time stay in the processor's cache
_CHUNK_RESAMPLES = 25
_GRAM_COLUMNS_PER_COMPONENT = 12  # with more, building X'X costs more than going through the rows


def pls_paths(gram: np.ndarray, moment: np.ndarray, max_components: int) -> np.ndarray:
    """Coefficients (B, A, p) for 1..A components, from centred X'X (B, p, p) and X'y (B, p).

    A is min(max_components, p). Past the rank of X, or once y is explained, the path stays level.
    """
    return _paths(lambda vectors: vectors @ gram, moment, max_components)


def _paths(product: Product, moment: np.ndarray, max_components: int) -> np.ndarray:
    batch, width = moment.shape
    count = min(max_components, width)
    rotations, loadings = np.empty((2, batch, count, width))
    slopes = np.empty((batch, count, 1))
    left = moment[:, None, :].copy()  # X'(y - fit so far)
    least_size = _ROUNDING * np.linalg.norm(left, axis=2, keepdims=True)
    least_energy = np.zeros((batch, 1, 1))
    for a in range(count):
        size = np.sqrt(left @ left.mT)
        weight = left * _inverse(size, least_size)
        rotation = weight - (weight @ loadings[:, :a].mT) @ rotations[:, :a]
        image = product(rotation)
        energy = rotation @ image.mT  # t't, for the scores t = X r
        least_energy = np.maximum(least_energy, _ROUNDING * energy)
        inverse = _inverse(energy, least_energy)
        slope = (rotation @ left.mT) * inverse
        left -= slope * image
        rotations[:, a], loadings[:, a], slopes[:, a] = rotation[:, 0], (image * inverse)[:, 0], slope[:, 0]
    return (np.tri(count) * slopes.mT) @ rotations  # running sums, several times faster than np.cumsum


def _inverse(values: np.ndarray, floor: np.ndarray) -> np.ndarray:
    return 1 / np.where(values > floor, values, np.inf)


@dataclass(frozen=True)
class _Resamples:
    """What PLS needs of B resamples: uncentred sums of [1, x, x^2, xy, y, y^2], and products with X'X."""

    sums: np.ndarray
    product: Product

    def _parts(self) -> list[np.ndarray]:
        width = (self.sums.shape[1] - 3) // 3
        return np.split(self.sums[:, None, :], np.cumsum([1, width, width, width, 1]), axis=2)

    def paths(self, max_components: int) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients (B, A, p) and intercepts (B, A, 1); each resample is standardised on its own."""
        n, x, xx, xy, y, _ = self._parts()
        mean = x / n
        scale = np.sqrt(_inverse(xx - x * mean, _CONSTANT * xx))  # 0 drops a constant column

        def standardised(vectors: np.ndarray) -> np.ndarray:
            vectors = vectors * scale
            return (self.product(vectors) - (vectors @ x.mT) * mean) * scale

        coefficients = _paths(standardised, ((xy - mean * y) * scale)[:, 0], max_components) * scale
        return coefficients, y / n - coefficients @ mean.mT

    def unexplained(self, coefficients: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
        """1 - R^2 on these rows, (B, A), of models fitted elsewhere."""
        n, x, _, xy, y, yy = self._parts()
        squares = np.vecdot(coefficients, self.product(coefficients) - 2 * xy)[..., None] + yy
        squares += intercepts * (n * intercepts + 2 * (coefficients @ x.mT - y))
        return (squares * _inverse(yy - y * y / n, _CONSTANT * yy))[..., 0]


def cross_validated_pls(
    X: np.ndarray, y: np.ndarray, samples: np.ndarray, max_components: int
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients (B, p) and intercepts (B,) of one model for each row of `samples` (B, m), row numbers.

    Each equals `GridSearchCV(PLSRegression(), {"n_components": 1..A}, cv=2).fit(X[sample], y[sample])`.
    """
    # About the median, sums lose no digits in a resample that misses a column's one huge value.
    x_centre, y_centre = np.median(X, axis=0), np.median(y)
    X, y = X - x_centre, y - y_centre
    n, width = X.shape
    halves = np.array_split(samples, 2, axis=1)
    counts = np.empty((2, len(samples), n))
    for half, number in np.ndindex(counts.shape[:2]):
        counts[half, number] = np.bincount(halves[half][number], minlength=n)
    sums = np.concatenate(
        [counts @ part for part in (np.ones((n, 1)), X, X * X, X * y[:, None], np.c_[y, y * y])], axis=2
    )
    by_gram = width <= min(_GRAM_COLUMNS_PER_COMPONENT * max_components, n)
    products = _gram_products if by_gram else _row_products
    step = max(1, _CHUNK_BYTES // (3 * 8 * width**2)) if by_gram else _CHUNK_RESAMPLES
    chunks = [slice(start, start + step) for start in range(0, len(samples), step)]
    fits = [_fit_chunk(sums[:, chunk], *products(X, counts[:, chunk]), max_components) for chunk in chunks]
    coefficients, intercepts = (np.concatenate(part) for part in zip(*fits, strict=True))
    return coefficients, intercepts + y_centre - coefficients @ x_centre


def _fit_chunk(
    sums: np.ndarray, of_halves: Product, of_wholes: Product, max_components: int
) -> tuple[np.ndarray, np.ndarray]:
    batch = sums.shape[1]
    halves = _Resamples(sums.reshape(2 * batch, -1), of_halves)
    swapped = (np.roll(part, batch, axis=0) for part in halves.paths(max_components))
    errors = halves.unexplained(*swapped)
    best = np.argmin(errors[:batch] + errors[batch:], axis=1)
    coefficients, intercepts = _Resamples(sums.sum(axis=0), of_wholes).paths(best.max() + 1)
    return coefficients[np.arange(batch), best], intercepts[np.arange(batch), best, 0]


def _gram_products(X: np.ndarray, counts: np.ndarray) -> tuple[Product, Product]:
    grams = np.empty((2 * counts.shape[1], X.shape[1], X.shape[1]))
    for gram, times in zip(grams, counts.reshape(len(grams), -1), strict=True):
        rows = np.flatnonzero(times > 0)  # a row drawn k times is multiplied once, with weight k
        drawn = X.take(rows, axis=0)
        drawn *= np.sqrt(times[rows])[:, None]
        np.dot(drawn.T, drawn, out=gram)
    wholes = np.add(*np.split(grams, 2))
    return lambda vectors: vectors @ grams, lambda vectors: vectors @ wholes


def _row_products(X: np.ndarray, counts: np.ndarray) -> tuple[Product, Product]:
    def weighted(times: np.ndarray) -> Product:
        return lambda vectors: np.stack([((v @ X.T) * times) @ X for v in vectors.swapaxes(0, 1)], axis=1)

    return weighted(counts.reshape(-1, len(X))), weighted(counts.sum(axis=0))
