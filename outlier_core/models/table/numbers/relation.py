"""A numeric column as a sum of terms and of group effects, with the noise around it."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.linalg.blas import daxpy

from outlier_core.columns.features import UNSEEN
from outlier_core.models.table.inputs.clocks import on_the_same_day
from outlier_core.models.table.inputs.partitions import Partition
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.inputs.terms import Term
from outlier_core.models.table.numbers.tails import SLIP_SHARE, Tails
from outlier_core.models.table.relation import PLAIN_EVIDENCE, Reading, Relation
from outlier_core.numerics.broken_line import broken_line
from outlier_core.numerics.slips import slip_factor
from outlier_core.numerics.transform import Transform

NARROWEST = 0.4  # factor: the surprises behind a heavy tail are hardly smaller where the noise is quiet
LOST = 1e6  # times the column's spread: the noise in a group of rows that the relation knows nothing of
_GAP_SIZE = 1.5  # in its own spreads, how far the median that fills a gap may be from the truth
_EXTRAPOLATION = 0.3  # the share of what a term adds beyond its fences that may be wrong
_BLIND_VARIANCE = 4.0  # times the noise's: with more added, the relation's backup is asked too
_BLIND_WIDTH = 0.2  # unless that is still less than this share of the column's spread
_LEEWAY_FAR_OUT = 0.05  # of the prediction's distance from the column's median
_SPREADS_IN_FENCES = 6  # as for a normal law; a skewed number has more
_ROUNDING_STEPS, _CENT = 2.5, 0.01  # by which rounded inputs may move an exact rule, in so fine a column
_PLAINLY_FINE = 2.5  # spreads: no nearer value is a slip


@dataclass(frozen=True)
class GroupEffects:
    partition: Partition
    effect: np.ndarray  # (groups + 1,); the last entry, at index UNSEEN, is for groups that were never seen
    variance: np.ndarray


@dataclass(frozen=True)
class ByGroup:
    """A value for each group of a partition, or one for every row."""

    partition: Partition | None
    values: np.ndarray  # (groups + 1,), or (1,)

    def of(self, rows: Rows) -> np.ndarray:
        return self.values[self.partition.codes(rows) if self.partition else np.zeros(rows.n, np.intp)]

    def columns(self) -> set[str]:
        return {self.partition.column} if self.partition else set()


@dataclass(frozen=True)
class Noise:
    """The size of a good residual: a curve of the prediction, times a factor for each of a few groups."""

    centers: np.ndarray
    sizes: np.ndarray
    partitions: tuple[Partition, ...]
    factors: tuple[np.ndarray, ...]  # (groups + 1,) each
    least: float

    def predict(self, rows: Rows, center: np.ndarray) -> np.ndarray | float:
        size = broken_line(center, self.centers, self.sizes) if len(self.sizes) > 1 else self.sizes[0]
        if self.partitions:
            factors = zip(self.partitions, self.factors, strict=True)
            size = size * np.maximum(
                reduce(np.multiply, (f[each.codes(rows)] for each, f in factors)), NARROWEST
            )
        return np.maximum(size, self.least)


EVERYWHERE = ByGroup(None, np.ones(1, bool))


@dataclass(frozen=True)
class NumberRelation(Relation):
    target: str
    backup: bool
    exact: bool
    scale: Transform
    width: float  # the column's own spread on that scale
    terms: tuple[Term, ...]
    coef: np.ndarray  # the intercept first
    groups: tuple[GroupEffects, ...]
    noise: Noise
    tails: Tails
    accepted: dict[float, ByGroup]  # common values that follow no rule, as an area's zeros; and where
    bounds: tuple[float, float]  # what the column can be: zero and up, if no fitted row was below
    period: float  # of a day on that scale, where times of day come round; else 0
    horizon: Term | None  # for a part of a date, that date: past the fitted ones, months and clocks change
    leeway: float  # on that scale: misses up to this are too common to be errors
    signs: ByGroup | None  # if the scale is one of sizes: 1, -1, or 0 for either

    def predictors(self) -> set[str]:
        in_terms = {key[0] for term in self.terms for key in term.keys}
        in_groups = {group.partition.column for group in self.groups}
        return in_terms | in_groups | (self.signs.columns() if self.signs else set())

    def columns(self) -> set[str]:
        dates = {self.horizon.key[0]} if self.horizon else set()
        in_noise = {partition.column for partition in self.noise.partitions}
        return (
            super().columns().union(dates, in_noise, *(where.columns() for where in self.accepted.values()))
        )

    def describe(self) -> str:
        if not self.predictors():
            return "its own spread"
        return "exact rule" if self.exact else "regression"

    def read(self, rows: Rows) -> Reading:
        unknown = variance_of_terms(self.terms, self.coef, rows, self.exact)
        for group in self.groups:
            unknown += group.variance[group.partition.codes(rows)]
        if self.horizon:
            unknown[self.horizon.unusual(rows)[0]] += (2 * self.width) ** 2
        return self.completed(rows, self._unweighed(rows, self._center(rows), unknown))

    def screen(self, rows: Rows) -> np.ndarray:
        y = rows.observed(self.target)
        if not (self.terms or self.groups or self.signs or self.period or self.noise.partitions):
            low, high = self.scale.inverse(self.coef[0] + self.tails.ordinary * self.noise.sizes.min())
            return (y < low) | (y > high)
        center = self._center(rows)
        return self._stands_out(rows, center, self.noise.predict(rows, center))

    def screened(self, rows: Rows, center: np.ndarray, unknown: np.ndarray) -> Reading:
        """With evidence only in the rows that stand out. `unknown` is the variance of `center`."""
        reading = self._unweighed(rows, center, unknown)
        far = np.flatnonzero(self._stands_out(rows, center, reading.spread))
        reading.evidence[far] = self.completed(rows.take(far), reading.take(far)).evidence
        return reading

    def completed(self, rows: Rows, screened: Reading) -> Reading:
        evidence = self._evidence(rows.observed(self.target), screened.center, screened.spread)
        return screened._replace(evidence=self.overruled(rows, evidence))

    def _center(self, rows: Rows) -> np.ndarray:
        center = sum_of_terms(self.terms, self.coef, rows)
        for group in self.groups:
            center += group.effect[group.partition.codes(rows)]
        return on_the_same_day(center, self._modelled(rows), self.period) if self.period else center

    def _modelled(self, rows: Rows) -> np.ndarray:
        return rows.kept(
            (self.target, self.scale.power), lambda _: self.scale.forward(rows.observed(self.target))
        )

    def _unweighed(self, rows: Rows, center: np.ndarray, unknown: np.ndarray) -> Reading:
        noise = self.noise.predict(rows, center) ** 2
        blind = unknown > np.maximum(_BLIND_VARIANCE * noise, (_BLIND_WIDTH * self.width) ** 2)
        spread = np.sqrt(noise + unknown)
        return Reading(np.zeros(rows.n), blind | (spread > LOST * self.width), center, spread)

    def _stands_out(self, rows: Rows, center: np.ndarray, spread: np.ndarray | float) -> np.ndarray:
        misses, (below, above) = self._modelled(rows) - center, self.tails.ordinary
        far = (misses < below * spread) | (misses > above * spread)
        return far | (rows.observed(self.target) * self.signs.of(rows) < 0) if self.signs else far

    def overruled(self, rows: Rows, evidence: np.ndarray) -> np.ndarray:
        """The evidence, changed in place where the sign is wrong or the value is an accepted one."""
        y = rows.observed(self.target)
        if self.signs:
            evidence[y * self.signs.of(rows) < 0] = PLAIN_EVIDENCE
        for value, where in self.accepted.items():
            evidence[(y == value) & where.of(rows)] = 0
        return evidence

    def sign(self, rows: Rows) -> np.ndarray:
        """What each row's prediction is to be multiplied by."""
        if not self.signs:
            return np.ones(rows.n)
        signs = self.signs.of(rows)
        return np.where(signs != 0, signs, np.where(rows.observed(self.target) < 0, -1, 1))

    def _evidence(self, y: np.ndarray, center: np.ndarray, spread: np.ndarray) -> np.ndarray:
        y = np.abs(y) if self.signs else y
        z = (self.scale.nearest(y, center) - center) / spread
        wrong = self.tails.log_wrong(z, spread / self.width)
        far = np.flatnonzero(np.abs(z) > _PLAINLY_FINE)
        factor = slip_factor(y[far], self.scale.inverse(center[far]))
        if (is_slip := (factor > 0) & (factor != 1)).any():
            far, factor = far[is_slip], factor[is_slip]
            wrong[far] = np.logaddexp(wrong[far], self._log_slipped(y[far], factor, center[far], spread[far]))
        evidence = wrong - self.tails.log_good(z)
        if self.leeway:
            is_usual = np.abs(z) * spread <= self._leeway(center)
            evidence[is_usual] = np.minimum(evidence[is_usual], 0)
        if self._tolerance:
            is_near = np.abs(y - self.scale.inverse(center)) <= self._tolerance
            evidence[is_near] = np.minimum(evidence[is_near], 0)
        evidence[spread > LOST * self.width] = 0
        evidence[np.isinf(y)] = np.inf
        evidence[np.isnan(y)] = np.nan
        return evidence

    def _leeway(self, center: np.ndarray) -> np.ndarray | float:
        """A line's misses grow with the amounts, far out in a long tail."""
        if self.scale.power != 1 or not self.leeway:
            return self.leeway
        return np.maximum(self.leeway, _LEEWAY_FAR_OUT * np.abs(center))

    @property
    def _tolerance(self) -> float:
        """An exact rule's inputs were rounded too, so a sum of money may be a cent or two out."""
        return _ROUNDING_STEPS * self.scale.step if self.exact and self.scale.step <= _CENT else 0.0

    def _log_slipped(
        self, y: np.ndarray, factor: np.ndarray, center: np.ndarray, spread: np.ndarray
    ) -> np.ndarray:
        """The density of these values, were they good ones with the decimal point moved."""
        stretch = self.scale.log_slope(y / factor) - self.scale.log_slope(y) - np.log(factor)
        density = self.tails.log_good((self.scale.nearest(y / factor, center) - center) / spread) + stretch
        return np.where(np.isfinite(density), density + np.log(SLIP_SHARE / 2), -np.inf)

    def expected(self, center: np.ndarray) -> np.ndarray:
        """In the column's own units, and as finely as it is written."""
        values, step = np.clip(self.scale.inverse(center), *self.bounds), self.scale.step
        decimals = -np.log10(step) if step else 0.5
        return np.round(values, round(decimals)) if abs(decimals - round(decimals)) < 1e-6 else values

    def limits(self, center: np.ndarray, spread: np.ndarray, evidence: np.ndarray) -> list[np.ndarray]:
        """The lowest and the highest value against which there would be no more than `evidence`."""
        limits = []
        for side in (-1, 1):
            reach = np.abs(spread * self.tails.reach(evidence, spread / self.width, side))
            limit = self.scale.inverse(center + side * np.maximum(reach, self._leeway(center)))
            limits.append(
                np.clip(limit + side * np.maximum(self.scale.slack(limit), self._tolerance), *self.bounds)
            )
        return limits


def sum_of_terms(terms: tuple[Term, ...], coef: np.ndarray, rows: Rows) -> np.ndarray:
    center = np.full(rows.n, coef[0])
    for term, slope in zip(terms, coef[1:].tolist(), strict=True):
        center = daxpy(term.values(rows), center, a=slope) if rows.n else center
    return center


def variance_of_terms(terms: tuple[Term, ...], coef: np.ndarray, rows: Rows, exact: bool) -> np.ndarray:
    """That of their sum, from the terms that are missing or far out."""
    unknown = np.zeros(rows.n)
    for term, slope in zip(terms, coef[1:].tolist(), strict=True):
        if term.segment:
            unknown[term.segment[0].codes(rows) == UNSEEN] += _GAP_SIZE**2
        for factor in term.factors:
            where, excess = factor.unusual(rows)
            if len(where):
                unsure = excess * (0 if exact else _EXTRAPOLATION)
                if term.times:
                    unsure = unsure * (excess + factor.high - factor.low)
                gap = max(_GAP_SIZE, (factor.high - factor.low) / _SPREADS_IN_FENCES)
                unknown[where] += (slope * np.where(np.isnan(excess), gap, unsure)) ** 2
    return unknown
