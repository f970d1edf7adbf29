"""Two categories whose values have changed places, so that neither has a level that any look-up knows."""

from dataclasses import dataclass

import numpy as np

from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.labels.lookups import Label
from outlier_core.models.table.relation import PLAIN_EVIDENCE, Reading, Relation

_RARITY = 8  # times as large a share must each value have in the other column
_MOST_SHARE = 0.02  # of the rows: any more is a level in its own right


@dataclass(frozen=True)
class Exchange(Relation):
    target: str
    backup: bool
    exact: bool
    label: Label
    others: tuple[Label, ...]

    def predictors(self) -> set[str]:
        return set()

    def columns(self) -> set[str]:
        return {self.target, *(other.partition.column for other in self.others)}

    def describe(self) -> str:
        return "spelling"

    def read(self, rows: Rows) -> Reading:
        codes, evidence = self.label.partition.codes(rows), np.zeros(rows.n)
        own = self.label.shares[codes]
        rare = np.flatnonzero((own < self._rare) & (codes != self.label.gap))
        for other in self.others if len(rare) else ():
            theirs = other.shares[other.partition.codes(rows)[rare]]
            some = rare[theirs < other.shares.max() / _RARITY]
            if len(some):
                tried, name = (
                    rows.take(some).exchanged(self.target, other.partition.column),
                    other.partition.column,
                )
                here, there = self.label.shares[tried[self.target]], other.shares[tried[name]]
                before = np.maximum(own[some], other.shares[other.partition.codes(rows)[some]])
                evidence[some[np.minimum(here, there) > _RARITY * before]] = PLAIN_EVIDENCE
        evidence[codes == self.label.gap] = np.nan
        return Reading(evidence, np.zeros(rows.n, bool), np.full(rows.n, np.nan), np.ones(rows.n))

    @property
    def _rare(self) -> float:
        return min(_MOST_SHARE, self.label.shares.max() / _RARITY)
