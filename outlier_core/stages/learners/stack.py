"""Fitted learners side by side. Each one's prediction is a column for the last two stages."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.trees import Forest
from outlier_core.stages.learners.inputs import Inputs
from outlier_core.stages.learners.tree_inputs import TreeInputs


class Predictor(Protocol):
    def predict(self, X: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Average:
    models: tuple[Predictor, ...]

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.mean([np.ravel(model.predict(X)) for model in self.models], axis=0)


@dataclass(frozen=True)
class Trees:
    inputs: TreeInputs
    forest: Forest
    on_ridge: bool  # they predict what the stack's first model leaves


@dataclass(frozen=True)
class Stack:
    names: tuple[str, ...]  # of the models, then of the trees
    inputs: Inputs
    models: tuple[Predictor, ...]
    trees: Trees | None

    def predict(self, features: Features) -> np.ndarray:
        """(n, learners)."""
        X = self.inputs.matrix(features) if self.models else np.empty(0)
        columns = [model.predict(X) for model in self.models]
        if trees := self.trees:
            base = columns[0] if trees.on_ridge else 0
            columns.append(base + trees.forest.predict(trees.inputs.matrix(features)))
        return np.array(columns).T

    def columns(self) -> set[str]:
        in_trees = {name for name, _ in self.trees.inputs.keys} if self.trees else set()
        return in_trees | (self.inputs.design.columns() if self.models else set())


def disagreement(predictions: np.ndarray) -> np.ndarray:
    """Where learners differ, the blend is less sure."""
    return predictions.std(axis=1) if predictions.shape[1] > 1 else np.zeros(len(predictions))
