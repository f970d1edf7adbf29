"""How far past its own dates a model looks. Beyond that it holds the level at which it stopped.

A date grows without end, and so would a model's uncertainty about it, until any value passed.
"""

from dataclasses import dataclass, replace

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.columns.times import DAY

_YEAR = 366 * DAY
_SEASON = "day of year"


@dataclass(frozen=True)
class Horizon:
    column: str
    span: tuple[float, float]  # the first and last fitted instants, in seconds
    reach: float  # seconds past either for which a trend is followed
    days: tuple[float, ...]  # the day of the year at those instants, if no season came round twice

    @classmethod
    def learn(cls, column: str, features: Features, linear: bool) -> "Horizon":
        """A straight trend is trusted for as long again as it was seen. A curve is not trusted at all."""
        instants = features.numbers[column, ""]
        ends = [np.nanargmin(instants), np.nanargmax(instants)]
        first, last = instants[ends].tolist()
        counts_days = last - first < _YEAR and (column, _SEASON) in features.numbers
        days = features.numbers[column, _SEASON][ends].tolist() if counts_days else []
        return cls(column, (first, last), (last - first) * linear, tuple(days))

    def apply(self, features: Features) -> Features:
        instants, (first, last) = features.numbers[self.column, ""], self.span
        before, after = instants < first, instants > last
        if not (before.any() or after.any()):
            return features
        # By whole days, which keeps the hour; and a second, so that no fitted day's own effect applies.
        excess = instants - np.clip(instants, first - self.reach, last + self.reach)
        moved = instants - np.sign(excess) * (np.ceil(np.abs(excess) / DAY) * DAY - 1)
        numbers = {(self.column, ""): moved}
        if self.days:  # within one year the day of the year is a second clock, and must not wrap around
            counted = [
                day + np.round((moved - end) / DAY) for day, end in zip(self.days, self.span, strict=True)
            ]
            season = self.column, _SEASON
            numbers[season] = np.select([before, after], counted, features.numbers[season])
        return replace(features, numbers=features.numbers | numbers)
