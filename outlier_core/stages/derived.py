"""A column that was computed from the target repeats its errors, so the rows are also judged without it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.robust import median, thinned, trimmed_scale
from outlier_core.stages.assessment import Assessment
from outlier_core.stages.policy import SUSPECT_Z
from outlier_core.stages.routing import Routed
from outlier_core.stages.scorer import Scorer
from outlier_core.stages.screening import screen
from outlier_core.stages.work import Screened

_ROWS = 3000
_MOST_COLUMNS = 3  # such as the tax, the total, and the total in another currency
# Shares of the target's spread that are left unexplained: with such a column, and without it. If the other
# columns explain less, they cannot tell an error from a row that this column rightly accounts for.
_MOST_WITH, _MOST_WITHOUT = 0.1, 0.3
_MOST_DISOWNED = 0.1  # of the rows: errors that the other columns cannot see are never so many
_LEAST_LOSS = 2.0  # the factor by which the noise must grow without them


def derived_columns(screened: Screened, y: np.ndarray, seed: int) -> set[str]:
    """The columns that all but equal the target, if the others predict it well too."""
    problem, closest = screened.problem, trimmed_scale(screened.residuals)
    if closest > _MOST_WITH:
        return set()
    rows = thinned(np.arange(len(y)), _ROWS)
    features, y, dropped = problem.features.take(rows), y[rows], set[str]()
    for _ in range(_MOST_COLUMNS):
        terms = screened.problem.design.terms
        if not terms or len(features.columns() - dropped) < 2:
            break
        strongest = terms[int(np.abs(screened.coef[1 : 1 + len(terms)]).argmax())]
        # Of a product such as area x price per area, the other columns can stand in for just one factor.
        trials = {
            name: screen(features.only(features.columns() - dropped - {name}), y, problem.target, seed, True)
            for name in sorted(strongest.columns())
        }
        name, screened = min(trials.items(), key=lambda trial: trimmed_scale(trial[1].residuals))
        dropped.add(name)
        if (unexplained := trimmed_scale(screened.residuals)) > _MOST_WITHOUT:
            break
        if unexplained > _LEAST_LOSS * closest:
            return dropped
    return set()


def corroborated(
    first: Scorer, verdict: Assessment, second: Scorer, its_verdict: Assessment, without: set[str]
) -> tuple[Scorer, Assessment]:
    """Both scorers; or the second alone, if those columns hold more than the target, such as a fee."""
    only_first = first.flagged(verdict) & ~second.flagged(its_verdict)
    if only_first.mean() > _MOST_DISOWNED:
        misses = np.abs(verdict.observed - first.expected(verdict))[only_first]
        noise = np.abs(verdict.observed - second.expected(its_verdict))
        if median(misses) < SUSPECT_Z * median(noise):  # or the second has merely learned a cluster of errors
            return second, its_verdict
    both = Corroborated(first, second, tuple(sorted(without)))
    return both, both.combined(verdict, its_verdict)


@dataclass(frozen=True)
class Corroborated(Routed):
    """A row is as suspect as the first scorer finds it, or the second, if that finds it clearly out."""

    first: Scorer
    second: Scorer
    without: tuple[str, ...]  # the columns that the second does not read
    least_score: float = 3.0
    # The second's scores are divided by this: it also misses what those columns rightly explain.
    leniency: float = 2.0

    def scorers(self) -> tuple[Scorer, ...]:
        return self.first, self.second

    def with_main(self, main: Scorer) -> Scorer:
        return replace(self, first=self.first.with_main(main))

    def assess(self, features: Features, y: np.ndarray) -> Assessment:
        return self.combined(self.first.assess(features, y), self.second.assess(features, y))

    def combined(self, first: Assessment, second: Assessment) -> Assessment:
        result = self.marked(0, first.take(np.arange(len(first.score))))
        second = second._replace(score=second.score / self.leniency)
        rows = np.flatnonzero(second.score > np.maximum(first.score, self.least_score))
        result.put(rows, self.marked(1, second.take(rows)))
        return result

    def own_cutoff(self, number: int, cutoff: float) -> float:
        return cutoff * self.leniency if number else cutoff

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"also_judged_without": list(self.without)}
