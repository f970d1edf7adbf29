"""Times of day that are stored as numbers, such as 1345."""

from dataclasses import dataclass

import numpy as np

from outlier_core.numerics.robust import median_and_scale
from outlier_core.numerics.transform import Transform

MINUTES_A_DAY = 1440
_LEAST_DISTINCT = 40  # by chance, so many would all end in 00 to 59 once in a billion
_LEAST_VALID = 0.97  # of the rows, and nearly so of the distinct values
_LEAST_HOURS, _LEAST_MINUTES = 6, 12  # distinct: round amounts, such as 50 and 1200, also end in less than 60
_LEAST_LATE_HALF, _MOST_FIRST_HOUR = 0.3, 0.2  # of the rows: so do small counts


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
        minutes, hours = (len(np.unique(part)) for part in (times % 100, times // 100))
        if len(times) < _LEAST_DISTINCT or minutes < _LEAST_MINUTES or hours < _LEAST_HOURS:
            return None
        if np.mean(y % 100 >= 30) < _LEAST_LATE_HALF or np.mean(y < 100) > _MOST_FIRST_HOUR:
            return None
        origin, unit = median_and_scale(y - 40 * (y // 100))
        return cls(1.0, 0.0, False, (), (), origin=origin, unit=unit)

    def forward(self, y: np.ndarray) -> np.ndarray:
        return (y - 40 * np.floor(np.clip(y, 0, 2400) / 100) - self.origin) / self.unit

    def inverse(self, z: np.ndarray) -> np.ndarray:
        minutes = np.round(z * self.unit + self.origin) % MINUTES_A_DAY
        return minutes + 40 * (minutes // 60)

    def nearest(self, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        own, slack = self.forward(y), 0.5 / self.unit
        return np.clip(z, own - slack, own + slack)

    def unrounded(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return y + rng.random(len(y)) - 0.5 * (y % 100 > 0)


def on_the_same_day(center: np.ndarray, z: np.ndarray, period: float) -> np.ndarray:
    """The prediction, moved by a day either way if that brings it nearer."""
    if not period:
        return center
    return center + period * np.clip(np.round(np.nan_to_num(z - center) / period), -1, 1)
