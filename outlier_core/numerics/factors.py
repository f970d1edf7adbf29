"""The factors between units."""

import numpy as np

# Of time, of bytes, a dozen, and between metric and imperial units: inch, foot, mile, pound, US gallon.
_UNITS = [
    60,
    3600,
    24,
    1440,
    86_400,
    1024,
    1024**2,
    12,
    2.54,
    1 / 0.3048,
    1.609344,
    1 / 0.45359237,
    3.785411784,
]
_ROUND = np.array([*10.0 ** np.arange(1, 10), *_UNITS])


def round_factor(ratio: float, tolerance: float) -> float | None:
    """The one factor between units that is within a share `tolerance` of `ratio`, if there is just one."""
    if not 0 < ratio < np.inf:
        return None
    near = _ROUND[np.abs(np.log(_ROUND) - abs(np.log(ratio))) <= tolerance]
    if len(near) != 1:
        return None
    return float(near[0] if ratio > 1 else 1 / near[0])
