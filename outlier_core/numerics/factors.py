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
_CLEARER = 3  # times nearer than any other: 1,000 and 1,024 are close


def round_factors(ratio: float, tolerance: float) -> list[float]:
    """The factors between units that are within a share `tolerance` of `ratio`, and not clearly beaten."""
    if not 0 < ratio < np.inf:
        return []
    misses = np.abs(np.log(_ROUND) - abs(np.log(ratio)))
    near = _ROUND[misses <= min(tolerance, _CLEARER * misses.min())]
    return (near if ratio > 1 else 1 / near).tolist()


def round_factor(ratio: float, tolerance: float) -> float | None:
    """That factor, if there is just one."""
    near = round_factors(ratio, tolerance)
    return near[0] if len(near) == 1 else None


def without_noise(values: np.ndarray) -> np.ndarray:
    """To 14 digits, since dividing by a factor leaves noise in the last bits. Longer whole numbers stay."""
    with np.errstate(all="ignore"):
        unit = 10.0 ** np.maximum(13 - np.floor(np.log10(np.abs(values))), 0)
        return np.where(np.isfinite(unit), np.round(values * unit) / unit, values)
