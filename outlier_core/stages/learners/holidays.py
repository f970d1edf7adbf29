"""Days that are far out in most years, such as Christmas or the last Monday of May."""

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.stages.learners.calendar import YEARLY, numbers_of, yearly_columns, years_of
from outlier_core.stages.learners.levels import LevelEffects
from outlier_core.stages.policy import SUSPECT_Z

_LEAST_YEARS = 2  # other than the row's own: one could be an error
_LEAST_SHARE = 0.4  # of the other years. A holiday may change nothing when it falls on a weekend.
_SIZE_Z = 2.0  # a holiday's usual residual counts as this many scales
_MOST_SIZE = 4.0  # of the target's spread: errors recur too, and are mostly larger


def fit_holidays(
    features: Features, errors: np.ndarray, noise: np.ndarray
) -> tuple[tuple[LevelEffects, ...], np.ndarray]:
    """A wider range for such days; and each row's added variance, by the other years alone."""
    found, held_out = [], np.zeros(len(errors))
    for name in yearly_columns(features):
        years = years_of(name, features)
        rows = np.flatnonzero(~np.isnan(years))
        years = np.unique(years[rows], return_inverse=True)[1]
        for key in ((name, part) for part in YEARLY):
            days, codes = np.unique(numbers_of(key, features)[rows], return_inverse=True)
            usual, by_others = _variances(codes, years, errors[rows], noise[rows])
            if usual.any():
                found.append(LevelEffects(key, days, np.zeros(len(days) + 1), np.r_[usual, 0], False))
                held_out[rows] += by_others[codes, years]
    return tuple(found), held_out


def _variances(
    days: np.ndarray, years: np.ndarray, errors: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(days,) from all the years, and (days, years) with each year left out."""
    shape = days.max() + 1, years.max() + 1

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(cells, values, counts.size).reshape(shape) / np.maximum(counts, 1)

    cells = np.ravel_multi_index((days, years), shape)
    counts = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
    far = np.sign(errors) * (np.abs(errors) > SUSPECT_Z * noise)
    side = np.round(mean(far))  # 1 or -1 where most of a day's rows are far out on that side
    sizes = mean(np.clip(errors, -_MOST_SIZE, _MOST_SIZE)) * np.abs(side)
    own = np.array([counts > 0, side, sizes])
    totals = own.sum(axis=2, keepdims=True)
    return _variance(*totals)[:, 0], _variance(*(totals - own))


def _variance(years: np.ndarray, far: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`far` and `sizes` are signed sums over the years."""
    recurs = np.abs(far) >= np.maximum(_LEAST_YEARS, _LEAST_SHARE * years)
    return np.where(recurs, sizes / far / _SIZE_Z, 0) ** 2
