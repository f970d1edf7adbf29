"""Rows as every relation reads them: encoded once, with what is derived kept for the next reader."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from outlier_core.columns.encoder import Category, Encoder, Number
from outlier_core.columns.features import UNSEEN, Key
from outlier_core.sources.names import aligned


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
