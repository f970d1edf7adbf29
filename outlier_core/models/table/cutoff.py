"""One cut-off for all the cells of a table.

A cell's score is log10 of its likelihood ratio times its column's weight. The weights add up to 1, so the
good cells of a row pass t with a chance of at most 1/t. A lone flag needs n / sensitivity, which a table with
no errors reaches with at most that chance. Each flag shows that errors are that much commoner, and lowers the
bar for the next, for as long as a cell is more likely wrong than not.
"""

import numpy as np
from scipy.special import expit

from outlier_core.models.table.network import LOG_10, LOWEST_SCORE
from outlier_core.numerics.cutoff import histogram
from outlier_core.settings import DEFAULT_SENSITIVITY

_ODDS, _MOST_ODDS = 0.8, 3.0  # against the weakest flag: by default under even, as real tails hold surprises
# Among many flags, the weakest are mostly the far end of honest tails, so the later ones lower the bar less.
_FEW_FLAGS, _LATER_WEIGHT = 20, 0.35
_LEAST_CHANCE = 0.25  # that a flagged label is wrong: any less gains little F1, and drops twice the good rows


def cutoff(tails: np.ndarray, n_scored: int, sensitivity: float, known_rate: float = 0.0) -> float:
    """`known_rate` is that of errors which the fit saw as a whole, though few of them stand out alone."""
    scores, counts = histogram(tails)
    scores, counts = scores[::-1], counts[::-1]
    odds = min(_ODDS * sensitivity / DEFAULT_SENSITIVITY, _MOST_ODDS)
    found = np.maximum(np.cumsum(counts) - 1, 0)
    others = np.minimum(found, _FEW_FLAGS + (found - _FEW_FLAGS) * _LATER_WEIGHT)
    bars = np.maximum(np.log10(max(n_scored, 1) / (sensitivity + odds * others)), LOWEST_SCORE)
    reached = np.flatnonzero((scores > bars) & (counts > 0))
    bar = float(bars[reached[-1] if len(reached) else 0])
    return _best_for_f1(scores, counts, n_scored, known_rate, odds) if known_rate else bar


def _best_for_f1(scores: np.ndarray, counts: np.ndarray, n_scored: int, rate: float, odds: float) -> float:
    """A cell adds to the expected F1 if its chance to be wrong is over half the best F1. Scores descend."""
    prior = np.log10(rate / (1 - rate))
    found = np.cumsum(counts * expit((scores + prior) * LOG_10))
    chance = np.max(found / (np.cumsum(counts) + max(rate * n_scored, found[-1])), initial=_LEAST_CHANCE)
    return max(float(np.log10(chance / (1 - chance) * _ODDS / odds) - prior), LOWEST_SCORE)
