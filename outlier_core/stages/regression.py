"""The default method's judge: a regression, the noise around it and a null distribution."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from outlier_core.assessment import Assessment
from outlier_core.features.table import Features
from outlier_core.judge import Judge
from outlier_core.learners.design import Design
from outlier_core.learners.least_squares import LeastSquares, with_intercept
from outlier_core.noise import cutoff
from outlier_core.noise.null import Null
from outlier_core.noise.target import Target
from outlier_core.noise.variance import Noise


@dataclass(frozen=True)
class Regression(Judge):
    target: Target
    design: Design
    final: LeastSquares
    noise: Noise
    null: Null
    sensitivity: float

    def assess(self, features: Features, y: np.ndarray) -> Assessment:
        A = with_intercept(self.design.matrix(features))
        offset, variance = self.noise.predict(features)
        return self.verdict(y, A @ self.final.coef + offset, np.sqrt(variance + self.final.leverage(A)))

    def verdict(self, y: np.ndarray, center: np.ndarray, spread: np.ndarray) -> Assessment:
        score = self.null.score((self.target.nearest(y, center) - center) / spread)
        return Assessment.of(y, center, spread, np.where(np.isin(y, self.target.atoms), 0, score))

    def columns(self) -> set[str]:
        return self.design.columns()

    def lowest_cutoff(self) -> float:
        return float(-np.log10(self.sensitivity))

    def tail(self, score: np.ndarray) -> np.ndarray:
        return cutoff.tail(score, self.sensitivity)

    def cutoff(self, tail: np.ndarray, n_scored: int) -> float:
        return cutoff.support_line(tail, n_scored, self.sensitivity)

    def expected(self, assessment: Assessment) -> np.ndarray:
        return self.target.inverse(assessment.center)

    def accepted(self, assessment: Assessment, cutoff: float) -> tuple[np.ndarray, np.ndarray]:
        low, high = (
            self.target.inverse(assessment.center + z * assessment.spread) for z in self.null.limits(cutoff)
        )
        return low - self.target.slack(low), high + self.target.slack(high)

    def p_values(self, score: np.ndarray) -> np.ndarray:
        return np.exp(-np.log(10) * score)

    def describe(self) -> dict[str, Any]:
        return {"learner": "linear", "transform": self.target.describe(), "noise": self.null.describe()}
