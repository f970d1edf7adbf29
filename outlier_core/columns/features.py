"""Encoded features: what every learner sees."""

from dataclasses import dataclass

import numpy as np

from outlier_core.numerics.robust import thinned

# (input column, part). The part is "" but for the pieces of a timestamp, such as "hour".
Key = tuple[str, str]

UNSEEN = -1


@dataclass(frozen=True)
class Features:
    """Columns by key, in the order of their names, so that the input's column order never matters."""

    n_rows: int
    numbers: dict[Key, np.ndarray]  # float64; NaN where missing, infinite or a sentinel
    codes: dict[Key, np.ndarray]  # int32 level, or UNSEEN. Null is a level like any other.
    n_levels: dict[Key, int]

    def take(self, rows: np.ndarray | slice) -> "Features":
        positions = np.arange(self.n_rows)[rows]
        if not isinstance(rows, slice):
            rows = positions
        return Features(
            len(positions),
            {key: values[rows] for key, values in self.numbers.items()},
            {key: values[rows] for key, values in self.codes.items()},
            self.n_levels,
        )

    def thinned(self, most: int) -> "Features":
        return self.take(thinned(np.arange(self.n_rows), most))

    def columns(self) -> set[str]:
        return {name for name, _ in (*self.numbers, *self.codes)}

    def dates(self) -> set[str]:
        return {name for name, part in self.numbers if part}

    def only(self, names: set[str]) -> "Features":
        return Features(
            self.n_rows,
            {key: values for key, values in self.numbers.items() if key[0] in names},
            {key: values for key, values in self.codes.items() if key[0] in names},
            {key: count for key, count in self.n_levels.items() if key[0] in names},
        )

    def swapped(self, name: str, other: "Features") -> "Features":
        """With one input column taken from `other`."""
        other = other.only({name})
        return Features(self.n_rows, self.numbers | other.numbers, self.codes | other.codes, self.n_levels)
