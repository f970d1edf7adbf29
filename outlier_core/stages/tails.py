"""How heavy the null's tails may be. Errors near the noise look like a heavy tail."""

import numpy as np

from outlier_core.numerics.mixture import t_density
from outlier_core.numerics.null import Null
from outlier_core.numerics.robust import median, thinned
from outlier_core.numerics.transform import Transform

_ROWS = 30_000
_SLIP_SHARES = np.array([0.001, 0.003, 0.01, 0.03])
_MOST_OPPOSITE_SHARE = 0.02  # where the values take in zero, any outlier fits once divided by ten
_SLIP_EVIDENCE = 1.5  # log-likelihood; tables without slips lose by the assumption
_THIN, LEAST_STEPS = 30, 5  # degrees of freedom that are all but normal; roundings clear of zero
_ROUNDED_AFTER = 0.2  # the share of slips that are
# The noise, as a share of the target's spread. Errors are about as large as that spread: under the first they
# lie far beyond the noise's tail, and over the second many lie within it.
_SHARP, _NOISY = 1 / 8, 0.4
_HEAVIEST, _HEAVIEST_AMONG_ERRORS, _COARSE_DEGREES = 4, 4.5, 5  # degrees of freedom
# With no sign of errors, a few far rows may be a tail that so few rows cannot rule out: t(10) among 50. The
# fit also leans to a heavy tail, by one standard error, if it has the rows to tell tails apart.
_DEGREES_PER_ROOT_ROW = 1.4
_CAUTION, _LEAST_CAUTIOUS_ROWS = 0.5, 150


def fit_null(
    target: Transform, z: np.ndarray, center: np.ndarray, spread: np.ndarray, most_degrees: float
) -> Null:
    distance, noise = (z - center) / spread, median(spread)
    heaviest = 0 if noise < _SHARP else _HEAVIEST
    if target.coarse:  # the bulk of such values says nothing of their tail
        most_degrees = min(most_degrees, _COARSE_DEGREES)
    thinnest = min(most_degrees, _DEGREES_PER_ROOT_ROW * np.sqrt(len(z)))
    null = Null.fit(distance, thinnest, heaviest, _CAUTION if len(z) >= _LEAST_CAUTIOUS_ROWS else 0)
    rows = thinned(np.arange(len(z)), _ROWS)
    slips = _slips(target, z[rows], center[rows], spread[rows], null)
    if slips is None:
        return null
    return Null.fit(
        distance[rows[~slips]], most_degrees, _HEAVIEST_AMONG_ERRORS if noise > _NOISY else heaviest
    )


def _slips(
    target: Transform, z: np.ndarray, center: np.ndarray, spread: np.ndarray, null: Null
) -> np.ndarray | None:
    """The rows that are likelier slipped decimal points than noise; None if the table shows none."""
    y, scale = target.inverse(z), spread * np.mean(null.scales)
    if takes_in_zero(y):
        return None
    slipped, t = slip_density(target, z, center, scale, null), (z - center) / scale
    slipped *= np.abs(y) > LEAST_STEPS * target.step  # near zero, rounding makes a value its own tenth
    ratios = slipped / t_density(t, min(*null.degrees, _THIN))
    evidence = np.log1p(_SLIP_SHARES[:, None] * (ratios - 1)).sum(axis=1)
    if not evidence.max() > _SLIP_EVIDENCE:
        return None
    return _SLIP_SHARES[evidence.argmax()] * slipped > t_density(t, _THIN)


def takes_in_zero(y: np.ndarray) -> bool:
    return bool(min(np.mean(y < 0), np.mean(y > 0)) > _MOST_OPPOSITE_SHARE)


def slip_density(
    target: Transform, z: np.ndarray, center: np.ndarray, scale: np.ndarray, null: Null
) -> np.ndarray:
    """Of each standardised residual, if its value is ten times the true one, or a tenth of it."""
    y = target.inverse(z)

    def if_mended(factor: float) -> np.ndarray:
        t = (target.forward(y * factor) - center) / scale
        stretch = factor * np.exp(target.log_slope(y * factor) - target.log_slope(y))
        return t_density(t, min(*null.degrees, _THIN)) * stretch

    return (if_mended(0.1) * _last_digit_odds(y, target.step) + if_mended(10)) / 2


def _last_digit_odds(y: np.ndarray, step: float) -> np.ndarray | float:
    """Ten times a rounded value ends in a zero, unless it was rounded afterwards."""
    if not step or not (zero := np.round(y / step) % 10 == 0).any():
        return 1.0
    return _ROUNDED_AFTER + (1 - _ROUNDED_AFTER) * zero / max(zero.mean(), 0.1)
