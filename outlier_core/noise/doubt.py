"""Variance for what a model cannot know: a missing feature, or one beyond any that it has seen."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from outlier_core.features.table import Features, Key
from outlier_core.learners.design import Design
from outlier_core.robust import thinned


@dataclass(frozen=True)
class Doubt:
    key: Key
    floor: float  # values at or below this count as missing
    if_missing: float
    low: float = -np.inf
    high: float = np.inf
    if_beyond: float = 0.0  # at one whole range beyond low..high; it grows with the square of the distance


def doubt_variance(doubts: Iterable[Doubt], features: Features) -> np.ndarray:
    variance = np.zeros(features.n_rows)
    for doubt in doubts if features.n_rows else ():
        values = features.numbers[doubt.key]
        if doubt.if_missing and not values.min() > doubt.floor:
            variance[~(values > doubt.floor)] += doubt.if_missing
        if doubt.if_beyond:
            rows = np.flatnonzero((values < doubt.low) | (values > doubt.high))
            beyond = np.maximum(doubt.low - values[rows], values[rows] - doubt.high) / (
                doubt.high - doubt.low
            )
            variance[rows] += doubt.if_beyond * np.minimum(beyond, 10) ** 2
    return variance


def _covering_variance(errors: np.ndarray) -> np.ndarray:
    """Along the first axis. Features are often skewed, so it also keeps the largest error within 3 sigmas."""
    return np.maximum(np.mean(errors**2, axis=0), np.max(errors**2, axis=0) / 9)


def linear_doubts(design: Design, X: np.ndarray, coef: np.ndarray) -> tuple[Doubt, ...]:
    """A missing feature is filled with its median, which is wrong by its slope times its spread."""
    costs = _covering_variance(thinned(X, 2000)[:, : len(design.terms)] * coef[: len(design.terms)])
    return tuple(
        Doubt(key, term.knot or -np.inf, float(cost))
        for term, cost in zip(design.terms, costs, strict=True)
        for key in {term.key, term.times or term.key}
    )


def flexible_doubts(
    design: Design, features: Features, predict: Callable[[Features], np.ndarray]
) -> tuple[Doubt, ...]:
    """By blanking each feature in a few rows, and seeing how far the prediction moves."""
    terms = [term for term in design.terms if not term.times]
    probes = thinned(np.arange(features.n_rows), int(np.clip(2000 // max(len(terms), 1), 4, 100)))
    trial = features.take(np.tile(probes, len(terms) + 1))
    for j, term in enumerate(terms):
        trial.numbers[term.key][j * len(probes) : (j + 1) * len(probes)] = np.nan
    predictions = predict(trial).reshape(-1, len(probes))
    doubts = []
    for term, cost in zip(terms, _covering_variance((predictions[:-1] - predictions[-1]).T), strict=True):
        values = features.numbers[term.key]
        present = values[values > (term.knot or -np.inf)]
        edge = min(3, len(present) // 10)
        low, high = np.partition(present, [edge, -1 - edge])[[edge, -1 - edge]]
        # Where many rows lack the feature, the local scale has learned what that costs.
        if_missing = 0.0 if len(values) - len(present) >= 100 else float(cost)
        if_beyond = 25 * float(cost) if high > low else 0.0
        doubts.append(Doubt(term.key, term.knot or -np.inf, if_missing, float(low), float(high), if_beyond))
    return tuple(doubts)
