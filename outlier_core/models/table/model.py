"""A fitted model of many columns, or of a label: Arrow rows in, flags and wrong cells out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from outlier_core.columns.encoder import Encoder
from outlier_core.models.cells import CELL_SCHEMA
from outlier_core.models.safeguards import Tally
from outlier_core.models.table import cutoff, scoring, sight
from outlier_core.models.table.assessment import TableAssessment
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.labels.classifier import Classifier
from outlier_core.models.table.network import Network
from outlier_core.models.table.numbers.relation import NumberRelation
from outlier_core.models.table.outputs import cell_table, flag_table
from outlier_core.numerics.cutoff import tail

_CELLS_AT_ONCE = 8_000_000  # bounds the memory
_LEAST_ROWS_AT_ONCE = 4096  # and this the share of the time that goes on calls


@dataclass(frozen=True)
class TableModel:
    encoder: Encoder
    kinds: dict[str, str]  # of every column that it reads, in the input's order
    left_out: dict[str, str]  # column -> why it is not checked
    targets: tuple[str, ...]  # the columns whose cells can be flagged
    network: Network
    sensitivity: float
    usual_gaps: dict[tuple[str, str], float]
    notes: dict[str, Any]

    @property
    def columns(self) -> list[str]:
        return list(self.kinds)

    @property
    def selected_features(self) -> list[str]:
        selected = {name for relation in self.network.relations for name in relation.predictors()}
        return [name for name in self.kinds if name in selected]

    def check(self, schema: pa.Schema) -> None:
        self.encoder.check(self.kinds, schema)

    def assess(self, table: pa.Table) -> TableAssessment:
        """Judge rows as new ones."""
        step = max(_CELLS_AT_ONCE // len(self.kinds), _LEAST_ROWS_AT_ONCE)
        pieces = (Rows(table.slice(at, step), self.encoder) for at in range(0, table.num_rows, step))
        with np.errstate(all="ignore"):
            return TableAssessment.joined([scoring.assess_new(self.network, self.targets, p) for p in pieces])

    def assessment_from(self, table: pa.Table) -> TableAssessment:
        return TableAssessment.from_arrow(table)

    def expected(self, table: pa.Table, column: str) -> np.ndarray | None:
        """Each row's expected value in a numeric column; None for any other."""
        rows, expected = Rows(table, self.encoder), None
        for relation in reversed(self.network.relations):
            if relation.target == column and isinstance(relation, NumberRelation):
                with np.errstate(all="ignore"):
                    reading = relation.read(rows)
                    values = relation.expected(reading.center) * relation.sign(rows)
                expected = values if expected is None else np.where(reading.blind, expected, values)
        return expected

    def tail(self, assessment: TableAssessment) -> np.ndarray:
        return tail(assessment.suspects["score"])

    def tally(self, table: pa.Table, assessment: TableAssessment) -> Tally:
        """What tells whether the model could see these new rows: see `validation.sight`."""
        rows = Rows(table, self.encoder)
        with np.errstate(all="ignore"):
            tally = sight.tally(rows, ~np.isnan(assessment.score))
            tally.update(sight.leaning(self.network, self.targets, rows, assessment.suspects))
        return tally

    def cutoff(self, tail: np.ndarray, n_scored: int) -> float:
        flips = [each.flips for each in self.network.relations if isinstance(each, Classifier)]
        return cutoff.cutoff(tail, n_scored, self.sensitivity, sum(flips) if len(self.targets) == 1 else 0)

    def cutoff_of(self, assessment: TableAssessment) -> float:
        """The cut-off of a table that was assessed in one piece."""
        return self.cutoff(self.tail(assessment), int(np.count_nonzero(~np.isnan(assessment.score))))

    def flags(self, assessment: TableAssessment, cutoff: float) -> pa.Table:
        return flag_table(self.network, assessment, cutoff)

    def cells(self, table: pa.Table, assessment: TableAssessment, cutoff: float) -> pa.Table:
        """The flagged cells, as CELL_SCHEMA. Positions count from the start of `table`."""
        flagged = assessment.suspects[assessment.suspects["score"] > cutoff]
        if not len(flagged):
            return CELL_SCHEMA.empty_table()
        return cell_table(self.network, Rows(table, self.encoder), flagged, cutoff)

    def describe(self) -> dict[str, Any]:
        columns, network = {}, self.network
        for name, own in zip(network.checked, network.own, strict=True):
            relations = [network.relations[j] for j in own]
            used = [relation for relation in relations if not relation.backup]
            columns[name] = {
                "kind": network.kinds[name],
                "checked_by": list(dict.fromkeys(relation.describe() for relation in used))
                or ["other columns' models"],
                "predictors": sorted({other for relation in used for other in relation.predictors()}),
            }
        return {
            "target": self.targets[0] if len(self.targets) == 1 else None,
            "targets": list(self.targets),
            **self.notes,
            "columns": {name: columns[name] for name in self.targets},
            "selected_features": self.selected_features,
            "left_out": self.left_out,
        }
