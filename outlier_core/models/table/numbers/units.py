"""Levels that a relation accepts, although they differ from the rest by just the factor of a unit."""

from typing import Any

import numpy as np

from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.numbers.relation import NumberRelation
from outlier_core.models.table.relation import Reading
from outlier_core.numerics.robust import median
from outlier_core.stages.learners.levels import level_medians
from outlier_core.stages.minorities.rules import LEAST_LABELLED
from outlier_core.stages.minorities.units import LEAST_FACTOR, unit_factor

_MOST_APART = 2  # more levels that far from the rest are a wide range, such as that of products' prices


def unit_factors(relation: NumberRelation, reading: Reading, sample: Rows) -> list[dict[str, Any]]:
    """For the summary: each such level's column, rows and factor."""
    found, y = [], sample.values((relation.target, ""))
    effects = [(each, np.zeros(each.size + 1)) for each in relation.noise.partitions]
    for partition, effect in effects + [(group.partition, group.effect) for group in relation.groups]:
        if partition.points is not None:
            continue
        codes = partition.codes(sample)
        ratios = (
            y
            * relation.sign(sample)
            / relation.scale.inverse(reading.center - effect[codes] + median(effect[codes]))
        )
        rows = np.flatnonzero(np.isfinite(ratios) & (ratios > 0) & (codes >= 0))
        if not len(rows):
            continue
        factors, counts = level_medians(codes[rows], ratios[rows], partition.size)
        sizes = level_medians(codes[rows], np.abs(y[rows]), partition.size)[0] / median(np.abs(y[rows]))
        # Every column of a rule misses by the factor, but only the one in another unit is that large itself.
        apart = (counts >= LEAST_LABELLED) & (np.abs(np.log(sizes)) > np.log(LEAST_FACTOR))
        for level in np.flatnonzero(apart) if apart.sum() <= _MOST_APART else ():
            if (factor := unit_factor(factors[level])) and abs(np.log(factor)) > np.log(LEAST_FACTOR):
                place = {"target": relation.target, "column": partition.column}
                found.append(place | {"rows": int(counts[level]), "factor": factor})
    return found
