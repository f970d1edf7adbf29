"""Stage 1, candidate screening: DBRM intercepts, measured against a high-breakdown subset.

A row's DBRM intercept is minus its leave-one-out residual. Against all rows, a cluster of bad ones hides
itself; against the half of the rows that agree best, it cannot.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.concentration import concentrate, smallest
from outlier_core.numerics.least_squares import LeastSquares
from outlier_core.numerics.robust import median, thinned, trimmed_scale
from outlier_core.numerics.threads import in_background
from outlier_core.numerics.transform import Transform
from outlier_core.stages.learners.design import COMMON_ROWS, Design
from outlier_core.stages.learners.levels import level_medians
from outlier_core.stages.policy import ROWS_PER_COLUMN, ROWS_PER_UNSETTLED, SUSPECT_Z, TRANSFORM_PRICE
from outlier_core.stages.preselection import preselected
from outlier_core.stages.structure import Structure
from outlier_core.stages.work import Problem, Screened

_ROWS = 1200  # enough to find the subset, with at least `_ROWS_PER_COLUMN`
_ROWS_PER_COLUMN = 10
# A target that spans a wide ratio is skewed as often as not, so its transform has a lower price.
_WIDE_RATIO, _WIDE_TARGET_PRICE = 3, 2.5
_PRODUCT_GAIN = 0.05  # log-likelihood for each row. A product that gains less is left to the learners.
_MOST_LEVERAGE = 3  # it excuses a row only so far: those far from the subset are the most dangerous
_WILD_Z = 30  # of the target's spread
_LOST_Z, _LEAST_LOST_ROWS = 2, 3  # a level is lost if most of its rows, and it has so many, are so far out
_MOST_PRODUCTS = 6
_MOST_COMPLETE = 0.75  # of the rows: the robust fit sets aside a smaller share by itself
_GAP_COST = 1.2  # times the others' noise. A gap that costs less has a meaning, as no discount has.
_MOST_SEARCHED_CELLS = 300_000
# Other levels get a shrunken mean, which costs far less than a column.
_MOST_LEVEL_COLUMNS, _MOST_LEVEL_CELLS, _LEAST_LEVEL_SHARE = 300, 2e7, 0.01


def screen(features: Features, y: np.ndarray, target: Transform, seed: int, with_products: bool) -> Screened:
    """With `with_products`, products of features may join the design."""
    y = target.unrounded(y, np.random.default_rng([seed, 1]))
    most_levels = int(min(len(y) / _ROWS_PER_COLUMN, _MOST_LEVEL_COLUMNS, _MOST_LEVEL_CELLS / len(y)))
    whole = Design.learn(features, COMMON_ROWS, most_levels, _LEAST_LEVEL_SHARE)
    targets = target.rescalings(y)
    extremes = targets[:1] + targets[1:][-1:]  # the identity and the log: enough to compare designs on
    design = preselected(whole, features, [option.modelled(y) for option in extremes])
    most = max(_ROWS, _ROWS_PER_COLUMN * len(design.keys))
    rows = thinned(np.arange(len(y)), most)
    first, A, starts, trust = _first_trial(design, features.take(rows), targets[0], y[rows])
    if (complete := _complete_rows(first, features, rows)) is not None:
        rows = thinned(complete, most)
        first, A, starts, trust = _first_trial(design, features.take(rows), targets[0], y[rows])
    some, trials = features.take(rows), [first]
    # Other scales start from the subset found so far, and from the centre.
    starts = np.array([trials[0].normal, starts[0]])
    # Each further search costs too much, and finds the same rows.
    if is_large := A.size > _MOST_SEARCHED_CELLS:
        starts = starts[:1]

    def on_scales(design: Design, options: list[Transform]) -> list[_Trial]:
        A = np.ascontiguousarray(design.matrix(some, intercept=True))
        return [_trial(design, A, option, y[rows], starts, trust) for option in options]

    logged = design.logged(some)
    with_logs: Callable[[], list[_Trial]] = partial(on_scales, logged, extremes if logged != design else [])
    if is_large:
        with_logs = in_background(with_logs).result
    trials += on_scales(design, targets[1:]) + with_logs()
    if with_products:
        trials += _with_products(trials[0], some, y[rows], starts, trust)
    low, high = np.quantile(y[rows], [0.1, 0.9])
    price = _WIDE_TARGET_PRICE if high > _WIDE_RATIO * low else TRANSFORM_PRICE

    def merit(trial: _Trial) -> float:
        return (
            trial.likelihood - price * (trial.target.power != 1) - TRANSFORM_PRICE * (trial.design != design)
        )

    best = max(trials, key=merit)

    z, weights = best.target.modelled(y), np.zeros(len(y))
    weights[rows] = best.normal
    intercepts, leverage = best.fit.deleted(best.design.matrix(features, intercept=True), z, weights)
    if best.design == logged != design:
        whole = whole.logged(some)
    whole = replace(whole, terms=whole.terms + best.design.terms[len(design.terms) :])
    problem = Problem(features, best.target, z, best.design, whole)
    residuals = _less_level_means(intercepts, features)
    return Screened(problem, _suspects(residuals, leverage), best.fit.coef, residuals)


class _Trial(NamedTuple):
    design: Design
    target: Transform
    fit: LeastSquares
    normal: np.ndarray
    intercepts: np.ndarray
    likelihood: float  # of y itself, so that scales can be compared


def _trial(
    design: Design, A: np.ndarray, target: Transform, y: np.ndarray, starts: np.ndarray, trust: np.ndarray
) -> _Trial:
    z = target.modelled(y)
    subset = _best_subset(A, z, starts, trust) if len(starts) > 1 else starts[0]
    fit, normal, intercepts = _grown(A, z, subset)
    return _Trial(design, target, fit, normal, intercepts, target.likelihood(y, intercepts))


def _first_trial(
    design: Design, features: Features, target: Transform, y: np.ndarray
) -> tuple[_Trial, np.ndarray, np.ndarray, np.ndarray]:
    """From every start. Also the matrix, the starts and the trust in each row, for the other trials."""
    A = np.ascontiguousarray(design.matrix(features, intercept=True))
    starts, trust = _starts(A)
    trial = _trial(design, A, target, y, _with_halves_of(starts, A, target.modelled(y)), trust)
    return trial, A, starts, trust


def _complete_rows(trial: _Trial, features: Features, rows: np.ndarray) -> np.ndarray | None:
    """Those that have every feature that matters, if so many do not that they would blur the comparison."""
    complete, least = np.ones(features.n_rows, bool), trimmed_scale(trial.intercepts) / 2
    for term, slope in zip(trial.design.terms, trial.fit.coef[1:], strict=False):
        if abs(slope) > least and term.key in trial.design.gaps:
            complete &= ~np.isnan(features.numbers[term.key])
    enough = ROWS_PER_COLUMN * len(trial.design.keys) <= complete.sum() < _MOST_COMPLETE * len(complete)
    if not enough or complete[rows].all() or not complete[rows].any():
        return None
    with_all, without = (trimmed_scale(trial.intercepts[part]) for part in (complete[rows], ~complete[rows]))
    return np.flatnonzero(complete) if without > _GAP_COST * with_all else None


def _with_products(
    trial: _Trial, features: Features, y: np.ndarray, starts: np.ndarray, trust: np.ndarray
) -> list[_Trial]:
    """Adds products of features while each takes much of the noise away, as in price times quantity."""
    trials = [trial]
    while len(trials) <= _MOST_PRODUCTS and len(trial.design.keys) < len(y) / ROWS_PER_COLUMN:
        center = trial.target.forward(y) - trial.intercepts
        distance = trial.intercepts / trimmed_scale(trial.intercepts)
        term = Structure(trial.design, features, center, distance).best_product()
        if term is None:
            break
        design = replace(trial.design, terms=(*trial.design.terms, term))
        A = np.ascontiguousarray(design.matrix(features, intercept=True))
        trial = _trial(design, A, trial.target, y, np.vstack([trial.normal, starts]), trust)
        if trial.likelihood < trials[-1].likelihood + TRANSFORM_PRICE + _PRODUCT_GAIN * len(y):
            break
        trials.append(trial)
    return trials[1:]


def _suspects(intercepts: np.ndarray, leverage: np.ndarray) -> np.ndarray:
    distance = np.abs(intercepts) / np.sqrt(1 + np.minimum(leverage, _MOST_LEVERAGE))
    return distance > SUSPECT_Z * trimmed_scale(distance)


def _starts(A: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Halves of the rows, the one nearest the centre of X first; and how far to trust each row's features."""
    X, half = A[:, 1:], _half(A)
    distance = np.einsum("ij,ij->i", X, X)
    signs = X / np.sqrt(np.maximum(distance, 1e-300))[:, None]
    directions = np.linalg.eigh(signs.T @ signs)[1][:, -2:]
    along = (X @ directions).T
    trust = np.minimum(1, (1.5 * median(distance) + 2) / np.maximum(distance, 1e-100)) ** 2
    return smallest(np.vstack([distance, along, -along]), half), trust


def _with_halves_of(starts: np.ndarray, A: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Adds the lower, middle and upper halves of the target, and all but its wildest rows."""
    return np.vstack([starts, smallest(np.array([z, np.abs(z), -z]), _half(A)), np.abs(z) < _WILD_Z])


def _half(A: np.ndarray) -> int:
    return min((sum(A.shape) + 1) // 2, len(A))


def _best_subset(A: np.ndarray, z: np.ndarray, starts: np.ndarray, trust: np.ndarray) -> np.ndarray:
    half = _half(A)
    for steps, kept in ((2, 3), (6, 1)):
        residuals = np.abs(concentrate(A, z, starts, half, steps)[1])
        # Trimmed squares, in which rows far out in X count less: a tight cluster of them, even a third
        # of the table, would otherwise pull the best half onto itself.
        order = np.argsort(residuals, axis=1)
        weights = trust[order]
        inside = np.cumsum(weights, axis=1) <= trust.sum() * half / len(z) * (1 + 1e-9)
        objective = (inside * weights * np.take_along_axis(residuals, order, 1) ** 2).sum(axis=1)
        starts = smallest(residuals[np.argsort(objective, kind="stable")[:kept]], half)
    return starts[0]


def _grown(A: np.ndarray, z: np.ndarray, normal: np.ndarray) -> tuple[LeastSquares, np.ndarray, np.ndarray]:
    """Takes in every row that the subset accounts for. Gives the fit, its rows and all intercepts."""
    for remaining in range(4, -1, -1):
        fit = LeastSquares.fit(A, z, normal)
        intercepts, leverage = fit.deleted(A, z, normal)
        grown = ~_suspects(intercepts, leverage)
        if not remaining or np.count_nonzero(grown != normal) <= len(z) // ROWS_PER_UNSETTLED:
            break
        normal = grown
    return fit, normal, intercepts


def _less_level_means(residuals: np.ndarray, features: Features) -> np.ndarray:
    """Where the subset left out most of a level, the level has a mean of its own."""
    for key, codes in features.codes.items():
        limit = _LOST_Z * trimmed_scale(residuals)
        counts = np.bincount(codes)
        lost = (2 * np.bincount(codes, np.abs(residuals) > limit) > counts) & (counts >= _LEAST_LOST_ROWS)
        if lost.any():
            rows = np.flatnonzero(lost[codes])
            medians = level_medians(codes[rows], residuals[rows], features.n_levels[key])[0]
            residuals[rows] -= medians[codes[rows]]
    return residuals
