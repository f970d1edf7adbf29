"""Levels that a relation accepts, although they differ from the rest by just the factor of a unit."""

from typing import Any

import numpy as np

from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.numbers.relation import NumberRelation
from outlier_core.models.table.relation import Reading
from outlier_core.stages.minorities.units import unit_levels

_MOST_LEVELS = 50  # among more, some differ by a round factor by chance


def unit_factors(relation: NumberRelation, reading: Reading, sample: Rows) -> list[dict[str, Any]]:
    """For the summary: each such level's column, rows and factor."""
    found, y = [], sample.values((relation.target, ""))
    effects = [(each, np.zeros(each.size + 1)) for each in relation.noise.partitions]
    for partition, effect in effects + [(group.partition, group.effect) for group in relation.groups]:
        if partition.points is not None or partition.size > _MOST_LEVELS:
            continue
        codes = partition.codes(sample)
        as_usual = reading.center - effect[codes] + effect[np.bincount(codes).argmax()]
        ratios = y * relation.sign(sample) / relation.scale.inverse(as_usual)
        for _, rows, factor in unit_levels(codes, y, ratios.take):
            found.append(
                {"target": relation.target, "column": partition.column, "rows": rows, "factor": factor}
            )
    return found
