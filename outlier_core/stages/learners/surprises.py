"""Where rows are usually far out, as on holidays. Robust learners set them aside, and never learn why."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.robust import thinned
from outlier_core.numerics.trees import Boosting, Forest, Objective
from outlier_core.stages.learners.tree_inputs import TreeInputs
from outlier_core.stages.minorities.rules import best_condition, explaining_keys
from outlier_core.stages.policy import CLEARLY_OUT_Z

_LEAST_ROWS = 5  # that are far out, and foreseen to be
_LEAST_RIGHT = 0.5  # of the rows foreseen to be far out. Where fewer are, they are often wrong, not unusual.
_MOST_SIZE = 2.0  # of the target's spread: a holiday stays within what the target can be
_OTHER_ROWS = 6000
_TREES = {"eta": 0.3, "max_depth": 8, "min_child_weight": 2, "max_bin": 512}


@dataclass(frozen=True)
class Surprises:
    inputs: TreeInputs
    forest: Forest  # of the chance that a row is far above, less the chance that it is far below
    size: float  # of such a residual
    least_chance: float = 0.3

    def variance(self, features: Features, errors: np.ndarray) -> np.ndarray:
        chance = self.forest.predict(self.inputs.matrix(features))
        return self.size**2 * (chance * np.sign(errors) > self.least_chance)


def _may_be_foreseen(features: Features, far: np.ndarray) -> bool:
    """Whether it is worth growing trees: the table is dated, or far rows are common under some condition."""
    if features.dates():
        return True
    within = far.copy()
    within[thinned(np.flatnonzero(~far), _OTHER_ROWS)] = True
    return best_condition(features, far, within, thresholds=True) is not None


def fit_surprises(
    inputs: TreeInputs,
    features: Features,
    errors: np.ndarray,
    variance: np.ndarray,
    folds: np.ndarray,
    seed: int,
) -> tuple[Surprises | None, np.ndarray]:
    """And each row's held-out variance by them."""
    far, extra = errors**2 > CLEARLY_OUT_Z**2 * variance, np.zeros(len(errors))
    if far.sum() < _LEAST_ROWS or not _may_be_foreseen(features, far):
        return None, extra
    usable = set(explaining_keys(features))
    kept = np.array([term.key in usable for term in inputs.terms], bool)
    inputs = replace(inputs, terms=tuple(compress(inputs.terms, kept)), grids=inputs.grids[kept])
    others = thinned(np.flatnonzero(~far), _OTHER_ROWS)
    rows = np.r_[np.flatnonzero(far), others]
    goal, weights = (np.sign(errors) * far)[rows], np.where(far[rows], 1, np.sum(~far) / len(others))
    objective = Objective(
        lambda some, output: (weights[some] * (output - goal[some]), weights[some]),
        lambda some, output: float(weights[some] @ (output - goal[some]) ** 2),
    )
    boosting = Boosting(inputs.matrix(features.take(rows)), folds[rows], seed, **_TREES)
    boosting.grow(lambda _: objective, 40, 0.01 * far.sum() / len(rows))
    foreseen = rows[boosting.held_out * goal > Surprises.least_chance]
    warned = weights @ (np.abs(boosting.held_out) > Surprises.least_chance)
    if len(foreseen) < max(_LEAST_ROWS, _LEAST_RIGHT * warned):
        return None, extra
    size = float(np.quantile(np.abs(errors[foreseen]), 0.9)) / 2
    surprises = Surprises(inputs, boosting.forest(), min(size, _MOST_SIZE))
    extra[foreseen] = surprises.size**2
    return surprises, extra
