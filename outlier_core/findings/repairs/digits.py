"""What a column's normal values say of a number: how usual its size is, and its last digit.

A wrong value from another row can be a tenth of the right one by luck. A moved decimal point also moves the
last digit: 1,250 from 125 ends in a zero, and 1.25 from 12.5 has a decimal more than the column does.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

_PLACES = np.arange(-9, 10)  # of a last digit, as powers of ten; the first stands for any finer one too
_NEARBY = 0.15  # decades on either side, over which the usualness of a size is measured
_SINGLE_NOISE, _DOUBLE_NOISE = 1e-7, 1e-13  # relative: what floats of 32 and 64 bits add to a decimal
_UNSEEN = 0.005  # the chance allowed to a size or a last digit that the normal values never have
_COMMON = 0.02  # the share of the values that makes a decimal place, or zero, the column's own


def last_place(values: np.ndarray) -> np.ndarray:
    """The power of ten of the last digit that is not zero, within what a 32-bit float keeps."""
    place = np.full(len(values), _PLACES[0])
    with np.errstate(all="ignore"):
        is_single = values.astype(np.float32) == values
        noise = np.abs(values) * np.where(is_single & (values % 1 > 0), _SINGLE_NOISE, _DOUBLE_NOISE)
        for power in _PLACES[1:].tolist():
            place[np.abs(values - np.round(values, -power)) <= noise] = power
    return place


@dataclass(frozen=True)
class Digits:
    decades: np.ndarray  # log10 of the sizes, sorted
    places: np.ndarray  # the share of values whose last digit is at each of _PLACES
    quartiles: np.ndarray  # the least value, the lower and upper quartiles, and the greatest
    has_zeros: bool  # commonly

    @classmethod
    def learn(cls, values: np.ndarray) -> Self:
        known = values[np.isfinite(values)]
        values = known[known != 0]
        counts = np.bincount(last_place(values) - _PLACES[0], minlength=len(_PLACES))
        return cls(
            np.sort(np.log10(np.abs(values))),
            counts / max(len(values), 1),
            np.percentile(known, [0, 25, 75, 100]) if len(known) else np.full(4, np.nan),
            len(known) - len(values) > _COMMON * len(known),
        )

    @property
    def spread(self) -> float:
        return self.quartiles[2] - self.quartiles[1]

    def is_in_range(self, values: np.ndarray) -> np.ndarray:
        return (self.quartiles[0] <= values) & (values <= self.quartiles[-1])

    @property
    def place(self) -> int | None:
        """The power of ten that the column is rounded to, if it is."""
        finest = int(_PLACES[np.argmax(self.places >= _COMMON)])
        return None if finest == _PLACES[0] else finest

    def density(self, values: np.ndarray) -> np.ndarray:
        """Of normal values of about this size, per decade."""
        decades = np.log10(np.abs(values))
        first, last = (np.searchsorted(self.decades, decades + side * _NEARBY) for side in (-1, 1))
        return (last - first) / max(len(self.decades), 1) / (2 * _NEARBY) + _UNSEEN

    def odds_of_exactly(self, values: np.ndarray, window: np.ndarray | float) -> np.ndarray:
        """That a true value is this very one, against any less round one in a window around it."""
        place = last_place(values)
        is_finer = 0.99 * np.broadcast_to(window, len(values))[:, None] > 10.0**_PLACES
        return self.places[place - _PLACES[0]] * 10.0**place / ((is_finer @ self.places + _UNSEEN) * window)

    def chance_of_ending(self, values: np.ndarray) -> np.ndarray:
        return self.places[last_place(values) - _PLACES[0]] + _UNSEEN
