"""The nights' samples as one set of arrays, oldest first and tonight last."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from outlier_core.columns.text import as_text, canonical, distinct
from outlier_core.columns.times import DAY
from outlier_core.findings.nights.night import Night
from outlier_core.numerics.robust import median

LEAST_ROWS = 8  # of a part that can be judged,
_LARGE_PART = 0.25  # or so much of a small night
_FURTHEST_DAY = 100_000  # from 1970, well within what a date can hold


@dataclass(frozen=True)
class Levels:
    """A category: a code for each row, -1 where it is missing."""

    column: str
    codes: np.ndarray
    names: pa.Array

    @classmethod
    def of(cls, name: str, column: pa.ChunkedArray) -> "Levels":
        spellings, places = distinct(column)
        codes = canonical(spellings).dictionary_encode().indices.fill_null(-1).to_numpy().astype(np.intp)
        levels, firsts = np.unique(codes, return_index=True)
        return cls(name, codes[places], as_text(spellings).take(firsts[levels >= 0]))

    @classmethod
    def of_numbers(cls, name: str, numbers: np.ndarray) -> "Levels":
        """Faster, where the names are never shown."""
        encoded = pa.array(numbers, from_pandas=True).dictionary_encode()
        return cls(name, encoded.indices.fill_null(-1).to_numpy().astype(np.intp), encoded.dictionary)

    @property
    def size(self) -> int:
        return len(self.names)


@dataclass(frozen=True)
class Stack:
    nights: tuple[Night, ...]
    table: pa.Table
    night: np.ndarray  # each row's, from 0
    numbers: dict[str, np.ndarray] = field(default_factory=dict)
    categories: dict[str, Levels] = field(default_factory=dict)
    codes: dict[str, Levels] = field(default_factory=dict)  # whole numbers with few values, as levels too
    keys: dict[str, Levels] = field(default_factory=dict)  # those with more, which recur as an item's does
    times: dict[str, np.ndarray] = field(default_factory=dict)  # in seconds
    gaps: dict[str, np.ndarray] = field(default_factory=dict)  # the missing rows of each column that has any
    known: dict[str, np.ndarray] = field(default_factory=dict)  # the rows to go by, where not all are

    @cached_property
    def starts(self) -> np.ndarray:
        return np.searchsorted(self.night, np.arange(len(self.nights)))

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts, append=len(self.night))

    @cached_property
    def least_rows(self) -> int:
        """Of a part of tonight: fewer wrong rows are single flags, not an incident."""
        return int(np.clip(_LARGE_PART * self.sizes[-1], LEAST_ROWS / 2, LEAST_ROWS))

    @cached_property
    def weights(self) -> np.ndarray:
        """How many of its night's rows each row of a sample stands for."""
        return np.array([night.n_rows for night in self.nights]) / self.sizes

    @cached_property
    def tonight(self) -> slice:
        return slice(int(self.starts[-1]), len(self.night))

    @cached_property
    def positions(self) -> np.ndarray:
        return np.concatenate([night.positions for night in self.nights])

    @cached_property
    def dates(self) -> list[dt.date | None]:
        """As given; or else by a time column that moves on from night to night."""
        given = [night.date for night in self.nights]
        if all(given):
            return given
        for days in self.days.values():
            moves_on = (np.diff(days[:-1]) > 0).all() and days[-1] >= days[-2]
            if moves_on and (np.abs(days) < _FURTHEST_DAY).all():
                return [dt.date(1970, 1, 1) + dt.timedelta(day) for day in days]
        return given

    @cached_property
    def days(self) -> dict[str, np.ndarray]:
        """Each night's middle day, by each time column that mostly moves on from night to night."""
        found = {}
        for name, times in self.times.items():
            parts = [part[np.isfinite(part)] for part in np.split(times, self.starts[1:])]
            days = np.array([median(part) // DAY if len(part) else np.nan for part in parts])
            if 2 * np.sum(np.diff(days) > 0) > len(days) - 1:
                found[name] = days
        return found

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.numbers, *self.categories, *self.times, *self.gaps]))

    def forgetting(self, names: Sequence[str], rows: np.ndarray) -> "Stack":
        """With some rows of the named columns no longer to go by."""
        known = {name: self.usable(name).copy() for name in names}
        for usable in known.values():
            usable[rows] = False
        return replace(self, known=self.known | known)

    def usable(self, name: str) -> np.ndarray:
        return self.known.get(name, np.ones(len(self.night), bool))
