"""Levels that were learned as data, but differ from the rest by just the factor of a unit."""

from dataclasses import replace
from typing import Any

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.factors import round_factor
from outlier_core.numerics.robust import median, thinned
from outlier_core.stages.learners.levels import level_medians
from outlier_core.stages.minorities.rules import LEAST_LABELLED
from outlier_core.stages.minorities.segments import prediction_of
from outlier_core.stages.scorer import Scorer

_MOST_LEVELS = 50  # among more, some differ by a round factor by chance
LEAST_FACTOR = 20  # tenfold differences are common in honest data
_ROWS = 5000


def unit_factors(scorer: Scorer, features: Features, y: np.ndarray) -> list[dict[str, Any]]:
    """For the summary: each such level's column, rows and factor, against the column's commonest level."""
    found, some = [], thinned(np.arange(len(y)), _ROWS)
    for key, codes in features.only(scorer.selected()).codes.items():
        if features.n_levels[key] > _MOST_LEVELS:
            continue
        sizes, counts = level_medians(codes[some], np.abs(y[some]), features.n_levels[key])
        apart = np.abs(np.log(sizes / sizes[counts.argmax()])) > np.log(LEAST_FACTOR)
        for level in np.flatnonzero(apart & (counts >= LEAST_LABELLED)):
            rows = thinned(np.flatnonzero(codes == level), _ROWS)
            own = features.take(rows)
            as_usual = replace(own, codes=own.codes | {key: np.full(len(rows), counts.argmax(), np.int32)})
            ratios = y[rows] / prediction_of(scorer)(as_usual)
            ratios = ratios[np.isfinite(ratios)]
            if len(ratios) and (factor := unit_factor(median(ratios))):
                found.append({"column": key[0], "rows": int(np.sum(codes == level)), "factor": factor})
    return found


def unit_factor(ratio: float) -> float | None:
    """A close look tells 1,000 from 1,024, and a loose one allows for noise."""
    return round_factor(ratio, 0.01) or round_factor(ratio, 0.05)
