"""What the flagged cells of a cause have in common: a value, a factor, an offset or only a direction."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns import words
from outlier_core.columns.numbers import PLAIN, Notation
from outlier_core.columns.text import value_counts
from outlier_core.columns.values import as_numbers
from outlier_core.numerics.factors import round_factors, without_noise

_MOST = 0.8  # of the cells must agree; the others may be scattered errors that fell in the segment
_CLOSE = 0.25  # a factor or an offset is common if it leaves at most this share of a cell's error
_BIAS = 0.012  # allowed in a ratio for each factor of e: small factors between units lie closer together
_ROUND_ADVANTAGE = 2  # an offset must fit this much better than a unit's factor to be preferred to it
_SMALL_FACTOR = 1.5  # below it, two digits would say too little
_PROBE_CELLS = 100  # whose digits are counted


class Effect(NamedTuple):
    kind: str  # value, factor, offset, too_high, too_low or mixed
    amount: str | float | None = None  # the value; observed / expected; observed - expected
    is_round: bool = False  # the factor is that of a unit, such as 60 or 1/100

    def __str__(self) -> str:
        if isinstance(self.amount, str):
            return f"is {words.shorten(self.amount)}"
        if self.amount is None:
            return {"too_high": "is too high", "too_low": "is too low", "mixed": "does not fit"}[self.kind]
        if self.kind == "offset":
            return f"is about {words.roughly(abs(self.amount), 2)} too {'high' if self.amount > 0 else 'low'}"
        if self.amount == -1:
            return "has the wrong sign"
        times = max(self.amount, 1 / self.amount)
        digits = 3 if times < _SMALL_FACTOR else 2
        size = words.number(times) if self.is_round else f"about {words.roughly(times, digits)}"
        return f"is {size} times too {'high' if self.amount > 1 else 'low'}"


def effect_of(cells: pa.Table, notation: Notation) -> Effect:
    """A slipped decimal's suggestion is its own value moved, by which 10.76 times would seem exactly 10.

    The middle of its accepted range says what the model expected, on a plain scale or on a log one.
    Cells are mended by a round factor, so both must give it.
    """
    low, high, suggested = (as_numbers(cells[name], PLAIN) for name in ("low", "high", "suggested"))
    is_moved = pc.equal(cells["reason"], "power_of_ten").to_numpy() & np.isfinite(low) & np.isfinite(high)
    with np.errstate(all="ignore"):
        middles = (low + high) / 2, np.where(low > 0, np.sqrt(low * high), (low + high) / 2)
    plain, logged = (
        common_effect(cells["observed"], pa.array(np.where(is_moved, middle, suggested)), notation)
        for middle in middles
    )
    return logged if plain == logged else logged._replace(is_round=False)


def common_effect(
    observed: pa.ChunkedArray, suggested: pa.ChunkedArray, notation: Notation = PLAIN
) -> Effect:
    """`observed` is text, as in cells/, and `notation` is that of its column."""
    ((commonest, count),) = value_counts(observed).most_common(1)
    if count >= _MOST * len(observed) and commonest is not None:
        return Effect("value", commonest)
    seen, expected = as_numbers(observed, notation), as_numbers(suggested, PLAIN)
    known = np.isfinite(seen) & np.isfinite(expected)
    if known.mean() < _MOST:
        return Effect("mixed")
    seen, expected = seen[known], expected[known]
    with np.errstate(all="ignore"):
        ratios, errors = seen / expected, seen - expected
        factor, offset = float(np.median(np.nan_to_num(ratios, nan=1))), float(np.median(errors))
        # What is left of each error, once the common part is taken out.
        after_factor = np.abs(np.log(ratios / factor) / (np.log(factor) if factor > 0 else np.pi))
        after_offset = np.abs(errors / offset - 1)
        factor_miss = np.median(np.abs(seen / factor - expected))
        offset_miss = np.median(np.abs(errors - offset))
    is_factor, is_offset = (np.mean(left <= _CLOSE) >= _MOST for left in (after_factor, after_offset))
    unit = _unit(seen, ratios, factor) if is_factor else None
    if unit and not (is_offset and _ROUND_ADVANTAGE * offset_miss < factor_miss):
        return Effect("factor", unit, is_round=True)
    if is_factor and factor > 0 and not (is_offset and offset_miss < factor_miss):
        return Effect("factor", factor)
    if is_offset:
        return Effect("offset", offset)
    if max(np.mean(errors > 0), np.mean(errors < 0)) >= _MOST:
        return Effect("too_high" if offset > 0 else "too_low")
    return Effect("mixed")


def _unit(seen: np.ndarray, ratios: np.ndarray, factor: float) -> float | None:
    """The round factor, or the change of sign, that the median ratio is within its own error of."""
    standard_error = 2 * np.nanmedian(np.abs(ratios / factor - 1)) / np.sqrt(len(ratios))
    tolerance = _BIAS * max(1, abs(np.log(abs(factor)))) + 2 * standard_error
    if abs(factor + 1) <= tolerance:
        return -1.0
    if len(units := round_factors(factor, tolerance)) <= 1:
        return units[0] if units else None
    # Of 1,000 and 1,024, the true one gives back short numbers.
    lengths = {
        unit: np.mean([len(str(x)) for x in without_noise(seen[:_PROBE_CELLS] / unit)]) for unit in units
    }
    shortest, second = sorted(units, key=lengths.__getitem__)[:2]
    return shortest if lengths[shortest] + 1 < lengths[second] else None
