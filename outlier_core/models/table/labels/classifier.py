"""A label as many columns together would have it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from outlier_core.models.table.inputs.partitions import Partition
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.inputs.terms import Term
from outlier_core.models.table.labels.lookups import Label
from outlier_core.models.table.relation import Reading, Relation
from outlier_core.numerics.trees import Forest

_LEAST_CHANCE = 1e-6  # that trees give a class: their probabilities are not to be trusted further
_MOST_EVIDENCE, _MOST_BY_A_LINE = 22.0, 7.0


@dataclass(frozen=True)
class Inputs:
    terms: tuple[Term, ...]
    categories: tuple[tuple[Partition, np.ndarray], ...]  # each with the levels that get a column

    def columns(self) -> set[str]:
        return {term.key[0] for term in self.terms} | {partition.column for partition, _ in self.categories}

    def matrix(self, rows: Rows) -> np.ndarray:
        """(n, p). Numbers are held within their fences, and span about four units."""
        columns = [np.clip(t.filled(rows), t.low, t.high) * (6 / (t.high - t.low or 1)) for t in self.terms]
        columns += [
            partition.codes(rows) == level for partition, levels in self.categories for level in levels
        ]
        return np.array(columns, float).reshape(len(columns), rows.n).T


@dataclass(frozen=True)
class Learners:
    """Each gives a score for every class."""

    linear: np.ndarray  # (1 + p, classes)
    landmarks: np.ndarray  # (m, p); m is 0 if there is no kernel
    bandwidth: float
    kernel: np.ndarray  # (m, classes)
    forest: Forest | None

    def scores(self, X: np.ndarray) -> list[np.ndarray]:
        scores = [log_softmax(self.linear[0] + X @ self.linear[1:], axis=1)]
        if len(self.landmarks):
            scores.append(similarities(X, self.landmarks, self.bandwidth) @ self.kernel)
        if self.forest:
            scores.append(log_chances(self.forest.predict(X)))
        return scores


def similarities(X: np.ndarray, landmarks: np.ndarray, bandwidth: float) -> np.ndarray:
    squares = (X**2).sum(axis=1)[:, None] + (landmarks**2).sum(axis=1) - 2 * X @ landmarks.T
    return np.exp(-squares / bandwidth)


def log_chances(chances: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(chances, _LEAST_CHANCE))


@dataclass(frozen=True)
class Classifier(Relation):
    target: str
    backup: bool
    exact: bool
    label: Label
    classes: np.ndarray  # the levels with rows enough to learn from; any other is not judged
    inputs: Inputs
    learners: Learners
    blend: np.ndarray  # a weight for each learner, then an intercept for each class
    flips: float  # the share of wrong labels, if the fit showed that there are any
    vital: tuple[Term, ...]  # without one of these it says nothing

    def predictors(self) -> set[str]:
        return self.inputs.columns()

    def describe(self) -> str:
        return "classifier"

    def read(self, rows: Rows) -> Reading:
        if not rows.n:
            return Reading(np.empty(0), np.empty(0, bool), np.empty(0), np.empty(0))
        return self.verdict(rows, blended(self.blend, self.learners.scores(self.inputs.matrix(rows))))

    def verdict(self, rows: Rows, log_chance: np.ndarray) -> Reading:
        levels, (n, k) = self.label.partition.codes(rows), log_chance.shape
        place = np.minimum(np.searchsorted(self.classes, levels), k - 1)
        own = log_chance[np.arange(n), place]
        # A wrong label is any other class, each as likely as the next.
        evidence = np.clip(np.log(-np.expm1(own) / (k - 1)) - own, -_MOST_EVIDENCE, _MOST_EVIDENCE)
        if not self.learners.forest:  # a line alone is too sure of itself where the border bends
            evidence = np.minimum(evidence, _MOST_BY_A_LINE)
        blind = np.zeros(n, bool)
        for term in self.vital:
            blind |= np.isnan(term.plain(rows))
        evidence[blind | (self.classes[place] != levels)] = 0
        evidence[levels == self.label.gap] = np.nan
        best = self.classes[log_chance.argmax(axis=1)] * 1.0
        return Reading(evidence, blind, best, -np.expm1(log_chance.max(axis=1)))


def blended(blend: np.ndarray, scores: list[np.ndarray]) -> np.ndarray:
    """(n, classes): the log of each class's chance, in a row whose label is right."""
    return log_softmax(np.tensordot(blend[: len(scores)], scores, 1) + blend[len(scores) :], axis=1)
