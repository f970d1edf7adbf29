"""What the default method's stages hand to each other."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.transform import Transform
from outlier_core.stages.learners.design import Design
from outlier_core.stages.learners.levels import LevelEffects
from outlier_core.stages.learners.scale import LocalScale
from outlier_core.stages.learners.stack import Stack
from outlier_core.stages.learners.surprises import Surprises
from outlier_core.stages.learners.uncertainty import Uncertainty


@dataclass(frozen=True)
class Problem:
    """The rows that a regression learns from. The default method leaves out those at a point mass."""

    features: Features
    target: Transform
    z: np.ndarray  # the target, unrounded and transformed
    design: Design  # narrow enough for least squares
    whole_design: Design

    @cached_property
    def X(self) -> np.ndarray:
        """(n, p), in row order: resampling gathers whole rows."""
        return np.ascontiguousarray(self.design.matrix(self.features))


@dataclass(frozen=True)
class Screened:
    problem: Problem
    suspects: np.ndarray
    coef: np.ndarray  # of the intercept and the design's columns
    residuals: np.ndarray  # held out

    def errors(self, y: np.ndarray) -> np.ndarray:
        """The residuals' sizes, in the target's units."""
        return np.abs(y - self.problem.target.inverse(self.problem.z - self.residuals))

    def predict(self, features: Features) -> np.ndarray:
        return self.problem.target.inverse(self.problem.design.matrix(features, intercept=True) @ self.coef)


@dataclass(frozen=True)
class HeldOut:
    """For each row, what the other rows say of it."""

    center: np.ndarray  # with `offset`
    offset: np.ndarray  # the effects of its rare levels
    variance: np.ndarray  # of its residual, were the slopes known
    learners: np.ndarray  # (n, k) the stack's predictions; k is 0 if the model is linear


@dataclass(frozen=True)
class Repeated:
    problem: Problem
    rounds: list[np.ndarray]  # the rows set aside after each; the last are the suspects
    held_out: HeldOut
    stack: Stack | None
    levels: tuple[LevelEffects, ...]
    scale: LocalScale
    uncertainties: tuple[Uncertainty, ...]
    surprises: Surprises | None = None

    def distance(self) -> np.ndarray:
        """Held-out residuals, in units of their spread."""
        return (self.problem.z - self.held_out.center) / np.sqrt(self.held_out.variance)

    def matrix(self) -> np.ndarray:
        """The intercept, then the columns that the penalized fit chooses among."""
        if self.stack:
            return np.c_[np.ones(len(self.problem.z)), self.held_out.learners]
        return self.problem.design.matrix(self.problem.features, intercept=True)


@dataclass(frozen=True)
class Penalized:
    repeated: Repeated
    outliers: np.ndarray  # rows whose shift is not zero
    selected: np.ndarray  # columns whose slope is not zero
