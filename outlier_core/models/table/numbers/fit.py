"""From a form with its slopes to a relation: the whole sample gives its groups' effects, noise and tails."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from outlier_core.models.table.inputs.candidates import Candidates
from outlier_core.models.table.inputs.clocks import on_the_same_day
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.inputs.terms import Term, period_of
from outlier_core.models.table.numbers.additive import held_scale
from outlier_core.models.table.numbers.effects import group_effects
from outlier_core.models.table.numbers.exceptions import accepted_values, fit_signs, stuck_rows
from outlier_core.models.table.numbers.form import TIGHT_GAIN, Form, teaching
from outlier_core.models.table.numbers.misses import (
    EXACT_SLACK,
    far_cluster,
    faulty_stretches,
    is_exact,
    is_true_line,
    leeway,
    modest_miss,
    slipped_rows,
    without_hump,
)
from outlier_core.models.table.numbers.noise import fit_noise, lost_in_gaps
from outlier_core.models.table.numbers.populations import TELLING_GAIN, with_populations
from outlier_core.models.table.numbers.relation import (
    LOST,
    GroupEffects,
    NumberRelation,
    sum_of_terms,
    variance_of_terms,
)
from outlier_core.models.table.numbers.tails import Tails
from outlier_core.models.table.relation import Reading
from outlier_core.numerics.robust import median, thinned
from outlier_core.numerics.transform import Transform
from outlier_core.stages.policy import LEAST_NOISE

_LEAST_WIDTH = 0.1  # on the standardised scale, for a column that is nearly all one value
_SLIP_ROWS = 500  # show where a moved decimal point would land
_STRAY_NEGATIVES = 0.001  # of the rows: with fewer, the column's range stops at zero
_PART_GAIN = 1.5  # a small whole number that a date gives this well is a part of it
_LARGEST_PART = 366  # the day of the year


class _Center(NamedTuple):
    """What a relation predicts in the sample, with each row left out of its own groups."""

    coef: np.ndarray
    groups: tuple[GroupEffects, ...]
    period: float
    values: np.ndarray
    variance: np.ndarray  # from the groups
    taught: np.ndarray  # marks the rows that it learned from


def fit_relation(
    target: str, form: Form, sample: Rows, candidates: Candidates, seed: int, vouched: set[float]
) -> tuple[NumberRelation, Reading]:
    """The relation, and what it says of each sampled row. For `vouched`, see `accepted_values`."""
    scale, y = form.scale, sample.values((target, ""))
    usable = teaching(y, scale)
    modelled = scale.modelled(y[usable])
    width = max(held_scale(modelled - median(modelled)), _LEAST_WIDTH)
    coef, groups, period, center, unknown, taught = _fit_center(
        target, form, sample, candidates, usable & form.is_complete(sample), width
    )
    nearest, modest = scale.nearest(y, center), modest_miss(scale, width)
    missed = np.abs(nearest - center)[taught]
    exact = is_exact(form, missed / width, _steps(scale, y[taught]) / width, modest / width)
    unknown += variance_of_terms(form.terms, coef, sample, exact)

    # A value stands for its whole rounding interval, unless a rule gives it exactly.
    rng, least = np.random.default_rng([seed, 3]), width * (EXACT_SLACK if exact else LEAST_NOISE)
    shown = nearest if exact else scale.modelled(scale.unrounded(y, rng))
    residuals = shown - center + least * rng.standard_normal(sample.n)
    sound = (
        taught & ~slipped_rows(target, scale, shown, center, taught, candidates) if form.columns() else taught
    )
    noise = fit_noise(target, form, sample, candidates, center, residuals, unknown, sound, least, width)
    spread = np.sqrt(noise.predict(sample, center) ** 2 + unknown)
    seen = taught & (spread <= max(LOST * width, median(spread[taught])))
    slipped = _slipped(scale, y[seen], center[seen], spread[seen])
    z, typical = (residuals / spread)[seen], median(spread[seen])
    trusted = exact
    if not exact and is_true_line(form, z, typical, median(_steps(scale, y[seen]))):
        trusted, z = True, without_hump(z)
    signs = fit_signs(target, form, sample, candidates, np.abs(nearest - center))
    relation = NumberRelation(
        target=target,
        backup=form.backup,
        exact=exact,
        scale=scale,
        width=width,
        terms=form.terms,
        coef=coef,
        groups=groups,
        noise=lost_in_gaps(noise, form, sample, np.where(usable, np.abs(residuals) / spread, np.nan)),
        tails=Tails.fit(z, slipped, typical / width, not form.columns(), trusted),
        accepted={},
        bounds=(0.0 if signs or np.mean(y[usable] < 0) < _STRAY_NEGATIVES else -np.inf, np.inf),
        period=period,
        horizon=_horizon(form, y[usable], candidates),
        leeway=0.0 if trusted else leeway(missed, least + median(np.abs(residuals[taught])), modest),
        signs=signs,
    )
    reading = relation.screened(sample, center, unknown)
    relation = replace(relation, accepted=accepted_values(relation, reading, sample, candidates, vouched))
    relation.overruled(sample, reading.evidence)
    gain = max(form.gain, np.log(width / typical)) if form.columns() else 0
    if gain < TELLING_GAIN and (roomier := with_populations(relation, reading, y)) is not relation:
        return roomier, roomier.screened(sample, center, unknown)
    return relation, reading


def _fit_center(
    target: str, form: Form, sample: Rows, candidates: Candidates, taught: np.ndarray, width: float
) -> _Center:
    """Fitted again without the faulty rows, if they are many enough to have moved it."""
    scale, y = form.scale, sample.values((target, ""))
    z, by_terms = scale.modelled(y), sum_of_terms(form.terms, np.r_[0, form.slopes], sample)
    period = period_of(scale, form.terms, form.slopes)
    least = max(width * LEAST_NOISE, median(_steps(scale, y[taught])) / np.sqrt(12))  # rounding's noise
    for _ in range(2):
        intercept, groups, offset, variance = group_effects(form, sample, z - by_terms, taught)
        center = on_the_same_day(by_terms + intercept + offset, z, period)
        faulty = faulty_stretches(sample, groups, candidates) | stuck_rows(form, y, z - center, taught)
        if form.gain > TIGHT_GAIN and not scale.coarse:
            sound = taught & ~faulty
            faulty |= far_cluster(target, scale, z, center, sound, least, candidates, candidates.within)
        if not faulty.any():
            break
        taught = taught & ~faulty
    return _Center(np.r_[intercept, form.slopes], groups, period, center, variance, taught)


def _steps(scale: Transform, y: np.ndarray) -> np.ndarray:
    """The column's rounding at each value, on its scale."""
    return scale.step * np.exp(scale.log_slope(y))


def _slipped(scale: Transform, y: np.ndarray, center: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The standardised residuals that some rows would have with the decimal point moved either way."""
    some = thinned(np.arange(len(y)), _SLIP_ROWS)
    return ((scale.modelled(y[some] * np.array([[10], [0.1]])) - center[some]) / spread[some]).ravel()


def _horizon(form: Form, y: np.ndarray, candidates: Candidates) -> Term | None:
    """The date that a whole number follows, as a month or a counter does."""
    dates = [term for term in candidates.dates if term.key[0] in (form.essential or form.columns())]
    if not dates or form.gain < _PART_GAIN or (y % 1).any():
        return None
    return dates[0] if np.ptp(np.quantile(y, [0.05, 0.95])) <= _LARGEST_PART else None
