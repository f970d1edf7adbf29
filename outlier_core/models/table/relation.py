"""What every kind of relation offers: a column's value, as some other columns would have it."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from outlier_core.models.table.inputs.rows import Rows

PLAIN_EVIDENCE = float(np.log(1e12))  # enough by itself in a table of any size


class Reading(NamedTuple):
    """What one relation says of each row."""

    evidence: np.ndarray  # the log of how much likelier the cell is if wrong; NaN where it has no value
    blind: np.ndarray  # bool: a predictor is missing, new or far out, so the relation knows little
    center: np.ndarray  # the prediction: on a number's modelled scale, or a label's code (NaN if none)
    spread: np.ndarray  # a good residual's size on that scale; for a label, the chance of any other level

    def take(self, rows: np.ndarray) -> "Reading":
        return Reading(*(field[rows] for field in self))


class Relation(ABC):
    """Subclasses are frozen dataclasses that can be stored."""

    target: str
    backup: bool  # it raises a suspicion only where the column's earlier relations are blind
    exact: bool  # it gives the very value: a rule or a look-up

    @abstractmethod
    def read(self, rows: Rows) -> Reading:
        """What it says of each row."""

    def screen(self, rows: Rows) -> np.ndarray:
        """Marks the few rows that are worth reading: no other can be flagged by this relation."""
        return self.read(rows).evidence > 0

    def completed(self, rows: Rows, screened: Reading) -> Reading:
        """The fit's reading of these rows, with the evidence also where a screen left it at zero."""
        return screened

    @abstractmethod
    def predictors(self) -> set[str]:
        """The columns that the prediction depends on."""

    def columns(self) -> set[str]:
        """All that `read` reads."""
        return {self.target} | self.predictors()

    @abstractmethod
    def describe(self) -> str:
        """Its kind, in a few words."""
