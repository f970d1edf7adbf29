"""What a column's normal values say of a number: how usual its size is, and its last digit.

A wrong value from another row can be a tenth of the right one by luck. A moved decimal point also moves the
last digit: 1,250 from 125 ends in a zero, and 1.25 from 12.5 has a decimal more than the column does.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

_PLACES = np.arange(-9, 10)  # of a last digit, as powers of ten; the first stands for any finer one too
_NEARBY = 0.15  # decades on either side, over which the usualness of a size is measured
_UNSEEN = 0.005  # the chance allowed to a size or a last digit that the normal values never have
_FINEST_SHARE = 0.02  # of the values must reach a decimal place for it to be the column's


def last_place(values: np.ndarray) -> np.ndarray:
    """The power of ten of the last digit that is not zero, within what a 32-bit float keeps."""
    place = np.full(len(values), _PLACES[0])
    with np.errstate(all="ignore"):
        is_single = values.astype(np.float32) == values
        noise = np.abs(values) * np.where(is_single & (values % 1 > 0), 1e-7, 1e-13)
        for power in _PLACES[1:].tolist():
            place[np.abs(values - np.round(values, -power)) <= noise] = power
    return place


def without_noise(values: np.ndarray) -> np.ndarray:
    """To 14 digits: dividing by ten leaves noise in the last bits."""
    return np.array([float(f"{value:.14g}") for value in values.tolist()])


@dataclass(frozen=True)
class Digits:
    decades: np.ndarray  # log10 of the sizes, sorted
    places: np.ndarray  # the share of values whose last digit is at each of _PLACES
    spread: float  # the interquartile range

    @classmethod
    def learn(cls, values: np.ndarray) -> Self:
        values = values[np.isfinite(values) & (values != 0)]
        counts = np.bincount(last_place(values) - _PLACES[0], minlength=len(_PLACES))
        spread = float(np.ptp(np.percentile(values, [25, 75]))) if len(values) else np.nan
        return cls(np.sort(np.log10(np.abs(values))), counts / max(len(values), 1), spread)

    @property
    def place(self) -> int | None:
        """The power of ten that the column is rounded to, if it is."""
        finest = int(_PLACES[np.argmax(self.places >= _FINEST_SHARE)])
        return None if finest == _PLACES[0] else finest

    def density(self, values: np.ndarray) -> np.ndarray:
        """Of normal values of about this size, per decade."""
        decades = np.log10(np.abs(values))
        first, last = (np.searchsorted(self.decades, decades + side * _NEARBY) for side in (-1, 1))
        return (last - first) / max(len(self.decades), 1) / (2 * _NEARBY) + _UNSEEN

    def chance_of_ending(self, values: np.ndarray) -> np.ndarray:
        return self.places[last_place(values) - _PLACES[0]] + _UNSEEN
