"""What every method's last stage hands over."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.threads import one_blas_thread
from outlier_core.stages.assessment import Assessment

_CELLS_AT_ONCE = 500_000  # keeps the working arrays in the processor's cache


class Scorer(ABC):
    """Assesses rows one by one. A row is an outlier when its score is above the cut-off.

    Subclasses are frozen dataclasses of arrays, plain values and other such dataclasses, which is what
    `models.storage` can save. The defaults suit a rule with a fixed cut-off on |y - center| / spread.
    """

    @abstractmethod
    def assess(self, features: Features, y: np.ndarray) -> Assessment:
        """Rows that the scorer has not seen. `y` may be NaN or infinite."""

    @abstractmethod
    def columns(self) -> set[str]:
        """The input columns that `assess` reads."""

    @abstractmethod
    def lowest_cutoff(self) -> float:
        """No row at or below this score is ever flagged."""

    def assess_in_pieces(self, features: Features, y: np.ndarray) -> Assessment:
        """`assess`, in bounded memory."""
        step = max(2048, _CELLS_AT_ONCE // max(len(features.numbers) + len(features.codes) + 1, 30))
        with one_blas_thread(), np.errstate(all="ignore"):
            pieces = [
                self.assess(features.take(slice(start, start + step)), y[start : start + step])
                for start in range(0, max(len(y), 1), step)
            ]
        return Assessment.joined(pieces)

    def main(self) -> "Scorer":
        """The scorer of the ordinary rows, if this one is made of several."""
        return self

    def with_main(self, main: "Scorer") -> "Scorer":
        return main

    def explaining(self, column: str) -> "Scorer":
        """The scorer by which to measure a column's effect, when its value is swapped for another row's."""
        return self

    def selected(self) -> set[str]:
        """The input columns that the expected value depends on."""
        return self.columns()

    def describe(self) -> dict[str, Any]:
        """JSON-safe facts for the summary, with no cell values."""
        return {}

    def tail(self, score: np.ndarray) -> np.ndarray:
        """What `cutoff` needs to know of a batch's scores. The tails of batches are concatenated."""
        return np.empty(0)

    def cutoff(self, tail: np.ndarray, n_scored: int) -> float:
        return self.lowest_cutoff()

    def cutoff_of(self, score: np.ndarray) -> float:
        return self.cutoff(self.tail(score), int(np.count_nonzero(~np.isnan(score))))

    def flagged(self, assessment: Assessment) -> np.ndarray:
        return assessment.score > self.cutoff_of(assessment.score)

    def expected(self, assessment: Assessment) -> np.ndarray:
        """In the target's units; NaN where there is none."""
        return assessment.center

    def accepted(self, assessment: Assessment, cutoff: float) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest target that would pass; NaN where there is no such range."""
        reach = cutoff * assessment.spread
        return assessment.center - reach, assessment.center + reach

    def p_values(self, score: np.ndarray) -> np.ndarray:
        return np.full(len(score), np.nan)
