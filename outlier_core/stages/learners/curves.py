"""A smooth curve for each feature whose effect is not linear. Cheaper than trees, and often closer."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.least_squares import solve
from outlier_core.numerics.robust import cauchy_weights, thinned, trimmed_scale, winsorized
from outlier_core.numerics.surfaces import ROUGHNESS, fit_surface, most_interacting
from outlier_core.stages.learners.design import Design, Term

_ROWS = 20_000
_REACH = 30  # in scales: a feature counts as at most this far out
_KNOTS = 12  # at even quantiles, and as many again at even distances
_SURFACE_ROWS, _ROWS_PER_CELL, _MOST_SURFACES = 60_000, 40, 3
_LEAST_SURFACE_SHARE = 0.03  # of the residuals' variance, beyond chance
_ROWS_PER_KNOT, _MOST_GROUP_CURVES = 20, 3
_LEAST_CURVED_SHARE = 0.05  # of the residuals' variance


def fit_curves(
    design: Design, nonlinear: list[Term], features: Features, z: np.ndarray, residuals: np.ndarray
) -> tuple[tuple[Term, ...], np.ndarray]:
    """For each of `nonlinear`, what a broken line adds to the design's straight one; and the residuals.

    The lines are fitted together, robustly, starting from the `residuals` of the design alone.
    """
    rows = thinned(np.arange(len(z)), _ROWS)
    some, goal, residuals = features.take(rows), z[rows], residuals[rows]
    grids = [_grid(term.values(some)) for term in nonlinear]
    tents = [_tents(term.values(some), grid) for term, grid in zip(nonlinear, grids, strict=True)]
    A = np.hstack([*tents, np.clip(design.matrix(some, intercept=True), -_REACH, _REACH)])
    roughness, start = np.zeros((A.shape[1], A.shape[1])), 0
    for grid in grids:
        curvature = (
            np.diff(np.diff(np.eye(len(grid)), axis=0) / np.diff(grid)[:, None], axis=0)
            * np.diff(grid).mean()
        )
        block = slice(start, start := start + len(grid))
        roughness[block, block] = ROUGHNESS * curvature.T @ curvature + 1e-4 * np.eye(len(grid))
    for _ in range(3):
        weighted = A * np.sqrt(root := cauchy_weights(residuals, trimmed_scale(residuals)))[:, None]
        coef = solve(weighted.T @ weighted + roughness, (goal * np.sqrt(root)) @ weighted)
        residuals = goal - A @ coef
    heights = np.split(coef, np.cumsum([len(grid) for grid in grids]))
    curves = [
        replace(term, curve=(tuple(grid.tolist()), tuple(height.tolist())))
        for term, grid, height in zip(nonlinear, grids, heights, strict=False)
    ]
    residuals = z - np.clip(design.matrix(features, intercept=True), -_REACH, _REACH) @ heights[-1]
    for curve, grid in zip(curves, grids, strict=True):
        residuals -= np.nan_to_num(curve.values(features), nan=curve.curve[1][len(grid) // 2])
    return tuple(filter(None, (curve.standardised(some) for curve in curves))), residuals


def fit_surfaces(terms: Sequence[Term], features: Features, residuals: np.ndarray) -> tuple[Term, ...]:
    """A term for each pair of features that act together in the `residuals` of the curves."""
    rows = thinned(np.arange(len(residuals)), _SURFACE_ROWS)
    some, residuals, found = features.take(rows), residuals[rows], []
    keys = [term.key for term in terms if not np.isnan(some.numbers[term.key]).any()]
    knots = int(np.clip(np.sqrt(len(rows) / _ROWS_PER_CELL) / 2, 3, 8))
    for _ in range(_MOST_SURFACES if len(keys) > 1 else 0):
        few = thinned(np.arange(len(rows)), _ROWS // 3)
        distance = winsorized(residuals[few] / trimmed_scale(residuals))
        pair, share = most_interacting(np.array([some.numbers[key][few] for key in keys]), distance)
        if share < _LEAST_SURFACE_SHARE:
            break
        first, second = (some.numbers[keys[j]] for j in pair)
        grids = _grid(first, knots), _grid(second, knots)
        if min(map(len, grids)) < 2:
            break
        heights = fit_surface(first, second, *grids, residuals)
        term = Term(
            keys[pair[0]], times=keys[pair[1]], curve=tuple(tuple(a.tolist()) for a in (*grids, heights))
        )
        residuals = residuals - term.values(some)
        found.append(term.standardised(some))
    return tuple(filter(None, found))


def group_curves(
    design: Design, features: Features, groups: np.ndarray, distance: np.ndarray
) -> tuple[Term, ...]:
    """Tents for the features along which each group's standardised residuals rise and fall in its own way."""
    distance, found = winsorized(distance), []
    n_knots = min(len(groups) // len(np.unique(groups)) // _ROWS_PER_KNOT, _KNOTS)
    for term in design.terms if n_knots > 2 else ():
        values = term.values(features)
        grid = _grid(values, n_knots // 2 + 1)
        cells = groups * (len(grid) + 1) + np.searchsorted(grid, values)
        counts, sums = np.bincount(cells), np.bincount(cells, distance - distance.mean())
        degrees = np.count_nonzero(counts)
        excess = np.sum(sums**2 / np.maximum(counts, 1)) / distance.var() - degrees
        if len(grid) > 2 and excess > max(5 * np.sqrt(2 * degrees), _LEAST_CURVED_SHARE * len(groups)):
            found.append((excess, term, grid))
    return tuple(
        replace(term, center=0.0, scale=1.0, curve=(tuple(grid.tolist()), tuple(heights)))
        for _, term, grid in sorted(found, key=lambda curve: -curve[0])[:_MOST_GROUP_CURVES]
        for heights in np.eye(len(grid))[1:-1].tolist()
    )


def _grid(values: np.ndarray, knots: int = _KNOTS) -> np.ndarray:
    values = np.sort(values[~np.isnan(values)])
    values = values[len(values) // 1000 : len(values) - len(values) // 1000]
    even = np.searchsorted(values, np.linspace(values[0], values[-1], knots + 1)[1:-1])
    grid = np.unique(values[np.r_[np.linspace(0, len(values) - 1, knots + 1).astype(int), even]])
    return grid[np.r_[True, np.diff(grid) > (grid[-1] - grid[0]) / 200]]


def _tents(values: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """(n, knots): the weights with which `np.interp` mixes the heights at the knots."""
    place = np.interp(np.where(np.isnan(values), grid[len(grid) // 2], values), grid, np.arange(len(grid)))
    return np.maximum(1 - np.abs(place[:, None] - np.arange(len(grid))), 0)
