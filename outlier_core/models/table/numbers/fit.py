"""From a form to a relation. The default stages fit the slopes, and the whole sample gives the rest."""

from dataclasses import dataclass, replace

import numpy as np

from outlier_core.columns.encoder import Encoder, Reader
from outlier_core.columns.features import Features
from outlier_core.models.table.inputs.candidates import Candidates
from outlier_core.models.table.inputs.clocks import on_the_same_day, period_of
from outlier_core.models.table.inputs.rows import Rows, Term
from outlier_core.models.table.numbers.additive import held_scale
from outlier_core.models.table.numbers.effects import group_effects
from outlier_core.models.table.numbers.exceptions import accepted_values, fit_signs, stuck_rows
from outlier_core.models.table.numbers.form import TIGHT_GAIN, Form
from outlier_core.models.table.numbers.misses import (
    EXACT_SLACK,
    far_cluster,
    faulty_stretches,
    is_exact,
    leeway,
    modest_miss,
)
from outlier_core.models.table.numbers.noise import fit_noise, lost_in_gaps
from outlier_core.models.table.numbers.relation import LOST, NumberRelation, sum_of_terms, variance_of_terms
from outlier_core.models.table.numbers.tails import Tails
from outlier_core.models.table.relation import Reading
from outlier_core.numerics.robust import median, thinned, trimmed_scale
from outlier_core.numerics.transform import Transform
from outlier_core.settings import Settings
from outlier_core.stages.policy import LEAST_NOISE
from outlier_core.stages.state import FitState

LEAST_ROWS = 10
_STAGE_ROWS = 2000  # a handful of slopes needs no more
_SLIP_ROWS = 500
_CLEARLY_WORSE = 0.01  # in log-likelihood for each row
_BEYOND_A_CAP = 0.03  # of the rows
_PART_GAIN = 1.5  # a small whole number that a date gives this well is a part of it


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
        assert form.taught is not None
        rows = candidates.rows.take(np.flatnonzero(form.taught))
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
        scale = max(trimmed_scale(ours), EXACT_SLACK)
        loss = np.log((scale**2 + ours**2) / (scale**2 + searched**2)).mean() / 2
        return self.form.slopes if loss > _CLEARLY_WORSE else slopes

    def finish(
        self, sample: Rows, candidates: Candidates, seed: int, vouched: set[float]
    ) -> tuple[NumberRelation, Reading]:
        """The relation, and what it says of each sampled row when that row is left out of its groups."""
        slopes = self.slopes()
        form = replace(
            self.form, terms=tuple(t for t, slope in zip(self.form.terms, slopes, strict=True) if slope)
        )
        scale, coef, y = form.scale, np.r_[0, slopes[slopes != 0]], sample.values((self.target, ""))
        usable = teaching(y, scale)
        z, taught = scale.modelled(y), usable & _complete(form, sample)
        width = max(held_scale(z[usable] - median(z[usable])), 0.1)

        by_terms = sum_of_terms(form.terms, coef, sample)
        period = period_of(scale, form.terms, coef[1:])
        for is_last in (False, True):
            coef[0], groups, offset, unsure = group_effects(form, sample, z - by_terms, taught)
            center = on_the_same_day(by_terms + coef[0] + offset, z, period)
            faulty = faulty_stretches(sample, groups, candidates) | stuck_rows(form, y, z - center, taught)
            if form.gain > TIGHT_GAIN and not scale.coarse:
                least = max(
                    width * LEAST_NOISE, median((scale.step * np.exp(scale.log_slope(y)))[taught]) / 3
                )
                faulty |= far_cluster(
                    self.target, scale, z, center, taught & ~faulty, least, candidates, candidates.within
                )
            taught &= ~faulty
            if is_last or not faulty.any():
                break
        modest = modest_miss(scale, width)
        missed = np.abs(scale.nearest(y, center) - center)
        exact = is_exact(
            form,
            missed[taught] / width,
            (scale.step * np.exp(scale.log_slope(y)) / width)[taught],
            modest / width,
        )
        unknown = unsure + variance_of_terms(form.terms, coef, sample, exact)

        # A value stands for its whole rounding interval, unless a rule gives it exactly.
        rng = np.random.default_rng([seed, 3])
        least = width * (EXACT_SLACK if exact else LEAST_NOISE)
        shown = scale.nearest(y, center) if exact else scale.modelled(scale.unrounded(y, rng))
        residuals = shown - center + least * rng.standard_normal(sample.n)
        noise = fit_noise(
            self.target, form, sample, candidates, center, residuals, unknown, taught, least, width
        )
        spread = np.sqrt(noise.predict(sample, center) ** 2 + unknown)
        noise = lost_in_gaps(noise, form, sample, np.where(usable, np.abs(residuals) / spread, np.nan))
        rows = np.flatnonzero(taught & (spread <= max(LOST * width, median(spread[taught]))))
        spread = spread[rows]
        some = thinned(np.arange(len(rows)), _SLIP_ROWS)
        slipped = (scale.modelled(y[rows[some]] * np.array([[10], [0.1]])) - center[rows[some]]) / spread[
            some
        ]
        alone = not form.terms and not groups
        tails = Tails.fit(residuals[rows] / spread, slipped.ravel(), median(spread) / width, alone, exact)

        signs = fit_signs(self.target, form, sample, candidates, missed)
        bounds = (0.0 if signs or np.mean(y[usable] < 0) < 0.001 else -np.inf, np.inf)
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
            {},
            bounds,
            period,
            _horizon(form, y[usable], candidates),
            0.0 if exact else leeway(missed[taught], least + median(np.abs(residuals[taught])), modest),
            signs,
        )
        reading = relation.screened(sample, center, unknown)
        relation = replace(relation, accepted=accepted_values(relation, reading, sample, candidates, vouched))
        relation.overruled(sample, reading.evidence)
        return relation, reading


def _horizon(form: Form, y: np.ndarray, candidates: Candidates) -> Term | None:
    dates = [term for term in candidates.dates if term.key[0] in (form.essential or form.columns())]
    if not dates or form.gain < _PART_GAIN or (y % 1).any():
        return None
    return dates[0] if np.ptp(np.quantile(y, [0.05, 0.95])) <= 366 else None


def _as_features(X: np.ndarray) -> Features:
    return Features(X.shape[1], {(f"{j:03}", ""): values for j, values in enumerate(X)}, {}, {})


def _complete(form: Form, rows: Rows) -> np.ndarray:
    complete = np.ones(rows.n, bool)
    for factor in (factor for term in form.terms for factor in term.factors):
        where, excess = factor.unusual(rows)
        complete[where[np.isnan(excess)]] = False
    return complete
