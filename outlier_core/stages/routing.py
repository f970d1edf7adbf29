"""Scorers that are made of other scorers."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from outlier_core.stages.assessment import Assessment
from outlier_core.stages.groups.index import rows_by_label
from outlier_core.stages.scorer import Scorer


class Routed(Scorer):
    """Each row is assessed by one of several scorers. The first is the main one, and sets the cut-off.

    `Assessment.part` records which: its number, plus the count of scorers times that scorer's own part.
    """

    @abstractmethod
    def scorers(self) -> tuple[Scorer, ...]: ...

    def marked(self, number: int, assessment: Assessment) -> Assessment:
        """One scorer's assessment, as this scorer's."""
        return assessment._replace(part=(number + len(self.scorers()) * assessment.part).astype(np.int32))

    def own_cutoff(self, number: int, cutoff: float) -> float:
        return cutoff

    def main(self) -> Scorer:
        return self.scorers()[0].main()

    def columns(self) -> set[str]:
        return self.selected().union(*(scorer.columns() for scorer in self.scorers()))

    def selected(self) -> set[str]:
        return set().union(*(scorer.selected() for scorer in self.scorers()))

    def describe(self) -> dict[str, Any]:
        return self.scorers()[0].describe()

    def lowest_cutoff(self) -> float:
        return self.main().lowest_cutoff()

    def tail(self, score: np.ndarray) -> np.ndarray:
        return self.main().tail(score)

    def cutoff(self, tail: np.ndarray, n_scored: int) -> float:
        return self.main().cutoff(tail, n_scored)

    def p_values(self, score: np.ndarray) -> np.ndarray:
        return self.main().p_values(score)

    def expected(self, assessment: Assessment) -> np.ndarray:
        expected = np.empty(len(assessment.part))
        for number, rows, own in self._shares(assessment):
            expected[rows] = self.scorers()[number].expected(own)
        return expected

    def accepted(self, assessment: Assessment, cutoff: float) -> tuple[np.ndarray, np.ndarray]:
        low, high = np.empty((2, len(assessment.part)))
        for number, rows, own in self._shares(assessment):
            low[rows], high[rows] = self.scorers()[number].accepted(own, self.own_cutoff(number, cutoff))
        return low, high

    def _shares(self, assessment: Assessment) -> Iterator[tuple[int, np.ndarray, Assessment]]:
        """Each scorer's number, its rows, and its own assessment of them."""
        inner, numbers = np.divmod(assessment.part, len(self.scorers()))
        for number, rows in rows_by_label(numbers):
            yield number, rows, assessment.take(rows)._replace(part=inner[rows])
