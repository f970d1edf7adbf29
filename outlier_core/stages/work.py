"""What the default method's stages hand to each other."""

from dataclasses import dataclass

import numpy as np

from outlier_core.features.table import Features
from outlier_core.learners.design import Design
from outlier_core.learners.least_squares import with_intercept
from outlier_core.noise.target import Target
from outlier_core.noise.variance import Noise

SUSPECT_Z = 3.0  # rows this many scales out are kept from the learners; only the last stage flags
LARGEST_Z = 1e15


@dataclass(frozen=True)
class Problem:
    """The rows that the regression learns from: the sample, less those at one of the target's atoms."""

    features: Features
    target: Target
    z: np.ndarray  # the target, unrounded and transformed
    design: Design  # narrow enough for least squares
    whole_design: Design

    def matrix(self) -> np.ndarray:
        return with_intercept(self.design.matrix(self.features))


@dataclass(frozen=True)
class Screened:
    problem: Problem
    suspects: np.ndarray


@dataclass(frozen=True)
class Repeated:
    problem: Problem
    suspects: np.ndarray
    rounds: list[np.ndarray]
    variance: np.ndarray  # of each row's noise
    offset: np.ndarray  # each row's rare-level effects, as other rows tell them
    noise: Noise


@dataclass(frozen=True)
class Penalized:
    repeated: Repeated
    outliers: np.ndarray  # rows whose shift is not zero
    selected: np.ndarray  # columns whose slope is not zero
