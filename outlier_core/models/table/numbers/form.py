"""What a numeric column is regressed on, as a search hands it over."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from outlier_core.models.table.inputs.rows import Partition, Term
from outlier_core.numerics.transform import Transform

TIGHT_GAIN = 1.0  # a relation this tight cannot say which of its columns is wrong, so a second one is sought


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

    def columns(self) -> set[str]:
        in_terms = {key[0] for term in self.terms for key in term.keys}
        return in_terms | {partition.column for partition in self.partitions}


class Start(NamedTuple):
    terms: list[Term]
    weights: np.ndarray | float
