"""All of a table's relations, and which of them each column takes part in."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outlier_core.models.table.dates import Span
from outlier_core.models.table.labels.lookups import Label
from outlier_core.models.table.relation import Reading, Relation

LOWEST_SCORE = 1.0  # no cell is flagged at or below this, so only rows above it are looked into
LOG_10 = np.log(10)  # evidence is in natural logs, and scores in decimal ones


@dataclass(frozen=True)
class Network:
    checked: tuple[str, ...]  # the columns that can take the blame
    weights: np.ndarray  # each one's share of the table's errors
    relations: tuple[Relation, ...]  # those of one column are together, its best first
    labels: dict[str, Label]

    @cached_property
    def own(self) -> list[list[int]]:
        """For each column, the relations that predict it."""
        return self._by_column([relation.target] for relation in self.relations)

    @cached_property
    def involved(self) -> list[list[int]]:
        """For each column, the relations that predict it or that it predicts."""
        return self._by_column({relation.target, *relation.predictors()} for relation in self.relations)

    @cached_property
    def kinds(self) -> dict[str, str]:
        """Of each checked column: "label", "date" or "number"."""
        dates = {relation.target for relation in self.relations if isinstance(relation, Span)}
        return (
            dict.fromkeys(self.checked, "number")
            | dict.fromkeys(dates, "date")
            | dict.fromkeys(self.labels, "label")
        )

    @cached_property
    def log_weights(self) -> np.ndarray:
        return np.log(self.weights)

    @cached_property
    def heaviest(self) -> np.ndarray:
        """For each relation, the log weight of the likeliest of its columns."""
        heaviest = np.full(len(self.relations), -np.inf)
        for weight, involved in zip(self.log_weights, self.involved, strict=True):
            heaviest[involved] = np.maximum(heaviest[involved], weight)
        return heaviest

    def _by_column(self, names: Iterable[Iterable[str]]) -> list[list[int]]:
        found: dict[str, list[int]] = {name: [] for name in self.checked}
        for place, some in enumerate(names):
            for name in some:
                found.get(name, []).append(place)
        return list(found.values())

    def alarms(self, readings: dict[int, Reading]) -> Iterator[np.ndarray]:
        """The evidence of some columns' relations, or zero where one only backs up another that can see."""
        target, blind = None, np.empty(0, bool)
        for place, reading in readings.items():
            relation = self.relations[place]
            if relation.target != target:
                target, blind = relation.target, np.ones(len(reading.blind), bool)
            yield np.where(blind, reading.evidence, 0) if relation.backup else reading.evidence
            blind = blind & reading.blind
