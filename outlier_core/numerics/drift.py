"""Allowance for new rows whose noise is a little wider than the fitted rows' was.

No two nights are quite alike. Under the old null, a slightly wider bulk looks like many small errors.
"""

import numpy as np

from outlier_core.numerics import cutoff
from outlier_core.numerics.null import Null

_MOST_WIDENING = 2.5  # beyond this the rows are not drifting, but wrong
_SHOULDER = (1.5, 3.5)  # scores at which drift shows, and most errors do not
_POINTS = 20_000


def cutoff_with_drift(tails: np.ndarray, n_scored: int, sensitivity: float, degrees: float) -> float:
    """`cutoff`, raised if a mildly wider null fits these scores. `degrees` is the old null's."""
    plain = cutoff.cutoff(tails, n_scored, sensitivity)
    scores, counts = cutoff.histogram(tails)
    low, high = _SHOULDER
    by_chance = n_scored * (10**-low - 10**-high)
    if counts[(low < scores) & (scores < high)].sum() <= 1.4 * by_chance + 3 * np.sqrt(by_chance) + 3:
        return plain
    old, points = Null(0.0, (1.0, 1.0), (degrees, degrees)), min(n_scored, _POINTS)
    sizes = old.size_at(scores)
    sample = sizes[np.searchsorted(np.cumsum(counts), (np.arange(points) + 0.5) * n_scored / points)]
    new = Null.fit(sample * (-1) ** np.arange(points), degrees)
    if new.size_at(np.log10(2)) > _MOST_WIDENING * old.size_at(np.log10(2)):
        return plain
    raised = cutoff.cutoff(cutoff.tail(new.score(sizes), counts), n_scored, sensitivity)
    return max(plain, float(old.score(np.atleast_1d(new.size_at(raised)))[0]))
