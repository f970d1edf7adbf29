"""Slipped decimal points: outliers that would fit if multiplied by a power of ten."""

from collections.abc import Collection
from typing import NamedTuple, Self

import numpy as np
from scipy.special import bdtrc

from outlier_core.numerics.factors import without_noise

_NEAR = 0.15  # decades: the most by which a mended value may miss the expected one
_CHANCE = 0.1  # so a lone value counts as slipped if, mended, it is within 12% of the expected one
_EXCESS = 2  # times what chance gives: then most of the values that would fit are true slips


def slip_factor(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The power of ten that is nearest to observed / expected; NaN where their signs differ."""
    return 10.0 ** np.round(np.log10(observed / expected))


def unslipped(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """With the decimal point moved to where `expected` has it, and no noise in the last bit."""
    with np.errstate(all="ignore"):
        return without_noise(observed / slip_factor(observed, expected))


class Slips(NamedTuple):
    """Arrays with one entry for each outlier."""

    decades: np.ndarray  # the nearest power of ten to observed / expected; 0 if there is none
    fits: np.ndarray  # divided by it, the value is in its accepted range
    chance: np.ndarray  # that a value anywhere in that decade would be
    miss: np.ndarray  # in decades, from the expected value to the value divided by it

    @classmethod
    def of(cls, observed: np.ndarray, expected: np.ndarray, low: np.ndarray, high: np.ndarray) -> Self:
        with np.errstate(all="ignore"):
            exact = np.log10(observed / expected)
            decades = np.round(np.nan_to_num(exact, posinf=0, neginf=0))
            mended = observed / 10**decades
            fits = (decades != 0) & (np.abs(exact - decades) < _NEAR) & (low <= mended) & (mended <= high)
            # Where the range takes in zero, any modest outlier would fit once divided by ten.
            fits &= (low * high > 0) | (np.abs(observed - expected) > 2.5 * (high - low))
            chance = np.fmin(np.abs(np.log10(high / low)), 2 * _NEAR)
        return cls(decades.astype(int), fits, chance, np.abs(exact - decades))

    def by_chance(self) -> tuple[int, ...]:
        """The decades whose outliers fit no more often than luck explains, as a tenth of the usual trade
        on holidays does."""
        usual = []
        for decade in np.unique(self.decades[self.decades != 0]).tolist():
            rows = self.decades == decade
            n, n_fit = rows.sum(), max(self.fits[rows].sum(), 1)
            chance = self.chance[rows].mean()
            if self.fits[rows].all():  # then luck would have had to come as close as they do
                chance = min(chance, 2 * self.miss[rows].max())
            if n_fit < _EXCESS * n * chance or bdtrc(n_fit - 1, n, chance) > _CHANCE:
                usual.append(decade)
        return tuple(usual)

    def besides(self, usual_decades: Collection[int]) -> np.ndarray:
        return self.fits & ~np.isin(self.decades, list(usual_decades))
