"""Learns where a relation's residuals are large: along its prediction, and in which groups of rows."""

import math
from dataclasses import replace

import numpy as np

from outlier_core.models.table.inputs.candidates import Candidates
from outlier_core.models.table.inputs.partitions import Partition
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.numbers.form import CHANCE_GAIN, Form
from outlier_core.models.table.numbers.relation import LOST, NARROWEST, Noise
from outlier_core.numerics.broken_line import broken_line
from outlier_core.numerics.robust import median, thinned, trimmed_scale

# Sizes are read off this quantile, so a group in which a rule often fails, such as flights that land after
# midnight, is simply noisy. It is never one of the two largest residuals, which may be wrong cells.
_QUANTILE, _NORMAL_QUANTILE, _LEAST_RANK = 0.9, 1.645, 3
_PRIOR_ROWS = 25  # a group of this size gets half of the factor that it seems to have
_WELL_KNOWN = 0.05  # on a standardised scale: a prediction this sure shows the noise, however small that is
_MOST_BY_TIME = 4.0  # factor: a stretch of time that is further off is a fault
_LEAST_GROUP = 2 * _LEAST_RANK  # rows, for a factor of its own
_LEAST_RANGE = 0.25  # of the log factors: less changes no verdict
_FAR, _LOUDEST = 5, 30  # typical residuals: a plain miss, and the most that one counts for
_LOG_LARGEST = 50  # of a size, so that its log fits between two codes and one sort orders both
_USELESS = 0.5  # of the column's spread: with misses so large, a relation says nothing of a group
_LEAST_GAPS, _MOST_FAR_IN_GAPS = 10, 0.2  # rows, and a share of them that errors alone seldom reach
_CHANCE_RANGE = 4  # standard errors
_PLAINLY_NOISY = 2  # a factor that is believed however few rows show it
_MOST_BY_A_TERM = 10.0  # factor: a term's own wrong values gather in its first and last bins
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
    width: float,
) -> Noise:
    """`unknown` is the variance of `center`, and `width` the column's own spread."""
    size = np.abs(residuals)
    known_to = max(max(_typical(size[taught]), _WELL_KNOWN) ** 2, median(unknown[taught]))
    usable = taught & (unknown <= known_to)
    rows = thinned(np.flatnonzero(usable), _MOST_ROWS)
    size = np.where(usable, size, 0)
    noisy = [place for place, each in enumerate(candidates.partitions) if _may_be_noisy(each, target, form)]

    by_group: dict[Partition, np.ndarray] = {}
    if form.columns():
        kinds = [
            each for each in (candidates.partitions[j] for j in noisy) if _is_of_kinds(each, form, candidates)
        ]
        core = max(trimmed_scale(size[rows]), least)
        by_group = _missed_kinds(kinds, sample, np.flatnonzero(usable), size / core, width / core)
        size = size / (factors := _product(by_group, sample))
        usable &= factors < LOST
        rows = rows[usable[rows]]
    typical = max(_typical(size[rows]), least)
    centers, sizes = _along(center[rows], size[rows] / typical)
    size = size / (typical * broken_line(center, centers, sizes))
    is_open = np.isin(
        np.arange(len(candidates.partitions)), [j for j in noisy if candidates.partitions[j] not in by_group]
    )
    by_group |= _noisy_groups(form, sample, candidates, is_open, rows, usable[candidates.within] * 1.0, size)
    return Noise(centers, sizes * typical, tuple(by_group), tuple(by_group.values()), least)


def lost_in_gaps(noise: Noise, form: Form, sample: Rows, sigmas: np.ndarray) -> Noise:
    """With no trust in the rows that lack a predictor, if those miss by far more than a gap explains.

    Such rows are of another kind, as the years before a series began are. `sigmas` is each row's miss.
    """
    for key in sorted({key for term in form.terms for key in term.keys}):
        missed = sigmas[np.isnan(sample.values(key)) & ~np.isnan(sigmas)]
        if len(missed) >= _LEAST_GAPS and np.mean(missed > _FAR) > _MOST_FAR_IN_GAPS:
            is_gap = Partition(key, 2, np.array([-np.inf, np.inf]), binned=True)
            factors = (*noise.factors, np.array([1, LOST**2, 1]))
            noise = replace(noise, partitions=(*noise.partitions, is_gap), factors=factors)
    return noise


def _product(by_group: dict[Partition, np.ndarray], sample: Rows) -> np.ndarray | int:
    return math.prod(factors[partition.codes(sample)] for partition, factors in by_group.items())


def _along(center: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The noise's factor at a few predictions, or at one if it is even."""
    n, bins = len(center), min(len(center) // _ROWS_PER_BIN, _MOST_BINS)
    if bins > 1:
        order = np.argsort(center)
        factors = _factors(np.arange(n) * bins // n, size[order], bins)[:bins]
        chance = _CHANCE_RANGE / np.sqrt(n / bins)  # about the range of the log factors, if the noise is even
        if np.ptp(np.log(factors)) > max(chance, _LEAST_RANGE):
            centers, first = np.unique(center[order[(2 * np.arange(bins) + 1) * n // (2 * bins)]], True)
            return centers, factors[first]
    return np.zeros(1), np.ones(1)


def _noisy_groups(
    form: Form,
    sample: Rows,
    candidates: Candidates,
    is_open: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    size: np.ndarray,
) -> dict[Partition, np.ndarray]:
    """The factors of the few partitions that say most of the residuals' size."""
    by_group: dict[Partition, np.ndarray] = {}
    least_share = max(_LEAST_SHARE, 2 * (np.log(len(is_open) + 1) + CHANCE_GAIN) / max(weights.sum(), 1))
    while len(by_group) < _MOST_PARTITIONS and is_open.any() and weights.any():
        loudness = np.log1p(np.minimum(size[candidates.within], _LOUDEST) ** 2)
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
        elif (
            partition.binned
            and not partition.is_of_masses
            and any(t.key == partition.key for t in form.terms)
        ):
            factors = np.minimum(factors, _MOST_BY_A_TERM)
        if np.ptp(np.log(factors)) > _LEAST_RANGE:
            size, by_group[partition] = size / factors[codes], factors
    return by_group


def _is_of_kinds(partition: Partition, form: Form, candidates: Candidates) -> bool:
    """A wrong predictor makes a group of its own, so its values count only as common ones or not."""
    if partition.points is None or partition.is_of_masses:
        return True
    is_a_predictor = partition.column in form.columns()
    return not (partition.is_rough or is_a_predictor or candidates.is_of_stretches(partition))


def _missed_kinds(
    kinds: list[Partition], sample: Rows, rows: np.ndarray, size: np.ndarray, width: float
) -> dict[Partition, np.ndarray]:
    """Factors for the groups in which the relation mostly fails. They may be too rare for a search to see."""
    by_group: dict[Partition, np.ndarray] = {}

    def missed(partition: Partition, far: np.ndarray) -> np.ndarray:
        """The far rows of each such group, and 0 for the others."""
        codes = partition.codes(sample)
        counts = np.bincount(codes[far], minlength=partition.size + 1)
        counts[counts < _LEAST_GROUP] = 0
        return (
            counts * (2 * counts > np.bincount(codes[rows], minlength=len(counts)))
            if counts.any()
            else counts
        )

    while kinds and len(by_group) < _MOST_PARTITIONS:
        far = rows[size[rows] > _FAR]
        counts, partition = max(((missed(each, far), each) for each in kinds), key=lambda pair: pair[0].sum())
        if not counts.any():
            break
        codes, kinds = partition.codes(sample), [each for each in kinds if each is not partition]
        factors = np.where(counts > 0, _factors(codes[rows], size[rows], partition.size), 1)
        by_group[partition] = np.where(
            (counts > 0) & (factors > _USELESS * width), factors * LOST**2, factors
        )
        size = size / by_group[partition][codes]
    return by_group


def _may_be_noisy(partition: Partition, target: str, form: Form) -> bool:
    """Wrong values of a term would gather in groups of their own, and be excused."""
    is_a_term = any(term.key == partition.key for term in form.terms) and partition not in form.partitions
    return partition.column != target and not (is_a_term and partition.is_of_measurements)


def _typical(size: np.ndarray) -> float:
    place = max(min(int(_QUANTILE * len(size)), len(size) - _LEAST_RANK), len(size) // 2)
    return float(np.partition(size, place)[place]) / _NORMAL_QUANTILE


def _factors(codes: np.ndarray, size: np.ndarray, n_groups: int) -> np.ndarray:
    """(groups + 1,): each group's noise over the common one."""
    # By group, then size.
    ordered = np.sort(codes + np.log1p(np.minimum(size, np.exp(_LOG_LARGEST))) / (_LOG_LARGEST + 1))
    counts = np.bincount(codes, minlength=n_groups + 1)
    from_top = np.maximum(np.ceil((1 - _QUANTILE) * counts).astype(int), _LEAST_RANK)
    quantiles = np.expm1(ordered[np.maximum(np.cumsum(counts) - from_top, 0)] % 1 * (_LOG_LARGEST + 1))
    factors = np.maximum(quantiles / _NORMAL_QUANTILE, NARROWEST)
    belief = np.where(factors > _PLAINLY_NOISY, 1, counts / (counts + _PRIOR_ROWS))
    return np.where(counts >= _LEAST_GROUP, factors**belief, 1)
