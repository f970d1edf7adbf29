"""One cut-off for a whole table. Scores are -log10 p, and q is the sensitivity.

1. The support-line rule: sort the n p-values and flag the first k, with k minimising p_(k) - q k / n.
   In a table with no errors, it flags anything at all with chance q.
2. Errors that overlap the noise show as more small p-values than chance would give. If that excess is
   significant, flagging goes on for as long as a row is more likely an error than not.
"""

import numpy as np
from scipy.special import gammaincinv

from outlier_core.settings import DEFAULT_SENSITIVITY

LOWEST_CUTOFF = 1.0
_DECADE = 200  # bins in one unit of score: p-values are rounded up by at most 1.2%
_LAST_BIN = 32 * _DECADE
_PLACES = 10_000  # within a bin, to tell equal scores from close ones
_FEW_SCORES = 8
_FIRST_SHARE = 0.9  # of q, for the first rule; the second's false alarms take less than the rest
_NEAR = 2  # flags with under twice the first cut-off's score, that show errors to reach into the noise
_STRICTER, _THIN_TAIL = 20, 1.5  # without those: times less likely by chance; times more good rows
_ALIKE = (0.75, 1.5)  # a table with no errors has under half, since errors were the majority there


def tail(score: np.ndarray, repeats: np.ndarray | None = None) -> np.ndarray:
    """A histogram of the scores, as (m, 2) rows of [bin, count]. Its size is bounded."""
    bins = np.minimum(np.fmax(score * _DECADE, -1), _LAST_BIN).astype(int)  # -1 for NaN
    counts = np.bincount(bins + 1, repeats)[1:].astype(int)
    bins = np.flatnonzero(counts)
    return np.column_stack([bins, counts[bins]])


def tail_with_copies(score: np.ndarray) -> np.ndarray:
    """`tail`, in which a bin with few different scores has a row for each, told apart by higher digits."""
    listed = np.flatnonzero((score > LOWEST_CUTOFF) & (score < _LAST_BIN / _DECADE))
    unlisted = score.copy()
    unlisted[listed] = np.nan
    places, bins = np.modf(score[listed] * _DECADE)
    keys, counts = np.unique(bins + (_LAST_BIN + 1) * (1 + places * _PLACES // 1), return_counts=True)
    rows = np.column_stack([keys, counts]).astype(int)
    bins = rows[:, 0] % (_LAST_BIN + 1)
    few = np.bincount(bins)[bins] <= _FEW_SCORES
    return np.vstack([tail(unlisted), tail((bins[~few] + 0.5) / _DECADE, counts[~few]), rows[few]])


def _without_copies(tails: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The copies of a row are one piece of evidence. They matter only where the scores are sparse."""
    places, bins = np.divmod(np.unique(np.reshape(tails, (-1, 2))[:, 0]).astype(int), _LAST_BIN + 1)
    different = np.bincount(bins, np.where(places > 0, 1, np.inf), _LAST_BIN + 1)
    return np.where(different <= _FEW_SCORES, different, counts)


def histogram(tails: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every bin's score, and its count over all the batches."""
    bins, counts = np.reshape(tails, (-1, 2)).astype(int).T
    return (np.arange(_LAST_BIN + 1) + 0.5) / _DECADE, np.bincount(
        bins % (_LAST_BIN + 1), counts, _LAST_BIN + 1
    )


def count_beyond(tails: np.ndarray, score: float) -> float:
    scores, counts = histogram(tails)
    return float(counts[scores > score].sum())


def odds_of_good(sensitivity: float) -> float:
    """That the weakest flag is a good row, in a table with errors. By default they are even."""
    return sensitivity / (1 - sensitivity) * (1 - DEFAULT_SENSITIVITY) / DEFAULT_SENSITIVITY


def as_fitted(usual: float, tails: np.ndarray, n_scored: int, score: float, share: float) -> float:
    """The fit's own cut-off, `score`, for a table with about the same `share` of its rows beyond that."""
    found, (fewest, most) = count_beyond(tails, score), _ALIKE
    if found > most * share * n_scored:
        return usual
    return score if found >= fewest * share * n_scored else max(score, usual)


def cutoff(tails: np.ndarray, n_scored: int, sensitivity: float) -> float:
    """The score above which rows are flagged."""
    scores, counts = histogram(tails)
    counts = _without_copies(tails, counts)
    bins = np.flatnonzero(counts * (scores > LOWEST_CUTOFF))[::-1]
    n, strict = max(n_scored, 1), _FIRST_SHARE * sensitivity
    odds = odds_of_good(sensitivity)
    # At each possible cut-off: the good rows to expect beyond it, and the rows that are there.
    expected, found = np.r_[0, n * 10.0 ** (-bins / _DECADE)], np.r_[0, np.cumsum(counts[bins])]
    # One more row would be flagged if it came within `strict` of the last flag.
    cutoffs = np.maximum(-np.log10((expected + strict) / n), LOWEST_CUTOFF)

    last = int(np.argmin(expected - strict * found))

    further = np.arange(last + 1, np.argmin(expected - odds / (1 + odds) * found) + 1)
    # Unless errors are known to come close, the test is far stricter, and allows for a tail fitted too thin.
    near = counts[bins[:last]][bins[:last] < 2 * cutoffs[last] * _DECADE].sum()
    level, allowance = (sensitivity, 1.0) if near >= _NEAR else (sensitivity / _STRICTER, _THIN_TAIL)
    by_chance = gammaincinv(found[further] - found[last], level)  # m good rows take up Gamma(m) of `expected`
    last = further[allowance * (expected[further] - expected[last]) < by_chance].max(initial=last)
    return float(cutoffs[last])
