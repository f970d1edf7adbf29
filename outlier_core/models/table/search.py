"""Finds the handful of terms and partitions that explain a numeric column, one at a time.

As in Friedman's MARS, the hinges and products of the terms so far are candidates too.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from outlier_core.models.table.additive import Additive, cauchy, fit_additive, held_scale
from outlier_core.models.table.candidates import Candidates
from outlier_core.models.table.rows import Partition, Term
from outlier_core.numerics.least_squares import solve
from outlier_core.numerics.robust import median
from outlier_core.numerics.transform import Transform

_MOST_STEPS = 30
_MOST_PARTITIONS = 4
_RACE_STEPS = 4  # after which a column's scale is chosen: exact rules seldom have more parts
_LEAST_GAIN = 0.012  # in log scale; less than about 1% of the residuals' size changes no verdict
_LEAST_TOTAL_GAIN = 0.1  # a column explained less than this is judged by its own spread
_PARTITION_PRICE = 2.0  # times a term's: a group's effect is unknown for every new level
_ROWS_PER_TERM = 10
_LEAST_COMPLETE = 0.3  # of the rows must have every term
_CURVED_TERMS = 4  # the first few terms carry the relation, and only they get hinges and products
_KNOTS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
_ROUNDING_NOISE = 0.15  # of a step: no fit is credited for coming closer than that
_LEAST_SCALE = 1e-6
ESSENTIAL_GAIN = 0.3  # a predictor without which the residuals grow by a third


@dataclass(frozen=True, eq=False)
class Form:
    """What a column is regressed on, and the quick fit that chose it."""

    scale: Transform
    own_scale: Transform  # the one that suits the column by itself
    terms: tuple[Term, ...]
    partitions: tuple[Partition, ...]
    gain: float = 0.0  # the log of how much narrower the column is, given these
    essential: frozenset[str] = frozenset()
    shrinkages: tuple[float, ...] = ()  # of each partition's effects
    offsets: np.ndarray | float = 0.0  # their sum, in each of the rows that taught
    slopes: np.ndarray = field(default_factory=lambda: np.empty(0))
    noise: float = 1.0  # the residuals' scale

    def columns(self) -> set[str]:
        in_terms = {factor.key[0] for term in self.terms for factor in term.factors}
        return in_terms | {partition.column for partition in self.partitions}


@dataclass(frozen=True)
class _Step:
    terms: tuple[Term, ...]
    X: np.ndarray
    gaps: np.ndarray  # (terms, rows)
    partitions: tuple[int, ...]
    fit: Additive
    finished: bool = False


def find_form(
    name: str,
    candidates: Candidates,
    usable: np.ndarray,
    without: Collection[str] = (),
    start: Collection[Term] = (),
) -> Form:
    """`usable` marks the candidates' rows that teach. The columns `without` are no predictors."""
    searches = [
        _Search(name, scale, candidates, usable, {name, *without}) for scale in candidates.scales[name, ""]
    ]
    raced = [
        (search, search.advance(search.with_terms(start), _RACE_STEPS, curved=False)) for search in searches
    ]
    search, step = min(raced, key=lambda pair: pair[0].cost(pair[1]))
    plainest = min(searches, key=lambda other: other.cost(other.start))
    step = search.advance(replace(step, finished=not step.terms and not step.partitions), _MOST_STEPS)
    if plainest.cost(plainest.start) - search.cost(step) < _LEAST_TOTAL_GAIN:
        return Form(plainest.scale, plainest.scale, (), ())
    step, essential = search.pruned(step)
    partitions = tuple(candidates.partitions[j] for j in step.partitions)
    gain = plainest.cost(plainest.start) - search.cost(step)
    shrinkages = tuple(effects.shrinkage for effects in step.fit.effects)
    return Form(
        search.scale,
        plainest.scale,
        step.terms,
        partitions,
        gain,
        essential,
        shrinkages,
        search.offsets(step),
        step.fit.coef[1:],
        step.fit.scale,
    )


class _Search:
    def __init__(
        self, name: str, scale: Transform, candidates: Candidates, usable: np.ndarray, barred: set[str]
    ) -> None:
        self.scale, self._candidates, self._usable = scale, candidates, usable
        self._rows = slice(None) if usable.all() else np.flatnonzero(usable)
        y = candidates.rows.values((name, ""))[self._rows]
        self._y, self._jacobian = scale.modelled(y), float(scale.log_slope(y).mean())
        middle = np.array([median(y)])
        self._least = max(
            _ROUNDING_NOISE * scale.step * float(np.exp(scale.log_slope(middle))[0]), _LEAST_SCALE
        )
        allowed = [j for j, term in enumerate(candidates.terms) if term.key[0] not in barred]
        self._terms = [candidates.terms[j] for j in allowed]
        self._matrix = candidates.matrix[allowed][:, self._rows]
        self._gaps = candidates.gaps[allowed][:, self._rows]
        self._squares = self._matrix**2
        self._open = np.array([partition.column not in barred for partition in candidates.partitions], bool)
        n, choices = len(y), len(allowed) + len(self._open) + 1
        self._least_gain = max(_LEAST_GAIN, (np.log(choices) + 4) / n)
        ones, weights = np.ones((1, n)), cauchy(self._y, held_scale(self._y) + self._least)
        fit = fit_additive(self._y, ones, [], np.ones(n, bool), weights, self._least)
        self.start = _Step((), ones, np.zeros((0, n), bool), (), fit)

    def cost(self, step: _Step) -> float:
        """Minus the log-likelihood of a row in the column's own units, so that scales can be compared."""
        return (
            step.fit.loss - self._jacobian + self._least_gain * (len(step.terms) + len(step.partitions)) / 2
        )

    def with_terms(self, terms: Collection[Term]) -> _Step:
        places = [j for j, term in enumerate(self._terms) if term in terms]
        step, X = self.start, np.vstack([self.start.X, self._matrix[places]])
        for _ in range(3 if places else 0):
            step = self._fitted(step, tuple(self._terms[j] for j in places), X, self._gaps[places], ())
        return step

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
        price = _PARTITION_PRICE if len(trial.partitions) > len(step.partitions) else 1
        return step.fit.loss - trial.fit.loss > price * self._least_gain

    def _trials(self, step: _Step, curved: bool) -> Iterator[_Step]:
        """The best new term and the best new partition, the more promising first."""
        weights = step.fit.weights * ~step.gaps.any(axis=0)
        offers = [self._best_term(step, weights, self._terms, self._matrix, self._squares, self._gaps)]
        if curved and step.terms:
            terms, matrix, gaps = self._curves(step)
            offers.append(self._best_term(step, weights, terms, matrix, matrix**2, gaps))
        share, term, values, gaps = max(offers, key=lambda offer: offer[0])
        group_share, partition = self._best_partition(step, weights)
        # A line that does nearly as well as the means of bins is to be preferred.
        for is_term in (True, False) if share > 0.7 * group_share else (False, True):
            if is_term and term and share > self._least_gain:
                X = np.vstack([step.X, values])
                yield self._fitted(
                    step, (*step.terms, term), X, np.vstack([step.gaps, gaps]), step.partitions
                )
            elif not is_term and group_share > _PARTITION_PRICE * self._least_gain:
                yield self._fitted(step, step.terms, step.X, step.gaps, (*step.partitions, partition))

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
        fit = fit_additive(self._y, X, codes, complete, step.fit.weights, self._least, start)
        while fit.scale < step.fit.scale / 2:  # an exact rule comes out only as the wrong rows lose weight
            step = replace(step, fit=fit)
            fit = fit_additive(self._y, X, codes, complete, fit.weights, self._least, fit.effects, 1)
        return _Step(terms, X, gaps, partitions, fit)

    def _best_term(
        self,
        step: _Step,
        weights: np.ndarray,
        terms: list[Term],
        matrix: np.ndarray,
        squares: np.ndarray,
        gaps: np.ndarray,
    ) -> tuple[float, Term | None, np.ndarray, np.ndarray]:
        """By the squared partial correlation with the residuals."""
        if not terms:
            return 0.0, None, weights, weights
        residuals, X = step.fit.residuals, step.X
        if step.partitions:  # what the groups' effects account for is no news either
            X = np.vstack([X, self._y - residuals - step.fit.coef @ X])
        weighted = np.vstack([X, residuals]) * weights
        products, own = matrix @ weighted.T, squares @ weights
        cross, inverse = products[:, :-1], solve(weighted[:-1] @ X.T, np.eye(len(X)))
        through = cross @ inverse
        new = own - np.einsum("ij,ij->i", through, cross)
        pull = products[:, -1] - through @ (weighted[:-1] @ residuals)
        shares = np.where(new > 1e-9 * own, pull**2 / np.maximum(new, 1e-300), 0)
        j = int(shares.argmax())
        return float(shares[j] / max(weighted[-1] @ residuals, 1e-300)), terms[j], matrix[j], gaps[j]

    def _curves(self, step: _Step) -> tuple[list[Term], np.ndarray, np.ndarray]:
        plain = [j for j, term in enumerate(step.terms) if term.knot is None and not term.times]
        terms, values, gaps = [], [], []
        for place, j in enumerate(plain[:_CURVED_TERMS]):
            term, x = step.terms[j], step.X[1 + j]
            some = np.sort(x[:: len(x) // 200 + 1])
            for knot in set(some[(_KNOTS * len(some)).astype(int)].tolist()):
                terms.append(replace(term, knot=knot))
                values.append(np.maximum(x - knot, 0))
                gaps.append(step.gaps[j])
            for k in plain[: place + 1]:
                terms.append(replace(term, times=step.terms[k]))
                values.append(x * step.X[1 + k])
                gaps.append(step.gaps[j] | step.gaps[k])
        return terms, np.array(values), np.array(gaps)

    def _best_partition(self, step: _Step, weights: np.ndarray) -> tuple[float, int]:
        if len(step.partitions) >= _MOST_PARTITIONS or not self._open.any():
            return 0.0, 0
        spread_out = np.zeros((2, len(self._usable)))
        spread_out[:, self._rows] = step.fit.residuals, weights
        shares = self._candidates.explained_by_groups(*spread_out) * self._open
        shares[list(step.partitions)] = 0
        return float(shares.max()), int(shares.argmax())

    def pruned(self, step: _Step) -> tuple[_Step, frozenset[str]]:
        """Without the columns that later ones made needless; and those that it cannot do without."""
        essential, partitions = set(), self._candidates.partitions
        names = [factor.key[0] for term in step.terms for factor in term.factors]
        names = list(dict.fromkeys(names + [partitions[j].column for j in step.partitions]))
        if self.start.fit.loss - step.fit.loss < 2 * ESSENTIAL_GAIN:
            return step, frozenset()
        for name in names[: 2 * _RACE_STEPS]:
            kept = [j for j, term in enumerate(step.terms) if all(f.key[0] != name for f in term.factors)]
            trial = self._fitted(
                step,
                tuple(step.terms[j] for j in kept),
                step.X[[0, *(1 + j for j in kept)]],
                step.gaps[kept],
                tuple(j for j in step.partitions if partitions[j].column != name),
            )
            if trial.fit.loss - step.fit.loss < self._least_gain:
                step = trial
            elif trial.fit.loss - step.fit.loss > ESSENTIAL_GAIN:
                essential.add(name)
        return step, frozenset(essential)
