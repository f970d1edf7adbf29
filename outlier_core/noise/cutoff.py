"""One cut-off for a whole table. Scores are -log10 p, and q is the sensitivity.

1. The support-line rule (Soloff, Xiang and Fithian, 2024): sort the n p-values and flag the first k, with k
   minimising p_(k) - q k / n. In a table with no errors, it flags anything at all with chance q.
2. Errors that overlap the noise show as more small p-values than chance would give. If that excess is
   significant, flagging goes on for as long as a row is more likely an error than not.
"""

import numpy as np
from scipy.special import gammaincinv

from outlier_core.settings import DEFAULT_SENSITIVITY

_BINS_PER_DECADE = 200  # p-values are rounded up by at most 1.2%
_DECADES = 16
_FIRST_SHARE = 0.9  # of q, for the first rule; the second's false alarms take less than the rest
_NEAR = 2  # flags with under twice the first cut-off's score that show errors to reach into the noise
LOWEST_CUTOFF = 1.0


def tail(score: np.ndarray) -> np.ndarray:
    """(m, 2) rows of [bin, count] for the only rows that can be flagged. Its size is bounded."""
    suspects = np.minimum(score[score > LOWEST_CUTOFF], _DECADES)
    counts = np.bincount((suspects * _BINS_PER_DECADE).astype(int))
    bins = np.flatnonzero(counts)
    return np.column_stack([bins, counts[bins]])


def cutoff(tails: np.ndarray, n_scored: int, sensitivity: float) -> float:
    """The score above which rows are flagged."""
    bins, counts = np.reshape(tails, (-1, 2)).astype(int).T
    counts = np.bincount(bins, counts)
    bins = np.flatnonzero(counts)[::-1]
    n, strict = max(n_scored, 1), _FIRST_SHARE * sensitivity
    # At each possible cut-off: the good rows to expect beyond it, and the rows that are.
    expected, found = np.r_[0, n * 10.0 ** (-bins / _BINS_PER_DECADE)], np.r_[0, np.cumsum(counts[bins])]
    last = int(np.argmin(expected - strict * found))

    odds = (
        sensitivity / (1 - sensitivity) * (1 - DEFAULT_SENSITIVITY) / DEFAULT_SENSITIVITY
    )  # even, by default
    further = np.arange(last + 1, np.argmin(expected - odds / (1 + odds) * found) + 1)
    # m good rows in a row take up Gamma(m) of `expected`. Unless errors are known to come close, the test is
    # far stricter, and allows for a tail that was fitted too thin.
    first_cutoff = -np.log10((expected[last] + strict) / n)
    near = counts[bins[:last]][bins[:last] < (2 * first_cutoff) * _BINS_PER_DECADE].sum()
    level, allowance = (sensitivity, 1.0) if near >= _NEAR else (sensitivity / 20, 1.5)
    significant = allowance * (expected[further] - expected[last]) < gammaincinv(
        found[further] - found[last], level
    )
    last = further[significant].max(initial=last)
    # One more row would be flagged if it came within `strict` of the last flag.
    return max(float(-np.log10((expected[last] + strict) / n)), LOWEST_CUTOFF)
