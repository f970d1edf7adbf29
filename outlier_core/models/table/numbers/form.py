"""What a numeric column is regressed on, as a search hands it over."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from outlier_core.models.table.inputs.partitions import Partition
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.inputs.terms import Term
from outlier_core.numerics.transform import Transform

TIGHT_GAIN = 1.0  # a relation this tight cannot say which of its columns is wrong, so a second one is sought
EXACT_GAIN = 3.0  # one that leaves nothing to wish for
CHANCE_GAIN = 4  # in log-likelihood, beyond the log of the choices: one idle choice in fifty gains so much
LEAST_ROWS = 10
_BEYOND_A_CAP = 0.03  # of the rows


def teaching(values: np.ndarray, scale: Transform) -> np.ndarray:
    """The rows that a column's relations learn from: those with a value, but for a floor or a cap."""
    usable = np.isfinite(values)
    for mass in scale.point_masses:
        if mass == 0 or min(np.mean(values < mass), np.mean(values > mass)) <= _BEYOND_A_CAP:
            usable &= values != mass
    return usable


@dataclass(frozen=True, eq=False)
class Form:
    """What a column is regressed on, and the quick fit that chose it."""

    scale: Transform
    own_scale: Transform  # the one that suits the column by itself
    terms: tuple[Term, ...]
    partitions: tuple[Partition, ...]
    gain: float = 0.0  # the log of how much narrower the column is, given these
    essential: frozenset[str] = frozenset()
    shrinkages: tuple[float, ...] = ()  # of each partition's effects
    offsets: np.ndarray | float = 0.0  # their sum, in each of the rows that taught
    slopes: np.ndarray = field(default_factory=lambda: np.empty(0))
    noise: float = 1.0  # the residuals' scale
    weights: np.ndarray | float = 1.0  # of the candidates' rows: low where they do not fit
    taught: np.ndarray | None = None  # marks the rows that it learned from, if it has any predictors
    backup: bool = False  # it is asked only where the column's better forms are blind

    def is_complete(self, rows: Rows) -> np.ndarray:
        """Marks the rows that have every term."""
        complete = np.ones(rows.n, bool)
        for factor in (factor for term in self.terms for factor in term.factors):
            where, excess = factor.unusual(rows)
            complete[where[np.isnan(excess)]] = False
        return complete

    def columns(self) -> set[str]:
        in_terms = {key[0] for term in self.terms for key in term.keys}
        return in_terms | {partition.column for partition in self.partitions}


class Start(NamedTuple):
    terms: list[Term]
    weights: np.ndarray | float
