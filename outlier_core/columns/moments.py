"""A column of dates or times, as the instant and its place in the calendar."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.features import Key
from outlier_core.columns.text import Column, decoded
from outlier_core.columns.times import AMBIGUOUS_DATES, DAY, HOUR, parse_times
from outlier_core.columns.values import as_numbers, kind_of
from outlier_core.errors import InputError


def _day_of_month(stamps: pa.ChunkedArray) -> pa.ChunkedArray:
    """The last is always 31, so that the ends of months are alike."""
    tomorrow = pc.day(pc.add(stamps, pa.scalar(DAY, pa.duration("s"))))
    return pc.if_else(pc.equal(tomorrow, 1), 31, pc.day(stamps))


CALENDAR = {
    "hour": pc.hour,
    "weekday": pc.day_of_week,
    "day of year": pc.day_of_year,
    "day of month": _day_of_month,
}

_YEAR = 365.2425 * DAY
_NEVER = (1678 - 1970) * _YEAR, (2200 - 1970) * _YEAR  # the ends of timestamp types lie outside
_NEW_YEAR = 4 * DAY  # 1899-12-30 to 1970-01-01 are this near one, in any zone and wherever leap days fall
_CLEARANCE = 10 * _YEAR  # between a stand-in and the real dates
_SUMMER_TIME = HOUR


@dataclass(frozen=True)
class Moment:
    name: str
    parts: tuple[str, ...]  # of CALENDAR
    zone: str = ""  # whose calendar that is; empty for the column's own
    order: str = ""  # of day and month, if the column was text that showed it
    low: float = -np.inf  # stand-ins such as 9999-12-31 count as missing only outside low..high
    high: float = np.inf
    text_step: float = 0.0  # seconds to which times in text are rounded down; 0 for none

    @classmethod
    def learn(cls, name: str, column: Column) -> "Moment":
        """With every part of the calendar."""
        column = decoded(column)
        moment = cls(name, tuple(CALENDAR), zone=getattr(column.type, "tz", None) or "")
        if kind_of(column.type) == "text":
            times = parse_times(column)
            moment = replace(moment, zone=_commonest_zone(times.offset), order=times.order)
        seconds = moment.read(column)[0]
        real = seconds[np.isfinite(seconds) & ~_could_stand_in(seconds)]
        if not len(real):  # a yearly series
            real = seconds[(seconds > _NEVER[0]) & (seconds < _NEVER[1])]
        low, high = (real.min() - _CLEARANCE, real.max() + _CLEARANCE) if len(real) else _NEVER
        return replace(moment, low=float(low), high=float(high))

    def encode(self, column: Column) -> dict[Key, np.ndarray]:
        seconds, stamps = self.read(column)
        parts = {(self.name, part): as_numbers(CALENDAR[part](stamps)) for part in self.parts}
        return {(self.name, ""): seconds, **parts}

    def read(self, column: Column) -> tuple[np.ndarray, pa.Array]:
        """Seconds since 1970, and timestamps whose calendar is the fit's."""
        column = decoded(column)
        if kind_of(column.type) in ("text", "number"):
            seconds, clock = self._parse(column)
            zone = None
        else:
            seconds = clock = as_numbers(column)
            own_zone = getattr(column.type, "tz", None)
            zone = own_zone and (self.zone or own_zone)
        missing = np.isnan(seconds)
        if (outside := (seconds < self.low) | (seconds > self.high)).any():
            missing |= outside & _could_stand_in(seconds)
            seconds = np.where(missing, np.nan, seconds)
        return seconds, _stamps(clock, missing, zone)

    def _parse(self, text: Column) -> tuple[np.ndarray, np.ndarray]:
        """The instants, and what a clock in the fit's zone showed at each."""
        clock, offset, _, ambiguous, _ = parse_times(text, self.order)
        if ambiguous > np.count_nonzero(~np.isnan(clock)):
            raise InputError(f"Column {self.name!r} holds {AMBIGUOUS_DATES}. Write them as YYYY-MM-DD.")
        if self.text_step:
            clock = clock - clock % self.text_step
        if not self.zone:
            return clock, clock
        unzoned = np.isnan(offset)
        instants = clock - np.nan_to_num(offset)
        local = pc.local_timestamp(_stamps(instants, np.isnan(instants), self.zone))
        ahead = as_numbers(local) - np.floor(instants)
        as_written = unzoned
        if self.zone[0] in "+-":  # all that text says of its zone, and an hour out for half the year
            as_written = unzoned | ((np.abs(offset - ahead) == _SUMMER_TIME) & (offset != 0))
        return np.where(unzoned, clock - ahead, instants), np.where(as_written, clock, instants + ahead)


def _stamps(seconds: np.ndarray, missing: np.ndarray, zone: str | None) -> pa.Array:
    whole = np.floor(np.where(missing, 0, seconds)).astype(np.int64)
    return pa.array(whole, pa.timestamp("s", zone), mask=missing)


def _could_stand_in(seconds: np.ndarray) -> np.ndarray:
    """For "never" and "unknown", people take the end of a type's range, or the turn of a distant year."""
    from_new_year = np.abs(seconds - np.round(seconds / _YEAR) * _YEAR)
    return (seconds < _NEVER[0]) | (seconds > _NEVER[1]) | (from_new_year < _NEW_YEAR)


def _commonest_zone(offsets: np.ndarray) -> str:
    values, counts = np.unique(offsets[np.abs(offsets) < DAY], return_counts=True)
    if not len(values):
        return ""
    offset = int(values[counts.argmax()])
    hours, minutes = divmod(abs(offset) // 60, 60)
    return f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}" if offset else "UTC"
