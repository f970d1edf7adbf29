"""Learns where a relation's residuals are large: along its prediction, and in which groups of rows."""

import numpy as np

from outlier_core.models.table.inputs.candidates import Candidates
from outlier_core.models.table.inputs.rows import Partition, Rows
from outlier_core.models.table.numbers.form import Form
from outlier_core.models.table.numbers.relation import NARROWEST, Noise
from outlier_core.numerics.robust import median, thinned

# Sizes are read off this quantile, so a group in which a rule often fails, such as flights that land after
# midnight, is simply noisy. It is never one of the two largest residuals, which may be wrong cells.
_QUANTILE, _NORMAL_QUANTILE, _LEAST_RANK = 0.9, 1.645, 3
_PRIOR_ROWS = 25  # a group of this size gets half of the factor that it seems to have
_WELL_KNOWN = 0.05  # on a standardised scale: a prediction this sure shows the noise, however small that is
_MOST_BY_TIME = 4.0  # factor: a stretch of time that is further off is a fault
_MOST_ROWS = 20_000
_MOST_BINS, _ROWS_PER_BIN = 12, 100
_MOST_PARTITIONS = 3
_LEAST_SHARE = 0.015  # of the variance of the residuals' log size, that a partition must explain


def fit_noise(
    target: str,
    form: Form,
    sample: Rows,
    candidates: Candidates,
    center: np.ndarray,
    residuals: np.ndarray,
    unknown: np.ndarray,
    taught: np.ndarray,
    least: float,
) -> Noise:
    size = np.abs(residuals)
    usable = taught & (unknown <= max(max(_typical(size[taught]), _WELL_KNOWN) ** 2, median(unknown[taught])))
    rows = thinned(np.flatnonzero(usable), _MOST_ROWS)
    typical = max(_typical(size[rows]), least)
    size = np.where(usable, size / typical, 0)

    centers, sizes = np.zeros(1), np.ones(1)
    bins = min(len(rows) // _ROWS_PER_BIN, _MOST_BINS)
    if bins > 1:
        ordered = rows[np.argsort(center[rows])]
        codes = np.arange(len(rows)) * bins // len(rows)
        factors = _factors(codes, size[ordered], bins)[:bins]
        chance = 4 / np.sqrt(len(rows) / bins)  # about the range of the log factors, if the noise is even
        if np.ptp(np.log(factors)) > max(chance, 0.25):
            centers, sizes = center[ordered[(2 * np.arange(bins) + 1) * len(rows) // (2 * bins)]], factors
            size = size / np.interp(center, centers, sizes)

    partitions: list[Partition] = []
    by_group = []
    is_open = np.array([_may_be_noisy(each, target, form) for each in candidates.partitions], bool)
    weights = usable[candidates.within] * 1.0
    least_share = max(_LEAST_SHARE, 2 * (np.log(len(is_open) + 1) + 4) / max(weights.sum(), 1))
    while len(partitions) < _MOST_PARTITIONS and is_open.any() and weights.any():
        loudness = np.log1p(np.minimum(size[candidates.within], 30) ** 2)
        shares = candidates.explained_by_groups(loudness, weights) * is_open
        if shares.max() < least_share:
            break
        is_open[shares.argmax()] = False
        partition = candidates.partitions[shares.argmax()]
        codes = partition.codes(sample)
        factors = _factors(codes[rows], size[rows], partition.size)
        if partition.column not in form.essential and candidates.is_of_stretches(partition):
            # Its rows are set aside, or another partition, such as their weekday, would excuse them.
            sound = factors[codes] <= _MOST_BY_TIME
            rows, weights = rows[sound[rows]], weights * sound[candidates.within]
            factors = np.minimum(factors, _MOST_BY_TIME)
        if np.ptp(np.log(factors)) > 0.25:
            size = size / factors[codes]
            partitions.append(partition)
            by_group.append(factors)
    return Noise(centers, sizes * typical, tuple(partitions), tuple(by_group), least)


def _may_be_noisy(partition: Partition, target: str, form: Form) -> bool:
    """Wrong values of a term would gather in groups of their own, and be excused."""
    is_a_term = any(term.key == partition.key for term in form.terms)
    return partition.column != target and not (is_a_term and partition.is_of_measurements)


def _typical(size: np.ndarray) -> float:
    place = max(min(int(_QUANTILE * len(size)), len(size) - _LEAST_RANK), len(size) // 2)
    return float(np.partition(size, place)[place]) / _NORMAL_QUANTILE


def _factors(codes: np.ndarray, size: np.ndarray, n_groups: int) -> np.ndarray:
    """(groups + 1,): each group's noise over the common one."""
    ordered = np.sort(codes + size / (size + 1) * 0.999)  # by group, and by size within it
    counts = np.bincount(codes, minlength=n_groups + 1)
    from_top = np.maximum(np.ceil((1 - _QUANTILE) * counts).astype(int), _LEAST_RANK)
    squeezed = ordered[np.maximum(np.cumsum(counts) - from_top, 0)] % 1 / 0.999
    factors = np.maximum(squeezed / (1 - squeezed) / _NORMAL_QUANTILE, NARROWEST)
    belief = np.where(factors > 2, 1, counts / (counts + _PRIOR_ROWS))
    return np.where(counts >= 2 * _LEAST_RANK, factors**belief, 1)
