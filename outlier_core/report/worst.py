"""The worst outliers, ready to show to a person."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from outlier_core.columns import words
from outlier_core.report.evidence import WORST_ROWS, Evidence

if TYPE_CHECKING:
    from outlier_core.models.column import Model


class WorstRow(NamedTuple):
    """Holds cell values. Numbers that the method does not give are None."""

    row: int  # counts from 1
    score: float
    p_value: float | None
    observed: str
    expected: float | None
    low: float | None
    high: float | None
    reason: str  # a code of assessment.REASONS
    drivers: list[tuple[str, float]]  # column, and its signed effect on the expected value
    values: dict[str, str]  # every input column, as short text

    @property
    def digits(self) -> int:
        """Significant digits enough to tell the ends of the accepted range apart."""
        low, high = self.low or 0, self.high or 0
        ratio = max(abs(low), abs(high)) / (high - low) if high > low else 1
        return min(max(3, 2 + math.ceil(math.log10(ratio))), 15) if 0 < ratio < math.inf else 3


def worst_rows(evidence: Evidence, model: Model, most: int = WORST_ROWS) -> list[WorstRow]:
    """The highest-scoring outliers, worst first."""
    table = evidence.worst_values.slice(0, most)
    if not table.num_rows:
        return []
    cells = {name: words.cells(table[name]) for name in table.column_names}
    observed = cells[model.describe()["target"]]
    return [
        WorstRow(
            flags["position"] + 1,
            flags["outlier_score"],
            flags["outlier_p_value"],
            observed[i],
            flags["outlier_expected"],
            flags["outlier_low"],
            flags["outlier_high"],
            flags["outlier_reason"],
            drivers,
            {name: column[i] for name, column in cells.items()},
        )
        for i, (flags, drivers) in enumerate(
            zip(evidence.worst_flags.slice(0, most).to_pylist(), model.drivers(table), strict=True)
        )
    ]
