"""A fitted model: Arrow rows in, flag columns out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.encoder import Encoder, Reader
from outlier_core.columns.features import Features
from outlier_core.models.cells import cells_of, number_texts, observed_texts
from outlier_core.models.reasons import Explainer
from outlier_core.models.safeguards import Safeguards, Tally
from outlier_core.numerics import drift
from outlier_core.numerics.slips import unslipped
from outlier_core.settings import FLAG_COLUMNS
from outlier_core.sources.names import aligned
from outlier_core.stages.assessment import Assessment
from outlier_core.stages.scorer import Scorer

_MOST_DRIVERS = 300
_LARGEST_SCORE = 1e300  # an infinite target still gets a score that sorts, plots and fits in JSON


@dataclass(frozen=True)
class Model:
    reader: Reader
    scorer: Scorer
    explainer: Explainer
    typical: Features  # a few normal rows, against which `drivers` measures a column's effect
    notes: dict[str, Any]
    safeguards: Safeguards

    @property
    def targets(self) -> tuple[str, ...]:
        return (self.reader.target,)

    @property
    def columns(self) -> list[str]:
        return list(self.reader.kinds)

    @property
    def encoder(self) -> Encoder:
        return self.reader.encoder

    @property
    def selected_features(self) -> list[str]:
        selected = self.scorer.selected()
        return [name for name in self.reader.kinds if name in selected]

    def check(self, schema: pa.Schema) -> None:
        self.reader.encoder.check(self.reader.kinds, schema)

    def assess(self, table: pa.Table) -> Assessment:
        """Judge rows as new ones."""
        return self._assess(self.reader.encoder.encode(table), self.reader.y(table))

    def _assess(self, features: Features, y: np.ndarray) -> Assessment:
        features = self.safeguards.in_time(features)
        return self.annotated(self.scorer.assess_in_pieces(features, y), features)

    def annotated(self, assessment: Assessment, features: Features) -> Assessment:
        with np.errstate(all="ignore"):
            score = np.minimum(self.safeguards.bounded(self.scorer, assessment), _LARGEST_SCORE)
        suspects = score > self.scorer.lowest_cutoff()
        return assessment._replace(score=score, far=self.explainer.far(features, suspects))

    def assessment_from(self, table: pa.Table) -> Assessment:
        return Assessment(*(column.to_numpy() for column in table.columns))

    def expected(self, table: pa.Table, column: str) -> np.ndarray | None:
        return self.predict(table) if column == self.reader.target else None

    def predict(self, table: pa.Table) -> np.ndarray:
        return self._predict(self.reader.encoder.encode(table))

    def _predict(self, features: Features) -> np.ndarray:
        return self.scorer.expected(self._assess(features, np.full(features.n_rows, np.nan)))

    def tail(self, assessment: Assessment) -> np.ndarray:
        tail, lean = self.scorer.tail(assessment.score), self._leaning(assessment)
        return drift.with_leaning(tail, lean) if lean else tail

    def tally(self, table: pa.Table, assessment: Assessment) -> Tally:
        """What tells whether the model could see these new rows: see `validation.sight`."""
        selected = self.scorer.selected()
        features = self.reader.encoder.only(selected).encode(table)
        tally = self.safeguards.tally(features, self.explainer.fences, selected, assessment)
        tally[self.reader.target, "above"] = self._leaning(assessment)
        with np.errstate(all="ignore"):
            tally[self.reader.target, "excused"] = self.safeguards.excused(self.scorer, assessment)
        return tally

    @property
    def usual_gaps(self) -> dict[tuple[str, str], float]:
        return self.safeguards.coverage.usual

    def _leaning(self, assessment: Assessment) -> int:
        with np.errstate(all="ignore"):
            return self.safeguards.leaning(self.scorer, assessment)

    def cutoff(self, tail: np.ndarray, n_scored: int) -> float:
        return self.scorer.cutoff(tail, n_scored)

    def flags(self, assessment: Assessment, cutoff: float) -> pa.Table:
        score = assessment.score
        flagged = score > cutoff
        with np.errstate(all="ignore"):
            expected, low, high = self.safeguards.ranges(self.scorer, assessment, cutoff)
            numbers = (score, self.scorer.p_values(score), expected, low, high)
        columns = [
            pa.array(flagged, mask=np.isnan(score)),
            *(pa.array(values, mask=np.isnan(values)) for values in numbers),
            self.explainer.reasons(assessment, flagged, expected, low, high),
        ]
        return pa.Table.from_arrays(columns, names=list(FLAG_COLUMNS))

    def cells(self, table: pa.Table, assessment: Assessment, cutoff: float) -> pa.Table:
        """The flagged cells, as CELL_SCHEMA. Positions count from the start of `table`."""
        rows, name = np.flatnonzero(assessment.score > cutoff), self.reader.target
        flags, column = self.flags(assessment.take(rows), cutoff), aligned(table, [name])[name]
        expected, low, high = (flags[f"outlier_{each}"].to_numpy() for each in ("expected", "low", "high"))
        y, reasons = assessment.observed[rows], flags["outlier_reason"].cast(pa.string())
        slipped = pc.equal(reasons, "power_of_ten").to_numpy()
        return cells_of(
            position=rows,
            column=pa.repeat(name, len(rows)),
            observed=observed_texts(column, rows),
            suggested=number_texts(np.where(slipped, unslipped(y, expected), expected), column.type),
            low=low,
            high=high,
            score=flags["outlier_score"],
            reason=reasons,
            alternative=pa.nulls(len(rows)),
            certain=slipped,
        )

    def cutoff_of(self, assessment: Assessment) -> float:
        """The cut-off of a table that was assessed in one piece."""
        return self.cutoff(self.tail(assessment), int(np.count_nonzero(~np.isnan(assessment.score))))

    def drivers(self, table: pa.Table, most: int = 3) -> list[list[tuple[str, float]]]:
        """For each of a few rows, the columns that move its expected value most, and by how much.

        A column's effect is the expected value, less its mean with that column taken from typical rows.
        """
        features, names, m = self.reader.encoder.encode(table), self.selected_features, self.typical.n_rows
        if len(names) > _MOST_DRIVERS:  # no single one matters, and the work grows with their square
            return [[] for _ in range(table.num_rows)]
        expected = self._predict(features)
        repeated = features.take(np.repeat(np.arange(table.num_rows), m))
        typical = self.typical.take(np.tile(np.arange(m), table.num_rows))
        effects = np.zeros((table.num_rows, len(names)))
        for j, name in enumerate(names):
            model = replace(self, scorer=self.scorer.explaining(name))
            swapped = model._predict(repeated.swapped(name, typical)).reshape(-1, m).mean(axis=1)
            effects[:, j] = (expected if model.scorer is self.scorer else model._predict(features)) - swapped
        effects = np.nan_to_num(effects)
        return [
            [(names[j], float(row[j])) for j in np.argsort(-np.abs(row))[:most] if row[j]] for row in effects
        ]

    def describe(self) -> dict[str, Any]:
        return {
            "target": self.reader.target,
            "targets": list(self.targets),
            "learner": None,
            "transform": None,
            "noise": None,
            "rounds": [],
            **self.notes,
            **self.scorer.describe(),
            "selected_features": self.selected_features,
            "left_out": self.reader.left_out,
        }
