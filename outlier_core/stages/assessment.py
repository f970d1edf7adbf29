"""What is known of each row before the table's cut-off is."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

NUMBER_REASONS = {
    "too_high": "The value is far above what the other columns predict.",
    "too_low": "The value is far below what the other columns predict.",
    "power_of_ten": "The value would fit if its decimal point were moved.",
    "placeholder": "The value looks like a stand-in for a missing one, such as 0 or -9999.",
    "far_features": "The value does not fit, and the row's other columns are far from the rest too.",
    "missing_target": "The row has no target value, so it was not scored.",
}
REASONS = NUMBER_REASONS | {  # the model of many columns has these too
    "mismatch": "The value does not go with the row's other columns.",
    "misspelling": "The value is rare, and a slip of the keyboard away from a common one.",
    "swapped": "This value and another of the row would fit in each other's columns.",
    "incident": "The row is one of an incident's: the same thing is wrong with many.",
    "accepted": "The row would be flagged, but a person has accepted it as true.",
}


class Assessment(NamedTuple):
    """Arrays with one entry for each row."""

    observed: np.ndarray  # the target; NaN where missing
    center: np.ndarray  # the prediction, on the scorer's own scale; NaN where it makes none
    spread: np.ndarray  # the size of a good row's residual, on the same scale
    score: np.ndarray  # larger is more suspect; NaN where unscored
    part: np.ndarray  # int32: which of a grouped model's scorers took the row
    far: np.ndarray  # bool: a suspect row whose features lie far from the normal rows'

    @classmethod
    def of(
        cls, observed: np.ndarray, center: np.ndarray, spread: np.ndarray | float, score: np.ndarray
    ) -> Self:
        n = len(observed)
        return cls(
            np.array(observed),
            center,
            np.broadcast_to(spread, n).astype(float),
            np.where(np.isnan(observed), np.nan, score),
            np.zeros(n, np.int32),
            np.zeros(n, bool),
        )

    @classmethod
    def joined(cls, pieces: Sequence["Assessment"]) -> Self:
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))

    def to_arrow(self) -> pa.Table:
        return pa.table(self._asdict())

    def take(self, rows: np.ndarray | slice) -> "Assessment":
        return Assessment(*(field[rows] for field in self))

    def put(self, rows: np.ndarray, other: "Assessment") -> Self:
        """In place."""
        for field, values in zip(self, other, strict=True):
            field[rows] = values
        return self
