"""Allowance for new rows whose noise is a little wider than the fitted rows' was.

No two nights are quite alike. Under the old null, a slightly wider bulk looks like many small errors.
A bulk that has moved to one side is another matter: it gets no allowance, and fails the validation.
"""

import numpy as np

from outlier_core.numerics import cutoff
from outlier_core.numerics.null import Null

_MOST_WIDENING = 2.5  # beyond this the rows are not drifting, but wrong
SHOULDER = (1.5, 3.5)  # scores at which drift shows, and most errors do not
SHOULDER_SIGMAS = 2.15  # where the shoulder starts, in normal noise
_POINTS = 20_000
# The net share of rows on one side's shoulder or beyond, after a shift of 1.25 sigmas. Weather and trade move
# a whole night by up to about one.
_MOST_LEANING = 0.18
_LEANING_BY_CHANCE = 0.75  # over the root of the rows: four standard errors of a good table's net share
_CROWDED = 1.4  # times the rows that chance puts on the shoulder; 7% more noise gives that
_LEAN_BIN = -1


def with_leaning(tail: np.ndarray, lean: int) -> np.ndarray:
    """A batch's tail, with a row for how it leans."""
    return np.vstack([tail, [_LEAN_BIN, lean]])


def without_leaning(tails: np.ndarray) -> np.ndarray:
    tails = np.reshape(tails, (-1, 2))
    return tails[tails[:, 0] != _LEAN_BIN]


def most_leaning(n_scored: int) -> float:
    """The share of a table's rows by which it may lean. A small one gets room for chance."""
    return _MOST_LEANING + _LEANING_BY_CHANCE / max(n_scored, 1) ** 0.5


def cutoff_with_drift(tails: np.ndarray, n_scored: int, sensitivity: float, degrees: float) -> float:
    """`cutoff`, raised if a mildly wider null fits these scores. `degrees` is the old null's."""
    tails = np.reshape(tails, (-1, 2))
    lean, tails = tails[tails[:, 0] == _LEAN_BIN, 1].sum(), without_leaning(tails)
    plain = cutoff.cutoff(tails, n_scored, sensitivity)
    if abs(lean) > n_scored * most_leaning(n_scored):
        return plain
    scores, counts = cutoff.histogram(tails)
    low, high = SHOULDER
    by_chance = n_scored * (10**-low - 10**-high)
    if counts[(low < scores) & (scores < high)].sum() <= _CROWDED * by_chance + 3 * np.sqrt(by_chance) + 3:
        return plain
    old, points = Null(0.0, (1.0, 1.0), (degrees, degrees)), min(n_scored, _POINTS)
    sizes = old.size_at(scores)
    sample = sizes[np.searchsorted(np.cumsum(counts), (np.arange(points) + 0.5) * n_scored / points)]
    new = Null.fit(sample * (-1) ** np.arange(points), degrees)
    if new.size_at(np.log10(2)) > _MOST_WIDENING * old.size_at(np.log10(2)):
        return plain
    raised = cutoff.cutoff(cutoff.tail(new.score(sizes), counts), n_scored, sensitivity)
    return max(plain, float(old.score(np.atleast_1d(new.size_at(raised)))[0]))
