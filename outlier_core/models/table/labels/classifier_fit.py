"""Fits a label's classifier so that flipped labels neither teach it nor blunt it.

Each row is scored by learners that did not see it. The blend of their scores is fitted together with the rate
of flips, and the learners are then fitted again without the rows that seem flipped.
"""

import numpy as np
from scipy.special import log_softmax

from outlier_core.models.table.inputs.candidates import Candidates
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.labels.classifier import (
    Classifier,
    Inputs,
    blended,
)
from outlier_core.models.table.labels.classifier_learners import cross_fitted
from outlier_core.models.table.labels.flips import fit_blend
from outlier_core.models.table.labels.lookups import Label
from outlier_core.models.table.relation import Reading
from outlier_core.numerics.least_squares import solve
from outlier_core.settings import Settings

_LEAST_CLASS_ROWS = 8
_MOST_CLASSES, _MOST_UNASKED_CLASSES = 100, 12
_MOST_CELLS, _MOST_UNASKED_ROWS = 200_000, 4000  # rows times classes to learn from; rows
_MOST_DUMMIES = 300
_FOLDS, _ROUNDS = 4, 2
_LEAST_EXPLAINED = 0.01  # of a label's entropy: a classifier that knows less would pass any row
_ROWS_PER_INPUT, _RIDGE, _STRAYS = 10, 1e-3, 0.01  # keep a discriminant from seeming surer than it is
_ROWS_AT_ONCE = 8192  # bounds a kernel's memory
_VITAL_PULL = 1.0  # on the log odds, by a term's usual deviation
_SEPARABLE = 0.7  # of its entropy, that the numbers must explain for a label that nobody named


def _classes(label: Label, n_rows: int) -> np.ndarray:
    return np.flatnonzero(label.shares * n_rows >= _LEAST_CLASS_ROWS)


def inputs_for(label: Label, candidates: Candidates, with_categories: bool) -> Inputs:
    name = label.partition.column
    terms = {term.key: term for term in candidates.terms if term.key[0] != name}  # on the last of its scales
    ranked = []
    for place, (partition, codes) in enumerate(zip(candidates.partitions, candidates.codes, strict=True)):
        if with_categories and partition.points is None and partition.column != name:
            ranked += [
                (-n, place, level) for level, n in enumerate(np.bincount(codes)) if n >= _LEAST_CLASS_ROWS
            ]
    levels: dict[int, list[int]] = {}
    for _, place, level in sorted(ranked)[:_MOST_DUMMIES]:
        levels.setdefault(place, []).append(level)
    categories = tuple((candidates.partitions[place], np.array(some)) for place, some in levels.items())
    return Inputs(tuple(terms.values()), categories)


def is_separable(label: Label, candidates: Candidates, by_a_key: float) -> bool:
    """Whether the numbers tell the classes apart better than any key does, by a linear discriminant."""
    classes, levels = _classes(label, candidates.rows.n), label.partition.codes(candidates.rows)
    if not 2 <= len(classes) <= _MOST_UNASKED_CLASSES or by_a_key > _SEPARABLE:
        return False
    rows = np.flatnonzero(np.isin(levels, classes))
    X, Y = inputs_for(label, candidates, False).matrix(candidates.rows)[rows], levels[rows, None] == classes
    if not 0 < X.shape[1] < len(rows) / _ROWS_PER_INPUT:
        return False
    shares, means = Y.mean(axis=0), (Y / Y.sum(axis=0)).T @ X
    within = X - Y @ means
    directions = solve(within.T @ within / len(X) + _RIDGE * np.eye(X.shape[1]), means).T
    chances = np.exp(
        log_softmax(X @ directions - (means * directions.T).sum(axis=1) / 2 + np.log(shares), axis=1)
    )
    return bool(
        np.log((1 - _STRAYS) * chances[Y] + _STRAYS * (Y @ shares)).mean()
        > (1 - _SEPARABLE) * (shares @ np.log(shares))
    )


def fit_classifier(
    label: Label, sample: Rows, candidates: Candidates, settings: Settings
) -> tuple[Classifier, Reading] | None:
    """For a label that was named, categories join the numbers, and a kernel and trees the linear learner."""
    named = label.partition.column in settings.target
    thorough, seed = named and settings.learner == "auto", settings.seed
    levels, inputs = label.partition.codes(sample), inputs_for(label, candidates, named)
    classes = _classes(label, int(np.count_nonzero(levels != label.gap)))
    if not 2 <= len(classes) <= _MOST_CLASSES or not inputs.columns():
        return None
    rows = np.flatnonzero(np.isin(levels, classes))[
        : _MOST_CELLS // (2 + len(classes)) if named else _MOST_UNASKED_ROWS
    ]
    X, y = inputs.matrix(sample.take(rows)), np.searchsorted(classes, levels[rows])
    classes, y = classes[np.unique(y)], np.unique(y, return_inverse=True)[1]
    folds = np.argsort(np.argsort(y, kind="stable")) % _FOLDS
    weights, flips = np.ones(len(y)), 0.0
    for _ in range(_ROUNDS):
        learners, scores = cross_fitted(X, y, weights, folds, thorough, seed)
        blend, seen, loss, weights = fit_blend(scores, y, settings.sensitivity, named)
        flips = seen or flips
    shares = np.bincount(y) / len(y)
    if loss > (1 - _LEAST_EXPLAINED) * len(y) * -(shares @ np.log(shares)):
        return None
    pulls = np.ptp(learners.linear[1 : 1 + len(inputs.terms)], axis=1) * X[:, : len(inputs.terms)].std(axis=0)
    vital = tuple(term for term, pull in zip(inputs.terms, pulls, strict=True) if pull > _VITAL_PULL)
    classifier = Classifier(
        label.partition.column, False, False, label, classes, inputs, learners, blend, flips, vital
    )
    others, log_chance = np.delete(np.arange(sample.n), rows), np.empty((sample.n, len(classes)))
    log_chance[rows] = blended(blend, scores)
    for some in np.array_split(others, len(others) // _ROWS_AT_ONCE + 1) if len(others) else ():
        log_chance[some] = blended(blend, learners.scores(inputs.matrix(sample.take(some))))
    return classifier, classifier.verdict(sample, log_chance)
