"""The score at which errors begin to outnumber good rows.

From p-values alone, a tail that is heavier than the null's looks like many small errors, and errors within a
wide noise look like none. But slipped decimal points, and values from other rows, have known densities: how
many lie far out tells how many lie near the cut-off.
"""

from dataclasses import replace

import numpy as np

from outlier_core.numerics import cutoff
from outlier_core.numerics.robust import median, thinned
from outlier_core.stages.assessment import Assessment
from outlier_core.stages.error_kinds import error_chances
from outlier_core.stages.regression import Regression
from outlier_core.stages.scorer import Scorer

_INNER_Z, _INNER_ROWS, _OUTER_ROWS = 2.5, 600, 1500  # the outer rows say most, so more of them are kept
_LEAST_SCORE = 2.0  # a table with no row beyond this has nothing to decide
_MOST_FLAGGED = 0.06  # with more errors than this, the model itself has suffered from them
_LEAST_WIDE_NOISE = 0.2  # of the target's spread. Few errors lie within less, so the cut-off is not lowered.
_MOST_RAISE = 2.0  # in score. Errors of a kind that the mixture lacks must not pass for noise.


def with_even_odds(scorer: Scorer, verdict: Assessment, seed: int) -> Scorer:
    """The scorer with that score, if it differs from the cut-off that the p-values give."""
    main = scorer.main()
    assert isinstance(main, Regression)
    modelled = (verdict.part == 0) & ~np.isin(verdict.observed, main.target.point_masses)
    if main.target.coarse or not (verdict.score[modelled] > _LEAST_SCORE).any():
        return scorer
    rows, weights = _sample(main, verdict, np.flatnonzero(modelled))
    wrong, has_slips = error_chances(main.target, main.null, rows, weights, seed)
    usual, least_chance = scorer.cutoff_of(verdict.score), 1 / (1 + cutoff.odds_of_good(main.sensitivity))

    lowest, highest = usual, usual + _MOST_RAISE
    if not has_slips:  # little is known of its errors, so only flags that rest on their number are withdrawn
        highest = max(usual, np.log10(len(verdict.score) / main.sensitivity))
    elif median(rows.spread) >= _LEAST_WIDE_NOISE:
        lowest = cutoff.LOWEST_CUTOFF
    best = np.clip(usual, *_best_cutoffs(rows.score, weights * (wrong - least_chance)))
    score = float(np.clip(best, lowest, highest))

    if score == usual or np.mean(verdict.score > min(score, usual)) > _MOST_FLAGGED:
        return scorer
    share = cutoff.count_beyond(cutoff.tail(verdict.score), score) / len(verdict.score)
    return scorer.with_main(replace(main, even_odds=(score, share)))


def _sample(main: Regression, verdict: Assessment, rows: np.ndarray) -> tuple[Assessment, np.ndarray]:
    """Some of the rows, and how many each stands for."""
    outer = verdict.score[rows] > main.null.score(np.array([_INNER_Z]))
    strata = rows[~outer], rows[outer]
    kept = thinned(strata[0], _INNER_ROWS), thinned(strata[1], _OUTER_ROWS)
    weights = [len(whole) / max(len(part), 1) for whole, part in zip(strata, kept, strict=True)]
    return verdict.take(np.concatenate(kept)), np.repeat(weights, [len(part) for part in kept])


def _best_cutoffs(score: np.ndarray, gain: np.ndarray) -> tuple[float, float]:
    """Those whose flags gain most in all: the gap between two rows' scores, less a margin at each end."""
    order = np.argsort(-score)
    flags = np.argmax(np.r_[0, np.cumsum(gain[order])])
    flagged, passing = np.r_[np.inf, score[order], 0][flags : flags + 2]
    margin = min(flagged - passing, 1) / 10
    return passing + margin, flagged - margin
