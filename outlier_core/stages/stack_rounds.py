"""The ensemble's rounds with non-linear learners: ridge, a kernel, trees, or the user's own."""

from dataclasses import replace

import numpy as np

from outlier_core.numerics.least_squares import solve, with_intercept
from outlier_core.numerics.null import Null
from outlier_core.numerics.repetition import repeat_until_stable
from outlier_core.numerics.robust import median, trimmed_scale
from outlier_core.settings import Settings
from outlier_core.stages.learners.levels import Grouping
from outlier_core.stages.learners.scale import LocalScale, boosted_scale
from outlier_core.stages.learners.stack import disagreement
from outlier_core.stages.learners.surprises import fit_surprises
from outlier_core.stages.learners.training import StackTrainer
from outlier_core.stages.learners.uncertainty import (
    Uncertainty,
    calibrated,
    feature_variance,
    nonlinear_uncertainties,
    with_costly_gaps,
)
from outlier_core.stages.policy import (
    CLEARLY_OUT_Z,
    LEAST_NOISE,
    LEAST_SCALE_TREE_ROWS,
    SUSPECT_Z,
    stack_rounds,
)
from outlier_core.stages.residuals import BACKFITS, Residuals, sure_rows
from outlier_core.stages.work import HeldOut, Problem, Repeated

_GROSS_Z = 5.0  # by the linear model, whose errors include the curve
_LEAST_REGIME_SHARE = 0.03  # of the rows; fewer do not disturb the learners' scale
# The surprises behind a tail this heavy are no smaller where the noise is quiet, so the scale gets a floor.
_HEAVY_DEGREES, _LEAST_SHARE_OF_NOISE = 7, 0.75


def repeat_stack(
    linear: Repeated, names: list[str], groupings: list[Grouping], settings: Settings, regime: bool
) -> Repeated:
    """With `regime`, the rows that the linear model rejects may follow a rule of their own."""
    learning = _Rounds(linear, names, groupings, settings, regime)
    most = min(settings.max_rounds, stack_rounds(len(linear.problem.z)))
    # Trees go on growing from round to round, so they are worth another even if the rows have settled.
    rounds, held_out = repeat_until_stable(
        learning.one_round, learning.gross, most, -1 if "trees" in names else 0
    )
    trainer, residuals, problem = learning.trainer, learning.residuals, linear.problem
    scale, noise = _final_scale(learning, problem, held_out, settings.seed)
    held_out = replace(held_out, variance=np.maximum(noise, scale.least) ** 2 + residuals.extra)
    errors = problem.z - held_out.center
    surprises = None
    if trainer.trees:
        rows = np.flatnonzero(errors**2 > SUSPECT_Z**2 * held_out.variance)
        trainer.trees.weigh_edges(learning.blend[-1])
        held_out.variance[rows] += trainer.trees.edge_variance(rows)
        surprises, extra = fit_surprises(
            trainer.trees.inputs, problem.features, errors, held_out.variance, trainer.folds, settings.seed
        )
        held_out.variance[:] += extra
    rounds[-1] = errors**2 > SUSPECT_Z**2 * held_out.variance
    return Repeated(
        problem,
        linear.rounds + rounds,
        held_out,
        trainer.stack(),
        residuals.levels,
        scale,
        learning.uncertainties,
        surprises,
    )


def _final_scale(
    learning: "_Rounds", problem: Problem, held_out: HeldOut, seed: int
) -> tuple[LocalScale, np.ndarray]:
    """The rounds' scale, with trees and a floor if they help; and each row's held-out noise."""
    trainer, residuals = learning.trainer, learning.residuals
    assert residuals.noise is not None
    scale, noise, errors = residuals.scale, residuals.noise, problem.z - held_out.center
    if trainer.trees and len(errors) >= LEAST_SCALE_TREE_ROWS:
        inputs, size = trainer.trees.inputs, residuals.size / noise
        X = inputs.matrix(problem.features, held_out.center, disagreement(held_out.learners))
        trees, factor = boosted_scale(inputs, X, size, residuals.usable, trainer.folds, seed)
        scale, noise = replace(scale, trees=trees), noise * factor
    if min(Null.fit(errors / np.sqrt(noise**2 + residuals.extra), np.inf).degrees) < _HEAVY_DEGREES:
        scale = replace(scale, least=max(scale.least, _LEAST_SHARE_OF_NOISE * _usual_noise(problem, noise)))
    return scale, noise


def _usual_noise(problem: Problem, noise: np.ndarray) -> float:
    """Of the rows that have a feature, if those that lack it are noisier."""
    present = (~np.isnan(problem.features.numbers[key]) for key in problem.design.gaps)
    return min([median(noise), *(median(noise[rows]) for rows in present)])


class _Rounds:
    def __init__(
        self, linear: Repeated, names: list[str], groupings: list[Grouping], settings: Settings, regime: bool
    ) -> None:
        self._linear, self._problem = linear, linear.problem
        self.trainer = StackTrainer(names, self._problem.whole_design, self._problem.features, settings)
        self.residuals = Residuals(self._problem, groupings, LEAST_NOISE)
        self.uncertainties: tuple[Uncertainty, ...] = ()
        self.blend = np.empty(0)
        self.gross = np.abs(linear.distance()) > _GROSS_Z
        self._linear_errors = np.abs(self._problem.z - linear.held_out.center)
        self._regime = regime and self.gross.mean() > _LEAST_REGIME_SHARE
        if self._regime:
            self.trainer.least_scale = median(self._linear_errors[self.gross]) / 10

    def one_round(self, aside: np.ndarray) -> tuple[np.ndarray, HeldOut]:
        z, residuals = self._problem.z, self.residuals
        if first := residuals.noise is None:
            goal = z - self._linear.held_out.offset
            learners, prediction = self._first_fit(goal, aside | self._lacking())
        else:
            goal = z - residuals.offset
            learners = self.trainer.fit(goal, ~aside, np.sqrt(residuals.variance))
            self.blend = _blend(learners[~aside], goal[~aside])
            prediction = with_intercept(learners) @ self.blend
        errors = np.abs(goal - prediction)
        taken_back = self.gross & (errors < self._linear_errors / 2)
        if self._regime and taken_back.sum() > self.gross.sum() / 2:
            residuals.least_start = float(np.quantile(errors[taken_back], 0.8))
        uncertainty = feature_variance(self.uncertainties, self._problem.features)
        for _ in range(BACKFITS if first else 1):
            held_out = residuals.update(prediction, learners, uncertainty, np.zeros(len(z)))
            if residuals.settled:
                break
        # A row comes back if the last learner accounts for it, so that the others get to learn from it too.
        errors = np.minimum(np.abs(goal - learners[:, -1]), np.abs(z - held_out.center))
        return errors**2 > CLEARLY_OUT_Z**2 * held_out.variance, held_out

    def _lacking(self) -> np.ndarray:
        """Rows without a feature that matters. Until their noise is known, they would blur the first fit."""
        linear = self._linear
        return ~sure_rows(
            feature_variance(linear.uncertainties, linear.problem.features), linear.scale.base**2
        )

    def _first_fit(self, goal: np.ndarray, aside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        learners = self.trainer.fit(goal, ~aside, None)
        if fewer := self.trainer.pruned(goal, learners):
            self.trainer, learners = fewer, fewer.fit(goal, ~aside, None)
        # Rows that only the trees account for must count too, or the trees would get no weight.
        errors = np.abs(goal - learners[:, -1])
        rows = ~aside | (errors < SUSPECT_Z * max(trimmed_scale(errors), self.trainer.least_scale))
        self.blend = _blend(learners[rows], goal[rows])
        stack, features = self.trainer.stack(), self._problem.features
        prediction = with_intercept(learners) @ self.blend
        uncertainties = nonlinear_uncertainties(
            self.trainer.main_terms(), features, lambda some: stack.predict(some) @ self.blend[1:]
        )
        uncertainties = with_costly_gaps(uncertainties, features, goal - prediction)
        self.uncertainties = calibrated(uncertainties, features, goal - prediction)
        return learners, prediction


def _blend(learners: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The intercept and the learners' weights, none negative."""
    A, used = with_intercept(learners), np.ones(learners.shape[1] + 1, bool)
    gram, moment = A.T @ A, z @ A
    while True:
        weights = np.zeros(len(used))
        weights[used] = solve(gram[used][:, used], moment[used])
        if weights[1:].min() >= 0:
            return weights
        used[1 + weights[1:].argmin()] = False
