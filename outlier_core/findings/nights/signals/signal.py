"""A signal is one figure of one column that has stepped in one part of the night. One fault raises many."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from outlier_core.findings.nights.expected.views import View
from outlier_core.findings.nights.parts.steps import Step
from outlier_core.findings.nights.where import Where

Figure = Literal["null", "stuck", "sign", "level", "fit", "order", "match"]
_GROSS_Z = 20  # no honest night strays so far


@dataclass(frozen=True, eq=False)
class Signal:
    column: str
    figure: Figure
    where: Where
    rows: np.ndarray  # the part's, in every night
    step: Step
    view: View | None = None
    marked: np.ndarray | None = None  # the rows that show it, if the figure is a share
    predictors: frozenset[str] = frozenset()  # the other columns whose faults would raise it too
    is_shared: bool = (
        False  # whether related columns have moved with it, so that only a swap could be a fault
    )

    @property
    def marks(self) -> np.ndarray:
        assert self.marked is not None
        return self.marked

    @property
    def is_related(self) -> bool:
        """Whether it is of a view by other numbers."""
        return bool(self.view and self.view.related)

    @property
    def is_gross(self) -> bool:
        return self.step.z > _GROSS_Z

    def rests_on(self, name: str) -> bool:
        return name in (self.column, self.where.column, *self.predictors)
