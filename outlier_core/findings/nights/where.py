"""A part of a night: some levels of a category, a file, or a stretch of rows or of time."""

import datetime as dt
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.moments import Moment
from outlier_core.columns.text import as_levels
from outlier_core.columns.words import either
from outlier_core.sources.names import folded

_LEVELS_SHOWN = 5


@dataclass(frozen=True)
class Where:
    by: Literal["night", "level", "file", "rows", "time"] = "night"
    column: str = ""  # the category, or the time
    levels: tuple[str, ...] = ()  # or the files' names
    start: float = 0  # the first and the last position, or second
    end: float = 0

    def covers(self, table: pa.Table, positions: np.ndarray) -> np.ndarray:
        """Which of some rows of the night, at the given positions, lie in the part."""
        if self.by == "night":
            return np.ones(table.num_rows, bool)
        if self.by == "level":
            levels = pa.array(self.levels, pa.large_string())
            return pc.is_in(as_levels(table[self.column]), as_levels(levels).combine_chunks()).to_numpy()
        place = seconds(table[self.column]) if self.by == "time" else positions
        return (self.start <= place) & (place <= self.end)

    @property
    def lasting(self) -> "Where":
        """The part that means the same on another night. A stretch does not."""
        return self if self.by == "level" else Where()

    def overlaps(self, other: "Where") -> bool:
        if self.by == other.by == "level" and self.column == other.column:
            return not set(map(folded, self.levels)).isdisjoint(map(folded, other.levels))
        return True

    def __str__(self) -> str:
        if self.by == "level":
            return f"{self.column} is {self.listed}"
        if self.by == "file":
            return f"file {self.listed}"
        if self.by == "time":
            return f"{self.column} is from {_moment(self.start)} to {_moment(self.end)}"
        return self.safe

    @property
    def listed(self) -> str:
        more = len(self.levels) - _LEVELS_SHOWN
        return either([*self.levels[:_LEVELS_SHOWN], f"{more} more"] if more > 0 else self.levels)

    @property
    def safe(self) -> str:
        """With no cell values. A file's name may hold a partition's value, so it counts as one."""
        several = len(self.levels) > 1
        return {
            "night": "",
            "level": f"{len(self.levels)} levels of {self.column}"
            if several
            else f"one level of {self.column}",
            "file": f"{len(self.levels)} files" if several else "one file",
            "rows": f"rows {self.start + 1:,.0f} to {self.end + 1:,.0f}",
            "time": f"a stretch of {self.column}",
        }[self.by]


def seconds(column: pa.ChunkedArray) -> np.ndarray:
    return Moment.learn("", column).read(column)[0]


def _moment(second: float) -> str:
    return f"{dt.datetime(1970, 1, 1) + dt.timedelta(seconds=second):%Y-%m-%d %H:%M}"
