"""The judge that most published methods end in: one model, one scale and a fixed cut-off."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from outlier_core.assessment import Assessment
from outlier_core.features.table import Features
from outlier_core.judge import Judge
from outlier_core.learners.design import Design
from outlier_core.learners.panel import Predictor
from outlier_core.methods.problem import Problem, Target
from outlier_core.robust import LEAST_SCALE, MAD_TO_SIGMA, median
from outlier_core.study import Study


@dataclass(frozen=True)
class Hyperplanes:
    coef: np.ndarray  # (B, p)
    intercept: np.ndarray  # (B,)

    def predict(self, X: np.ndarray) -> np.ndarray:
        """(B, n)."""
        values = self.coef @ X.T
        values += self.intercept[:, None]
        return values


@dataclass(frozen=True)
class ResidualJudge(Judge):
    """Flags a row whose residual is more than `limit` spreads."""

    design: Design
    target: Target
    model: Predictor  # this and `spread` are in the units of `target`
    spread: float
    limit: float  # a constant of the method, since a table's groups share one cut-off

    @classmethod
    def of(cls, problem: Problem, model: Predictor, spread: float, limit: float) -> "ResidualJudge":
        return cls(problem.design, problem.target, model, max(spread, LEAST_SCALE), limit)

    @classmethod
    def linear(cls, problem: Problem, coef: np.ndarray, spread: float, limit: float) -> "ResidualJudge":
        """`coef` has the intercept first. A column with no slope is not read again."""
        used = coef[1:] != 0
        model = Hyperplanes(coef[None, 1:][:, used], coef[:1])
        return cls(problem.design.only(used), problem.target, model, max(spread, LEAST_SCALE), limit)

    def assess(self, features: Features, y: np.ndarray) -> Assessment:
        if not len(y):  # scikit-learn's regressors refuse an empty batch
            return self.against(np.empty(0), y)
        return self.against(self.model.predict(self.design.matrix(features)).ravel(), y)

    def against(self, predicted: np.ndarray, y: np.ndarray, widening: np.ndarray | float = 1.0) -> Assessment:
        """Judge y by predictions made elsewhere. `widening` multiplies each row's spread."""
        center, spread = self.target.restored(predicted), self.target.scale * self.spread * widening
        return Assessment.of(y, center, spread, np.abs(y - center) / spread)

    def concludes(self, study: Study, **notes: Any) -> Study:
        """For a method that judges its own rows as it does new ones."""
        return study.concluded(self, self.assess(study.features, study.y), **notes)

    def columns(self) -> set[str]:
        return self.design.columns()

    def lowest_cutoff(self) -> float:
        return self.limit


def residual_scale(residuals: np.ndarray) -> float:
    """The scaled MAD about zero."""
    return max(MAD_TO_SIGMA * median(np.abs(residuals)), LEAST_SCALE)
