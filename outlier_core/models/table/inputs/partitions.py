"""Groups of rows by one column: its levels, its values, or bins of them."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.features import UNSEEN, Key
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.numerics.transform import Transform

_FEW_POINTS = 80  # to compare with each of so few is quicker than a search, whose branches cannot be foreseen
_BINS = 16
_ROWS_PER_BIN = 25
_TIME_BINS = (128, 1024)  # what changes with the days and the hours has no shape that few bins could follow
_ROWS_PER_GROUP = 2.5  # with fewer, next to no row has the two peers that a verdict takes
_FEW_VALUES = 32  # as of a day of the month, a rating or a small count
_ROWS_PER_TIME_BIN = 10


@dataclass(frozen=True, eq=False)
class Partition:
    """Puts each row in one of `size` groups, or in UNSEEN: by its level, its number, or its number's bin."""

    key: Key
    size: int
    points: np.ndarray | None = None  # sorted: the numbers, or the edges of the bins. None for a category
    binned: bool = False
    has_gaps: bool = True  # its last group is that of the nulls
    is_of_measurements: bool = False  # it has a group for each of a number's many values

    @property
    def column(self) -> str:
        return self.key[0]

    @property
    def is_rough(self) -> bool:
        """Whether its groups only cut up a measurement, rather than name kinds of row."""
        return self.binned or self.is_of_measurements

    @property
    def is_of_masses(self) -> bool:
        """Whether it sets a number's common values apart, each in a bin that holds nothing else."""
        if not self.binned or self.points is None:
            return False
        return len(self.points) > 3 and bool(self.points[2] == np.nextafter(self.points[1], np.inf))

    @property
    def gap(self) -> int:
        """The code of null, or one that no row has."""
        return self.size - self.has_gaps

    @cached_property
    def _identity(self) -> Hashable:
        """The same for equal partitions, such as those that relations get from a saved model."""
        return self.key, self.binned, None if self.points is None else self.points.tobytes()

    def codes(self, rows: Rows) -> np.ndarray:
        return rows.derived(self._identity, self.key[:1], self._codes)

    def _codes(self, rows: Rows) -> np.ndarray:
        values = rows.values(self.key)
        if self.points is None:
            return values.astype(np.intp)
        if self.binned:
            codes = _count_up_to(self.points, values) - 1
            codes[codes >= len(self.points) - 1] = UNSEEN
        else:  # adding zero makes a negative zero a plain one
            places = pc.index_in(values + 0.0, pa.array(self.points + 0.0))
            codes = places.fill_null(UNSEEN).to_numpy().astype(np.intp)
        codes[np.isnan(values)] = self.gap
        return codes


def _count_up_to(points: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each value, the sorted points that are no greater."""
    if len(points) > _FEW_POINTS:
        return np.searchsorted(points, values, "right")
    return (values >= points[:, None]).sum(axis=0, dtype=np.uint8).astype(np.intp)


def at_masses(key: Key, scale: Transform) -> list[Partition]:
    """A zero or a floor often marks a kind of row: untaxed, idle, free of charge."""
    if not scale.point_masses or scale.coarse:
        return []
    masses = np.array(scale.point_masses)
    edges = np.unique(np.r_[-np.inf, masses, np.nextafter(masses, np.inf), np.inf])
    return [Partition(key, len(edges), edges, binned=True)]


def of_number(key: Key, ordered: np.ndarray, is_time: bool, n_rows: int) -> list[Partition]:
    """Those of a number with these sorted values, that a search of `n_rows` could use."""
    distinct = ordered[np.r_[True, np.diff(ordered) > 0]]
    found = []
    if len(distinct) <= max(2, min(len(ordered), n_rows) / _ROWS_PER_GROUP):
        found.append(
            Partition(
                key,
                len(distinct) + 1,
                distinct,
                is_of_measurements=not is_time and len(distinct) > _FEW_VALUES,
            )
        )
    finer = _TIME_BINS if is_time and not key[1] else ()
    for bins in (min(_BINS, len(ordered) // _ROWS_PER_BIN), *finer):
        if 2 <= bins < len(distinct) / 2 and bins <= len(ordered) / _ROWS_PER_TIME_BIN:
            inner = np.unique(ordered[np.arange(1, bins) * len(ordered) // bins])
            if ordered[0] < 0 < ordered[-1] and not is_time:  # no bin mixes the signs
                inner = np.r_[inner, 0]
            ends = (ordered[0], np.nextafter(ordered[-1], np.inf)) if bins in finer else (-np.inf, np.inf)
            edges = np.unique(np.r_[ends[0], inner, ends[1]])
            found.append(Partition(key, len(edges), edges, binned=True))
    return found
