"""Small robust statistics."""

import numpy as np

MAD_TO_SIGMA = 1.4826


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
    if len(values) <= most:
        return values
    edges = np.arange(most + 1) * len(values) // most
    golden = np.arange(most) * 0.6180339887498949 % 1
    return values[edges[:-1] + (golden * np.diff(edges)).astype(int)]
