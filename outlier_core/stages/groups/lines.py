"""An intercept, slopes and a scale for each of thousands of groups, fitted together.

A hierarchical model, by robust EM: the groups' coefficients and variances are drawn from distributions that
the groups themselves estimate. Where they are alike each gets the pooled answer, and elsewhere its own.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma, polygamma

from outlier_core.numerics.robust import LEAST_SCALE, MAD_TO_SIGMA, cauchy_weights
from outlier_core.stages.groups.index import rows_by_label

_SOFT_STEPS, _HARD_STEPS = 6, 3
_NORMAL_Z = 3.5
_CELLS = 1 << 18  # of a batch, so that it stays in the processor's cache


class LineFit(NamedTuple):
    coef: np.ndarray  # (groups, p)
    covariance: np.ndarray  # (groups, p, p)
    variance: np.ndarray  # (groups,) of the noise
    degrees: float  # of freedom, in a typical group's variance


class _Batch:
    """Groups of like size, padded to the longest."""

    def __init__(
        self, groups: np.ndarray, groups_rows: list[np.ndarray], A: np.ndarray, z: np.ndarray
    ) -> None:
        self.groups, self.sizes = groups, np.array([len(rows) for rows in groups_rows])
        self.real = np.arange(self.sizes.max()) < self.sizes[:, None]
        self.rows = np.zeros(self.real.shape, int)
        self.rows[self.real] = np.concatenate(groups_rows)
        self.A, self.z = A[self.rows], z[self.rows]
        self.residual = self.z - self.medians(self.z)[:, None]
        self.leverage = np.zeros(self.real.shape)

    def medians(self, values: np.ndarray) -> np.ndarray:
        return np.sort(np.where(self.real, values, np.inf), axis=1)[np.arange(len(values)), self.sizes // 2]

    def fit(self, weights: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean and covariance, given a prior of that mean and those standard deviations."""
        weighted = (self.A * weights[..., None]).mT
        precision = (weighted @ self.A) * spread * spread[:, None]
        diagonal = np.einsum("bii->bi", precision)
        diagonal += 1 + 1e-11 * diagonal
        covariance = np.linalg.inv(precision) * spread * spread[:, None]
        coef = mean + (covariance @ (weighted @ (self.z - self.A @ mean)[..., None]))[..., 0]
        leverage = np.abs(np.vecdot(self.A @ covariance, self.A))
        kept = np.maximum(1 - weights * leverage, 1e-9)
        self.residual, self.leverage = (self.z - (self.A @ coef[..., None])[..., 0]) / kept, leverage / kept
        return coef, covariance


def fit_group_lines(
    A: np.ndarray, z: np.ndarray, groups: np.ndarray
) -> tuple[LineFit, np.ndarray, np.ndarray]:
    """`groups` counts from 0 with no gaps. Also gives each row's prediction and spread by the other rows."""
    batches, n_groups, p = _batches(A, z, groups), groups.max() + 1, A.shape[1]
    coef, covariance = np.zeros((n_groups, p)), np.zeros((n_groups, p, p))
    variance, degrees = np.ones(n_groups), np.ones(n_groups)
    levels = np.concatenate([batch.medians(batch.z) for batch in batches])
    mean, spread = np.zeros(p), np.zeros(p)
    for step in range(_SOFT_STEPS + _HARD_STEPS + 1):
        hard, sizes = step >= _SOFT_STEPS, []
        for batch in batches:
            sizes.append(np.abs(batch.residual) / np.sqrt(1 + batch.leverage / variance[batch.groups, None]))
            if hard:
                normal = batch.real & (sizes[-1] ** 2 <= _NORMAL_Z**2 * variance[batch.groups, None])
                degrees[batch.groups] = np.maximum(normal.sum(axis=1) - 1, 1)
                variance[batch.groups] = (
                    np.sum(np.where(normal, sizes[-1], 0) ** 2, axis=1) / degrees[batch.groups]
                )
            else:
                variance[batch.groups] = (MAD_TO_SIGMA * batch.medians(sizes[-1])) ** 2
                degrees[batch.groups] = 0.4 * batch.sizes  # the MAD's efficiency
        variance, degrees = _moderated(np.maximum(variance, LEAST_SCALE**2), degrees)
        if step == _SOFT_STEPS + _HARD_STEPS:
            break
        if step == 0:
            spread[:] = 2 * np.sqrt(variance.mean())
            spread[0] += np.sqrt(np.mean(levels**2))
        for batch, size in zip(batches, sizes, strict=True):
            scale = np.sqrt(variance[batch.groups, None])
            weights = size <= _NORMAL_Z * scale if hard else cauchy_weights(size, scale) ** 2
            coef[batch.groups], covariance[batch.groups] = batch.fit(
                weights * batch.real / scale**2, mean, spread
            )
        mean, spread = _prior(coef, np.einsum("gii->gi", covariance), mean, spread)
    center, held_spread = np.empty((2, len(z)))
    for batch, size in zip(batches, sizes, strict=True):
        whole, count = variance[batch.groups, None], degrees[batch.groups, None]
        # A new row has no say in its group's variance, so neither may these.
        others = np.where(
            size**2 <= _NORMAL_Z**2 * whole, (count * whole - size**2) / np.maximum(count - 1, 1), whole
        )
        center[batch.rows[batch.real]] = (batch.z - batch.residual)[batch.real]
        held_spread[batch.rows[batch.real]] = np.sqrt(np.maximum(others, whole / 2) + batch.leverage)[
            batch.real
        ]
    return LineFit(coef, covariance, variance, float(np.median(degrees))), center, held_spread


def _batches(A: np.ndarray, z: np.ndarray, groups: np.ndarray) -> list[_Batch]:
    groups_rows = sorted(rows_by_label(groups), key=lambda entry: -len(entry[1]))
    batches, start = [], 0
    while start < len(groups_rows):
        longest = len(groups_rows[start][1])
        alike = groups_rows[start : start + max(_CELLS // (longest * A.shape[1]), 1)]
        alike = [entry for entry in alike if len(entry[1]) > 0.7 * longest]
        batches.append(_Batch(np.array([group for group, _ in alike]), [rows for _, rows in alike], A, z))
        start += len(alike)
    return batches


def _prior(
    coef: np.ndarray, error: np.ndarray, mean: np.ndarray, spread: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """MacKay's update, which reaches a variance of nearly zero in far fewer steps than plain EM."""
    learned = np.maximum(np.sum(1 - error / spread**2, axis=0), 1e-6)
    new_mean = mean + np.sum(coef - mean, axis=0) / learned
    if len(coef) < 5:
        return mean, spread
    deviations = coef - mean - (1 - error / spread**2) * (new_mean - mean)
    return new_mean, np.maximum(
        np.sqrt(np.sum(deviations**2, axis=0) / learned), np.maximum(spread / 10, LEAST_SCALE)
    )


def _moderated(variance: np.ndarray, degrees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Variances shrunk towards each other as far as their scatter allows (Smyth, 2004), but never by much."""
    logs = np.log(variance) - digamma(degrees / 2) + np.log(degrees / 2)
    scatter = logs.var() - polygamma(1, degrees / 2).mean()
    prior_degrees = min(2 / max(scatter, 1e-9), 30)
    total = prior_degrees + degrees
    return (prior_degrees * np.exp(logs.mean()) + degrees * variance) / total, total
