"""What the stages work on and hand to each other."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from outlier_core.assessment import Assessment
from outlier_core.features.table import Features
from outlier_core.judge import Judge
from outlier_core.model import Fit, Reader
from outlier_core.settings import Settings

Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # `map`, here or on a cluster


@dataclass(frozen=True)
class Study:
    """The sampled rows that have a finite target, and what the stages so far made of them.

    It can be pickled, and holds cell values.
    """

    settings: Settings
    reader: Reader
    rows: np.ndarray  # positions in the whole table, ascending
    features: Features
    y: np.ndarray
    work: Any = None  # the method's own state between its stages
    notes: dict[str, Any] = field(default_factory=dict)  # JSON-safe, with no cell values
    rounds: tuple[np.ndarray, ...] = ()  # bool: the rows set aside after each round of the ensemble
    judge: Judge | None = None
    verdict: Assessment | None = None  # of these rows, by models that did not see them if the method allows
    fit: Fit | None = None  # set by the pipeline once there is a judge

    def after(self, work: Any, **notes: Any) -> "Study":
        """What a stage returns."""
        return replace(self, work=work, notes=self.notes | notes)

    def with_rounds(self, rounds: Iterable[np.ndarray]) -> "Study":
        rounds = tuple(rounds)
        return replace(
            self, rounds=rounds, notes=self.notes | {"rounds": [int(aside.sum()) for aside in rounds]}
        )

    def concluded(self, judge: Judge, verdict: Assessment, **notes: Any) -> "Study":
        """What a method's last stage returns."""
        return replace(self, judge=judge, verdict=verdict, notes=self.notes | notes)


Stage = Callable[[Study], Study]
