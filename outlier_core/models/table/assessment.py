"""What is known of a table's rows and cells before the cut-off is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

SUSPECT = np.dtype(
    [
        ("row", np.int64),
        ("column", np.int32),  # a place in the model's `checked`
        ("score", np.float64),
        ("suggested", np.float64),  # a number, or a category's code; NaN if there is none
        ("relation", np.int32),  # that gave `center` and `spread`, or -1
        ("center", np.float64),
        ("spread", np.float64),
        ("evidence", np.float64),  # of that relation alone
        ("reason", np.int8),  # a place in REASONS
        ("alternative", np.int32),  # the other column that may be the wrong one, or -1
        ("certain", np.bool_),  # of the suggested value
    ]
)
_STORED = [name for name in SUSPECT.names or () if name != "row"]


class TableAssessment(NamedTuple):
    score: np.ndarray  # of each row's worst cell; NaN where no cell could be judged
    suspects: np.ndarray  # SUSPECT: the cells that some cut-off would flag, by row and then worst first

    @classmethod
    def of(cls, score: np.ndarray, suspects: np.ndarray) -> "TableAssessment":
        return cls(score, suspects[np.lexsort((suspects["column"], -suspects["score"], suspects["row"]))])

    @classmethod
    def placed(cls, n: int, pieces: Sequence[tuple[np.ndarray, "TableAssessment"]]) -> "TableAssessment":
        """Of n rows, from pieces and the places of their rows."""
        score, suspects = np.full(n, np.nan), [np.empty(0, SUSPECT)]
        for rows, piece in pieces:
            score[rows] = piece.score
            suspects.append(piece.suspects.copy())
            suspects[-1]["row"] = rows[piece.suspects["row"]]
        return cls.of(score, np.concatenate(suspects))

    def between(self, start: int, stop: int) -> "TableAssessment":
        suspects = self.suspects[slice(*np.searchsorted(self.suspects["row"], [start, stop]))].copy()
        suspects["row"] -= start
        return TableAssessment(self.score[start:stop], suspects)

    def take(self, rows: np.ndarray) -> "TableAssessment":
        """Of distinct rows."""
        place = np.full(len(self.score), -1)
        place[rows] = np.arange(len(rows))
        suspects = self.suspects.copy()
        suspects["row"] = place[suspects["row"]]
        return self.of(self.score[rows], suspects[suspects["row"] >= 0])

    def to_arrow(self) -> pa.Table:
        offsets = np.r_[0, np.cumsum(np.bincount(self.suspects["row"], minlength=len(self.score)))]
        cells = pa.StructArray.from_arrays(
            [pa.array(self.suspects[name].copy()) for name in _STORED], _STORED
        )
        return pa.table(
            {"score": self.score, "suspects": pa.ListArray.from_arrays(offsets.astype(np.int32), cells)}
        )

    @classmethod
    def from_arrow(cls, table: pa.Table) -> "TableAssessment":
        lists = table["suspects"].combine_chunks()
        cells = lists.flatten()
        suspects = np.empty(len(cells), SUSPECT)
        suspects["row"] = np.repeat(np.arange(len(lists)), lists.value_lengths().to_numpy())
        for name in _STORED:
            suspects[name] = cells.field(name).to_numpy(zero_copy_only=False)
        return cls(table["score"].to_numpy(), suspects)
