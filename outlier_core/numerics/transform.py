"""The scale on which the target is modelled, and what its values are rounded to."""

from dataclasses import dataclass, replace

import numpy as np

from outlier_core.numerics.mixture import t_density
from outlier_core.numerics.robust import (
    LONG_NINES,
    NINES,
    median_and_scale,
    thinned,
    trimmed_scale,
)

_LARGEST = 1e15
_STRAY_SHARE = 0.02  # of the values may be errors, and say nothing of the target's range
LEAST_LOGGED_RATIO = 1.5  # over a narrower range, a log is all but a line
# A root would make small counts look heavy-tailed, and so hide their errors. A long tail needs one anyway.
_FEW_STEPS, _LONG_TAIL = 20, 6.0  # the median, in roundings; and the largest values over the median
_NEARLY_ALL = 0.9  # of the distinct values; the others may be errors
_STRAY_SHARE = 0.025  # of the rows that do not hold the commonest value
_FEW_VALUES, _COARSE_SHARE = 12, 0.95  # as many as a rating or a small count has, and the rows that hold them
AT_AN_END = 0.03  # the share of the rows that may lie beyond a cap, as errors
_CAP_SHARE, _MASS_SHARE, _MASS_ROWS = 0.01, 0.1, 8  # that a point mass needs: at an end, elsewhere, anywhere
_PEAK = 4  # times the rows of any value beside it, which chance does not give
_OTHER_ROWS = 10  # that must be left to fit
_NOISE_DEGREES = 5
_WRONG_DENSITY = 0.005  # one row in twenty, at a distance that is log-uniform over two decades on either side
_NAMES = {1.0: "none", 0.5: "square root", 0.25: "fourth root", 0.0: "log"}


@dataclass(frozen=True)
class Transform:
    """z = (g(y) - origin) / unit, where g is a Box-Cox power that goes on as a straight line below `knot`."""

    step: float  # values are multiples of this; 0 if they are not rounded
    precision: float  # relative rounding of the floats that they were stored in
    coarse: bool  # nearly every row holds one of a few values, as with ratings and small counts
    point_masses: tuple[float, ...]  # far more rows hold these than a smooth law allows: left out of the fit
    ordinary: tuple[float, ...]  # values that are data, as claims' zeros are; `learn` lists the candidates
    power: float = 1.0
    knot: float = 1.0
    origin: float = 0.0
    unit: float = 1.0

    @classmethod
    def learn(cls, y: np.ndarray) -> "Transform":
        values, counts = _without_strays(*np.unique(thinned(y, 20_000), return_counts=True))
        single = np.mean(values.astype(np.float32) == values) > _NEARLY_ALL and bool((values % 1).any())
        precision = float(np.finfo(np.float32 if single else np.float64).eps) * 2
        in_few = np.sort(counts)[-_FEW_VALUES:].sum() >= _COARSE_SHARE * counts.sum()
        coarse = bool(in_few and len(values) < counts.sum() / 3)
        return cls(_step(values, counts, precision), precision, coarse, *_point_masses(values, counts))

    @classmethod
    def standardising(cls, y: np.ndarray) -> "Transform":
        """Only a shift and a scale, with no rounding or point masses."""
        center, scale = median_and_scale(y)
        # The floor keeps LEAST_SCALE above the spacing of floats near the centre.
        return cls(0.0, 0.0, False, (), (), origin=center, unit=max(scale, 1e-7 * abs(center)) or 1.0)

    def rescalings(self, y: np.ndarray) -> list["Transform"]:
        """The transforms worth trying for these values, each standardised; the identity comes first."""
        y = thinned(y, 4000)
        zero = np.abs(y) <= self.step / 2  # the values may have been unrounded
        positive, negative = y[(y > 0) & ~zero], y[(y < 0) & ~zero & ~np.isin(y, NINES)]
        plain = replace(self, power=1.0, knot=1.0, origin=0.0, unit=1.0)
        options = [plain]
        if len(positive) > len(y) / 2 and len(negative) <= _STRAY_SHARE * len(y):
            low, middle, high = np.quantile(positive, [_STRAY_SHARE, 0.5, 1 - _STRAY_SHARE])
            # Zeros that are data lie just under the least value. A stray one lies far under it.
            has_zeros = zero.mean() > _STRAY_SHARE
            knot = max(positive.min() if has_zeros else low / 100, self.step)
            small_counts = (
                has_zeros and (self.coarse or high < _LONG_TAIL * middle) and middle < _FEW_STEPS * self.step
            )
            if high > LEAST_LOGGED_RATIO * low and not small_counts:
                options += [replace(plain, power=power, knot=float(knot)) for power in (0.5, 0.25, 0.0)]
        standardised = []
        for option in options:
            origin, unit = median_and_scale(option.forward(y))
            standardised.append(replace(option, origin=origin, unit=unit or abs(origin) or 1.0))
        return standardised

    def forward(self, y: np.ndarray) -> np.ndarray:
        if self.power != 1:
            u = y / self.knot
            above = np.maximum(u, 1)
            y = ((above**self.power - 1) / self.power if self.power else np.log(above)) + np.minimum(u - 1, 0)
        return (y - self.origin) / self.unit

    def modelled(self, y: np.ndarray) -> np.ndarray:
        """`forward`, held to a size whose squares can be summed."""
        return np.clip(self.forward(y), -_LARGEST, _LARGEST)

    def inverse(self, z: np.ndarray) -> np.ndarray:
        g = z * self.unit + self.origin
        if self.power == 1:
            return g
        above = np.maximum(g, 0)
        return self.knot * (
            ((1 + self.power * above) ** (1 / self.power) if self.power else np.exp(above)) + np.minimum(g, 0)
        )

    def log_slope(self, y: np.ndarray) -> np.ndarray:
        """log dz/dy."""
        if self.power == 1:
            return np.full(len(y), -np.log(self.unit))
        return (self.power - 1) * np.log(np.maximum(y / self.knot, 1)) - np.log(self.knot * self.unit)

    def likelihood(self, y: np.ndarray, residuals: np.ndarray) -> float:
        """Of y itself, given its residuals on this scale; comparable between scales."""
        scale, (middle, spread) = trimmed_scale(residuals), median_and_scale(y)
        if_good = np.log(t_density(residuals / scale, _NOISE_DEGREES) / scale) + self.log_slope(y)
        # The same on every scale, or a narrow one would gain by writing off a skewed target's whole tail.
        if_wrong = np.log(_WRONG_DENSITY / (np.abs(y - middle) + (spread or 1)))
        return float(np.sum(np.fmax(if_good, if_wrong)))

    def slack(self, y: np.ndarray) -> np.ndarray:
        """How far rounding may have moved each value."""
        return self.step / 2 + self.precision * np.minimum(np.abs(y), np.finfo(float).max)

    def unrounded(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each value moved at random within its rounding, so that counts and exact rules have a scale."""
        return y + (2 * rng.random(len(y)) - 1) * self.slack(y)

    def nearest(self, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        """The value nearest to z, on z's scale, that rounds to y."""
        slack = self.slack(y)
        return np.minimum(np.maximum(z, self.forward(y - slack)), self.forward(y + slack))

    def describe(self) -> str:
        return _NAMES[self.power]


def _without_strays(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A few fractions among whole numbers are slipped points, and would pass for a finer grid."""
    is_whole = values % 1 == 0
    if counts[~is_whole].sum() < _STRAY_SHARE * (counts.sum() - counts.max(initial=0)):
        return values[is_whole], counts[is_whole]
    return values, counts


def _step(values: np.ndarray, counts: np.ndarray, precision: float) -> float:
    """The grid that nearly all values lie on: the gap between common values, or a decimal place."""
    common = values[counts >= max(3, 0.002 * counts.sum())]
    discrete = len(common) > 2 or (len(common) == 2 and np.sort(counts)[-2] >= 0.05 * counts.sum())
    grids = [(np.diff(common).min(), common[0])] if discrete else []
    for step, origin in (*grids, *((10.0**-decimals, 0) for decimals in range(7))):
        multiples = (values - origin) / step
        on_grid = np.abs(multiples - np.round(multiples)) <= np.minimum(
            1e-6 + 2 * precision * np.abs(values) / step, 0.1
        )
        if (on_grid & ((values == 0) | (np.abs(values) > step / 2) | (origin != 0))).mean() >= _NEARLY_ALL:
            return float(step)
    return 0.0


def _point_masses(values: np.ndarray, counts: np.ndarray) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Values held by several times as many rows as their neighbours: at an end, or by a tenth of the rows."""
    n, point_masses = counts.sum(), []
    below = np.cumsum(counts) - counts
    at_an_end = np.minimum(below, n - below - counts) <= AT_AN_END * n
    for j in np.flatnonzero(
        counts >= np.maximum(np.where(at_an_end, _CAP_SHARE, _MASS_SHARE) * n, _MASS_ROWS)
    ).tolist():
        neighbours = np.delete(counts[max(j - 3, 0) : j + 4], min(j, 3))
        enough_others = n - counts[j] >= max(_OTHER_ROWS, 0 if values[j] == 0 else _MASS_SHARE * n)
        if enough_others and counts[j] >= _PEAK * neighbours.max() and values[j] not in LONG_NINES:
            point_masses.append(j)
    if n - counts[point_masses].sum() < _OTHER_ROWS:
        return (), ()
    ordinary = [j for j in point_masses if counts[j] >= _MASS_SHARE * n]
    return tuple(values[point_masses].tolist()), tuple(values[ordinary].tolist())
