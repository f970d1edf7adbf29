"""Whether a group's own model predicts its held-out rows better than the pooled model does."""

import numpy as np

from outlier_core.stages.assessment import Assessment
from outlier_core.stages.scorer import Scorer

_BANDS = np.array([0.3, 1, 2, 4])  # scores, between whose ranges a prediction's density is taken as even
_REJECTED = _BANDS[-1]
_ERROR_DENSITY = 1e-4  # of a row beyond the last, relative to an even one over that range
# A model can always be sharper by rejecting the rows that it cannot follow. Errors are seldom this common.
_MOST_NEWLY_REJECTED = 0.1


def does_better(own: Scorer, its: Assessment, pooled: Scorer, theirs: Assessment) -> bool:
    gain = _loss(pooled, theirs) - _loss(own, its)
    return bool(gain.mean() > 0 and _newly_rejected(its, theirs).mean() <= _MOST_NEWLY_REJECTED)


def does_worse(
    own: Scorer, its: Assessment, pooled: Scorer, theirs: Assessment, groups: np.ndarray
) -> np.ndarray:
    """For each of many small groups, and by more than chance."""
    gain, sizes = _loss(pooled, theirs) - _loss(own, its), np.bincount(groups)
    rejected, allowed = np.bincount(groups, _newly_rejected(its, theirs)), _MOST_NEWLY_REJECTED * sizes
    by_chance = 3 * gain.std() * np.sqrt(sizes)
    return (np.bincount(groups, gain) < -by_chance) | (rejected > allowed + 3 * np.sqrt(allowed))


def _loss(scorer: Scorer, verdict: Assessment) -> np.ndarray:
    """Minus the log-density of each row's target, in its own units, so that any two models compare."""
    widths = np.clip([np.subtract(*scorer.accepted(verdict, score)[::-1]) for score in _BANDS], 0, 1e300)
    widths = np.vstack([np.diff(widths, axis=0, prepend=0), widths[-1]])
    chances = np.r_[-np.diff(10.0**-_BANDS, prepend=1), _ERROR_DENSITY]
    band = np.searchsorted(_BANDS, verdict.score)
    # A cap can leave a band no width, and one such row must not decide.
    return np.log(np.maximum(widths[band, np.arange(len(band))], widths[-1] / 100 + 1e-300) / chances[band])


def _newly_rejected(its: Assessment, theirs: Assessment) -> np.ndarray:
    return (its.score > _REJECTED) & (theirs.score <= _REJECTED)
