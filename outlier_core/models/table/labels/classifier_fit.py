"""Fits a label's classifier so that flipped labels neither teach it nor blunt it.

Each row is scored by learners that did not see it. The blend of their scores is fitted together with the rate
of flips, and the learners are then fitted again without the rows that seem flipped.
"""

import numpy as np
from scipy.special import expit, log_softmax, ndtr

from outlier_core.models.table.inputs.candidates import Candidates
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.labels.classifier import (
    Classifier,
    Inputs,
    blended,
)
from outlier_core.models.table.labels.classifier_learners import cross_fitted
from outlier_core.models.table.labels.lookups import Label
from outlier_core.models.table.relation import Reading
from outlier_core.numerics.least_squares import solve
from outlier_core.settings import Settings

_LEAST_CLASS_ROWS = 8
_MOST_CLASSES, _MOST_UNASKED_CLASSES = 100, 12
_MOST_CELLS, _MOST_UNASKED_ROWS = 200_000, 4000  # rows times classes to learn from; rows
_MOST_DUMMIES = 300
_FOLDS, _ROUNDS = 4, 2
_SHARPEST = 12.0  # the prior's deviation of what a learner adds to the log odds
_MOST_FLIPS = 0.1  # a label that is wrong more often than this is simply hard to predict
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
    if not 0 < X.shape[1] < len(rows) / 10:
        return False
    shares, means = Y.mean(axis=0), (Y / Y.sum(axis=0)).T @ X
    within = X - Y @ means
    directions = solve(within.T @ within / len(X) + 1e-3 * np.eye(X.shape[1]), means).T
    chances = np.exp(
        log_softmax(X @ directions - (means * directions.T).sum(axis=1) / 2 + np.log(shares), axis=1)
    )
    return bool(
        np.log(0.99 * chances[Y] + 0.01 * (Y @ shares)).mean() > (1 - _SEPARABLE) * (shares @ np.log(shares))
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
        blend, seen, weights = _blend(scores, y, settings.sensitivity)
        flips = seen or flips
    pulls = np.ptp(learners.linear[1 : 1 + len(inputs.terms)], axis=1) * X[:, : len(inputs.terms)].std(axis=0)
    vital = tuple(term for term, pull in zip(inputs.terms, pulls, strict=True) if pull > _VITAL_PULL)
    classifier = Classifier(
        label.partition.column, False, False, label, classes, inputs, learners, blend, flips * named, vital
    )
    others, log_chance = np.delete(np.arange(sample.n), rows), np.empty((sample.n, len(classes)))
    log_chance[rows] = blended(blend, scores)
    for some in np.array_split(others, len(others) // 8192 + 1) if len(others) else ():
        log_chance[some] = blended(blend, learners.scores(inputs.matrix(sample.take(some))))
    return classifier, classifier.verdict(sample, log_chance)


def _blend(
    scores: list[np.ndarray], y: np.ndarray, sensitivity: float
) -> tuple[np.ndarray, float, np.ndarray]:
    """The likeliest blend, the rate of flips if it is plainly not 0, and each row's chance to be right."""
    S, k = np.array(scores), scores[0].shape[1]
    Y, sizes = np.eye(k)[y], np.maximum(S.std(axis=(1, 2)), 1e-9)
    stiffness = np.r_[sizes / _SHARPEST, np.full(k + 1, 0.2)]

    def parts(point: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
        chances, rate = np.exp(blended(point[:-1], scores)), _MOST_FLIPS * expit(point[-1])
        own = chances[np.arange(len(y)), y]
        return chances, own, rate, (1 - rate) * own + rate * (1 - own) / (k - 1)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        chances, own, rate, seen = parts(point)
        pull = ((1 - rate - rate / (k - 1)) * own / seen)[:, None] * (Y - chances)
        by_rate = np.sum(((1 - own) / (k - 1) - own) / seen) * rate * (1 - rate / _MOST_FLIPS)
        slope = np.r_[np.tensordot(S, pull, 2), pull.sum(axis=0), by_rate]
        # A weak prior keeps the blend finite where the classes do not overlap at all.
        free = np.r_[point[:-1], 0] * stiffness
        return float(free @ free / 2 - np.log(seen).sum()), free * stiffness - slope

    from scipy.optimize import (
        OptimizeResult,
        minimize,
    )  # a tenth of a second to import, and most runs never get here

    def fitted(sharpness: float, rate: tuple[float, float]) -> OptimizeResult:
        start = np.r_[sharpness / len(S) / sizes, np.zeros(k), np.clip(-1, *rate)]
        bounds = [*[(0, None)] * len(S), *[(None, None)] * k, rate]
        return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 60})

    # A blunt blend with no flips is a peak of its own, so a sharp start is tried too.
    with_flips = min((fitted(sharpness, (-8, 8)) for sharpness in (2, 8)), key=lambda result: result.fun)
    without = fitted(2, (-8, -8))
    _, own, rate, seen = parts(with_flips.x)
    # The test of a likelihood ratio, for a rate that cannot be below 0.
    is_plain = ndtr(-np.sqrt(2 * max(without.fun - with_flips.fun, 0))) < sensitivity
    flips = float(rate) if is_plain else 0.0
    return with_flips.x[:-1], flips, np.maximum((1 - rate) * own / seen, 1e-3)
