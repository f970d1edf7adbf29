"""One cut-off for a whole table, by the support-line rule (Soloff, Xiang and Fithian, 2024).

Sort the n p-values and flag the first k, with k minimising p_(k) - q k / n. The chance that the weakest
flag is a good row is then at most q. Scores are -log10 p.
"""

import numpy as np

_BINS_PER_DECADE = 200  # p-values are rounded up by at most 1.2%
_DECADES = 16


def tail(score: np.ndarray, sensitivity: float) -> np.ndarray:
    """(m, 2) rows of [bin, count] for p < q, the only rows that can be flagged. Its size is bounded."""
    suspects = np.minimum(score[score > -np.log10(sensitivity)], _DECADES)
    counts = np.bincount((suspects * _BINS_PER_DECADE).astype(int))
    bins = np.flatnonzero(counts)
    return np.column_stack([bins, counts[bins]])


def support_line(tails: np.ndarray, n_scored: int, sensitivity: float) -> float:
    """The score above which rows are flagged."""
    bins, counts = np.reshape(tails, (-1, 2)).astype(int).T
    counts = np.bincount(bins, counts)
    bins = np.flatnonzero(counts)[::-1]
    p, k = np.r_[0, 10.0 ** (-bins / _BINS_PER_DECADE)], np.r_[0, np.cumsum(counts[bins])]
    slope = sensitivity / max(n_scored, 1)
    # One more row would be flagged if its p-value were within `slope` of the last flag's.
    return float(-np.log10(min(p[np.argmin(p - slope * k)] + slope, sensitivity)))
