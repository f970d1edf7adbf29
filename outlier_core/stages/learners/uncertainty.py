"""Variance for what a model cannot know: a missing feature, or one beyond any that it has seen."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from outlier_core.columns.features import Features, Key
from outlier_core.numerics.robust import robust_loss, thinned, trimmed_scale
from outlier_core.stages.learners.design import LARGEST, Design, Term

_LEAST_LACKING_ROWS, _MANY_LACKING_ROWS = 30, 100  # to show what a gap costs; for the local scale to learn it
_MEANINGFUL = 0.1  # of the expected cost: a gap that costs less has a meaning
_COSTLY = 4  # times the other rows' noise
_FARTHEST = 10  # ranges past an end
_RANGE_VARIANCE = 20  # a feature's range is about 4.5 standard deviations


@dataclass(frozen=True)
class Uncertainty:
    key: Key
    floor: float  # values at or below this count as missing
    if_missing: float
    # Past an end, the variance grows with the square of the distance, in units of the range between the ends.
    ends: tuple[float, float] = (-np.inf, np.inf)  # only a few fitted rows lie beyond these
    if_beyond: float = 0.0
    extremes: tuple[float, float] = (-np.inf, np.inf)  # and none beyond these
    if_unseen: float = 0.0


def feature_variance(uncertainties: Iterable[Uncertainty], features: Features) -> np.ndarray:
    variance = np.zeros(features.n_rows)
    for uncertainty in uncertainties if features.n_rows else ():
        values = features.numbers[uncertainty.key]
        if uncertainty.if_missing and not values.min() > uncertainty.floor:
            variance[~(values > uncertainty.floor)] += uncertainty.if_missing
        if uncertainty.if_unseen:
            rows = np.flatnonzero((values < uncertainty.ends[0]) | (values > uncertainty.ends[1]))
            outer, width = values[rows], uncertainty.ends[1] - uncertainty.ends[0]
            for (low, high), cost in (
                (uncertainty.ends, uncertainty.if_beyond),
                (uncertainty.extremes, uncertainty.if_unseen),
            ):
                distance = np.maximum(low - outer, outer - high) / width
                variance[rows] += cost * np.clip(distance, 0, _FARTHEST) ** 2
    return variance


def _covering_variance(errors: np.ndarray) -> np.ndarray:
    """Along the first axis. Features are often skewed, so it also keeps the largest error within 3 sigmas."""
    squares, present = np.nan_to_num(errors) ** 2, np.count_nonzero(~np.isnan(errors), axis=0)
    return np.maximum(squares.sum(axis=0) / np.maximum(present, 1), squares.max(axis=0) / 9)


def term_variances(design: Design, features: Features) -> np.ndarray:
    """Of each standardised term, among the rows that have it."""
    some = features.thinned(2000)
    values = np.array([(term.values(some) - term.center) / term.scale for term in design.terms])
    return _covering_variance(np.clip(values.reshape(-1, some.n_rows).T, -LARGEST, LARGEST))


def linear_uncertainties(design: Design, variances: np.ndarray, coef: np.ndarray) -> tuple[Uncertainty, ...]:
    """A missing feature is filled with its median, which is wrong by its slope times its spread."""
    costs = variances * coef[: len(design.terms)] ** 2
    return tuple(
        Uncertainty(key, term.knot or -np.inf, float(cost))
        for term, cost in zip(design.terms, costs, strict=True)
        for key in {term.key, term.times or term.key}
    )


def as_observed(
    uncertainties: tuple[Uncertainty, ...], features: Features, residuals: np.ndarray
) -> tuple[Uncertainty, ...]:
    """A gap may have a meaning, as no discount has. Then it costs only what its rows' residuals show."""
    found = []
    for uncertainty in uncertainties:
        lacking = residuals[np.isnan(features.numbers[uncertainty.key])]
        shown = trimmed_scale(lacking) ** 2 if len(lacking) >= _LEAST_LACKING_ROWS else np.inf
        found.append(
            replace(uncertainty, if_missing=shown)
            if shown < _MEANINGFUL * uncertainty.if_missing
            else uncertainty
        )
    return tuple(found)


def nonlinear_uncertainties(
    terms: Sequence[Term], features: Features, predict: Callable[[Features], np.ndarray]
) -> tuple[Uncertainty, ...]:
    """By blanking each feature in a few rows, or moving it to its ends, and watching the prediction."""
    n = features.n_rows
    probes = thinned(np.arange(n), int(np.clip(800 // max(len(terms), 1), 3, 100)))
    trial = features.take(np.tile(probes, 5 * len(terms) + 1))
    ends, extremes, n_missing = np.empty((len(terms), 4)), [], []
    for j, term in enumerate(terms):
        present = features.numbers[term.key][features.numbers[term.key] > (term.knot or -np.inf)]
        n_missing.append(n - len(present))
        extremes.append((float(present.min()), float(present.max())))
        present = np.sort(thinned(present, 10_000))
        edge = min(max(10, len(present) // 200), len(present) // 20)  # learners see little past these rows
        ends[j] = present[[edge, 4 * edge, -1 - 4 * edge, -1 - edge]]
        trial.numbers[term.key].reshape(-1, len(probes))[5 * j : 5 * j + 5] = np.r_[np.nan, ends[j]][:, None]
    predictions = predict(trial).reshape(-1, len(probes))
    blanked, *moved = predictions[:-1].reshape(len(terms), 5, len(probes)).swapaxes(0, 1)
    costs, width = _covering_variance((blanked - predictions[-1]).T), ends[:, 3] - ends[:, 0]
    # Past an end, the curve may go on as steeply as it does just inside it, or as it does on average.
    slopes = [
        np.mean((moved[i + 1] - moved[i]) ** 2, axis=1) * (width / np.diff(ends)[:, i]) ** 2 for i in (0, 2)
    ]
    if_beyond = np.fmax.reduce([_RANGE_VARIANCE * costs, *np.nan_to_num(slopes, posinf=0)]) * (width > 0)
    # Where many rows lack the feature, the local scale has learned what that costs.
    if_missing = np.where(np.array(n_missing) >= _MANY_LACKING_ROWS, 0, costs)
    return tuple(
        Uncertainty(term.key, term.knot or -np.inf, missing, (low, high), beyond, extreme, beyond)
        for term, missing, (low, _, _, high), beyond, extreme in zip(
            terms, if_missing.tolist(), ends.tolist(), if_beyond.tolist(), extremes, strict=True
        )
    )


def with_costly_gaps(
    uncertainties: tuple[Uncertainty, ...], features: Features, residuals: np.ndarray
) -> tuple[Uncertainty, ...]:
    """Rows that a common gap makes far noisier look like errors to the local scale, which skips them."""
    found, covered = [], np.zeros(features.n_rows, bool)
    for uncertainty in uncertainties:
        lacking = np.isnan(features.numbers[uncertainty.key])
        rows = lacking & ~covered
        if not uncertainty.if_missing and rows.sum() >= _LEAST_LACKING_ROWS and not lacking.all():
            shown = trimmed_scale(residuals[rows])
            if shown > _COSTLY * trimmed_scale(residuals[~lacking]):
                uncertainty, covered = replace(uncertainty, if_missing=shown**2), covered | lacking
        found.append(uncertainty)
    return tuple(found)


def calibrated(
    uncertainties: tuple[Uncertainty, ...], features: Features, residuals: np.ndarray
) -> tuple[Uncertainty, ...]:
    """Uncertainties beyond the ends, cut down to what the held-out residuals of the rows there call for.

    Moving one of many collinear features upsets a model far more than rows that are really extreme do.
    """
    full = feature_variance([replace(uncertainty, if_missing=0) for uncertainty in uncertainties], features)
    rows, shares = np.flatnonzero(full), 10.0 ** np.arange(0, -6, -0.5)
    spreads = np.sqrt(trimmed_scale(residuals) ** 2 + shares[:, None] * full[rows])
    likeliest = shares[np.argmin(np.sum(robust_loss(residuals[rows], spreads) + np.log(spreads), axis=1))]
    share = min(1, max(3 * likeliest, 1 / len(uncertainties) ** 2)) if uncertainties else 1
    return tuple(
        replace(uncertainty, if_beyond=float(share * uncertainty.if_beyond)) for uncertainty in uncertainties
    )
