"""What a numeric relation says beside its formula: which sign a row has, and where a common value is data."""

import numpy as np

from outlier_core.models.table.inputs.candidates import Candidates
from outlier_core.models.table.inputs.magnitudes import STRAY_NEGATIVES, Magnitude
from outlier_core.models.table.inputs.partitions import Partition
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.numbers.form import TIGHT_GAIN, Form, teaching
from outlier_core.models.table.numbers.misses import EXACT_SLACK
from outlier_core.models.table.numbers.relation import EVERYWHERE, ByGroup, NumberRelation
from outlier_core.models.table.relation import Reading
from outlier_core.numerics.robust import median, trimmed_scale

_EXPLAINED = 0.3  # of which rows have a sign or a value, for a partition to account for it
_NEARLY_ALL = 0.9  # of a group's rows
_MOST_MISSED = 0.02  # of a common value's rows, if the relation accounts for it
_STUCK_SIGMAS = 3  # from their predictions, for a common value's rows to teach nothing
_CLEAR_SIGMAS = 8  # in the column's own units. A tip of zero is closer, and an outage's zero further
_MOST_FAULTY = 0.45  # of the rows: a commoner value is the rule, and the others are the exceptions
_SELDOM, _LEAST_GROUP_ROWS = 0.02, 50  # a value that is data elsewhere is an error where so few rows hold it
_WORSE_SIZES = 1.75  # times the other rows' median miss
_LOOSE = 0.6  # of the column's spread: a relation with more noise cannot say where a common value is unlikely
_EITHER_SIGN = ByGroup(None, np.zeros(1))


def _shares(
    partition: Partition, sample: Rows, marked: np.ndarray, among: np.ndarray
) -> tuple[np.ndarray, ...]:
    """(groups + 1,) each: the share of a group's rows that are marked, NaN if it has none; and its rows."""
    codes = partition.codes(sample)[among]
    counts = np.bincount(codes, minlength=partition.size + 1)
    return np.bincount(codes, marked[among], partition.size + 1) / counts, counts


def fit_signs(
    target: str, form: Form, sample: Rows, candidates: Candidates, missed: np.ndarray
) -> ByGroup | None:
    """For a relation that gives only a size: each group's sign, or 0 where it may be either.

    `missed` is how far each row's size is from the predicted one.
    """
    if not isinstance(form.scale, Magnitude):
        return None
    y = sample.values((target, ""))
    is_negative, is_signed = y < 0, np.abs(y) > 0
    partition, explained = candidates.best_partition(
        is_negative[candidates.within], is_signed[candidates.within], target
    )
    negatives = np.array([is_negative[is_signed].mean()])
    if form.gain < TIGHT_GAIN and negatives[0] > STRAY_NEGATIVES:
        return _EITHER_SIGN
    if partition and explained > _EXPLAINED:
        negatives, _ = _shares(partition, sample, is_negative, is_signed)
    else:
        partition = None
    signs = ByGroup(partition, (negatives < 1 - _NEARLY_ALL) * 1.0 - (negatives > _NEARLY_ALL))
    # A flipped sign leaves the size right. A profit that falls through zero does not.
    is_flipped = y * signs.of(sample) < 0
    if is_flipped.mean() > STRAY_NEGATIVES:
        flipped, others = (median(missed[rows]) for rows in (is_flipped, is_signed & ~is_flipped))
        if flipped > _WORSE_SIZES * max(others, EXACT_SLACK):
            return _EITHER_SIGN
    return signs


def stuck_rows(form: Form, y: np.ndarray, residuals: np.ndarray, taught: np.ndarray) -> np.ndarray:
    """Those of a common value that is nowhere near what they should hold."""
    stuck = np.zeros(len(y), bool)
    for value in form.scale.point_masses if form.columns() else ():
        own, others = taught & (y == value), taught & (y != value)
        if own.any() and others.any():
            stuck |= own & (median(np.abs(residuals[own])) > _STUCK_SIGMAS * trimmed_scale(residuals[others]))
    return stuck


def accepted_values(
    relation: NumberRelation, reading: Reading, sample: Rows, candidates: Candidates, vouched: set[float]
) -> dict[float, ByGroup]:
    """The common values that are data although the formula misses them, and in which groups of rows.

    The others are judged like any value. Those `vouched` for follow a better relation of the column.
    """
    y, accepted = sample.values((relation.target, "")), {}
    is_present = np.isfinite(y)
    stand_ins, counts = np.unique(sample.observed(relation.target)[~is_present], return_counts=True)
    for value in stand_ins[np.isfinite(stand_ins) & (counts >= _MOST_FAULTY * sample.n)].tolist():
        accepted[value] = EVERYWHERE  # this is how the column says "none"
    for value in relation.scale.point_masses:
        holds = y == value
        is_missed = np.mean(reading.evidence[holds] > 1) > _MOST_MISSED
        if not (is_missed or (reading.evidence[holds] > 1).any()):
            continue
        if is_missed and (value in vouched or not _is_clearly_missed(relation, reading.take(holds), value)):
            accepted[value] = EVERYWHERE
            continue
        partition, explained = candidates.best_partition(
            holds[candidates.within], is_present[candidates.within], relation.target, in_time=False
        )
        if partition and explained > _EXPLAINED:
            shares, counts = _shares(partition, sample, holds, is_present)
            is_usual = (
                (counts < _LEAST_GROUP_ROWS) | (shares >= _SELDOM) if is_missed else shares > _NEARLY_ALL
            )
            accepted[value] = ByGroup(partition, is_usual)
        elif is_missed and holds[holds | teaching(y, relation.scale)].mean() >= _MOST_FAULTY:
            accepted[value] = EVERYWHERE
    return accepted


def _is_clearly_missed(relation: NumberRelation, reading: Reading, value: float) -> bool:
    """In the column's own units, since on a log scale zero is far from everything."""
    if not relation.predictors() or median(reading.spread) > _LOOSE * relation.width:
        return False
    expected = relation.scale.inverse(reading.center)
    miss = (abs(value) if relation.signs else value) - expected
    noise = relation.scale.inverse(reading.center + np.sign(miss) * reading.spread) - expected
    return median(np.nan_to_num(miss / noise)) > _CLEAR_SIGMAS
