"""Which columns get a plot of observed against expected values, and which rows are in it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.numbers import PLAIN
from outlier_core.columns.values import as_numbers
from outlier_core.findings.causes.sample import thin
from outlier_core.report.charts import Points
from outlier_core.report.evidence import Evidence
from outlier_core.report.listing import WORST_CELLS

if TYPE_CHECKING:
    from outlier_core.models.protocol import AnyModel

MOST_PLOTS = 3
OUTLIER_POINTS = 800


class Plot(NamedTuple):
    column: str
    normal: Points
    outliers: Points

    @property
    def by_row(self) -> bool:
        """With no expected value, or the same in every row, values are plotted against the row's number."""
        expected = np.append(self.normal.expected, self.outliers.expected)
        return len(expected) > 1 and len(np.unique(expected[~np.isnan(expected)])) <= 1


def plots(evidence: Evidence, model: AnyModel) -> list[Plot]:
    """Of the one target or, among many, of the numeric columns with most flags."""
    at_fault = [name for name in evidence.columns if name in model.targets]
    rows, found = evidence.normal_rows, list[Plot]()
    for name in model.targets if len(model.targets) == 1 else at_fault:
        if len(found) == MOST_PLOTS or not evidence.scored:
            break
        if (expected := model.expected(rows, name)) is not None:
            normal = Points(evidence.normal_positions, as_numbers(rows[name]), expected)
            found.append(Plot(name, normal, _outliers(evidence, name)))
    return found


def _outliers(evidence: Evidence, column: str) -> Points:
    """An even sample and the worst: thinning must not hide the rows that the page goes on to list."""
    listed = evidence.listing.cells
    of_incidents = listed.filter(pc.equal(listed["reason"], "incident"))  # the causes' sample has none
    *sampled, worst = (
        cells.filter(pc.equal(cells["column"], column)).select(["position", "observed", "suggested"])
        for cells in (evidence.sample.cells, of_incidents, listed.slice(0, WORST_CELLS))
    )
    pool = pa.concat_tables(sampled)
    cells = pa.concat_tables([pool.take(thin(pool["position"].to_numpy(), OUTLIER_POINTS)), worst])
    position, once = np.unique(cells["position"].to_numpy(), return_index=True)
    observed = as_numbers(cells["observed"], evidence.sample.notation(column))
    return Points(position, observed[once], as_numbers(cells["suggested"], PLAIN)[once])
