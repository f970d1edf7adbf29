"""What a relation's misses say of it: that it is exact, has variants, or has very many wrong rows."""

from collections.abc import Iterable

import numpy as np

from outlier_core.models.table.inputs.candidates import Candidates
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.numbers.additive import held_scale
from outlier_core.models.table.numbers.form import TIGHT_GAIN, Form
from outlier_core.models.table.numbers.relation import GroupEffects
from outlier_core.numerics.robust import median, median_and_scale, trimmed_scale
from outlier_core.numerics.transform import Transform
from outlier_core.stages.policy import LEAST_NOISE

_EXACT_SHARE = 0.9  # of the rows, that an exact rule gives to the last digit
EXACT_SLACK = 1e-5  # of the column's spread: what is left of an exact rule's residuals after fitting
_NEAR_MISSES = 0.25  # of the others
_MOST_SMALL_MISSES = 0.03  # of the rows: any more, such as discounts, are part of the data
_MODEST_RATIO = 1.5  # so far off is a modest miss, however little the column varies
_MANY_ERRORS = 0.06  # of the rows: more would reach the quantile that the noise is read from
CLEAR_CORES, CLEAR_WIDTH = 12, 0.6  # median residuals, and spreads of the column
_FAR, _VALLEY = 7, 0.25  # sigmas of the majority; and the rows over half as far, for each one beyond
_MOST, _LEANING, _ONE_SIDED = 0.5, 0.65, 0.8  # of the misses
_FOLLOWS = 0.5  # a correlation of ranks, which a few wild predictions cannot upset
# The spread of one fault's misses: the noise, and a share of their size.
_ALIKE_SIGMAS, _ALIKE_SHARE = 2.5, 0.01
_NEAR_A_DECADE = 0.1  # in decades
_A_SEGMENT = 0.5  # of which rows are far out, that a column must explain
_NEGLIGIBLE = 0.12  # of a modest miss: no relation that only approximates is trusted closer than this
_LEAST_VARIANTS = 10
_VARIANT_QUANTILE, _VARIANT_MARGIN = 0.9, 1.2  # the largest modest misses may be errors
_ONE_STEP = 1.5  # steps: a miss that rounds to one
# A relation that predicts only a few different values knows too little to condemn so many rows.
_A_SECOND_MODE, _LEAST_PREDICTIONS, _STEPS_PER_WIDTH = 0.2, 12, 20
_SHOULDER, _MOST_TRAILING = (3.5, 5.5), 0.002  # sigmas; and a share, four times that of a normal law
_LEAST_HUMP = 4  # rows: a long tail seldom puts so many beyond an empty shoulder
_LEAST_TO_TRUST = 200  # rows: fewer would not show a tail
_FAULT_WIDTH = 1.0  # spreads of the column: storms and holidays move a day by less
_MOST_FAULTY = 0.12  # of the rows: one day in each week is more


def modest_miss(scale: Transform, width: float) -> float:
    """The largest, on the column's scale."""
    return max(CLEAR_WIDTH * width, np.log(_MODEST_RATIO) / scale.unit if scale.power == 0 else 0)


def is_exact(form: Form, missed: np.ndarray, step: np.ndarray, modest: float) -> bool:
    """All are in units of the column's spread. A rule that is often one step out is only a good guess."""
    is_off = missed > EXACT_SLACK
    near = np.count_nonzero(is_off & (missed < _ONE_STEP * step))
    is_sharp = near <= max(_NEAR_MISSES * np.count_nonzero(is_off), 1) or median(step) < LEAST_NOISE
    has_variants = np.mean(is_off & (missed < modest)) > _MOST_SMALL_MISSES
    # A formula with several bends only imitates the true one, however closely.
    if sum(not (term.is_plain or term.segment) for term in form.terms) > 1:
        return False
    return bool(
        form.gain > TIGHT_GAIN and is_off.mean() <= 1 - _EXACT_SHARE and is_sharp and not has_variants
    )


def is_true_line(form: Form, z: np.ndarray, noise: float, step: float) -> bool:
    """Whether a relation is the truth but for normal noise, so that a miss counts however small it is.

    One that only approximates has bends, or misses that trail off beyond the bulk. `z` are standardised.
    """
    if form.gain < TIGHT_GAIN or noise < step or not all(term.is_plain for term in form.terms):
        return False
    size = np.abs(z) / trimmed_scale(z)
    trailing = np.count_nonzero((size > _SHOULDER[0]) & (size < _SHOULDER[1]))
    return bool(len(z) >= _LEAST_TO_TRUST and trailing <= 1 + _MOST_TRAILING * len(z))


def without_hump(z: np.ndarray) -> np.ndarray:
    """A true line's residuals. Several beyond its empty shoulder are errors, and no part of its tail."""
    is_beyond = np.abs(z) > _SHOULDER[1] * trimmed_scale(z)
    return z[~is_beyond] if np.count_nonzero(is_beyond) >= _LEAST_HUMP else z


def leeway(missed: np.ndarray, typical: float, modest: float) -> float:
    """Covers the modest misses, such as discounts that no column marks, if they are too many for errors."""
    variants = missed[(missed > CLEAR_CORES * typical) & (missed < modest)]
    if len(variants) < max(_MOST_SMALL_MISSES * len(missed), _LEAST_VARIANTS):
        return _NEGLIGIBLE * modest
    return max(_VARIANT_MARGIN * float(np.quantile(variants, _VARIANT_QUANTILE)), _NEGLIGIBLE * modest)


def faulty_stretches(sample: Rows, groups: Iterable[GroupEffects], candidates: Candidates) -> np.ndarray:
    """The rows of a few stretches of time whose effect stands far apart from all the others'.

    A change that reaches the first or the last row may be a lasting one, such as a new month's number.
    """
    faulty = np.zeros(sample.n, bool)
    for group in groups:
        if candidates.is_of_stretches(group.partition):
            effects = group.effect[group.partition.codes(sample)]
            apart = np.abs(effects - median(effects))
            is_far = apart > max(CLEAR_CORES * median(apart), _FAULT_WIDTH)
            instants = sample.values((group.partition.column, ""))
            lasts = is_far[[np.nanargmin(instants), np.nanargmax(instants)]].any()
            if not lasts and is_far.mean() < _MOST_FAULTY:
                faulty |= is_far
    return faulty


def far_cluster(
    target: str,
    scale: Transform,
    z: np.ndarray,
    center: np.ndarray,
    taught: np.ndarray,
    least: float,
    candidates: Candidates,
    within: np.ndarray | slice,
) -> np.ndarray:
    """Wrong rows so many that they would pass for noise: they lie well clear of the rest, and in no group.

    `least` is the noise that rounding makes, and `within` picks out the candidates' rows.
    """
    residuals, nothing = z - center, np.zeros(len(z), bool)
    size = np.abs(residuals) / max(trimmed_scale(residuals[taught]), least)
    is_far = taught & (size > _FAR)
    n_far, n_between = np.count_nonzero(is_far), np.count_nonzero(taught & (size > _FAR / 2) & ~is_far)
    if n_far < max(_MANY_ERRORS * np.count_nonzero(taught), _LEAST_VARIANTS) or n_between > _VALLEY * n_far:
        return nothing
    width = held_scale(center[taught] - median(center[taught]))
    if median(np.abs(residuals[is_far])) < CLEAR_WIDTH * width:
        return nothing
    if _are_variants(scale, z[is_far], center[is_far], median(size[is_far])):
        return nothing
    n_predictions = len(np.unique(np.round(center[taught & ~is_far] / width * _STEPS_PER_WIDTH)))
    if n_far > _A_SECOND_MODE * np.count_nonzero(taught) and n_predictions < _LEAST_PREDICTIONS:
        return nothing
    return is_far & ~_is_a_segment(target, is_far[within], taught[within], candidates)


def slipped_rows(
    target: str,
    scale: Transform,
    z: np.ndarray,
    center: np.ndarray,
    taught: np.ndarray,
    candidates: Candidates,
) -> np.ndarray:
    """Far rows that a moved decimal point explains. Where they gather, their group must not seem noisy."""
    far = np.flatnonzero(taught & (np.abs(z - center) > _FAR * trimmed_scale((z - center)[taught])))
    slipped = np.zeros(len(z), bool)
    slipped[far] = _are_slips(scale.inverse(z[far]) / scale.inverse(center[far]))
    if not _LEAST_VARIANTS <= np.count_nonzero(slipped) <= _A_SECOND_MODE * np.count_nonzero(taught):
        return np.zeros(len(z), bool)
    return slipped & ~_is_a_segment(target, slipped[candidates.within], taught[candidates.within], candidates)


def _are_slips(ratios: np.ndarray) -> np.ndarray:
    decades = np.log10(ratios)
    return (np.round(decades) != 0) & (np.abs(decades - np.round(decades)) < _NEAR_A_DECADE)


def _is_a_segment(target: str, marked: np.ndarray, taught: np.ndarray, candidates: Candidates) -> np.bool_:
    """Whether a column accounts for these of the candidates' rows. A stretch of time is how a fault looks."""
    return np.bool_(candidates.best_partition(marked, taught, target, in_time=False)[1] >= _A_SEGMENT)


def _are_variants(scale: Transform, z: np.ndarray, center: np.ndarray, sigmas: float) -> bool:
    """Misses mostly to one side, by amounts that vary beyond the noise, as part payments and price lists do.

    A fault moves every value alike, by an offset or a factor, or to one value, or else to both sides.
    `sigmas` is the typical miss.
    """
    y, expected = scale.inverse(z), scale.inverse(center)
    # Values from other rows lean to one side too if the column is skewed, but they follow no prediction.
    follows = np.corrcoef(z.argsort().argsort(), center.argsort().argsort())[0, 1] > _FOLLOWS
    if max(np.mean(y > expected), np.mean(y < expected)) < (_LEANING if follows else _ONE_SIDED):
        return False
    if max(np.mean(y == median(y)), np.mean(_are_slips(y / expected))) > _MOST:
        return False
    moves = (y - expected, np.nan_to_num(np.log(y / expected)))
    alike = _ALIKE_SIGMAS / sigmas + _ALIKE_SHARE
    return all(spread >= alike * abs(typical) for typical, spread in map(median_and_scale, moves))
