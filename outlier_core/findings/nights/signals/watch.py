"""What the searches of one view's residuals share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outlier_core.findings.nights.expected.figures import Figures
from outlier_core.findings.nights.expected.views import View
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.parts.stack import LEAST_ROWS
from outlier_core.findings.nights.parts.steps import Step
from outlier_core.findings.nights.signals.signal import Figure, Signal
from outlier_core.findings.nights.where import Where

PART_Z = 7.0  # more than a whole night needs: levels are many, and so get more chances
SMALL_PART = 20  # rows, which may be one group's order
LEAST_STRETCH = 0.04  # of a night: the rows of a shorter one are flagged singly


@dataclass(frozen=True, eq=False)
class Watch:
    scope: Scope
    view: View

    @cached_property
    def judged(self) -> np.ndarray:
        """Which of tonight's rows have a residual."""
        return np.isfinite(self.view.residuals[self.scope.stack.tonight])

    @cached_property
    def figures(self) -> list[Figures]:
        """Of the whole nights, and then by each category."""
        return [Figures(self.view, groups) for groups in self.scope.groupings(self.view.column)]

    @cached_property
    def centred(self) -> np.ndarray:
        """The residuals less their night's level. Where most of it has moved, one of its ends has not."""
        low, middle, high = self.figures[0].slices[:, :, 0]
        return self.view.residuals - np.clip(np.nanmedian(middle[:-1]), low, high)[self.scope.stack.night]

    def tonights(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        tonight = self.scope.stack.tonight
        return values[tonight][rows[tonight] & self.judged]

    def is_stretch(self, rows: np.ndarray) -> bool:
        """Whether it is long enough to count, and leaves rows to be compared with."""
        stack, judged = self.scope.stack, self.judged.sum()
        inside = np.count_nonzero(rows[stack.tonight] & self.judged)
        return bool(max(stack.least_rows, LEAST_STRETCH * judged) <= inside <= judged - LEAST_ROWS / 2)

    def signal(self, figure: Figure, where: Where, rows: np.ndarray, step: Step) -> Signal:
        return Signal(self.view.column, figure, where, rows, step, self.view, predictors=self.view.predictors)
