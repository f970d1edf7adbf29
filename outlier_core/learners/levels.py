"""Effects of rare levels, and of categories with too many levels for a column each.

A level's effect is its rows' mean residual, shrunk towards the other levels'. The prior has a wide second
component, so a few rows that agree on a mean of their own are believed.
"""

from dataclasses import dataclass

import numpy as np

from outlier_core.features.table import Features, Key
from outlier_core.robust import median, median_and_scale

_WIDE = 2.0**2  # variance of an effect about which nothing is known, in units of the target's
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
    effect: np.ndarray  # (levels + 1,); the last entry, at index UNSEEN, is for levels that were never seen
    variance: np.ndarray

    def predict(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        codes = features.codes[self.key]
        return self.effect[codes], self.variance[codes]


def fit_level_effects(
    key: Key, codes: np.ndarray, rare: np.ndarray, residual: np.ndarray, noise: np.ndarray
) -> tuple[LevelEffects, np.ndarray, np.ndarray]:
    """Effects of the levels where `rare` (levels,) is True, from residuals whose variances are `noise`.

    Also returns each row's effect and its variance as the level's other rows tell them.
    """
    n_levels, rows = len(rare), np.flatnonzero(rare[codes])
    effect, variance = np.zeros(n_levels + 1), np.r_[np.zeros(n_levels), _WIDE]
    held_effect, held_variance = np.zeros(len(codes)), np.zeros(len(codes))
    if len(rows):
        codes, residual, noise = codes[rows], residual[rows], noise[rows]
        middles, counts = level_medians(codes, residual, n_levels)
        prior = _Prior.learn(middles[counts > 0], median(noise) / counts[counts > 0], median(noise))
        is_peer = (residual - middles[codes]) ** 2 <= 3.5**2 * noise
        own = np.array([is_peer, is_peer / noise, np.where(is_peer, residual, 0) / noise])
        sums = np.array([np.bincount(codes, part, n_levels + 1) for part in own])
        used = np.r_[rare, True]
        effect[used], variance[used] = prior.posterior(*sums[:, used])
        held_effect[rows], held_variance[rows] = prior.posterior(*(sums[:, codes] - own))
    return LevelEffects(key, effect, variance), held_effect, held_variance


@dataclass(frozen=True)
class _Prior:
    mean: float
    narrow: float  # variance of the usual effects
    unknown: float  # variance for a level with too few rows to say

    @classmethod
    def learn(cls, effects: np.ndarray, errors: np.ndarray, noise: float) -> "_Prior":
        if len(effects) < 20:
            return cls(0.0, noise / 4, _WIDE)
        mean, scale = median_and_scale(effects)
        # Effects are often skewed, so the variance must also cover the outer ones.
        outer = np.quantile(np.abs(effects - mean), 0.9) / 1.645
        narrow = max(max(scale, outer) ** 2 - float(np.mean(errors)), noise / 100)
        return cls(mean, narrow, 2 * narrow + _WIDE * (10 / len(effects)) ** 2)

    def posterior(
        self, peers: np.ndarray, precision: np.ndarray, total: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        known = peers >= _LEAST_PEERS
        precision = np.where(known, precision, 1)
        gap, error = total / precision - self.mean, 1 / precision
        priors = np.array([[self.narrow], [self.narrow + _WIDE]])
        evidence = np.log([[0.98], [0.02]]) - (np.log(priors + error) + gap**2 / (priors + error)) / 2
        weights = np.exp(evidence - evidence.max(axis=0))
        weights /= weights.sum(axis=0)
        shrink = priors / (priors + error)
        mean = (weights * shrink * gap).sum(axis=0)
        variance = (weights * (shrink * error + (shrink * gap - mean) ** 2)).sum(axis=0)
        return self.mean + np.where(known, mean, 0), np.where(known, variance, self.unknown)
