"""Count scores in bins that need no range in advance, and gather them into bars for display.

A bin is the top 16 bits of the score as a float32: 128 bins to each doubling, at any magnitude or sign. So
every method's scores fit, and counts from different batches simply add.
"""

import math
from typing import Any, NamedTuple

import numpy as np

BARS = 60
_FLAGGED = 1 << 16  # added to the bins of outliers
_LARGEST = 1e30


class Tally(NamedTuple):
    bins: np.ndarray
    counts: np.ndarray


def tally(score: np.ndarray, flagged: np.ndarray) -> Tally:
    bins = score.clip(-_LARGEST, _LARGEST).astype(np.float32).view(np.uint32) >> 16
    bins[flagged] += _FLAGGED
    return Tally(*np.unique(bins, return_counts=True))


def add(tallies: list[Tally]) -> Tally:
    bins, counts = map(np.concatenate, zip(*tallies, strict=True))
    distinct, index = np.unique(bins, return_inverse=True)
    return Tally(distinct, np.bincount(index, counts).astype(np.int64))


def bars(scores: Tally, cutoff: float) -> dict[str, Any]:
    """Counts of normal rows and outliers in bars of equal width in asinh(score / knee). JSON-safe.

    That axis is linear around the normal scores and logarithmic far beyond them, so both are seen.
    """
    flagged = scores.bins >= _FLAGGED
    centre = ((scores.bins << 16) | 0x8000).astype(np.uint32).view(np.float32).astype(float)
    known = ~np.isnan(centre)
    centre, flagged, counts = centre[known], flagged[known], scores.counts[known]
    mark = [cutoff] if math.isfinite(cutoff) else []
    knee = float(np.abs(centre[~flagged]).max(initial=0))
    knee = (knee if knee > 1 / _LARGEST else max([*map(abs, mark), 0]) or 1.0) / 3
    place = np.arcsinh(np.append(centre, [0, *mark]) / knee)
    edges = np.linspace(place.min(), max(place.max() * 1.02, place.min() + 1), BARS + 1)
    normal, outliers = (
        np.histogram(place[: len(centre)], edges, weights=counts * each)[0] for each in (~flagged, flagged)
    )
    return {
        "knee": knee,
        "edges": (knee * np.sinh(edges)).tolist(),
        "normal": normal.tolist(),
        "outliers": outliers.tolist(),
        "cutoff": float(cutoff) if mark else None,
    }
