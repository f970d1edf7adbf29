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
    def joined(cls, pieces: Sequence["TableAssessment"]) -> "TableAssessment":
        suspects = np.concatenate([np.empty(0, SUSPECT), *(piece.suspects for piece in pieces)])
        sizes = np.array([len(piece.score) for piece in pieces], int)
        suspects["row"] += np.repeat(np.cumsum(sizes) - sizes, [len(piece.suspects) for piece in pieces])
        return cls(np.concatenate([np.empty(0), *(piece.score for piece in pieces)]), suspects)

    def take(self, rows: np.ndarray | slice) -> "TableAssessment":
        """Of distinct rows."""
        place, score = np.full(len(self.score), -1), self.score[rows]
        place[rows] = np.arange(len(score))
        suspects = self.suspects[place[self.suspects["row"]] >= 0]
        suspects["row"] = place[suspects["row"]]
        return self.of(score, suspects)

    def put(self, rows: np.ndarray, other: "TableAssessment") -> "TableAssessment":
        """With another verdict on some rows. This one is used up."""
        self.score[rows], theirs = other.score, other.suspects.copy()
        theirs["row"] = rows[theirs["row"]]
        kept = self.suspects[~np.isin(self.suspects["row"], rows)]
        return self.of(self.score, np.concatenate([kept, theirs]))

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
