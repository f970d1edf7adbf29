"""How heavy the null's tails may be. Errors near the noise look like a heavy tail."""

import numpy as np

from outlier_core.numerics.null import Null
from outlier_core.numerics.robust import median, thinned
from outlier_core.numerics.transform import Transform

_ROWS = 30_000
_SLIP_SHARES = np.array([0.001, 0.003, 0.01, 0.03])
_MOST_OPPOSITE_SHARE = 0.02  # where the values take in zero, any outlier fits once divided by ten
_SLIP_EVIDENCE = 1.5  # log-likelihood; tables without slips lose by the assumption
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

    def density(y: np.ndarray, degrees: float) -> np.ndarray:
        t = (target.forward(y) - center) / spread / np.mean(null.scales)
        return np.exp(target.log_slope(y) - (degrees + 1) / 2 * np.log1p(np.minimum(t**2, 1e6) / degrees))

    y, degrees = target.inverse(z), min(*null.degrees, 30)
    if min(np.mean(y < 0), np.mean(y > 0)) > _MOST_OPPOSITE_SHARE:
        return None
    # Near zero, rounding makes a value its own tenth.
    slipped = (
        (density(y / 10, degrees) / 10 + density(y * 10, degrees) * 10) / 2 * (np.abs(y) > 5 * target.step)
    )
    evidence = np.log1p(_SLIP_SHARES[:, None] * (slipped / density(y, degrees) - 1)).sum(axis=1)
    if not evidence.max() > _SLIP_EVIDENCE:
        return None
    return _SLIP_SHARES[evidence.argmax()] * slipped > density(y, 30)
