"""A value that many rows hold is accepted where the other columns make it likely, and only there."""

from dataclasses import replace

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.cutoff import LOWEST_CUTOFF
from outlier_core.numerics.factors import round_factor
from outlier_core.numerics.robust import NINES, median, thinned
from outlier_core.numerics.transform import AT_AN_END
from outlier_core.stages.assessment import Assessment
from outlier_core.stages.minorities.rules import Rule, best_condition
from outlier_core.stages.policy import SUSPECT_Z, USUAL_SHARE
from outlier_core.stages.regression import Regression

_ROWS = 5000
# Of the mean rank of a cap's predictions, from the middle; and against chance.
_LEAST_LEAN, _LEAN_Z = 0.2, 2.5
_MOST_UNEXPECTED = 0.04  # of a cap's rows. One ordinary row in ten has a score over the lowest cut-off.
_SLIPS = (0.001, 0.01, 0.1, 10, 100, 1000)  # a slipped decimal point recurs too, and is no state
_DEPTH = 3
_LEAST_LOCAL_SHARE = 0.02  # a value that is data elsewhere is still an error among rows that seldom hold it
_STATE_SCORE = 3.0  # a state beyond it may pass this table's cut-off, and still fail the next one's
_LEAST_STATE_SHARE, _LEAST_STATE_ROWS = 0.015, 8


def with_common_values(
    scorer: Regression, features: Features, y: np.ndarray, center: np.ndarray
) -> Regression:
    """Each point mass is a cap, data in some or all of the rows, or judged like any other value.

    `center` holds the predictions for the rows that are at none.
    """
    caps, ordinary, exceptions = list(scorer.caps), [], []
    for value in scorer.target.point_masses:
        rows = thinned(np.flatnonzero(y == value), _ROWS)
        side = int(np.mean(y > value) <= AT_AN_END)
        at_an_end = bool(np.mean(y > value if side else y < value) <= AT_AN_END)
        capped = replace(scorer, caps=(caps[0], value) if side else (value, caps[1]))
        verdict = capped.assess(features.take(rows), y[rows])
        if at_an_end and _is_cap(scorer, verdict, side, center):
            caps[side] = value
        elif value in scorer.target.ordinary:
            # A stuck sensor's stretch of time is also a stretch of its other readings: no thresholds for it.
            regions = _regions(features, y == value, np.ones(len(y), bool), at_an_end or value == 0)
            if max(regions.values()) >= USUAL_SHARE or (at_an_end and _is_within_noise(scorer, verdict)):
                ordinary.append(value)
                exceptions += [(value, rule) for rule, share in regions.items() if share < _LEAST_LOCAL_SHARE]
    target = replace(scorer.target, ordinary=tuple(ordinary))
    return replace(scorer, target=target, caps=(caps[0], caps[1]), exceptions=tuple(exceptions))


def _is_cap(scorer: Regression, verdict: Assessment, side: int, center: np.ndarray) -> bool:
    """Whether the model expects the value's rows at that end. A placeholder's could be expected anywhere."""
    rank = np.searchsorted(np.sort(center), verdict.center).mean() / len(center)
    by_chance = _LEAN_Z / np.sqrt(12 * len(verdict.center))  # ranks are uniform
    leans = (rank - 0.5 if side else 0.5 - rank) > max(_LEAST_LEAN, by_chance)
    if leans and verdict.observed[0] not in scorer.target.ordinary:
        return True
    return bool(np.mean(verdict.score > LOWEST_CUTOFF) < _MOST_UNEXPECTED)


def _is_within_noise(scorer: Regression, verdict: Assessment) -> bool:
    """In the target's own units, as the zeros of claims are. On a log scale, zero is far from everything."""
    value, spread = verdict.observed, verdict.spread / scorer.cap_widening
    expected = scorer.target.inverse(verdict.center)
    noise = scorer.target.inverse(verdict.center + np.sign(value - expected) * spread) - expected
    return median(np.nan_to_num((value - expected) / noise)) < SUSPECT_Z


def _regions(
    features: Features, holds: np.ndarray, rows: np.ndarray, thresholds: bool, rule: Rule = ()
) -> dict[Rule, float]:
    """The leaves of a small decision tree, each with the share of its rows that hold the value."""
    for marked in (holds, ~holds) if len(rule) < _DEPTH else ():
        if condition := best_condition(features, marked, rows, thresholds, rule):
            inside, outside = (
                _regions(features, holds, rows & side.holds(features), thresholds, (*rule, side))
                for side in (condition, condition.opposite())
            )
            return inside | outside
    return {rule: float(holds[rows].mean())}


def with_states(scorer: Regression, verdict: Assessment) -> Regression:
    """Where the target takes a few values and the columns say little of which, each is a state of its own."""
    y, target = verdict.observed, scorer.target
    normal = ~scorer.flagged(verdict) & (verdict.score <= _STATE_SCORE)
    if normal.all() or np.std(verdict.center[normal]) > median(verdict.spread):
        return scorer
    values, counts = np.unique(y, return_counts=True)
    common = values[(counts >= max(_LEAST_STATE_ROWS, _LEAST_STATE_SHARE * len(y))) & ~np.isin(values, NINES)]
    states = [
        float(value)
        for value in np.intersect1d(common, y[~normal])
        if round_factor(value / values[counts.argmax()], 0.001) not in _SLIPS
    ]
    return replace(scorer, target=replace(target, ordinary=(*target.ordinary, *states)))
