"""Effects of rare levels, and of categories with too many levels for a column each.

A level's effect is its rows' mean residual, shrunk towards the other levels'. The prior has a wide second
component, so a few rows that agree on a mean of their own are believed.
"""

from dataclasses import dataclass

import numpy as np

from outlier_core.columns.features import UNSEEN, Features, Key
from outlier_core.numerics.robust import median, median_and_scale, thinned
from outlier_core.stages.learners.calendar import numbers_of
from outlier_core.stages.learners.design import COMMON_ROWS, Design
from outlier_core.stages.policy import CLEARLY_OUT_Z, SUSPECT_Z

_WIDE = 2.0**2  # variance of an effect about which nothing is known, in units of the target's
_MANY_LEVELS = 20  # enough to show how far a new one may be
_ODD_SHARE = 0.02  # of the levels, whose effects come from the prior's wide component
_PEER_Z = 3.5  # a row further from its level's median has no say in its mean
_LEAST_SHARE = 0.05  # of the noise's variance, for the effects to count as part of the prediction
_LABEL_Z, _LABEL_SHARE = 8, 0.02  # against chance, and of the variance: the evidence that a number is a label
_LEAST_PEERS = 2  # of two rows that disagree, either could be the wrong one


def level_medians(codes: np.ndarray, values: np.ndarray, n_levels: int) -> tuple[np.ndarray, np.ndarray]:
    """The median of `values` in each level (0 where it has no rows), and the levels' sizes."""
    order = np.argsort(values)
    ordered = values[order[np.argsort(codes[order].astype(np.min_scalar_type(n_levels)), kind="stable")]]
    counts = np.bincount(codes, minlength=n_levels)
    starts = np.minimum(np.cumsum(counts) - counts, len(values) - 1)
    middle = (ordered[starts + np.maximum(counts - 1, 0) // 2] + ordered[starts + counts // 2]) / 2
    return np.where(counts > 0, middle, 0), counts


@dataclass(frozen=True)
class LevelEffects:
    key: Key
    values: np.ndarray | None  # for a numeric feature, its sorted values, which are the levels
    effect: np.ndarray  # (levels + 1,); the last entry, at index UNSEEN, is for levels that were never seen
    variance: np.ndarray
    matters: bool  # whether any effect is larger than noise

    def predict(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        if self.values is None:
            codes = np.minimum(features.codes[self.key], len(self.effect) - 1)  # as UNSEEN, if added since
        else:
            numbers = numbers_of(self.key, features)
            codes = np.minimum(np.searchsorted(self.values, numbers), len(self.values) - 1)
            codes[self.values[codes] != numbers] = UNSEEN
        return self.effect[codes], self.variance[codes]


@dataclass(frozen=True)
class Grouping:
    """A feature's levels in the rows being fitted."""

    key: Key
    values: np.ndarray | None
    codes: np.ndarray
    rare: np.ndarray  # (levels,) bool: those that have no column in the design
    unknown: float  # variance of a level about which nothing is known

    def fit(self, residual: np.ndarray, noise: np.ndarray) -> tuple[LevelEffects, np.ndarray, np.ndarray]:
        """From residuals with variances `noise`. Also each row's effect and variance, by its peers."""
        n_levels, rows = len(self.rare), np.flatnonzero(self.rare[self.codes])
        effect, variance = np.zeros(n_levels + 1), np.r_[np.zeros(n_levels), self.unknown]
        held_effect, held_variance = np.zeros((2, len(residual)))
        matters = False
        if len(rows):
            codes, residual, noise = self.codes[rows], residual[rows], noise[rows]
            middles, counts = level_medians(codes, residual, n_levels)
            prior = _Prior.learn(middles[counts > 0], counts[counts > 0], median(noise), self.unknown)
            is_peer = (residual - middles[codes]) ** 2 <= _PEER_Z**2 * noise
            if not self.unknown:  # a day on which every row is far out is a fault, not an effect
                is_peer &= (middles[codes] - prior.mean) ** 2 <= _PEER_Z**2 * (noise + prior.narrow)
            own = np.array([is_peer, is_peer / noise, np.where(is_peer, residual, 0) / noise])
            sums = np.array([np.bincount(codes, part, n_levels + 1) for part in own])
            used = np.r_[self.rare, True]
            effect[used], variance[used] = prior.posterior(*sums[:, used])
            held_effect[rows], held_variance[rows] = prior.posterior(*(sums[:, codes] - own))
            often = np.mean(held_effect[rows] ** 2 / noise) > _LEAST_SHARE
            matters = bool(often or np.max(effect**2) > SUSPECT_Z**2 * median(noise))
        return LevelEffects(self.key, self.values, effect, variance, matters), held_effect, held_variance


def category_groupings(features: Features, design: Design, z: np.ndarray) -> list[Grouping]:
    groupings = []
    for key, codes in features.codes.items():
        counts = np.bincount(codes, minlength=features.n_levels[key])
        rare = np.ones(len(counts), bool)
        common = [code for other, code in design.levels if other == key]
        rare[common] = False
        # The commonest level is the intercept's, unless rare ones would have a say in that.
        rare[counts.argmax()] = counts[rare].sum() - counts.max() > counts.max() / 10
        # The target's variance is shared out: one category among forty can hide less than a lone one.
        unknown = _WIDE / len(features.codes)
        if np.count_nonzero(counts >= COMMON_ROWS) >= _MANY_LEVELS:
            medians = level_medians(codes, z, len(counts))[0][counts >= COMMON_ROWS]
            unknown = min(unknown, np.ptp(medians) ** 2 / 9 + unknown * (3 / len(medians)) ** 2)
        groupings.append(Grouping(key, None, codes, rare, unknown))
    return groupings


def number_groupings(features: Features, residual: np.ndarray, most: int = 2) -> list[Grouping]:
    """Numbers that act as labels, such as a day or a store: many repeated values, each with its own mean.

    `residual` is standardised and capped.
    """
    found = []
    for key, numbers in features.numbers.items():
        some = np.sort(thinned(numbers, 500))
        if not _MANY_LEVELS < np.count_nonzero(np.diff(some) > 0) < len(some) - 5 or np.isnan(numbers).any():
            continue
        values, codes, counts = np.unique(numbers, return_inverse=True, return_counts=True)
        # Labels are whole numbers, or count in even steps. Equal measurements only mark twin rows.
        if (values % 1).any() and np.ptp(values) > 1.5 * len(values) * np.diff(values).min():
            continue
        means = np.bincount(codes, residual - residual.mean()) / counts
        # Variance shared within levels but not between neighbours, which a smooth curve would explain.
        pairs = np.diff(means) ** 2 / (1 / counts[1:] + 1 / counts[:-1]) / residual.var()
        excess = np.minimum(pairs, CLEARLY_OUT_Z**2).mean() - 1
        share = excess * len(values) / len(codes)
        significant = excess > _LABEL_Z / np.sqrt(len(values)) and share > _LABEL_SHARE
        if significant and len(codes) >= (_LEAST_PEERS + 1) * len(values):
            found.append((-share, key, Grouping(key, values, codes, np.ones(len(values), bool), 0.0)))
    return [grouping for *_, grouping in sorted(found)[:most]]


@dataclass(frozen=True)
class _Prior:
    mean: float
    narrow: float  # variance of the usual effects
    wide: float  # extra variance of the odd one
    unknown: float  # variance for a level with too few rows to say

    @classmethod
    def learn(cls, effects: np.ndarray, counts: np.ndarray, noise: float, unknown: float) -> "_Prior":
        wide = _WIDE if unknown else 0.0
        if len(effects) < _MANY_LEVELS:
            return cls(0.0, noise / 4, wide, unknown)
        mean, scale = median_and_scale(effects)
        # Effects are often skewed, so the variance must also cover the outer ones.
        outer = np.quantile(np.abs(effects - mean), 0.9) / 1.645
        narrow = max(max(scale, outer) ** 2 - float(np.mean(noise / counts)), noise / 100)
        farthest = np.quantile(np.abs(effects - mean)[counts >= min(3, counts.max())], 0.998) / 3
        return cls(
            mean, narrow, wide, max(narrow, bool(unknown) * farthest**2) + unknown * (10 / len(effects)) ** 2
        )

    def posterior(
        self, peers: np.ndarray, precision: np.ndarray, total: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        known = (peers >= _LEAST_PEERS) & (precision > 0)  # rounding can cancel it out
        precision = np.where(known, precision, 1)
        gap, error = total / precision - self.mean, 1 / precision
        priors = np.array([[self.narrow], [self.narrow + self.wide]])
        evidence = (
            np.log([[1 - _ODD_SHARE], [_ODD_SHARE]])
            - (np.log(priors + error) + gap**2 / (priors + error)) / 2
        )
        weights = np.exp(evidence - evidence.max(axis=0))
        weights /= weights.sum(axis=0)
        shrink = priors / (priors + error)
        mean = (weights * shrink * gap).sum(axis=0)
        variance = (weights * (shrink * error + (shrink * gap - mean) ** 2)).sum(axis=0)
        return self.mean + np.where(known, mean, 0), np.where(known, variance, self.unknown)
