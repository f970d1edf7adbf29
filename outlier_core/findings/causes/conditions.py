"""What a rule can say of a row: a level, a range, dates, recurring dates, a file or a stretch of rows."""

import calendar
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns import words
from outlier_core.columns.text import as_levels, is_gap
from outlier_core.columns.times import DAY, HOUR
from outlier_core.columns.values import as_numbers, kind_of, wall_clock
from outlier_core.findings.causes.sample import short
from outlier_core.sources.names import aligned

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "last")
_LAST = _ORDINALS.index("last")
_LONGEST_SHOWN = 100  # letters of a level


class Rows(NamedTuple):
    table: pa.Table
    position: np.ndarray
    file: pa.Array | None = None  # of each row, where the source is a folder


def _yearly(seconds: np.ndarray) -> np.ndarray:
    """(3, rows): each day as "25 December", "the fourth Thursday of November" and "the last ...".

    The codes are 100 month + day, and 10,000 (1 + ordinal) + 100 month + weekday.
    """
    month, day, days_in_month = _month_and_day(seconds)
    weekday = 100 * month + DATE_KINDS["weekday"](seconds)
    last = np.where(day + 7 > days_in_month, 10_000 * (1 + _LAST) + weekday, np.nan)
    return np.array([100 * month + day, 10_000 * (1 + (day - 1) // 7) + weekday, last])


def _month_and_day(seconds: np.ndarray) -> np.ndarray:
    days = (np.nan_to_num(seconds) // DAY).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    first, following = months.astype(days.dtype), (months + 1).astype(days.dtype)
    parts = [months.astype(int) % 12 + 1, (days - first).astype(int) + 1, (following - first).astype(int)]
    return np.where(np.isnan(seconds), np.nan, parts)


# The kinds of condition on a column of dates, each with the number that it reads from `wall_clock`.
DATE_KINDS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "dates": lambda seconds: np.floor(seconds / DAY),
    "times": lambda seconds: seconds,
    "hours": lambda seconds: np.floor(seconds / HOUR) % 24,
    "overnight": lambda seconds: (np.floor(seconds / HOUR) + 12) % 24,  # from noon, to pass midnight
    "weekday": lambda seconds: (np.floor(seconds / DAY) + 3) % 7,  # 1970 began on a Thursday
    "monthly": lambda seconds: _month_and_day(seconds)[1],
    "months": lambda seconds: _month_and_day(seconds)[0],
    "yearly": _yearly,
}


def is_missing(values: pa.ChunkedArray) -> np.ndarray:
    """Of a column of numbers or dates, which as text may have "n/a" or a dash."""
    if kind_of(values.type) == "text":
        return is_gap(short(values))
    return values.is_null(nan_is_null=True).to_numpy()


def read(rows: Rows, kind: str, column: str | None) -> Any:
    """What a condition looks at: text for a level or a file, and else floats."""
    if column is None:
        return rows.file if kind == "file" else rows.position + 1.0
    values = aligned(rows.table, [column])[column]
    if kind == "level":
        return short(values)
    if kind == "missing":
        return is_missing(values).astype(float)
    return DATE_KINDS[kind](wall_clock(values)) if kind in DATE_KINDS else as_numbers(values)


@dataclass(frozen=True)
class Condition:
    """Holds of the rows that have one of `levels` or, with none, lie from `low` to `high`."""

    kind: str  # level, range, missing, file, rows, or one of DATE_KINDS
    column: str | None  # None for a file or rows
    levels: tuple[Any, ...] = ()
    low: float = -np.inf
    high: float = np.inf

    def covers(self, rows: Rows) -> np.ndarray:
        values = read(rows, self.kind, self.column)
        if not self.levels:
            return (values >= self.low) & (values <= self.high)
        if isinstance(values, np.ndarray):
            return np.logical_or.reduce(np.isin(np.atleast_2d(values), self.levels))
        levels = pa.array(self.levels, pa.large_string())
        if self.kind == "level":
            values, levels = as_levels(values), as_levels(levels)
        return np.asarray(pc.is_in(values, levels))

    def to_json(self) -> dict[str, Any]:
        """Dates are in ISO 8601, rows count from 1, and an open end is null."""
        about = {"kind": self.kind, "column": self.column, "text": str(self)}
        if self.levels:
            return about | {
                "levels": [level if level is None else self._name(level) for level in self.levels]
            }
        ends = {"low": self.low, "high": self.high}
        shown = self._name if self.kind in ("dates", "times", "overnight") else float
        return about | {name: shown(end) if np.isfinite(end) else None for name, end in ends.items()}

    def __str__(self) -> str:
        subject = _SUBJECTS.get(self.kind, "{} is").format(self.column)
        if self.levels:
            names = words.either([words.shorten(self._name(level), _LONGEST_SHOWN) for level in self.levels])
            return f"{subject} ({names})" if self.kind == "yearly" else f"{subject} {names}"
        if self.low == self.high:
            return f"{subject} {self._name(self.low)}"
        less, more = ("less", "more") if self.kind == "range" else ("earlier", "later")
        if np.isinf(self.low):
            return f"{subject} {self._name(self.high)} or {less}"
        if np.isinf(self.high):
            return f"{subject} {self._name(self.low)} or {more}"
        return f"{subject} {self._name(self.low)} to {self._name(self.high)}"

    def _name(self, value: Any) -> str:
        if self.kind in _NAMES:
            return _NAMES[self.kind](int(value))
        if self.kind == "range":
            return words.figure(value, 6)
        return words.MISSING if value is None else value


def _day_of_the_year(code: int) -> str:
    ordinal, month, day = code // 10_000, calendar.month_name[code // 100 % 100], code % 100
    return (
        f"the {_ORDINALS[ordinal - 1]} {calendar.day_name[day]} of {month}" if ordinal else f"{day} {month}"
    )


_SUBJECTS = {
    "file": "the file is",
    "rows": "the row is",
    "yearly": "{} is on the same dates each year",
    "hours": "the hour of {} is",
    "overnight": "the hour of {} is",
    "weekday": "{} is a",
    "monthly": "the day of the month of {} is",
    "months": "the month of {} is",
}
_NAMES: dict[str, Callable[[int], str]] = {
    "missing": lambda _: "missing",
    "rows": "{:,}".format,
    "dates": lambda day: str(np.datetime64(day, "D")),
    "times": lambda second: str(np.datetime64(second, "s")).replace("T", " "),
    "hours": str,
    "overnight": lambda hour: str((hour + 12) % 24),
    "weekday": calendar.day_name.__getitem__,
    "monthly": str,
    "months": calendar.month_name.__getitem__,
    "yearly": _day_of_the_year,
}
