"""Scorers of a grouped table."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.null import Null
from outlier_core.numerics.robust import robust_loss, thinned
from outlier_core.stages.assessment import Assessment
from outlier_core.stages.groups.index import GroupIndex, rows_by_label
from outlier_core.stages.groups.lines import LineFit, fit_group_lines
from outlier_core.stages.learners.curves import group_curves
from outlier_core.stages.learners.design import Design
from outlier_core.stages.learners.uncertainty import (
    Uncertainty,
    feature_variance,
    linear_uncertainties,
    term_variances,
)
from outlier_core.stages.regression import Regression
from outlier_core.stages.routing import Routed
from outlier_core.stages.scorer import Scorer
from outlier_core.stages.state import FitState

POOLED, LINES, FIRST_OWN = 0, 1, 2  # positions among a grouped model's scorers
_MOST_SLOPES = 20
_TRIAL_ROWS = 15_000  # of whole groups, on which the kinds of line are compared


class _Fitted(NamedTuple):
    loss: float
    design: Design
    on_pooled: bool
    lines: LineFit
    center: np.ndarray
    spread: np.ndarray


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
        bases = {True: (verdict.center, verdict.spread), False: (np.zeros(len(z)), np.ones(len(z)))}

        def fitted(design: Design, on_pooled: bool, rows: np.ndarray) -> _Fitted:
            base, unit = (part[rows] for part in bases[on_pooled])
            A = np.ascontiguousarray(design.matrix(features.take(rows), intercept=True)) / unit[:, None]
            labels = np.unique(groups[rows], return_inverse=True)[1]
            lines, center, spread = fit_group_lines(A, (z[rows] - base) / unit, labels)
            center, spread = base + center * unit, spread * unit
            loss = float(np.sum(robust_loss(z[rows] - center, spread) + np.log(spread)))
            return _Fitted(loss, design, on_pooled, lines, center, spread)

        n_groups = groups.max() + 1
        tried = thinned(np.arange(n_groups), int(np.clip(_TRIAL_ROWS * n_groups / len(z), 20, 200)))
        some, trials = np.flatnonzero(np.isin(groups, tried)), []
        for on_pooled in bases:
            trials.append(straight := fitted(design, on_pooled, some))
            distance = (z[some] - straight.center) / straight.spread
            if tents := group_curves(design, features.take(some), groups[some], distance):
                trials.append(fitted(replace(design, terms=design.terms + tents), on_pooled, some))
        best = min(trials, key=lambda trial: trial.loss)
        if len(some) < len(z):
            best = fitted(best.design, best.on_pooled, np.arange(len(z)))
        _, design, on_pooled, lines, center, spread = best
        uncertainties = linear_uncertainties(
            design, term_variances(design, features), np.sqrt(np.mean(lines.coef[:, 1:] ** 2, axis=0))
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
class Grouped(Routed):
    """Sends each row to its group's own scorer, to its group's line, or to the pooled scorer."""

    index: GroupIndex
    parts: np.ndarray  # (groups + 1,) each group's part; the last entry is for unseen groups
    line_numbers: np.ndarray  # (groups + 1,)
    pooled: Scorer
    lines: GroupLines | None
    own: tuple[Scorer, ...]

    def scorers(self) -> tuple[Scorer, ...]:
        main = self.pooled.main()
        with_lines = (
            replace(main, null=self.lines.null) if self.lines and isinstance(main, Regression) else main
        )
        return self.pooled, with_lines, *self.own

    def assess(self, features: Features, y: np.ndarray) -> Assessment:
        groups, scorers = self.index.of(features), self.scorers()
        result = Assessment.of(y, np.empty(len(y)), 1.0, np.empty(len(y)))
        for part, rows in rows_by_label(self.parts[groups]):
            some, number = features.take(rows), POOLED if part == LINES else part
            verdict = scorers[number].assess(some, y[rows])
            result.put(rows, self.marked(number, verdict))
            if part == LINES:
                with_lines, mine = scorers[LINES], verdict.part == 0  # a minority keeps its own scorer
                assert isinstance(with_lines, Regression) and self.lines is not None
                center, spread = self.lines.predict(some, verdict, self.line_numbers[groups[rows]])
                verdict = self.marked(LINES, with_lines.verdict(some, y[rows], center, spread))
                result.put(rows[mine], verdict.take(mine))
        return result

    def explaining(self, column: str) -> Scorer:
        """Another group's own model knows nothing of a row like this one."""
        return self.pooled if column in self.index.names else self

    def selected(self) -> set[str]:
        return super().selected().union(self.index.names, self.lines.design.columns() if self.lines else ())

    def describe(self) -> dict[str, Any]:
        parts = self.parts[:-1]
        counts = {
            "own model": len(self.own),
            "own line": np.sum(parts == LINES),
            "pooled": np.sum(parts == POOLED),
        }
        return self.pooled.describe() | {"groups": {name: int(count) for name, count in counts.items()}}
