"""The rule of one or two conditions that best sets flagged rows apart from the others.

A scan statistic (Kulldorff 1997) under a description-length penalty: a rule's gain is the log likelihood
ratio of "two rates, inside and outside" to "one rate", less the log of the number of rules like it. So
chance alone reaches a gain of g with a probability below exp(-g), however many rules are tried.
"""

from dataclasses import dataclass
from math import log
from typing import NamedTuple

import numpy as np

from outlier_core.findings.causes.dimensions import Dimension
from outlier_core.numerics.binomial import log_likelihood

_BEAM = 5  # first conditions that are tried with a second
_HOPELESS = -4.0  # nats: a first condition this far below chance is not tried with a second
_SECOND_CONDITION = 2.0  # nats, besides its own description: the shorter rule wins a near tie
_REFINEMENTS = 2  # times that one condition of a pair is sought again, given the other
_NARROWER = 0.8  # each of two conditions must take away a fifth of the other's rows, to be worth reading
_RATES_TRIED = 5  # between the table's rate and all rows, as the rate at which a bin is worth adding


class Cut(NamedTuple):
    """A condition, as some bins of a dimension."""

    dimension: Dimension
    chosen: np.ndarray
    cost: float  # nats to describe it

    def mask(self) -> np.ndarray:
        is_chosen = np.zeros(len(self.dimension.values) + 1, bool)
        is_chosen[self.chosen] = True
        return is_chosen[self.dimension.bins]


class Rule(NamedTuple):
    gain: float
    cuts: tuple[Cut, ...]


@dataclass
class Search:
    dimensions: list[Dimension]
    flagged: np.ndarray
    among: np.ndarray  # the rows that could have been flagged

    def __post_init__(self) -> None:
        self._n_rows, self._n_flags = int(self.among.sum()), int((self.flagged & self.among).sum())

    def best(self) -> Rule | None:
        if not 0 < self._n_flags < self._n_rows:
            return None
        singles = sorted(self._extended(None), key=lambda rule: -rule.gain)
        pairs = [self._paired(rule.cuts[0]) for rule in singles[:_BEAM] if rule.gain > _HOPELESS]
        return _best([*singles, *filter(None, pairs)])

    def _paired(self, first: Cut) -> Rule | None:
        """The best second condition; then the first again, which the second may have sharpened."""
        rule = _best(self._extended(first))
        for _ in range(_REFINEMENTS):
            if rule is None or (better := _best(self._extended(rule.cuts[1]))) is None:
                break
            if better.gain <= rule.gain + 1e-9:
                break
            rule = better
        if rule is None:
            return None
        one, other = (self.among & cut.mask() for cut in rule.cuts)
        return rule if (one & other).sum() <= _NARROWER * min(one.sum(), other.sum()) else None

    def _extended(self, first: Cut | None) -> list[Rule]:
        """For each dimension, the best rule that adds a condition on it to `first`."""
        within = self.among & first.mask() if first else self.among
        rows, flagged_rows = np.flatnonzero(within), np.flatnonzero(within & self.flagged)
        rules = []
        for dimension in self.dimensions:
            if first and dimension is first.dimension:
                continue
            size = len(dimension.values)
            n, k = (np.bincount(dimension.bins[each], minlength=size)[:size] for each in (rows, flagged_rows))
            if k.any():
                ratio, chosen, cost = (
                    self._levels(k, n, dimension) if dimension.most_levels else self._range(k, n, dimension)
                )
                cut = Cut(dimension, chosen, cost + log(len(self.dimensions)))
                before = first.cost + _SECOND_CONDITION if first else 0
                rules.append(Rule(ratio - cut.cost - before, (first, cut) if first else (cut,)))
        return rules

    def _levels(self, k: np.ndarray, n: np.ndarray, dimension: Dimension) -> tuple[float, np.ndarray, float]:
        """The best few levels are the first few, in the order of their own likelihood ratios."""
        levels = np.flatnonzero(k)
        levels = levels[
            np.argsort(-self._ratio(k[levels], n[levels]), kind="stable")[: dimension.most_levels]
        ]
        ratio = self._ratio(k[levels].cumsum(), n[levels].cumsum())
        cost = (1 + np.arange(len(levels))) * (log(np.count_nonzero(n) + 1) + dimension.handicap)
        last = int(np.argmax(ratio - cost))
        return ratio[last], levels[: last + 1], cost[last]

    def _range(self, k: np.ndarray, n: np.ndarray, dimension: Dimension) -> tuple[float, np.ndarray, float]:
        """At a given rate, the best range is the subarray of k - rate n with the largest sum (Kadane)."""
        flags, rows = np.append(0, k.cumsum()), np.append(0, n.cumsum())
        rates = np.geomspace(self._n_flags / self._n_rows, 1, _RATES_TRIED + 2)[1:-1]
        sums = flags - rates[:, None] * rows
        stop = (sums - np.minimum.accumulate(sums, axis=1)).argmax(axis=1)
        start = np.where(np.arange(len(flags)) <= stop[:, None], sums, np.inf).argmin(axis=1)
        ratio = self._ratio(flags[stop] - flags[start], rows[stop] - rows[start])
        best = int(ratio.argmax())
        ends = start[best] + np.flatnonzero(k[start[best] : stop[best]])
        if not len(ends):
            return -np.inf, ends, 0.0
        low, high = ends[0], ends[-1]
        one_end = low == high or not rows[low] or rows[high + 1] == rows[-1]
        cost = (1 if one_end else 2) * log(np.count_nonzero(n) + 1) + dimension.handicap
        return ratio[best], np.arange(low, high + 1), cost

    def _ratio(self, k: np.ndarray, n: np.ndarray) -> np.ndarray:
        """The log likelihood ratio for k flags among n rows; negative below the table's rate."""
        all_k, all_n = self._n_flags, self._n_rows
        ratio = log_likelihood(k, n) + log_likelihood(all_k - k, all_n - n) - log_likelihood(all_k, all_n)
        return np.where(k * all_n > n * all_k, ratio, -ratio)


def _best(rules: list[Rule]) -> Rule | None:
    return max((rule for rule in rules if np.isfinite(rule.gain)), key=lambda rule: rule.gain, default=None)
