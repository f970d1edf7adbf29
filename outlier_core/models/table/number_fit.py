"""From a form to a relation. The default stages fit the slopes, and the whole sample gives the rest."""

from dataclasses import dataclass, replace

import numpy as np

from outlier_core.columns.encoder import Encoder, Reader
from outlier_core.columns.features import Features
from outlier_core.models.table.additive import Additive, Effects, cauchy, fit_additive, held_scale
from outlier_core.models.table.candidates import Candidates
from outlier_core.models.table.clocks import on_the_same_day, period_of
from outlier_core.models.table.noise import fit_noise
from outlier_core.models.table.numbers import GroupEffects, NumberRelation, sum_of_terms
from outlier_core.models.table.relation import Reading
from outlier_core.models.table.rows import Rows
from outlier_core.models.table.search import Form
from outlier_core.models.table.tails import Tails
from outlier_core.numerics.robust import median, thinned, trimmed_scale
from outlier_core.numerics.transform import Transform
from outlier_core.settings import Settings
from outlier_core.stages.learners.levels import level_medians
from outlier_core.stages.state import FitState

LEAST_ROWS = 10
_STAGE_ROWS = 2000  # a handful of slopes needs no more
_NOISE_ROWS, _SLIP_ROWS = 30_000, 500
_CLEARLY_WORSE = 0.01  # in log-likelihood for each row
_BEYOND_A_CAP = 0.03  # of the rows
_EXACT_SHARE = 0.9  # of the rows, that an exact rule gives to the last digit
_NEAR_MISSES = 0.25  # of the others
_EXACT_SLACK = 1e-5  # of the column's spread: what is left of an exact rule's residuals after fitting
_LEAST_NOISE = 0.002  # of the column's spread: any other relation only approximates
_LEAST_PEERS = 1.05  # in weight, so more than one row: of two that disagree, either could be the wrong one
_MANY_ERRORS = 0.06  # of the rows: more would reach the quantile that the noise is read from
_CLEAR_CORES, _CLEAR_WIDTH = 12, 0.6  # median residuals, and spreads of the column
_A_SEGMENT = 0.5  # of which rows are far out, that a column must explain
_NEW_GROUP = 2.0  # times the effects' variance: a new group may well be unlike the known ones


def teaching(values: np.ndarray, scale: Transform) -> np.ndarray:
    """The rows that a column's relations learn from: those with a value, but for a floor or a cap."""
    usable = np.isfinite(values)
    for mass in scale.point_masses:
        if mass == 0 or min(np.mean(values < mass), np.mean(values > mass)) <= _BEYOND_A_CAP:
            usable &= values != mass
    return usable


@dataclass(frozen=True)
class Draft:
    """A relation on its way through the stages."""

    target: str
    form: Form
    backup: bool
    state: FitState | None  # None if there are no slopes to fit

    @classmethod
    def of(cls, name: str, form: Form, backup: bool, candidates: Candidates, settings: Settings) -> "Draft":
        if not form.terms:
            return cls(name, form, backup, None)
        y = candidates.rows.values((name, ""))
        rows = candidates.rows.take(np.flatnonzero(teaching(y, form.scale)))
        goal = form.scale.modelled(rows.values((name, ""))) - form.offsets
        X = np.array([term.values(rows) for term in form.terms])
        some = thinned(np.flatnonzero(_complete(form, rows)), _STAGE_ROWS)
        state = FitState(
            replace(settings, target=(name,), features=(), learner="linear"),
            Reader(name, Encoder(()), {}, {}),
            some,
            _as_features(X[:, some] - np.median(X[:, some], axis=1, keepdims=True)),
            goal[some] - median(goal),
            thorough=False,
            searches=0,
        )
        return cls(name, form, backup, state)

    def slopes(self) -> np.ndarray:
        """Read off the fitted model: how far its prediction moves with each term."""
        if self.state is None:
            return np.empty(0)
        assert self.state.scorer is not None
        p, scorer = len(self.form.terms), self.state.scorer
        probes = _as_features(np.eye(p + 1)[1:] * 1e-3)
        expected = scorer.target.inverse(scorer.assess(probes, np.zeros(p + 1)).center)  # type: ignore[attr-defined]
        slopes = (expected[1:] - expected[0]) / 1e-3
        # A term that few rows have, such as a late fee, looks to a robust start like a few outliers.
        X = np.array(list(self.state.features.numbers.values()))
        ours, searched = (
            r - median(r) for r in (self.state.y - each @ X for each in (slopes, self.form.slopes))
        )
        scale = max(trimmed_scale(ours), _EXACT_SLACK)
        loss = np.log((scale**2 + ours**2) / (scale**2 + searched**2)).mean() / 2
        return self.form.slopes if loss > _CLEARLY_WORSE else slopes

    def finish(self, sample: Rows, candidates: Candidates, seed: int) -> tuple[NumberRelation, Reading]:
        """The relation, and what it says of each sampled row when that row is left out of its groups."""
        slopes = self.slopes()
        form = replace(
            self.form, terms=tuple(t for t, slope in zip(self.form.terms, slopes, strict=True) if slope)
        )
        scale, coef, y = form.scale, np.r_[0, slopes[slopes != 0]], sample.values((self.target, ""))
        usable = teaching(y, scale)
        z, taught = scale.modelled(y), usable & _complete(form, sample)
        width = max(held_scale(z[usable] - median(z[usable])), 0.1)

        center, _ = sum_of_terms(form.terms, coef, sample, exact=False)
        coef[0], groups, offset, unsure = _group_effects(form, sample, z - center, taught)
        period = period_of(scale, form.terms, coef[1:])
        center = on_the_same_day(center + coef[0] + offset, z, period)
        if form.columns() and not scale.coarse:
            taught &= ~_far_cluster(self.target, z - center, taught, width, candidates)
        missed = np.abs(scale.nearest(y, center) - center)
        exact = _is_exact(
            form, missed[taught] / width, (scale.step * np.exp(scale.log_slope(y)) / width)[taught]
        )
        unknown = unsure + sum_of_terms(form.terms, coef, sample, exact)[1]

        # A value stands for its whole rounding interval, unless a rule gives it exactly.
        rng = np.random.default_rng([seed, 3])
        least = width * (_EXACT_SLACK if exact else _LEAST_NOISE)
        shown = scale.nearest(y, center) if exact else scale.modelled(scale.unrounded(y, rng))
        residuals = shown - center + least * rng.standard_normal(sample.n)
        noise = fit_noise(self.target, form, sample, candidates, center, residuals, unknown, taught, least)
        rows = thinned(np.flatnonzero(taught), 4 * _NOISE_ROWS)
        spread = np.sqrt(noise.predict(sample, center) ** 2 + unknown)[rows]
        some = thinned(np.arange(len(rows)), _SLIP_ROWS)
        slipped = (scale.modelled(y[rows[some]] * np.array([[10], [0.1]])) - center[rows[some]]) / spread[
            some
        ]
        alone = not form.terms and not groups
        tails = Tails.fit(residuals[rows] / spread, slipped.ravel(), median(spread) / width, alone, exact)

        bounds = (0.0 if np.mean(y[usable] < 0) < 0.001 else -np.inf, np.inf)
        relation = NumberRelation(
            self.target,
            self.backup,
            exact,
            scale,
            width,
            form.terms,
            coef,
            groups,
            noise,
            tails,
            (),
            bounds,
            period,
        )
        reading = relation.verdict(sample, center, unknown, quick=True)
        if accepted := _unexplained_masses(scale, y, reading):
            relation = replace(relation, accepted=accepted)
            reading.evidence[np.isin(y, accepted)] = 0
        return relation, reading


def _far_cluster(
    target: str, residuals: np.ndarray, taught: np.ndarray, width: float, candidates: Candidates
) -> np.ndarray:
    """Wrong rows so many that they would pass for noise: they lie well clear of the rest, and in no group."""
    size = np.abs(residuals)
    core = median(size[taught])
    is_far = size > max(_CLEAR_CORES * core, _CLEAR_WIDTH * width)
    share, between = (
        is_far[taught].mean(),
        np.mean(size[taught] > max(_CLEAR_CORES * core, _CLEAR_WIDTH * width) / 2),
    )
    if share < _MANY_ERRORS or between > 1.25 * share:
        return np.zeros(len(size), bool)
    explained = candidates.explained_by_groups(
        is_far[candidates.within] * 1.0, taught[candidates.within] * 1.0
    )
    is_other = [partition.column != target for partition in candidates.partitions]
    return is_far & (explained[is_other].max(initial=0) < _A_SEGMENT)


def _is_exact(form: Form, missed: np.ndarray, step: np.ndarray) -> bool:
    """Both are in units of the column's spread. A rule that is often one step out is only a good guess."""
    is_off = missed > _EXACT_SLACK
    near = np.count_nonzero(is_off & (missed < 1.5 * step))
    is_sharp = near <= max(_NEAR_MISSES * np.count_nonzero(is_off), 1) or median(step) < _LEAST_NOISE
    return bool(form.gain > 1 and is_off.mean() <= 1 - _EXACT_SHARE and is_sharp)


def _as_features(X: np.ndarray) -> Features:
    return Features(X.shape[1], {(f"{j:03}", ""): values for j, values in enumerate(X)}, {}, {})


def _complete(form: Form, rows: Rows) -> np.ndarray:
    complete = np.ones(rows.n, bool)
    for factor in (factor for term in form.terms for factor in term.factors):
        where, excess = factor.unusual(rows)
        complete[where[np.isnan(excess)]] = False
    return complete


def _group_effects(
    form: Form, sample: Rows, residuals: np.ndarray, taught: np.ndarray
) -> tuple[float, tuple[GroupEffects, ...], np.ndarray, np.ndarray]:
    """The intercept and the effects; and for each row, their sum and its variance by the other rows."""
    offset, unsure = np.zeros((2, sample.n))
    intercept = median(residuals[taught])
    if not form.partitions:
        return intercept, (), offset, unsure
    goal = residuals[taught] - intercept
    codes = [partition.codes(sample)[taught] for partition in form.partitions]
    fit = _from_medians(goal, codes, form)
    groups, noise = [], fit.scale**2
    for partition, own, effects in zip(form.partitions, codes, fit.effects, strict=True):
        means, mass = np.r_[effects.means(), 0], np.r_[effects.mass, 0]
        new = _NEW_GROUP * float(np.mean(means[mass > 0] ** 2))
        variance = _variance(mass, effects.shrinkage, noise, new)
        groups.append(GroupEffects(partition, means, variance))
        everyone = partition.codes(sample)
        held_variance = variance[everyone]
        held_variance[taught] = _variance(mass[own] - fit.fitted_weights, effects.shrinkage, noise, new)
        offset += means[everyone]
        unsure += held_variance
    offset[taught] -= fit.held_out - fit.residuals
    return intercept + float(fit.coef[0]), tuple(groups), offset, unsure


def _from_medians(goal: np.ndarray, codes: list[np.ndarray], form: Form) -> Additive:
    left, start = goal, []
    for partition, own, shrinkage in zip(form.partitions, codes, form.shrinkages, strict=True):
        medians, counts = level_medians(own, left, partition.size)
        start.append(Effects(medians * counts, counts * 1.0, shrinkage))
        left = left - start[-1].means()[own]
    # Very many wrong rows must not widen the scale until they count.
    most = max(_CLEAR_CORES / 2 * median(np.abs(left)), _CLEAR_WIDTH / 4)
    weights = cauchy(left, min(held_scale(left), most) + _EXACT_SLACK)
    ones, rounds = np.ones((1, len(goal))), 1 + 2 * min(len(codes), 2)
    return fit_additive(goal, ones, codes, ones[0] > 0, weights, _EXACT_SLACK / 10, start, rounds, most)


def _variance(mass: np.ndarray, shrinkage: float, noise: float, new: float) -> np.ndarray:
    return np.where(mass > _LEAST_PEERS, np.minimum(noise / (np.abs(mass) + shrinkage), new), new)


def _unexplained_masses(scale: Transform, y: np.ndarray, reading: Reading) -> tuple[float, ...]:
    """The point masses whose rows the relation does not account for."""
    return tuple(value for value in scale.point_masses if np.mean(reading.evidence[y == value] > 1) > 0.02)
