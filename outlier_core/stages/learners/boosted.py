"""The stack's boosted trees, which go on growing from round to round."""

from dataclasses import replace
from functools import partial

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.robust import cauchy_weights, robust_loss, thinned, trimmed_scale
from outlier_core.numerics.trees import Boosting, Objective
from outlier_core.stages import policy
from outlier_core.stages.learners.stack import Trees
from outlier_core.stages.learners.tree_inputs import TreeInputs

_PROBED_ROWS = 3000


class TreeLearner:
    def __init__(
        self, inputs: TreeInputs, features: Features, folds: np.ndarray, seed: int, on_ridge: bool
    ) -> None:
        self.inputs, self.on_ridge, self._X = inputs, on_ridge, inputs.matrix(features)
        self.boosting = Boosting(self._X, folds, seed, **policy.tree_parameters(*self._X.shape))

    def fit(
        self, z: np.ndarray, ridge: np.ndarray, trust: np.ndarray, spread: np.ndarray | None, least: float
    ) -> np.ndarray:
        """Held-out predictions. Until `spread` is known, errors up to about `least` count in full."""
        base = ridge if self.on_ridge else 0
        goal = z - base

        def objective(output: np.ndarray) -> Objective:
            scale, weights = spread, trust
            if scale is None:  # no row is known to be normal: all take part, and the wrong ones fade
                weights = np.ones(len(z))
                scale = weights * max(trimmed_scale(thinned(goal - output, 5000)), least)

            def derivatives(rows: np.ndarray, output: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
                error = output - goal[rows]
                hessian = weights[rows] * np.sqrt(cauchy_weights(error, 0.7 * scale[rows]))
                return hessian * error, hessian

            return Objective(
                derivatives, lambda rows, output: robust_loss(goal[rows] - output, scale[rows]).sum()
            )

        self.boosting.grow(objective, *policy.tree_budget(len(z), first=spread is None))
        return base + self.boosting.held_out

    def needed(self, errors: np.ndarray, scale: float, known: set[str]) -> set[str]:
        """The columns, besides those `known`, that the trees predict worse without."""
        rows, needed = thinned(np.arange(len(errors)), _PROBED_ROWS), set()
        X, errors = self._X[rows], errors[rows]
        for j, ((name, _), gain) in enumerate(zip(self.inputs.keys, self.boosting.gains(), strict=True)):
            if name not in known and gain > 0.1 / X.shape[1] ** 2:
                shuffled = X.copy()
                shuffled[:, j] = np.roll(X[:, j], len(X) // 2 + 1)
                change = self.boosting.held_out_at(rows, shuffled) - self.boosting.held_out[rows]
                harm = robust_loss(errors - change, scale) - robust_loss(errors, scale)
                if harm.mean() > 2 * harm.std() / np.sqrt(len(harm)):
                    needed.add(name)
        return needed

    def weigh_edges(self, weight: float) -> None:
        """A step moves the blend only by the trees' weight in it."""
        self.inputs = replace(self.inputs, edge_z=TreeInputs.edge_z / np.clip(weight, 0.01, 1).item())

    def edge_variance(self, rows: np.ndarray) -> np.ndarray:
        return self.inputs.edge_variance(self._X[rows], partial(self.boosting.held_out_at, rows))

    def trees(self) -> Trees:
        return Trees(self.inputs, self.boosting.forest(), self.on_ridge)
