"""Scorers of a grouped table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.null import Null
from outlier_core.numerics.robust import robust_loss, thinned
from outlier_core.stages.assessment import Assessment
from outlier_core.stages.groups.index import GroupIndex, rows_by_label
from outlier_core.stages.groups.lines import LineFit, fit_group_lines
from outlier_core.stages.learners.design import Design
from outlier_core.stages.learners.uncertainty import Uncertainty, feature_variance, linear_uncertainties
from outlier_core.stages.regression import Regression
from outlier_core.stages.scorer import Scorer
from outlier_core.stages.state import FitState

POOLED, LINES, FIRST_OWN = 0, 1, 2  # values of Assessment.part
_MOST_SLOPES = 20


@dataclass(frozen=True)
class GroupLines:
    """The lines of middle-sized groups: through the target, or through what the pooled model leaves of it."""

    design: Design
    coef: np.ndarray  # this and the next two are as in `LineFit`
    covariance: np.ndarray
    variance: np.ndarray
    on_pooled: bool
    uncertainties: tuple[Uncertainty, ...]
    null: Null

    @classmethod
    def fit(
        cls, pooled: Regression, state: FitState, verdict: Assessment, groups: np.ndarray
    ) -> tuple["GroupLines", np.ndarray, np.ndarray]:
        """`verdict` is the pooled one on the state's rows. Also gives their held-out centres and spreads."""
        features = state.features
        y = pooled.target.unrounded(state.y, np.random.default_rng([state.settings.seed, 5]))
        z = pooled.target.modelled(y)
        design = replace(Design.learn(features, len(z) // 20 + 1, _MOST_SLOPES), gaps=())
        if pooled.logs_features():
            design = design.logged(features)
        if len(design.keys) > _MOST_SLOPES:
            used = pooled.selected()
            ranks = np.argsort(np.argsort([name not in used for name, _ in design.keys], kind="stable"))
            design = design.only(ranks < _MOST_SLOPES)
        A = np.ascontiguousarray(design.matrix(features, intercept=True))
        bases = {True: (verdict.center, verdict.spread), False: (np.zeros(len(z)), np.ones(len(z)))}

        def fitted(on_pooled: bool, rows: np.ndarray) -> tuple[LineFit, np.ndarray, np.ndarray]:
            base, unit = (part[rows] for part in bases[on_pooled])
            labels = np.unique(groups[rows], return_inverse=True)[1]
            lines, center, spread = fit_group_lines(A[rows] / unit[:, None], (z[rows] - base) / unit, labels)
            return lines, base + center * unit, spread * unit

        def loss(on_pooled: bool) -> float:
            _, center, spread = fitted(on_pooled, some)
            return float(np.sum(robust_loss(z[some] - center, spread) + np.log(spread)))

        some = np.flatnonzero(np.isin(groups, thinned(np.arange(groups.max() + 1), 200)))
        on_pooled = min(bases, key=loss)
        lines, center, spread = fitted(on_pooled, np.arange(len(z)))
        uncertainties = linear_uncertainties(
            design, A[:, 1:], np.sqrt(np.mean(lines.coef[:, 1:] ** 2, axis=0))
        )
        spread = np.sqrt(spread**2 + feature_variance(uncertainties, features))
        null = Null.fit((z - center) / spread, lines.degrees)
        return (
            cls(design, lines.coef, lines.covariance, lines.variance, on_pooled, uncertainties, null),
            center,
            spread,
        )

    def predict(
        self, features: Features, pooled: Assessment, groups: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        base, unit = (pooled.center, pooled.spread) if self.on_pooled else (0, np.ones(len(groups)))
        A = self.design.matrix(features, intercept=True) / unit[:, None]
        leverage = np.vecdot(A, (self.covariance[groups] @ A[..., None])[..., 0])
        center, spread = np.vecdot(A, self.coef[groups]), np.sqrt(self.variance[groups] + np.abs(leverage))
        return base + center * unit, np.sqrt(
            (spread * unit) ** 2 + feature_variance(self.uncertainties, features)
        )


@dataclass(frozen=True)
class Grouped(Scorer):
    """Sends each row to its group's own scorer, to its group's line, or to the pooled scorer."""

    index: GroupIndex
    parts: np.ndarray  # (groups + 1,) each group's part; the last entry is for unseen groups
    line_numbers: np.ndarray  # (groups + 1,)
    pooled: Scorer
    lines: GroupLines | None
    own: tuple[Scorer, ...]

    def scorer_of(self, part: int) -> Scorer:
        if part == LINES:
            assert isinstance(self.pooled, Regression) and self.lines is not None
            return replace(self.pooled, null=self.lines.null)
        return self.pooled if part == POOLED else self.own[part - FIRST_OWN]

    def assess(self, features: Features, y: np.ndarray) -> Assessment:
        groups = self.index.of(features)
        result = Assessment.of(y, np.empty(len(y)), 1.0, np.empty(len(y)))
        for part, rows in rows_by_label(self.parts[groups]):
            some, scorer = features.take(rows), self.scorer_of(part)
            verdict = scorer.assess(some, y[rows])
            if part == LINES:
                assert isinstance(scorer, Regression) and self.lines is not None
                verdict = scorer.verdict(
                    y[rows], *self.lines.predict(some, verdict, self.line_numbers[groups[rows]])
                )
            result.put(rows, verdict)
        return result._replace(part=self.parts[groups])

    def columns(self) -> set[str]:
        return self.selected().union(*(scorer.columns() for scorer in (self.pooled, *self.own)))

    def selected(self) -> set[str]:
        in_lines = self.lines.design.columns() if self.lines else set()
        return in_lines.union(self.index.names, *(scorer.selected() for scorer in (self.pooled, *self.own)))

    def lowest_cutoff(self) -> float:
        return self.pooled.lowest_cutoff()

    def tail(self, score: np.ndarray) -> np.ndarray:
        return self.pooled.tail(score)

    def cutoff(self, tail: np.ndarray, n_scored: int) -> float:
        return self.pooled.cutoff(tail, n_scored)

    def p_values(self, score: np.ndarray) -> np.ndarray:
        return self.pooled.p_values(score)

    def expected(self, assessment: Assessment) -> np.ndarray:
        expected = np.empty(len(assessment.part))
        for part, rows in rows_by_label(assessment.part):
            expected[rows] = self.scorer_of(part).expected(assessment.take(rows))
        return expected

    def accepted(self, assessment: Assessment, cutoff: float) -> tuple[np.ndarray, np.ndarray]:
        low, high = np.empty((2, len(assessment.part)))
        for part, rows in rows_by_label(assessment.part):
            low[rows], high[rows] = self.scorer_of(part).accepted(assessment.take(rows), cutoff)
        return low, high

    def describe(self) -> dict[str, Any]:
        parts = self.parts[:-1]
        counts = {
            "own model": len(self.own),
            "own line": np.sum(parts == LINES),
            "pooled": np.sum(parts == POOLED),
        }
        return self.pooled.describe() | {"groups": {name: int(count) for name, count in counts.items()}}
