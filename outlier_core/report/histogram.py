"""Count scores in bins that need no range in advance, and gather them into bars for display.

A bin is the top 16 bits of the score as a float32: 128 bins to each doubling, at any magnitude or sign. So
every method's scores fit, and counts from different batches simply add.
"""

import math
from typing import Any, NamedTuple

import numpy as np

BARS = 60  # roughly
_REACH = 7.0  # of the axis, in asinh(score / knee): about 180 times the cut-off
_FLAGGED = 1 << 16  # added to the bins of outliers
_LARGEST = 1e30


class ScoreCounts(NamedTuple):
    bins: np.ndarray
    counts: np.ndarray


def tally(score: np.ndarray, flagged: np.ndarray) -> ScoreCounts:
    bins = score.clip(-_LARGEST, _LARGEST).astype(np.float32).view(np.uint32) >> 16
    bins[flagged] += _FLAGGED
    counts = np.bincount(bins)
    used = np.flatnonzero(counts)
    return ScoreCounts(used.astype(np.uint32), counts[used])


def add(tallies: list[ScoreCounts]) -> ScoreCounts:
    bins, counts = map(np.concatenate, zip(*tallies, strict=True))
    distinct, index = np.unique(bins, return_inverse=True)
    return ScoreCounts(distinct, np.bincount(index, counts).astype(np.int64))


def bars(scores: ScoreCounts, cutoff: float) -> dict[str, Any]:
    """Counts of normal rows and of outliers, in bars of equal width in asinh(score / knee). JSON-safe.

    That axis is linear among the normal scores and logarithmic far beyond them, so both are seen.
    The cut-off is an edge, and the bars at the ends take in the scores beyond them.
    """
    flagged = scores.bins >= _FLAGGED
    centre = ((scores.bins << 16) | 0x8000).astype(np.uint32).view(np.float32).astype(float)
    marked = abs(cutoff) < _LARGEST
    anchor = cutoff if marked else centre.max(initial=0)
    knee = float(abs(anchor) if abs(anchor) > 1 / _LARGEST else 1) / 3
    place, mark = np.arcsinh(centre / knee).clip(-_REACH, _REACH), math.asinh(3 * np.sign(anchor))

    low, high = place.min(initial=mark - math.asinh(3)), place.max(initial=mark + 0.3)
    n_below = math.ceil(BARS * (mark - low) / (high - low))
    width = (mark - low) / n_below
    steps = np.arange(-n_below, math.floor((high - mark) / width) + 2)
    # A bin can straddle the cut-off: its normal rows go below it, and its outliers above.
    bar = np.floor((place - mark) / width).astype(int)
    bar = (np.where(flagged, bar.clip(min=0), bar.clip(max=-1)) + n_below).clip(0, len(steps) - 2)

    def heights(which: np.ndarray) -> list[int]:
        return np.bincount(bar[which], scores.counts[which], len(steps) - 1).astype(int).tolist()

    edges = knee * np.sinh(mark + width * steps)
    edges[0] = knee * math.sinh(low)  # exactly, so that 0 is on the axis
    return {
        "knee": knee,
        "edges": edges.tolist(),
        "normal": heights(~flagged),
        "outliers": heights(flagged),
        "cutoff": float(cutoff) if marked else None,
    }
