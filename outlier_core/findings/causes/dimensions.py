"""Each way to cut the sampled rows, as bins over which the search only has to count."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from outlier_core.columns.encoder import Category
from outlier_core.columns.text import distinct
from outlier_core.columns.times import DAY
from outlier_core.columns.values import holds_numbers, holds_times, kind_of, wall_clock
from outlier_core.findings.causes.conditions import DATE_KINDS, Condition, Rows, read

# How many levels one condition may list and still be short. Holidays are many.
_MOST_LEVELS = {"level": 3, "file": 3, "weekday": 3, "missing": 1, "yearly": 12}
_MOST_CODES = (
    100  # whole numbers with up to this many values may be codes, such as tills, which have no order
)
# A date recurs only in a table that spans its period about twice.
_PERIOD_DAYS = {"hours": 1, "overnight": 1, "weekday": 7, "monthly": 30, "months": 365, "yearly": 365}
_LEAST_PERIODS = 1.9
_STAND_INS = 0.001  # of the dates at either end may be such as 9999-12-31, and are no part of the span
# In nats. Where a column and the rows' order say the same, the column tells more. Each date of the year
# pays for having been given the likeliest of its names.
_HANDICAPS = {"rows": 4.0, "times": 1.0, "overnight": 1.0, "yearly": 2.5}


@dataclass(frozen=True)
class Dimension:
    kind: str
    column: str | None
    bins: np.ndarray  # of each row; the last bin, len(values), takes the rows that no condition may name
    values: Any  # the level or number of each bin
    most_levels: int = 0  # 0 if the bins are in order, and a condition is a range of them

    @property
    def handicap(self) -> float:
        return _HANDICAPS.get(self.kind, 0.0)

    def condition(self, chosen: np.ndarray, within: np.ndarray) -> Condition:
        """A range is left open at an end that none of the rows `within` lies beyond."""
        if self.most_levels:
            return Condition(self.kind, self.column, tuple(self.values[int(i)] for i in np.sort(chosen)))
        low, high = self.values[chosen[[0, -1]]].tolist()
        if low < high and self.kind in ("range", "dates", "times"):
            bins = self.bins[within & (self.bins < len(self.values))]
            if bins.max() <= chosen[-1]:
                high = np.inf
            elif bins.min() >= chosen[0]:
                low = -np.inf
        return Condition(self.kind, self.column, low=low, high=high)


def dimensions(rows: Rows, flagged: np.ndarray) -> list[Dimension]:
    found = [each for name in rows.table.column_names for each in _of_column(rows, name, flagged)]
    if rows.file is not None:
        found.append(_of_levels("file", None, *distinct(rows.file)))
    found.append(_of_numbers("rows", None, read(rows, "rows", None), flagged))
    return [each for each in found if np.ptp(each.bins)]


def _of_column(rows: Rows, name: str, flagged: np.ndarray) -> Iterator[Dimension]:
    column = rows.table[name]
    kind = kind_of(column.type)
    if holds_times(column):
        yield from _of_times(name, wall_clock(column), flagged)
    elif (kind == "text" and not holds_numbers(column)) or pa.types.is_boolean(column.type):
        yield _of_category(name, column)
        return
    else:
        yield _of_numbers("range", name, read(rows, "range", name), flagged)
        if pa.types.is_integer(column.type) and 2 < len(column.unique()) <= _MOST_CODES:
            yield _of_category(name, column)
    yield Dimension("missing", name, 1 - read(rows, "missing", name).astype(np.intp), [1.0], most_levels=1)


def _of_times(name: str, seconds: np.ndarray, flagged: np.ndarray) -> Iterator[Dimension]:
    known = seconds[~np.isnan(seconds)]
    if not len(known):
        return
    days = np.ptp(np.quantile(known, [_STAND_INS, 1 - _STAND_INS])) / DAY + 1
    for kind, part in DATE_KINDS.items():
        if kind in ("times", "hours", "overnight") and not (known % DAY).any():
            continue
        if days >= _LEAST_PERIODS * _PERIOD_DAYS.get(kind, 0):
            values = _likeliest(part(seconds), flagged) if kind == "yearly" else part(seconds)
            yield _of_numbers(kind, name, values, flagged)


def _likeliest(names: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """Of the several names of each day, the one under which most flags gather."""
    codes = np.nan_to_num(names).astype(np.intp)
    n_flags = np.bincount(codes[:, flagged].ravel(), minlength=codes.max() + 1)
    n_flags[0] = -1
    return names[n_flags[codes].argmax(axis=0), np.arange(names.shape[1])]


def _of_category(name: str, column: pa.ChunkedArray) -> Dimension:
    category = Category.learn(name, column)  # one level, however it is spelled
    return _of_levels("level", name, category.levels, category.encode(column)[name, ""])


def _of_levels(kind: str, column: str | None, levels: pa.Array, bins: np.ndarray) -> Dimension:
    return Dimension(kind, column, bins.astype(np.intp), _Levels(levels), _MOST_LEVELS[kind])


@dataclass(frozen=True)
class _Levels:
    """Only the few chosen levels ever become Python strings."""

    levels: pa.Array

    def __len__(self) -> int:
        return len(self.levels)

    def __getitem__(self, index: int) -> str | None:
        return self.levels[index].as_py()


def _of_numbers(kind: str, column: str | None, values: np.ndarray, flagged: np.ndarray) -> Dimension:
    """The best range starts and ends at flagged rows, so the values between two of those share a bin."""
    known = np.isfinite(values)
    if kind in _MOST_LEVELS:
        levels = np.unique(values[known])
        return Dimension(kind, column, np.searchsorted(levels, values), levels.tolist(), _MOST_LEVELS[kind])
    edges = np.unique(values[flagged & known])
    above = np.searchsorted(edges, values)
    is_edge = np.append(edges, np.nan)[above] == values
    bins = np.where(known, 2 * above + is_edge, 2 * len(edges) + 1)  # an odd bin holds one flagged value
    of_bin = np.full(2 * len(edges) + 1, np.nan)
    of_bin[1::2] = edges
    return Dimension(kind, column, bins, of_bin)
