"""What the stages work on and hand to each other."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from outlier_core.columns.encoder import Reader
from outlier_core.columns.features import Features
from outlier_core.settings import Settings
from outlier_core.stages.assessment import Assessment
from outlier_core.stages.scorer import Scorer

if TYPE_CHECKING:
    from outlier_core.models.column import Fit


@dataclass(frozen=True)
class FitState:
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
    scorer: Scorer | None = None
    verdict: Assessment | None = None  # of these rows, by models that did not see them if the method allows
    fit: "Fit | None" = None  # set by the pipeline once there is a scorer

    def after(self, work: Any, **notes: Any) -> "FitState":
        """What a stage returns."""
        return replace(self, work=work, notes=self.notes | notes)

    def with_rounds(self, rounds: Iterable[np.ndarray]) -> "FitState":
        rounds = tuple(rounds)
        return replace(
            self, rounds=rounds, notes=self.notes | {"rounds": [int(aside.sum()) for aside in rounds]}
        )

    def concluded(self, scorer: Scorer, verdict: Assessment, **notes: Any) -> "FitState":
        """What a method's last stage returns."""
        return replace(self, scorer=scorer, verdict=verdict, notes=self.notes | notes)


Stage = Callable[[FitState], FitState]
