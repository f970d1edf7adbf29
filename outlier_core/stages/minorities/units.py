"""Levels that were learned as data, but differ from the rest by just the factor of a unit."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from outlier_core.columns.features import Features, Key
from outlier_core.numerics.factors import round_factor
from outlier_core.numerics.robust import median, thinned
from outlier_core.stages.learners.levels import level_medians
from outlier_core.stages.minorities.rules import LEAST_LABELLED
from outlier_core.stages.minorities.segments import Segmented, prediction_of, segment_numbers
from outlier_core.stages.scorer import Scorer

LEAST_FACTOR = 20  # tenfold differences are common in honest data
_MOST_APART = 2  # more levels that far from the rest are a wide range, such as that of products' prices
_ROWS = 5000


def unit_levels(
    codes: np.ndarray, y: np.ndarray, ratios_of: Callable[[np.ndarray], np.ndarray]
) -> Iterator[tuple[int, int, float]]:
    """Each such level, its number of rows and its factor. Negative codes are of no level.

    `ratios_of` gives some rows' values over what they would be at the commonest level.
    """
    if not len(known := thinned(np.flatnonzero((codes >= 0) & np.isfinite(y)), _ROWS)):
        return
    sizes, counts = level_medians(codes[known], np.abs(y[known]), codes.max() + 1)
    # Every column of a rule misses by the factor, but only the one in another unit is that large itself.
    apart = np.flatnonzero(_is_large(sizes / sizes[counts.argmax()]) & (counts >= LEAST_LABELLED))
    commonest_is_odd = len(apart) == np.count_nonzero(counts >= LEAST_LABELLED) - 1
    for level in apart.tolist() if len(apart) <= _MOST_APART or commonest_is_odd else ():
        rows = np.flatnonzero(codes == level)
        ratios = ratios_of(thinned(rows, _ROWS))
        ratios = ratios[np.isfinite(ratios)]
        if len(ratios) and (factor := unit_factor(median(ratios))) and _is_large(factor):
            yield level, len(rows), factor


def unit_factor(ratio: float) -> float | None:
    """A close look tells 1,000 from 1,024, and a loose one allows for noise."""
    return round_factor(ratio, 0.01) or round_factor(ratio, 0.05)


def _is_large(factor: np.ndarray | float) -> np.ndarray:
    return np.abs(np.log(factor)) > np.log(LEAST_FACTOR)


def unit_factors(scorer: Scorer, features: Features, y: np.ndarray) -> list[dict[str, Any]]:
    """For the summary: the column, rows and factor of each such level, and of each such minority."""

    def at_commonest_level(key: Key, rows: np.ndarray) -> np.ndarray:
        own, usual = features.take(rows), np.bincount(features.codes[key]).argmax()
        as_usual = replace(own, codes=own.codes | {key: np.full(len(rows), usual, np.int32)})
        return y[rows] / prediction_of(scorer)(as_usual)

    found = [
        (key[0], rows, factor)
        for key, codes in features.only(scorer.selected()).codes.items()
        for _, rows, factor in unit_levels(codes, y, partial(at_commonest_level, key))
    ]
    if isinstance(scorer, Segmented):
        numbers, predict = segment_numbers(scorer.rules, features), prediction_of(scorer.majority)
        for number, rows, factor in unit_levels(
            numbers, y, lambda rows: y[rows] / predict(features.take(rows))
        ):
            found.append((scorer.rules[number - 1][0].key[0], rows, factor))
    return [{"column": name, "rows": rows, "factor": factor} for name, rows, factor in dict.fromkeys(found)]
