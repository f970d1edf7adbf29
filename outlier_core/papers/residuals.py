"""The scorer that most published methods end in: one model, one scale and a fixed cut-off."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.least_squares import Hyperplane
from outlier_core.numerics.robust import LEAST_SCALE, MAD_TO_SIGMA, median
from outlier_core.numerics.transform import Transform
from outlier_core.stages.assessment import Assessment
from outlier_core.stages.learners.design import Design
from outlier_core.stages.learners.stack import Predictor
from outlier_core.stages.scorer import Scorer
from outlier_core.stages.state import FitState
from outlier_core.stages.work import Problem


@dataclass(frozen=True)
class ResidualScorer(Scorer):
    """Flags a row whose residual is more than `limit` spreads."""

    design: Design
    target: Transform
    model: Predictor  # this and `spread` are in the units of `target`
    spread: float
    limit: float  # a constant of the method, since a table's groups share one cut-off

    @classmethod
    def of(cls, problem: Problem, model: Predictor, spread: float, limit: float) -> "ResidualScorer":
        return cls(problem.design, problem.target, model, max(spread, LEAST_SCALE), limit)

    @classmethod
    def linear(cls, problem: Problem, coef: np.ndarray, spread: float, limit: float) -> "ResidualScorer":
        """`coef` has the intercept first. A column with no slope is not read again."""
        used = coef[1:] != 0
        model = Hyperplane(coef[None, 1:][:, used], coef[:1])
        return cls(problem.design.only(used), problem.target, model, max(spread, LEAST_SCALE), limit)

    def assess(self, features: Features, y: np.ndarray) -> Assessment:
        if not len(y):  # scikit-learn's regressors refuse an empty batch
            return self.against(np.empty(0), y)
        return self.against(self.model.predict(self.design.matrix(features)).ravel(), y)

    def against(self, predicted: np.ndarray, y: np.ndarray, widening: np.ndarray | float = 1.0) -> Assessment:
        """Judge y by predictions made elsewhere. `widening` multiplies each row's spread."""
        center, spread = self.target.inverse(predicted), self.target.unit * self.spread * widening
        return Assessment.of(y, center, spread, np.abs(y - center) / spread)

    def concludes(self, state: FitState, **notes: Any) -> FitState:
        """For a method that judges its own rows as it does new ones."""
        return state.concluded(self, self.assess(state.features, state.y), **notes)

    def columns(self) -> set[str]:
        return self.design.columns()

    def lowest_cutoff(self) -> float:
        return self.limit


def residual_scale(residuals: np.ndarray) -> float:
    """The scaled MAD about zero."""
    return max(MAD_TO_SIGMA * median(np.abs(residuals)), LEAST_SCALE)
