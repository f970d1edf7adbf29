"""Small robust statistics."""

from functools import lru_cache

import numpy as np

MAD_TO_SIGMA = 1.4826
LEAST_SCALE = 1e-8  # on a standardised scale, anything smaller is arithmetic, not noise
# Stand-ins for a missing number, as loggers and old databases write them.
NINES = np.array([sign * (10.0**digits - 1) for digits in range(2, 11) for sign in (-1, 1)] + [-999.9, -99.9])
LONG_NINES = NINES[np.abs(NINES) > 100]  # 99 and -99.9 are often true values


def median(values: np.ndarray) -> float:
    """As `np.median` for a vector without NaN, at a fraction of its overhead."""
    middle = len(values) // 2
    ordered = np.partition(values, middle)
    return float(ordered[middle] if len(values) % 2 else ordered[:middle].max() / 2 + ordered[middle] / 2)


def median_and_scale(values: np.ndarray) -> tuple[float, float]:
    """The median and the scaled MAD. If most values tie, the scale is the others' median distance, or 0."""
    center = median(values)
    distance = np.abs(values - center)
    scale = MAD_TO_SIGMA * median(distance)
    return center, scale or (median(distance[distance > 0]) if distance.any() else 0.0)


def thinned(values: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the rows, evenly spread, and in step with no period that the table may have."""
    return values if len(values) <= most else values[_thinned_rows(len(values), most)]


@lru_cache(maxsize=16)
def _thinned_rows(n: int, most: int) -> np.ndarray:
    edges = np.arange(most + 1) * n // most
    golden = np.arange(most) * 0.6180339887498949 % 1
    return edges[:-1] + (golden * np.diff(edges)).astype(int)


def trimmed_scale(z: np.ndarray, reach: float = 3.5) -> float:
    """The root mean square of the values within `reach` times it, approached from the MAD about zero."""
    distance = np.abs(z)
    scale = MAD_TO_SIGMA * median(distance)
    for limit in (2.5, reach, reach):  # many outliers inflate the MAD, and the full reach would take them in
        inside = distance[distance <= limit * scale]
        scale = float(np.sqrt(inside @ inside / len(inside)))
    return max(scale, LEAST_SCALE)


def winsorized(distance: np.ndarray) -> np.ndarray:
    """Standardised residuals, held to a size at which no outlier can sway a test."""
    return np.clip(distance, -3, 3)


def cauchy_weights(residuals: np.ndarray, scale: np.ndarray | float) -> np.ndarray:
    return 1 / (1 + (residuals / (2.4 * scale)) ** 2)


def robust_loss(residuals: np.ndarray, scale: np.ndarray | float) -> np.ndarray:
    """Minus the log-density of a Student t(5), level beyond 5 scales: a wrong row can cost only so much."""
    return 3 * np.log1p(np.minimum((residuals / scale) ** 2, 25) / 5)


def is_placeholder(values: np.ndarray) -> np.ndarray:
    return np.isin(values, LONG_NINES) | (values == 0)
