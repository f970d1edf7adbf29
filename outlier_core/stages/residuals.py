"""What each round of the ensemble makes of its learners' held-out predictions."""

from dataclasses import replace

import numpy as np

from outlier_core.numerics.robust import LEAST_SCALE, median, trimmed_scale
from outlier_core.stages.learners.levels import Grouping, LevelEffects
from outlier_core.stages.learners.scale import LocalScale, fit_scale
from outlier_core.stages.learners.stack import disagreement
from outlier_core.stages.work import HeldOut, Problem

BACKFITS = 5  # passes over slopes, level effects and noise within one round, at most
_SETTLED = 0.1  # the mean change in the rows' log variances
_LEAST_SURE_ROWS = 25  # fewer give no scale


class Residuals:
    """Takes the level effects out of the residuals, then measures the noise that is left.

    It keeps both from round to round: the learners fit `z - offset`, which is backfitting.
    """

    def __init__(self, problem: Problem, groupings: list[Grouping], least_noise: float = LEAST_SCALE) -> None:
        self._problem, self.groupings = problem, groupings
        n = len(problem.z)
        self._effects: dict[int, np.ndarray] = {}
        self.offset, self.extra = np.zeros(n), np.zeros(n)
        self.variance = np.ones(n)
        self.least_start = 0.0  # see `fit_scale`
        self.settled = False  # whether the last update left the rows' variances about as they were
        self.noise: np.ndarray | None = None  # each row's standard deviation
        self.levels: tuple[LevelEffects, ...] = ()
        self.scale = LocalScale(1.0, least=least_noise)

    def update(
        self, prediction: np.ndarray, learners: np.ndarray, uncertainty: np.ndarray, leverage: np.ndarray
    ) -> HeldOut:
        problem = self._problem
        residual = problem.z - prediction - self.offset
        if self.noise is None:
            sure = sure_rows(uncertainty, trimmed_scale(residual) ** 2)
            self.noise = np.full(len(residual), trimmed_scale(residual[sure]))
            self.variance = self.noise**2
        self.extra, levels = uncertainty.copy(), []
        for j, grouping in enumerate(self.groupings):
            residual += self._effects.get(j, 0)
            level, self._effects[j], variance = grouping.fit(residual, self.noise**2 + uncertainty)
            residual -= self._effects[j]
            self.extra += variance
            levels.append(level)
        self.levels, self.offset = tuple(levels), sum(self._effects.values(), np.zeros(len(residual)))

        center, unsure = prediction + self.offset, (self.extra + leverage) / self.noise**2
        # The scale is learned from the rows in which noise is most of the residual.
        sure = sure_rows(uncertainty, self.noise**2)
        self.usable = sure & (unsure <= max(1, median(unsure[sure])))
        self.size = np.abs(residual) / np.sqrt(1 + unsure)
        differ = disagreement(learners)
        rows = np.flatnonzero(self.usable)
        scale = fit_scale(problem.design, problem.features, center, differ, self.size, rows, self.least_start)
        self.scale = replace(scale, least=self.scale.least)
        self.noise = self.scale.predict(problem.features, center, differ)
        before, self.variance = self.variance, self.noise**2 + self.extra
        self.settled = not self.extra.any() or np.mean(np.abs(np.log(self.variance / before))) < _SETTLED
        return HeldOut(center, self.offset, self.variance, learners)


def sure_rows(uncertainty: np.ndarray, variance: np.ndarray | float) -> np.ndarray:
    """Those that lack no feature that matters, however small a share they are. All, if they are too few."""
    sure = uncertainty <= variance / 2
    return sure | (np.count_nonzero(sure) < _LEAST_SURE_ROWS)
