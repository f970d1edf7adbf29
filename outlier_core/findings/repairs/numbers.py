"""The mends of one numeric column's flagged cells. Each is NaN where it is not near certain."""

from typing import NamedTuple

import numpy as np

from outlier_core.findings.repairs.digits import Digits, last_place
from outlier_core.numerics.factors import without_noise
from outlier_core.numerics.slips import slip_factor

_LEAST_ODDS = 20  # for a slipped decimal point, against a wrong value that only looks like one
_SLIP_PRIOR = 0.5  # a slip by a given power of ten, against an error of any other kind
_RANGE_IN_USE = 0.4  # true values keep to this middle part of the accepted range
_RULE_STEPS = 2  # of the column's rounding: an accepted range this narrow holds one value, or two
_UNROUNDED_WIDTH = 1e-6  # of the value: the same, in a column that is not rounded
_MOST_DECADES = 2  # that an accepted range counts for, as one that takes in zero does
# A rule that is missed by less may have true exceptions, such as a part that is not in the table.
_SMALL_BREAK, _SMALL_SHARE = 0.6, 0.25  # of the interquartile range, and of the value


class Suspects(NamedTuple):
    observed: np.ndarray
    suggested: np.ndarray
    low: np.ndarray
    high: np.ndarray


def by_rule(cells: Suspects, digits: Digits) -> np.ndarray:
    """The suggestion, where the accepted range leaves room for hardly any other value."""
    step = 0.0 if digits.place is None else 10.0 ** min(digits.place, 0)
    is_exact = cells.high - cells.low <= np.maximum(
        _RULE_STEPS * step, _UNROUNDED_WIDTH * np.abs(cells.suggested)
    )
    miss = np.abs(cells.observed - cells.suggested)
    is_gross = miss > np.fmin(_SMALL_BREAK * digits.spread, _SMALL_SHARE * np.abs(cells.suggested))
    # A rule that asks for a 35th of the month, or for a second floor in a bungalow, has met its exception.
    is_strange = digits.is_in_range(cells.observed) & ~digits.is_in_range(cells.suggested)
    means_none = (cells.observed == 0) & digits.has_zeros
    return np.where(
        is_exact & is_gross & ~is_strange & ~means_none, _rounded(cells.suggested, digits), np.nan
    )


def by_decimal_point(cells: Suspects, digits: Digits) -> np.ndarray:
    factor = slip_factor(cells.observed, cells.suggested)
    restored = without_noise(cells.observed / factor)
    as_a_slip = _SLIP_PRIOR / (
        _RANGE_IN_USE * np.fmin(np.abs(np.log10(cells.high / cells.low)), _MOST_DECADES)
    )
    endings = digits.chance_of_ending(restored) / digits.chance_of_ending(cells.observed)
    odds = as_a_slip / digits.density(cells.observed) * endings
    return np.where(
        (odds >= _LEAST_ODDS) & (factor != 1) & ~_lost_digits(cells.observed, factor, digits),
        restored,
        np.nan,
    )


def by_unit(observed: np.ndarray, factor: float, digits: Digits) -> np.ndarray:
    return np.where(_lost_digits(observed, factor, digits), np.nan, _rounded(observed / factor, digits))


def _lost_digits(observed: np.ndarray, factor: np.ndarray | float, digits: Digits) -> np.ndarray:
    """A value that was divided and then rounded, as 152 to 15, no longer says what it was.

    It still does in a column of round numbers: 14,500 among prices in thousands was 145,000.
    """
    if digits.place is None:
        return np.zeros(len(observed), bool)
    place = min(digits.place, 0)
    may_be_rounded = (np.abs(factor) < 1) & (last_place(observed) >= place)
    odds = digits.odds_of_exactly(without_noise(observed / factor), 10.0**place / np.abs(factor))
    return may_be_rounded & ~(odds >= _LEAST_ODDS)


def _rounded(values: np.ndarray, digits: Digits) -> np.ndarray:
    return without_noise(values if digits.place is None else np.round(values, -min(digits.place, 0)))
