"""The score at which errors begin to outnumber good rows, in a table that shows what its errors are like.

From p-values alone, a tail that is heavier than the null's looks like many small errors, and errors within a
wide noise look like none. But slipped decimal points, and values from other rows, have known densities: how
many lie far out tells how many lie near the cut-off.
"""

from dataclasses import replace

import numpy as np

from outlier_core.numerics import cutoff
from outlier_core.numerics.mixture import Mixture, t_density
from outlier_core.numerics.robust import median, thinned
from outlier_core.stages.assessment import Assessment
from outlier_core.stages.regression import Regression
from outlier_core.stages.scorer import Scorer
from outlier_core.stages.tails import LEAST_STEPS, slip_density, takes_in_zero

_INNER_Z, _INNER_ROWS, _OUTER_ROWS = 2.5, 600, 1500  # the outer rows say most, so more of them are kept
_MOST_FLAGGED = 0.06  # with more errors than this, the model itself has suffered from them
_LEAST_SCORE = 2.0  # a table with no row beyond this has nothing to decide
_LEAST_WIDE_NOISE = 0.2  # of the target's spread. Few errors lie within less, so the cut-off is not lowered.
_MOST_RAISE = 2.0  # in score. Errors of a kind that the mixture lacks must not pass for noise.
# The target's own density is a sum of kernels. They are wide, so as to differ from the noise's.
_KERNELS, _BANDWIDTH, _KERNEL_DEGREES = 100, 0.5, 5
_WILD_Z = 20.0  # errors of no known kind lie anywhere beyond so many scales
_SHIFT_Z, _SHIFT_WIDTH = 10.0, 0.4  # a log-normal heap of errors just clear of the noise
# Log-likelihood that a kind of error must gain. Slips lose by the assumption where there are none, unless the
# values take in zero: then any outlier fits once divided by ten. A heavy tail has a few shifted rows too.
_SLIP_EVIDENCE, _SIGNED_SLIP_EVIDENCE = 0.5, 4.0
_SHIFT_EVIDENCE, _SECOND_KIND_EVIDENCE = 2.0, 10.0


def with_even_odds(scorer: Scorer, verdict: Assessment, seed: int) -> Scorer:
    main = scorer.main()
    assert isinstance(main, Regression)
    usual = scorer.cutoff_of(verdict.score)
    modelled = (verdict.part == 0) & ~np.isin(verdict.observed, main.target.point_masses)
    if main.target.coarse or not (verdict.score[modelled] > _LEAST_SCORE).any():
        return scorer
    rows, weights = _sample(main, verdict, np.flatnonzero(modelled))
    wrong, has_slips = _chances(main, verdict.take(rows), weights, seed)
    odds = cutoff.odds_of_good(main.sensitivity)
    passing, flagged = _best_gap(verdict.score[rows], weights * (wrong - 1 / (1 + odds)))
    margin = min(flagged - passing, 1) / 10
    lowest, highest = cutoff.LOWEST_CUTOFF, usual + _MOST_RAISE
    if median(verdict.spread[rows]) < _LEAST_WIDE_NOISE:
        lowest = usual
    if not has_slips:  # little is known of its errors, so only flags that rest on their number are withdrawn
        lowest, highest = usual, max(usual, np.log10(len(verdict.score) / main.sensitivity))
    score = float(np.clip(np.clip(usual, passing + margin, flagged - margin), lowest, highest))
    if score == usual or np.mean(verdict.score > min(score, usual)) > _MOST_FLAGGED:
        return scorer
    share = cutoff.count_beyond(cutoff.tail(verdict.score), score) / len(verdict.score)
    return scorer.with_main(replace(main, even_odds=(score, share)))


def _sample(main: Regression, verdict: Assessment, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some of the rows, and how many each stands for."""
    outer = verdict.score[rows] > main.null.score(np.array([_INNER_Z]))
    strata = rows[~outer], rows[outer]
    kept = thinned(strata[0], _INNER_ROWS), thinned(strata[1], _OUTER_ROWS)
    weights = [len(whole) / max(len(part), 1) for whole, part in zip(strata, kept, strict=True)]
    return np.concatenate(kept), np.repeat(weights, [len(part) for part in kept])


def _chances(main: Regression, rows: Assessment, weights: np.ndarray, seed: int) -> tuple[np.ndarray, bool]:
    """That each row is an error; and whether the table shows slipped decimal points."""
    target, null = main.target, main.null
    z = target.modelled(target.unrounded(rows.observed, np.random.default_rng([seed, 6])))
    center = rows.center + null.center * rows.spread
    scale = rows.spread * np.take(null.scales, z > center)
    t = (z - center) / scale
    size = np.maximum(np.abs(t), 1e-9)

    # Each of these is a density of t.
    wild = _WILD_Z / 2 / size**2 * (size > _WILD_Z)
    slipped = slip_density(target, z, center, scale, null) * ~_own_tenth(rows.observed, target.step)
    misplaced = _own_density(z, weights) * scale
    shifted = t_density(np.log(size / _SHIFT_Z) / _SHIFT_WIDTH, 1e6) / (2 * size * _SHIFT_WIDTH)

    mixture = Mixture.of(t, weights, wild + slipped + misplaced)
    best, with_shifts = mixture.fit(wild, slipped, misplaced), mixture.fit(wild, slipped, misplaced, shifted)
    if takes_in_zero(rows.observed):
        without = mixture.fit(wild, misplaced, shifted)
        has_slips = with_shifts.likelihood > without.likelihood + _SIGNED_SLIP_EVIDENCE
    else:
        has_slips = best.likelihood > mixture.fit(wild, misplaced).likelihood + _SLIP_EVIDENCE
    if with_shifts.likelihood > best.likelihood + (_SECOND_KIND_EVIDENCE if has_slips else _SHIFT_EVIDENCE):
        best = with_shifts
    return best.wrong, has_slips


def _own_tenth(y: np.ndarray, step: float) -> np.ndarray:
    """Small counts are what rounding makes of any tenth. A fraction among them is another matter."""
    steps = y / (step or np.nan)
    return (np.abs(steps) <= LEAST_STEPS) & np.isclose(steps, np.round(steps))


def _own_density(z: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of the target in any row, which is what a bad join brings."""
    points = thinned(z[:_INNER_ROWS][weights[:_INNER_ROWS] == weights[0]], _KERNELS)
    width = _BANDWIDTH * points.std() or 1.0
    return t_density((z[:, None] - points) / width, _KERNEL_DEGREES).mean(axis=1) / width


def _best_gap(score: np.ndarray, gain: np.ndarray) -> tuple[float, float]:
    """The highest score that should pass, and the lowest that should not, given each flag's gain."""
    order = np.argsort(-score)
    flags = np.argmax(np.r_[0, np.cumsum(gain[order])])
    scores = np.r_[np.inf, score[order], 0]
    return float(scores[flags + 1]), float(scores[flags])
