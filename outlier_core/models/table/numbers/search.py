"""Finds the handful of terms and partitions that explain a numeric column, one at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import entr

from outlier_core.columns.features import Key
from outlier_core.models.table.inputs.candidates import Candidates
from outlier_core.models.table.inputs.magnitudes import Magnitude
from outlier_core.models.table.inputs.terms import Term
from outlier_core.models.table.numbers.additive import (
    MAJORITY,
    NEARLY_ALL,
    Additive,
    cauchy,
    fit_additive,
    held_scale,
)
from outlier_core.models.table.numbers.form import CHANCE_GAIN, TIGHT_GAIN, Start
from outlier_core.models.table.numbers.misses import far_cluster
from outlier_core.models.table.numbers.offers import Leftover, Offer, Terms
from outlier_core.numerics.robust import median
from outlier_core.numerics.transform import Transform

_MOST_PARTITIONS = 4
_MOST_SEGMENTS, _USUAL_LEVELS = 30, 4  # levels of a category that may each have a slope; and that usually do
_TIGHT_SHARE = 0.3  # of the column's spread: in a looser fit, a level's own slope does not show
RACE_STEPS = 4  # after which a column's scale is chosen: exact rules seldom have more parts
_LEAST_GAIN = 0.008  # in log scale; less than about 1% of the residuals' size changes no verdict
_PARTITION_PRICE = 2.0  # times a term's: a group's effect is unknown for every new level
_ROWS_PER_TERM = 10
_LEAST_COMPLETE = 0.3  # of the rows must have every term
_LINE_PREFERENCE = 0.7  # a term that does this well, beside the means of groups, is tried first
_LEAST_RARE_GAIN = 0.1  # of what is left, far rows included, for such a term to be tried
_ROUNDING_NOISE = 0.15  # of a step: no fit is credited for coming closer than that
_LEAST_SCALE = 1e-6
# A fit that narrows its scale by so much has further to go. One between two modes leaves only slowly.
_SHRINKING = {NEARLY_ALL: 0.5, MAJORITY: 0.93}
ESSENTIAL_GAIN = 0.3  # a predictor without which the residuals grow by a third


@dataclass(frozen=True)
class _Step:
    terms: tuple[Term, ...]
    X: np.ndarray
    gaps: np.ndarray  # (terms, rows)
    partitions: tuple[int, ...]
    fit: Additive
    finished: bool = False


class Search:
    """For one column on one scale. Only the `usable` rows teach, and the `barred` columns explain nothing."""

    def __init__(
        self,
        name: str,
        scale: Transform,
        candidates: Candidates,
        usable: np.ndarray,
        barred: set[str],
        by_measurements: bool,
        held_at: float = NEARLY_ALL,
    ) -> None:
        self._held_at = held_at
        self.scale, self._candidates, self._usable = scale, candidates, usable
        self._rows = slice(None) if usable.all() else np.flatnonzero(usable)
        y = candidates.rows.values((name, ""))[self._rows]
        self._y, self._jacobian = scale.modelled(y), float(scale.log_slope(y).mean())
        self._sign_cost = 0.0
        if isinstance(scale, Magnitude):
            self._sign_cost, y = float(entr(np.mean(y < 0)) + entr(np.mean(y >= 0))), np.abs(y)
        middle = np.array([median(y)])
        self._least = max(
            _ROUNDING_NOISE * scale.step * float(np.exp(scale.log_slope(middle))[0]), _LEAST_SCALE
        )
        allowed = [j for j, term in enumerate(candidates.terms) if term.key[0] not in barred]
        self._plain = Terms(
            [candidates.terms[j] for j in allowed],
            candidates.matrix[allowed][:, self._rows],
            candidates.gaps[allowed][:, self._rows],
        )
        self._open = np.array(
            [
                p.column not in barred and (by_measurements or not p.is_of_measurements)
                for p in candidates.partitions
            ],
            bool,
        )
        dates = {term.key[0] for term in candidates.dates}
        self._is_of_levels = np.array(
            [p.column in dates or not p.is_rough for p in candidates.partitions], bool
        )
        self._segments = [
            (partition, codes[self._rows])
            for partition, codes, is_open in zip(
                candidates.partitions, candidates.codes, self._open, strict=True
            )
            if is_open and partition.points is None and partition.size <= _MOST_SEGMENTS
        ]
        n, choices = len(y), len(allowed) + len(self._open) + 1
        self._least_gain = max(_LEAST_GAIN, (np.log(choices) + CHANCE_GAIN) / n)
        ones, weights = np.ones((1, n)), cauchy(self._y, held_scale(self._y, held_at) + self._least)
        fit = fit_additive(self._y, ones, [], np.ones(n, bool), weights, self._least, held_at=held_at)
        self.start = _Step((), ones, np.zeros((0, n), bool), (), fit)

    def cost(self, step: _Step) -> float:
        """Minus the log-likelihood of a row in the column's own units, so that scales can be compared."""
        cost = (
            step.fit.loss - self._jacobian + self._least_gain * (len(step.terms) + len(step.partitions)) / 2
        )
        is_tight = self.start.fit.loss - step.fit.loss > TIGHT_GAIN
        return cost if is_tight else cost + self._sign_cost  # the columns that give a size give its sign too

    def with_terms(self, start: Start | None) -> _Step:
        if start is None:
            return self.start
        some = self._plain.take([j for j, term in enumerate(self._plain.terms) if term in start.terms])
        weights = np.broadcast_to(start.weights, len(self._usable))[self._rows] + _LEAST_SCALE
        step = replace(self.start, fit=self.start.fit._replace(weights=weights))
        return self._fitted(step, tuple(some.terms), np.vstack([step.X, some.matrix]), some.gaps, ())

    def in_all_rows(self, values: np.ndarray) -> np.ndarray:
        """With 0 in those that do not teach."""
        everywhere = np.zeros(len(self._usable))
        everywhere[self._rows] = values
        return everywhere

    def far_rows(self, name: str, step: _Step) -> np.ndarray:
        """The candidates' rows that are wrong in such numbers as to have bent an ordinary search."""
        taught = self.in_all_rows(step.gaps.sum(axis=0) == 0) > 0
        z, center = self.in_all_rows(self._y), self.in_all_rows(self._y - step.fit.held_out)
        return far_cluster(name, self.scale, z, center, taught, self._least, self._candidates, slice(None))

    def offsets(self, step: _Step) -> np.ndarray:
        return self._y - step.fit.held_out - step.fit.coef @ step.X if step.partitions else 0 * self._y

    def advance(self, step: _Step, most: int, curved: bool = True) -> _Step:
        for _ in range(most):
            if step.finished or len(step.X) > len(self._y) / _ROWS_PER_TERM + 1:
                break
            better = (trial for trial in self._trials(step, curved) if self._gains(trial, step))
            step = next(better, replace(step, finished=True))
        return step

    def _gains(self, trial: _Step, step: _Step) -> bool:
        price = self._least_gain
        if len(trial.partitions) > len(step.partitions):
            price *= _PARTITION_PRICE
        elif trial is not step and (curve := trial.terms[-1].curve) is not None:
            price += curve.shape[1] / len(self._y)
        elif trial is not step and (trial.terms[-1].times or trial.terms[-1].segment):
            price += np.log(len(self._plain.terms) + _USUAL_LEVELS * len(self._segments)) / len(self._y)
        return step.fit.loss - trial.fit.loss > price

    def _trials(self, step: _Step, curved: bool) -> Iterator[_Step]:
        """Steps that may gain, the more promising first."""
        X, residuals = step.X, step.fit.residuals
        if step.partitions:  # what the groups' effects account for is no news either
            X = np.vstack([X, self._y - residuals - step.fit.coef @ X])
        left = Leftover(X, residuals, step.fit.weights * ~step.gaps.any(axis=0))
        offers = self._plain.best(left)
        so_far = Terms(list(step.terms), step.X[1:], step.gaps)
        if curved or len(step.terms) > 1:
            offers += so_far.nonlinear(hinges=curved).best(left)
        if step.fit.scale < self.start.fit.scale * _TIGHT_SHARE:
            offers += so_far.best_in_a_segment(left, self._segments)
        group_share, place = self._best_partition(step, left.weights, curved)
        is_promising = group_share > _PARTITION_PRICE * self._least_gain
        if is_promising and (partition := self._candidates.partitions[place]).binned:
            along = [j for j, term in enumerate(self._plain.terms) if term.key == partition.key]
            if max((offer.share for offer in offers), default=0) < _LINE_PREFERENCE * group_share:
                offers += self._plain.curve(along[-1], left)
        if curved and max((offer.share for offer in offers), default=0) < 2 * self._least_gain:
            offers += self._plain.best_product(left)
        offer = max(offers, key=lambda offer: offer.share, default=None)
        term_first = offer and offer.share > _LINE_PREFERENCE * group_share
        for is_term in (True, False) if term_first else (False, True):
            if is_term and offer and offer.share > self._least_gain:
                yield self._with(step, offer)
            elif not is_term and is_promising:
                yield self._fitted(step, step.terms, step.X, step.gaps, (*step.partitions, place))
        if curved and step.fit.scale < self.start.fit.scale * _TIGHT_SHARE:
            yield from self._rare_term(step, X)

    def _rare_term(self, step: _Step, X: np.ndarray) -> Iterator[_Step]:
        """One that few rows have, such as a late fee. They look like outliers, and so have had no say."""
        weights = cauchy(step.fit.residuals, self.start.fit.scale * _TIGHT_SHARE) * ~step.gaps.any(axis=0)
        for offer in self._plain.rare.best(Leftover(X, step.fit.residuals, weights)):
            if offer.share > _LEAST_RARE_GAIN:
                yield self._with(replace(step, fit=step.fit._replace(weights=weights, scale=np.inf)), offer)

    def _with(self, step: _Step, offer: Offer) -> _Step:
        X, gaps = np.vstack([step.X, offer.values]), np.vstack([step.gaps, offer.gaps])
        return self._fitted(step, (*step.terms, offer.term), X, gaps, step.partitions)

    def _fitted(
        self,
        step: _Step,
        terms: tuple[Term, ...],
        X: np.ndarray,
        gaps: np.ndarray,
        partitions: tuple[int, ...],
    ) -> _Step:
        complete = gaps.sum(axis=0) == 0
        if complete.mean() < _LEAST_COMPLETE or complete.sum() <= 2 * len(X):
            return step
        known = dict(zip(step.partitions, step.fit.effects, strict=True))
        start = [known[j] for j in partitions if j in known]
        codes = [self._candidates.codes[j, self._rows] for j in partitions]
        refit = partial(fit_additive, self._y, X, codes, complete, held_at=self._held_at)
        fit = refit(step.fit.weights, self._least, start)
        # A rule comes out only as the wrong rows lose weight.
        while fit.scale < step.fit.scale * _SHRINKING[self._held_at]:
            step = replace(step, fit=fit)
            fit = refit(fit.weights, self._least, fit.effects, 1)
        return _Step(terms, X, gaps, partitions, fit)

    def _best_partition(self, step: _Step, weights: np.ndarray, curved: bool) -> tuple[float, int]:
        if len(step.partitions) >= _MOST_PARTITIONS or not self._open.any():
            return 0.0, 0
        shares = self._candidates.explained_by_groups(
            self.in_all_rows(step.fit.residuals), self.in_all_rows(weights)
        )
        shares *= self._open if curved else self._open & self._is_of_levels
        shares[list(step.partitions)] = 0
        return float(shares.max()), int(shares.argmax())

    def pruned(self, step: _Step) -> tuple[_Step, frozenset[str]]:
        """Without the terms and partitions that later ones made needless; and the columns that it needs."""
        essential, partitions = set(), self._candidates.partitions
        parts = [key for term in step.terms for key in term.keys]
        if self.start.fit.loss - step.fit.loss < 2 * ESSENTIAL_GAIN:
            return step, frozenset()
        tried: list[Key | int] = [*list(dict.fromkeys(parts))[: 2 * RACE_STEPS], *step.partitions]
        for part in tried:
            name = partitions[part].column if isinstance(part, int) else part[0]
            kept = [j for j, term in enumerate(step.terms) if part not in term.keys]
            trial = self._fitted(
                step,
                tuple(step.terms[j] for j in kept),
                step.X[[0, *(1 + j for j in kept)]],
                step.gaps[kept],
                tuple(j for j in step.partitions if j != part and partitions[j].key != part),
            )
            if trial.fit.loss - step.fit.loss < self._least_gain:
                step = trial
            elif trial.fit.loss - step.fit.loss > ESSENTIAL_GAIN:
                essential.add(name)
        return step, frozenset(essential)
