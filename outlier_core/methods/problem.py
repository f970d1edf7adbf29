"""A study as the matrix and vector that the published methods work on, and the tables that they refuse."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from outlier_core.errors import InputError
from outlier_core.learners.design import LARGEST, Design
from outlier_core.robust import median_and_scale
from outlier_core.study import Study

MAX_LEAST_SQUARES_COLUMNS = 500  # these methods solve thousands of p x p systems
_LEVEL_CELLS = 6_000_000
_ROWS_PER_LEVEL = 3


@dataclass(frozen=True)
class Target:
    """The units in which the methods see y: about its median, over its MAD."""

    center: float
    scale: float

    @classmethod
    def learn(cls, y: np.ndarray) -> "Target":
        center, scale = median_and_scale(y)
        # The floor keeps LEAST_SCALE above the spacing of floats near the centre.
        return cls(center, max(scale, 1e-7 * abs(center)) or 1.0)

    def scaled(self, y: np.ndarray) -> np.ndarray:
        return np.clip((y - self.center) / self.scale, -LARGEST, LARGEST)

    def restored(self, values: np.ndarray) -> np.ndarray:
        return self.center + self.scale * values


@dataclass(frozen=True)
class Problem:
    design: Design
    target: Target
    X: np.ndarray  # (n, p), in row order: resampling gathers whole rows
    y: np.ndarray

    @classmethod
    def of(cls, study: Study) -> "Problem":
        design = _design(study)
        target = Target.learn(study.y)
        return cls(
            design, target, np.ascontiguousarray(design.matrix(study.features)), target.scaled(study.y)
        )


def _design(study: Study) -> Design:
    design = Design.learn(study.features, _ROWS_PER_LEVEL, min(300, _LEVEL_CELLS // len(study.y)))
    if not design.keys:
        refuse(study, "needs a usable feature column, and the table has none", "hampel")
    return design


def least_squares_problem(study: Study, rows_per_column: int = 1) -> Problem:
    """For the methods that start from an unpenalized fit on every column."""
    problem = Problem.of(study)
    n, p = problem.X.shape
    size = f"the features make {p:,} columns"
    if n <= rows_per_column * (p + 1) + 1:
        many = "more rows than" if rows_per_column == 1 else f"over {rows_per_column} times as many rows as"
        refuse(study, f"needs {many} columns, and {size} for {n:,} rows", "elo")
    if p > MAX_LEAST_SQUARES_COLUMNS:
        refuse(study, f"takes at most {MAX_LEAST_SQUARES_COLUMNS} columns, and {size}", "elo")
    return problem


def refuse(study: Study, why: str, instead: str) -> NoReturn:
    raise InputError(f"Method {study.settings.method!r} {why}. Use method 'auto' or {instead!r}.")
