"""Rows as every relation reads them: encoded once, with what is derived kept for the next reader."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.encoder import Category, Encoder, Number
from outlier_core.columns.features import UNSEEN, Key
from outlier_core.numerics.broken_line import broken_line
from outlier_core.numerics.transform import Transform
from outlier_core.sources.names import aligned

_FEW_POINTS = 80  # to compare with each of so few is quicker than a search, whose branches cannot be foreseen


class Rows:
    """A batch, or some rows of one, perhaps with other values tried in a few columns."""

    def __init__(self, table: pa.Table, encoder: Encoder) -> None:
        self._columns = {column.name: column for column in encoder.columns}
        self.table, self.encoder, self.n = aligned(table, list(self._columns)), encoder, table.num_rows
        self._known: dict[Hashable, Any] = {}
        self._parent: Rows | None = None
        self._within: np.ndarray | slice = np.empty(0, int)
        self._tried: dict[str, np.ndarray] = {}

    def take(self, rows: np.ndarray | slice, tried: dict[str, np.ndarray] | None = None) -> "Rows":
        """Nothing is copied until it is read. `tried` holds numbers, or a category's codes."""
        some, n = object.__new__(Rows), rows.stop - rows.start if isinstance(rows, slice) else len(rows)
        some.__dict__.update(self.__dict__, n=n, _known={}, _parent=self, _within=rows)
        some._tried = tried or {}
        return some

    def positions(self) -> np.ndarray:
        """In `table`."""
        return np.arange(self.n) if self._parent is None else self._parent.positions()[self._within]

    def values(self, key: Key) -> np.ndarray:
        """A category's codes, or numbers with NaN for sentinels."""
        if key[0] in self._tried and not key[1]:  # a date that is tried keeps its calendar
            return self._tried[key[0]]
        if key not in self._known:
            if self._parent is None:
                self._known.update(self._columns[key[0]].encode(self.table[key[0]]))
            else:
                self._known[key] = self._parent.values(key)[self._within]
        return self._known[key]

    def observed(self, name: str) -> np.ndarray:
        """`values`, with sentinels and infinities as they came."""
        column = self._columns[name]
        if name in self._tried or isinstance(column, Category):
            return self.values((name, ""))
        if name not in self._known:
            if self._parent is None:
                values = self.values((name, ""))
                if np.isnan(values).any():
                    values = replace(column, low=-np.inf, high=np.inf).encode(self.table[name])[name, ""]
                self._known[name] = values
            else:
                self._known[name] = self._parent.observed(name)[self._within]
        return self._known[name]

    def exchanged(self, first: str, second: str) -> dict[str, np.ndarray]:
        """Two columns with each other's values, to be tried, if both are numbers or both categories."""
        pair = self._columns[first], self._columns[second]
        if all(isinstance(column, Number) for column in pair):
            return {first: self.observed(second), second: self.observed(first)}
        one, other = pair
        if not (isinstance(one, Category) and isinstance(other, Category)):
            return {}
        return {first: self._as_level_of(one, other), second: self._as_level_of(other, one)}

    def _as_level_of(self, one: Category, other: Category) -> np.ndarray:
        """The other's values in the codes of the one."""
        root = self
        while root._parent is not None:
            root = root._parent
        by_level = root.kept(
            (one.name, other.name, "levels"),
            lambda _: one.encode(pa.chunked_array([other.levels]))[one.name, ""],
        )
        codes = self.values((other.name, ""))
        found, new = by_level[codes], np.flatnonzero(codes == UNSEEN)
        if len(new):
            found[new] = one.encode(self.table[other.name].take(self.positions()[new]))[one.name, ""]
        return found

    def derived(self, what: Hashable, names: Collection[str], compute: Callable[["Rows"], Any]) -> Any:
        """An array with an entry for each row, which `compute` makes of the columns `names`."""
        if what not in self._known:
            parent = self._parent
            if parent is not None and self._tried.keys().isdisjoint(names) and parent._holds(what, names):
                self._known[what] = parent.derived(what, names, compute)[self._within]
            else:
                self._known[what] = compute(self)
        return self._known[what]

    def _holds(self, what: Hashable, names: Collection[str]) -> bool:
        if what in self._known:
            return True
        inherits = self._parent is not None and self._tried.keys().isdisjoint(names)
        return inherits and self._parent is not None and self._parent._holds(what, names)

    def kept(self, what: Hashable, compute: Callable[["Rows"], Any]) -> Any:
        """Anything else that several relations need of these very rows."""
        if what not in self._known:
            self._known[what] = compute(self)
        return self._known[what]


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


@dataclass(frozen=True, eq=False)
class Term:
    """A number on a standardised scale; or its excess over a knot, its product with another, or a curve."""

    key: Key
    scale: Transform
    low: float  # on that scale, hardly any fitted row lies outside low..high
    high: float
    held: bool = False  # a date is not extrapolated: outside, it is the nearest end, and as unsure as a gap
    knot: float | None = None
    times: "Term | None" = None
    curve: np.ndarray | None = None  # (2, points)
    segment: tuple[Partition, int] | None = None  # if given, the term is the number in this group, else 0

    @property
    def is_plain(self) -> bool:
        return self.knot is None and self.times is None and self.curve is None and self.segment is None

    @property
    def keys(self) -> list[Key]:
        """Of all that it reads."""
        return [factor.key for factor in self.factors] + ([self.segment[0].key] if self.segment else [])

    @property
    def zero(self) -> float:
        """Where the number's own zero lies on its scale; for a log, where its median does."""
        return -self.scale.origin / self.scale.unit if self.scale.power == 1 and not self.held else 0.0

    @property
    def factors(self) -> tuple["Term", ...]:
        return (self, self.times) if self.times else (self,)

    def plain(self, rows: Rows) -> np.ndarray:
        """NaN where the number is missing."""
        return rows.derived((self._identity,), self.key[:1], self._plain)

    def _plain(self, rows: Rows) -> np.ndarray:
        return self.scale.modelled(rows.values(self.key))

    def filled(self, rows: Rows) -> np.ndarray:
        """`plain`, with the median for gaps."""
        return rows.derived(self._identity, self.key[:1], self._filled)

    def _filled(self, rows: Rows) -> np.ndarray:
        values = self.plain(rows)
        if np.isnan(values.sum()):
            values = np.where(np.isnan(values), 0, values)
        return np.clip(values, self.low, self.high) if self.held else values

    def values(self, rows: Rows) -> np.ndarray:
        values = self.filled(rows)
        if self.times:
            return values * self.times.filled(rows)
        if self.segment:
            return (values - self.zero) * (self.segment[0].codes(rows) == self.segment[1])
        if self.curve is not None:
            return broken_line(values, self.curve[0], self.curve[1])
        return values if self.knot is None else np.maximum(values - self.knot, 0)

    def unusual(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The rows that lie outside low..high or have a gap, and how far outside (NaN for a gap)."""
        return rows.kept((self._identity, "unusual"), self._unusual)

    @cached_property
    def _identity(self) -> str:
        return repr((self.key, self.scale.power))

    def _unusual(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        values = self.plain(rows)
        outside = np.flatnonzero(~((values >= self.low) & (values <= self.high)))
        excess = np.maximum(self.low - values[outside], values[outside] - self.high)
        return outside, np.full(len(outside), np.nan) if self.held else excess
