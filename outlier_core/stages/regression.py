"""The default method's scorer: a regression, the noise around it and a null distribution."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics import cutoff
from outlier_core.numerics.drift import cutoff_with_drift, without_leaning
from outlier_core.numerics.least_squares import LeastSquares, with_intercept
from outlier_core.numerics.null import Null
from outlier_core.numerics.transform import Transform
from outlier_core.stages.assessment import Assessment
from outlier_core.stages.learners.design import Design
from outlier_core.stages.learners.levels import LevelEffects
from outlier_core.stages.learners.scale import LocalScale
from outlier_core.stages.learners.stack import Stack, disagreement
from outlier_core.stages.learners.surprises import Surprises
from outlier_core.stages.learners.uncertainty import Uncertainty, feature_variance
from outlier_core.stages.minorities.rules import Rule, covered
from outlier_core.stages.policy import SUSPECT_Z
from outlier_core.stages.scorer import Scorer


@dataclass(frozen=True)
class Regression(Scorer):
    target: Transform
    source: Design | Stack  # of the final fit's columns
    selected_learners: np.ndarray  # bool, if the source is a stack
    final: LeastSquares
    levels: tuple[LevelEffects, ...]
    scale: LocalScale
    uncertainties: tuple[Uncertainty, ...]
    null: Null
    sensitivity: float
    caps: tuple[float, float] = (-np.inf, np.inf)  # point masses at which the target is cut off
    exceptions: tuple[tuple[float, Rule], ...] = ()  # where an ordinary value is judged like any other
    surprises: Surprises | None = None
    cap_widening: float = 2.0  # the fit never saw the rows at a cap, so it is less sure of them
    second_look: float = SUSPECT_Z  # rows this far out are tested for lying at the edge of a tree's step
    even_odds: tuple[float, float] | None = None  # that score, and the share of the fitted rows beyond it

    def assess(self, features: Features, y: np.ndarray) -> Assessment:
        if isinstance(self.source, Design):
            A, learners = self.source.matrix(features, intercept=True), np.empty((features.n_rows, 0))
        else:
            learners = self.source.predict(features)
            A = with_intercept(learners[:, self.selected_learners])
        center, variance = (
            A @ self.final.coef,
            self.final.leverage(A) + feature_variance(self.uncertainties, features),
        )
        for level in self.levels:
            effect, uncertainty = level.predict(features)
            center += effect
            variance += uncertainty
        variance += self.scale.predict(features, center, disagreement(learners)) ** 2
        if isinstance(self.source, Stack) and (trees := self.source.trees):
            # Only suspects get this second look: it costs three more predictions.
            errors = self.target.forward(y) - center
            rows = np.flatnonzero(errors**2 > self.second_look**2 * variance)
            suspects = features.take(rows)
            variance[rows] += trees.inputs.edge_variance(trees.inputs.matrix(suspects), trees.forest.predict)
            if self.surprises:
                variance[rows] += self.surprises.variance(suspects, errors[rows])
        spread = np.sqrt(variance)
        if self.target.point_masses:
            spread[np.isin(y, self.caps)] *= self.cap_widening
        return self.verdict(features, y, center, spread)

    def verdict(
        self, features: Features, y: np.ndarray, center: np.ndarray, spread: np.ndarray
    ) -> Assessment:
        z = (self.target.nearest(y, center) - center) / spread
        score = self.null.score(z)
        if self.target.point_masses or self.target.ordinary:
            ordinary = np.isin(y, np.setdiff1d(self.target.ordinary, self.caps))
            for value, rule in self.exceptions:
                ordinary &= ~((y == value) & covered(rule, features))
            score[ordinary | ((y == self.caps[0]) & (z >= 0)) | ((y == self.caps[1]) & (z <= 0))] = 0
        return Assessment.of(y, center, spread, score)

    def columns(self) -> set[str]:
        in_rules = {condition.key[0] for _, rule in self.exceptions for condition in rule}
        return self.selected() | self.scale.columns() | {level.key[0] for level in self.levels} | in_rules

    def selected(self) -> set[str]:
        return self.source.columns() | {level.key[0] for level in self.levels if level.matters}

    def logs_features(self) -> bool:
        design = self.source if isinstance(self.source, Design) else self.source.inputs.design
        return any(term.knot for term in design.terms)

    def lowest_cutoff(self) -> float:
        return cutoff.LOWEST_CUTOFF

    def tail(self, score: np.ndarray) -> np.ndarray:
        return cutoff.tail_with_copies(score)

    def cutoff(self, tail: np.ndarray, n_scored: int) -> float:
        usual = cutoff_with_drift(tail, n_scored, self.sensitivity, min(self.null.degrees))
        if not self.even_odds:
            return usual
        return cutoff.as_fitted(usual, without_leaning(tail), n_scored, *self.even_odds)

    def expected(self, assessment: Assessment) -> np.ndarray:
        lowest = self.caps[0] if self.target.power == 1 else max(self.caps[0], 0)
        return np.clip(self.target.inverse(assessment.center), lowest, self.caps[1])

    def accepted(self, assessment: Assessment, cutoff: float) -> tuple[np.ndarray, np.ndarray]:
        low, high = (
            self.target.inverse(assessment.center + z * assessment.spread) for z in self.null.limits(cutoff)
        )
        low, high = low - self.target.slack(low), high + self.target.slack(high)
        return np.minimum(low, self.caps[1]), np.maximum(high, self.caps[0])

    def p_values(self, score: np.ndarray) -> np.ndarray:
        return np.exp(-np.log(10) * score)

    def describe(self) -> dict[str, Any]:
        names = compress(self.source.names, self.selected_learners) if isinstance(self.source, Stack) else ()
        return {
            "learner": " + ".join(names) or "linear",
            "transform": self.target.describe(),
            "noise": self.null.describe(),
            "scale": "constant" if self.scale.coef is None and not self.scale.trees else "local",
        }
