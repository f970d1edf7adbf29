"""What the stages work on and hand to each other."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from outlier_core.columns.encoder import Reader
from outlier_core.columns.features import Features
from outlier_core.columns.survey import IDENTIFIER, IDENTIFIER_SHARE
from outlier_core.settings import Settings
from outlier_core.stages.assessment import Assessment
from outlier_core.stages.minorities.rules import Rule
from outlier_core.stages.rows import first_copies, sorted_rows
from outlier_core.stages.scorer import Scorer

if TYPE_CHECKING:
    from outlier_core.models.column import Model
    from outlier_core.models.fit import Fit

_LEAST_DISTINCT = 10  # rows; with fewer, the copies are all that there is to learn from


@dataclass(frozen=True)
class FitState:
    """The sampled rows that have a finite target, and what the stages so far made of them.

    It can be pickled, and holds cell values.
    """

    settings: Settings
    reader: Reader
    rows: np.ndarray  # positions in the whole table; ascending, but for between `shuffled` and `restored`
    features: Features
    y: np.ndarray
    work: Any = None  # the method's own state between its stages
    notes: dict[str, Any] = field(default_factory=dict)  # JSON-safe, with no cell values
    rounds: tuple[np.ndarray, ...] = ()  # bool: the rows set aside after each round of the ensemble
    scorer: Scorer | None = None
    verdict: Assessment | None = None  # of these rows, by models that did not see them if the method allows
    fit: "Fit[Model] | None" = None  # set by the pipeline once there is a scorer
    thorough: bool = True  # False for a part of the table, which needs no cut-off or second opinion
    grouped_by: tuple[str, ...] = ()  # columns whose levels get their own models anyway
    searches: int = 2  # how many times over the rows may yet be split into a majority and minorities
    rules: tuple[Rule, ...] = ()  # of the minorities that screening found
    derived: set[str] = field(default_factory=set)  # the columns that may have been computed from the target
    origin: tuple[np.ndarray, np.ndarray] | None = None  # the former `rows`, and where each is now

    def take(self, rows: np.ndarray) -> "FitState":
        if rows.dtype == bool and rows.all():
            return self
        return replace(self, rows=self.rows[rows], features=self.features.take(rows), y=self.y[rows])

    def shuffled(self, keep_copies: bool = False) -> "FitState":
        """The rows in an order that their values alone decide, without copies. `restored` undoes it."""
        order, everyone = sorted_rows(self.features, self.y), np.arange(len(self.y))
        first = everyone if keep_copies else first_copies(self.features, self.y, order)
        if np.count_nonzero(first == everyone) < _LEAST_DISTINCT:
            first = everyone
        kept, places = (
            np.random.default_rng(0).permutation(order[first[order] == order]),
            np.empty_like(order),
        )
        places[kept] = np.arange(len(kept))
        state = replace(self.take(kept), origin=(self.rows, places[first]))
        return state._without_identifiers() if len(kept) < len(order) else state

    def _without_identifiers(self) -> "FitState":
        """Those that looked like categories while each had its copies."""
        codes, most = self.features.codes, IDENTIFIER_SHARE * len(self.y)
        names = {key[0] for key in codes if len(np.unique(codes[key])) > most} - set(self.settings.features)
        reader = replace(self.reader, left_out=self.reader.left_out | dict.fromkeys(names, IDENTIFIER))
        return replace(self, reader=reader, features=self.features.only(self.features.columns() - names))

    def restored(self) -> "FitState":
        assert self.origin is not None and self.verdict is not None
        rows, places = self.origin
        rounds = tuple(aside[places] for aside in self.rounds)
        return replace(
            self.take(places), rows=rows, rounds=rounds, verdict=self.verdict.take(places), origin=None
        )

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
