"""Times of day that are stored as numbers, such as 1345."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from outlier_core.models.table.inputs.rows import Term
from outlier_core.numerics.robust import median_and_scale
from outlier_core.numerics.transform import Transform

_DAY = 1440
_LEAST_DISTINCT = 40  # by chance, so many would all end in 00 to 59 once in a billion
_LEAST_VALID = 0.97  # of the rows, and nearly so of the distinct values
_LEAST_HOURS = 6
_SLOPE_SLACK = 0.02  # a column that follows a time of day so nearly minute for minute is a span of minutes


def _is_time(y: np.ndarray) -> np.ndarray:
    return (y >= 0) & (y <= 2400) & (y % 100 < 60) & (y % 1 == 0)


@dataclass(frozen=True)
class Clock(Transform):
    """Minutes since midnight, on a circle: 2355 is ten minutes from 0005."""

    @classmethod
    def learn_if_any(cls, y: np.ndarray) -> "Clock | None":
        valid = _is_time(y)
        if valid.mean() < _LEAST_VALID:
            return None
        times = np.unique(y[valid])
        # Round amounts, such as 50 and 1200, also end in less than 60.
        if (
            len(times) < _LEAST_DISTINCT
            or len(np.unique(times % 100)) < 12
            or len(np.unique(times // 100)) < _LEAST_HOURS
        ):
            return None
        if np.mean(y % 100 >= 30) < 0.3 or np.mean(y < 100) > 0.2:  # so do small counts
            return None
        origin, unit = median_and_scale(y - 40 * (y // 100))
        return cls(1.0, 0.0, False, (), (), origin=origin, unit=unit)

    def forward(self, y: np.ndarray) -> np.ndarray:
        return (y - 40 * np.floor(np.clip(y, 0, 2400) / 100) - self.origin) / self.unit

    def inverse(self, z: np.ndarray) -> np.ndarray:
        minutes = np.round(z * self.unit + self.origin) % _DAY
        return minutes + 40 * (minutes // 60)

    def nearest(self, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        own, slack = self.forward(y), 0.5 / self.unit
        return np.clip(z, own - slack, own + slack)

    def unrounded(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return y + rng.random(len(y)) - 0.5 * (y % 100 > 0)


def period_of(scale: Transform, terms: Sequence[Term], slopes: np.ndarray) -> float:
    """A day on a relation's scale, if it gives a time of day or the span between two; else 0."""
    if isinstance(scale, Clock):
        return _DAY / scale.unit
    for term, slope in zip(terms, slopes, strict=True):
        is_time = isinstance(term.scale, Clock) and term.is_plain
        if is_time and scale.power == 1 and abs(abs(slope) * scale.unit / term.scale.unit - 1) < _SLOPE_SLACK:
            return _DAY / scale.unit
    return 0.0


def on_the_same_day(center: np.ndarray, z: np.ndarray, period: float) -> np.ndarray:
    """The prediction, moved by a day either way if that brings it nearer."""
    if not period:
        return center
    return center + period * np.clip(np.round(np.nan_to_num(z - center) / period), -1, 1)
