"""Conditions on one column, and the search for the one that best singles out some marked rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from outlier_core.columns.features import Features, Key
from outlier_core.numerics.binomial import log_likelihood
from outlier_core.stages.learners.calendar import MONTHLY, comes_round, numbers_of, yearly_columns

# A minority's extra features: what the majority's model predicts, and that times a rate such as a discount.
EXPECTED, SCALED = ("(expected)", ""), ("(expected, scaled)", "")
LEAST_LABELLED = 3  # marked rows, for a condition that names a level or a value
LEAST_BEYOND = 8  # and for a threshold, which is free to fall wherever it suits
_FEW_VALUES = 31  # a number with no more is a label as well: an hour, a day of the month, a rate
_OVER = "over "  # with a column's name, the part of a key that stands for a ratio
_MOST_AMOUNTS = 10
_EVIDENCE = 7.0  # log-likelihood beyond the price of the search: chance gives that once in a thousand


@dataclass(frozen=True)
class Condition:
    """low <= value <= high, for a number or a level's code. If both are NaN: the value is missing."""

    key: Key
    low: float
    high: float
    negated: bool = False

    def holds(self, features: Features) -> np.ndarray:
        values = features.codes[self.key] if self.key in features.codes else values_of(self.key, features)
        inside = np.isnan(values) if np.isnan(self.low) else (self.low <= values) & (values <= self.high)
        return inside != self.negated

    @property
    def columns(self) -> tuple[str, ...]:
        name, part = self.key
        return (name, part.removeprefix(_OVER)) if part.startswith(_OVER) else (name,)

    @property
    def is_calendar(self) -> bool:
        return bool(self.key[1]) and not self.key[1].startswith(_OVER)

    def opposite(self) -> "Condition":
        return replace(self, negated=not self.negated)

    @property
    def is_negative(self) -> bool:
        return self.low == -np.inf and self.high == _BELOW_ZERO and not self.negated

    @property
    def is_fraction(self) -> bool:
        return self.low == self.high and self.low % 1 > 0 and not self.negated

    @property
    def is_threshold(self) -> bool:
        return self.low < self.high and not self.is_negative


Rule = tuple[Condition, ...]  # all must hold
_BELOW_ZERO = -float(np.finfo(float).tiny)


def columns_of(rule: Rule) -> list[str]:
    return list(dict.fromkeys(name for condition in rule for name in condition.columns))


def values_of(key: Key, features: Features) -> np.ndarray:
    name, part = key
    if not part.startswith(_OVER):
        return numbers_of(key, features)
    with np.errstate(all="ignore"):
        return np.nan_to_num(
            features.numbers[name, ""] / features.numbers[part.removeprefix(_OVER), ""], nan=np.nan
        )


def ratio_keys(features: Features) -> list[Key]:
    """Of each two amounts, for a rule such as the greater of weight and volume. None, if there are many."""
    names = [
        key[0] for key in explaining_keys(features) if not key[1] and not (features.numbers[key] < 0).any()
    ]
    return [(one, _OVER + other) for one, other in combinations(names, 2) if len(names) <= _MOST_AMOUNTS]


def covered(rule: Rule, features: Features) -> np.ndarray:
    rows = np.ones(features.n_rows, bool)
    for condition in rule:
        rows &= condition.holds(features)
    return rows


class _Candidates(NamedTuple):
    """Conditions on one feature, with the rows and the marked rows that each covers."""

    key: Key
    low: np.ndarray
    high: np.ndarray
    rows: np.ndarray
    marked: np.ndarray
    negated: bool = False
    least: int = LEAST_LABELLED


def best_condition(
    features: Features,
    marked: np.ndarray,
    within: np.ndarray,
    thresholds: bool,
    earlier: Rule = (),
    ratios: Sequence[Key] = (),
) -> Condition | None:
    """Among the rows `within`, the condition under which marks are most significantly more common."""
    rows, hits = np.flatnonzero(within), np.flatnonzero(marked & within)
    if not LEAST_LABELLED <= len(hits) < len(rows):
        return None
    found = [_levels(key, codes[rows], codes[hits]) for key, codes in features.codes.items()]
    for key in (*explaining_keys(features), *_month_keys(features, earlier), *ratios):
        values = values_of(key, features)
        bounded = any(condition.key == key for condition in earlier)
        found += _numbers(key, np.sort(values[rows]), np.sort(values[hits]), thresholds, bounded)
    if not found:
        return None
    sizes = [len(candidates.rows) for candidates in found]
    inside, marks = (np.concatenate(part) for part in zip(*((c.rows, c.marked) for c in found), strict=True))
    gain = log_likelihood(marks, inside) + log_likelihood(len(hits) - marks, len(rows) - inside)
    gain -= log_likelihood(len(hits), len(rows))
    gain *= (marks * len(rows) > inside * len(hits)) & (marks >= np.repeat([c.least for c in found], sizes))
    # Between like conditions, the one from the smaller choice wins: a level before a threshold.
    gain -= np.log(np.repeat(sizes, sizes) * len(found))
    if gain.max(initial=0) < _EVIDENCE:
        return None
    which = int(np.searchsorted(np.cumsum(sizes), gain.argmax(), "right"))
    best, at = found[which], gain.argmax() - sum(sizes[:which])
    return Condition(best.key, float(best.low[at]), float(best.high[at]), best.negated)


def explaining_keys(features: Features) -> Iterator[Key]:
    """The numeric features that may: not the instant of a date, nor a minority's own extra features."""
    dated = features.dates()
    for key in features.numbers:
        is_plain = key[0] not in dated and key not in (EXPECTED, SCALED)
        if is_plain or (key[1] and comes_round(key, features)):
            yield key


def _month_keys(features: Features, earlier: Rule) -> list[Key]:
    """Once a rule names a day of the month, it may say of which months: a holiday, or a quarter's end."""
    names = {condition.key[0] for condition in earlier if condition.key[1] == "day of month"}
    return [(name, part) for name in yearly_columns(features.only(names)) for part in MONTHLY]


def _levels(key: Key, codes: np.ndarray, hits: np.ndarray) -> _Candidates:
    levels, marked = np.unique(hits, return_counts=True)
    return _Candidates(key, levels, levels, np.bincount(codes)[levels], marked)


def _numbers(
    key: Key, values: np.ndarray, hits: np.ndarray, thresholds: bool, bounded: bool
) -> Iterator[_Candidates]:
    """`values` and `hits` are sorted. A measurement that is `bounded` on one side gets no second bound."""
    n, n_hits = len(values), len(hits)

    def between(low: np.ndarray | float, high: np.ndarray | float) -> _Candidates:
        low, high = np.broadcast_arrays(np.atleast_1d(low), high)
        rows, marked = (part.searchsorted(high, "right") - part.searchsorted(low) for part in (values, hits))
        return _Candidates(key, low, high, rows, marked)

    def opposite(of: _Candidates) -> _Candidates:
        return of._replace(rows=n - of.rows, marked=n_hits - of.marked, negated=True)

    if np.isnan(values[-1]):
        yield (missing := between(np.nan, np.nan))
        if missing.rows[0] > n / 2:  # as a discount is, in a table that has a null for none
            yield opposite(missing)
        values, hits = values[~np.isnan(values)], hits[~np.isnan(hits)]
    if not len(hits):
        return
    middle, steps = values[len(values) // 2], np.diff(values)
    if hits[0] < 0 < values[len(values) * 2 // 5]:
        yield between(-np.inf, _BELOW_ZERO)
    n_values = 1 + np.count_nonzero(steps)
    if few := n_values <= min(_FEW_VALUES, n / 2):
        yield between(np.unique(hits), np.unique(hits))
    if n_values < n / 2 and (usual := between(middle, middle)).rows[0] > n / 2:
        yield opposite(usual)
    if thresholds and len(hits) >= LEAST_BEYOND and (few or not bounded) and not (steps == 1).all():
        # Each threshold lies halfway between a marked value and the next one outside it.
        own = np.unique(hits)
        below = values[np.maximum(values.searchsorted(own) - 1, 0)]
        above = values[np.minimum(values.searchsorted(own, "right"), len(values) - 1)]
        yield between(own / 2 + below / 2, np.inf)._replace(least=LEAST_BEYOND)
        yield between(-np.inf, own / 2 + above / 2)._replace(least=LEAST_BEYOND)
