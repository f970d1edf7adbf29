"""How heavy the null's tails may be. Errors near the noise look like a heavy tail."""

import numpy as np

from outlier_core.numerics.null import Null
from outlier_core.numerics.robust import median
from outlier_core.numerics.transform import Transform

# The noise, as a share of the target's spread. Errors are about as large as that spread, so under this they
# lie far beyond the noise's tail, and any tail that the fit finds is real.
_SHARP = 1 / 8
_HEAVIEST, _COARSE_DEGREES = 4, 5  # degrees of freedom
# A few far rows may be a tail that so few rows cannot rule out: t(10) among 50. The fit also leans to a heavy
# tail, by one standard error, if it has the rows to tell tails apart.
_DEGREES_PER_ROOT_ROW = 1.4
_CAUTION, _LEAST_CAUTIOUS_ROWS = 0.5, 150


def fit_null(
    target: Transform, z: np.ndarray, center: np.ndarray, spread: np.ndarray, most_degrees: float
) -> Null:
    most_degrees = min(most_degrees, _DEGREES_PER_ROOT_ROW * np.sqrt(len(z)))
    if target.coarse:  # the bulk of such values says nothing of their tail
        most_degrees = min(most_degrees, _COARSE_DEGREES)
    heaviest = 0 if median(spread) < _SHARP else _HEAVIEST
    caution = _CAUTION if len(z) >= _LEAST_CAUTIOUS_ROWS else 0
    return Null.fit((z - center) / spread, most_degrees, heaviest, caution)
