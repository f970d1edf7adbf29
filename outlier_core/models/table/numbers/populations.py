"""Where little explains a column, a value with company is data: a reduced rate, the slow requests.

Only what looks like an error in itself, a moved decimal point or a placeholder, needs no other column.
"""

from dataclasses import replace

import numpy as np

from outlier_core.models.table.numbers.relation import EVERYWHERE, NumberRelation
from outlier_core.models.table.relation import Reading
from outlier_core.numerics.robust import is_placeholder
from outlier_core.numerics.slips import slip_factor, unslipped

TELLING_GAIN = 0.5  # a relation that narrows its column less cannot tell a second population from errors
_SUSPECT = 2.0  # evidence
_LEAST_ROWS, _LEAST_SHARE = 6, 0.025  # of a population: more than scattered errors make in one column
_LEAST_LEVEL_ROWS, _LEAST_LEVEL_SHARE = 4, 0.002  # that hold one value, in a column of few values
_FITS = 3.0  # spreads, within which a value with its point moved back is one of the majority
_REACH = 3.0  # of a population beyond its median, in distances from there to its ninth decile
_LEAST_REACH = 1.5  # times its median


def with_populations(relation: NumberRelation, reading: Reading, y: np.ndarray) -> NumberRelation:
    """The relation, with room for the suspects among `y` that are too many or too alike to be errors."""
    is_suspect = (reading.evidence > _SUSPECT) & np.isfinite(y)
    levels = _levels(y, is_suspect) if relation.scale.coarse else []
    if levels:
        relation = replace(relation, accepted=relation.accepted | dict.fromkeys(levels, EVERYWHERE))

    rows = np.flatnonzero(is_suspect & ~np.isin(y, levels) & ~is_placeholder(y))
    scale, center, spread = relation.scale, reading.center[rows], reading.spread[rows]
    factor = slip_factor(y[rows], scale.inverse(center))
    mended = scale.nearest(y[rows] / factor, center)
    is_slip = (factor != 1) & (np.abs(mended - center) <= _FITS * spread)
    misses = np.abs(scale.modelled(y[rows]) - center)[~is_slip]
    if len(misses) < max(_LEAST_ROWS, _LEAST_SHARE * np.isfinite(y).sum(), is_slip.sum()):
        return relation
    middle, high = np.quantile(misses, [0.5, 0.9])
    reach = max(middle + _REACH * (high - middle), _LEAST_REACH * middle, relation.leeway)
    return replace(relation, leeway=float(reach))


def _levels(y: np.ndarray, is_suspect: np.ndarray) -> list[float]:
    """The suspect values that recur, but for the rarer ones that are a commoner value's slips."""
    values, counts = np.unique(y[np.isfinite(y)], return_counts=True)
    recurs = counts >= max(_LEAST_LEVEL_ROWS, _LEAST_LEVEL_SHARE * counts.sum())
    levels = []
    for place in np.flatnonzero(recurs & np.isin(values, y[is_suspect])):
        commoner = values[counts > counts[place]]
        is_slip = np.isclose(
            unslipped(np.full(len(commoner), values[place]), commoner), commoner, atol=0
        ).any()
        if not is_slip or counts[place] >= _LEAST_SHARE * counts.sum():
            levels.append(float(values[place]))
    return levels
