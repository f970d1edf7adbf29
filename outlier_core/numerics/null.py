"""The distribution of a good row's standardised residual: a Student t on each side of zero."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from scipy.special import betaln, stdtr, stdtrit

from outlier_core.numerics.robust import median, trimmed_scale

NORMAL = 1e6  # degrees of freedom
_DEGREES = np.array([NORMAL, 60, 30, 20, 14, 11, 9, 7.5, 6.5, 5.7, 5, 4.5, 4, 3.4, 2.8, 2.3, 1.8])
_SCALES = np.exp(np.arange(-110, 80) / 100)
_BIN = 0.1
_LEAST_SCALE = 0.5  # residuals come standardised: far smaller ones mean that most rows fit exactly
# Log-likelihood that a heavier or a lopsided shape must gain before it is believed.
_HEAVY_GAIN, _LOPSIDED_GAIN = 1.2, 6.0
_PRICES = np.where(_DEGREES == NORMAL, 0, _HEAVY_GAIN)
_TOO_HEAVY_GAIN = 15.0
_ORDINARY_DEGREES = 5  # clean data often has a tail this heavy
_GRID, _GRID_END = 128, 16  # scores come from a table with this many points per scale, up to this far


@dataclass(frozen=True)
class Null:
    center: float
    scales: tuple[float, float]  # below and above the centre
    degrees: tuple[float, float]

    @classmethod
    def fit(cls, z: np.ndarray, residual_degrees: float, heaviest: float = 4, caution: float = 0) -> "Null":
        """By the likelihood of the central residuals alone, so that outliers cannot thicken the tails.

        Errors near the noise look like a heavy tail, so fewer degrees than `heaviest` take far more evidence.
        With `caution`, the tail is the heaviest ordinary one whose log-likelihood is within that of the best.
        """
        unit = max(trimmed_scale(z, 3.3), _LEAST_SCALE)
        n_bins = round(np.clip(2 + np.log10(len(z)), 3.5, 5.5) / _BIN)
        table = _log_probabilities(n_bins)

        def likelihood(distance: np.ndarray) -> np.ndarray:
            bins = np.minimum(distance / (unit * _BIN), n_bins).astype(int)
            return table @ np.bincount(bins, minlength=n_bins + 1)[:n_bins]

        center = median(z[np.abs(z) <= n_bins * _BIN * unit])
        below, above = likelihood(center - z[z < center]), likelihood(z[z >= center] - center)
        if below.max() + above.max() < (below + above).max() + _LOPSIDED_GAIN:
            center = 0.0
            below = above = likelihood(np.abs(z))
        scales, degrees = [], []
        for side in (below, above):
            best = side.max(axis=1)
            shape = (best - _PRICES - _TOO_HEAVY_GAIN * (heaviest > _DEGREES)).argmax()
            if caution:
                plausible = best >= best[heaviest <= _DEGREES].max() - caution
                shape = np.flatnonzero(plausible & (_DEGREES >= _ORDINARY_DEGREES)).max(initial=shape)
            scale = side[shape].argmax()
            scales.append(max(float(unit * _SCALES[scale]), _LEAST_SCALE))
            degrees.append(float(min(_DEGREES[shape], max(residual_degrees, 2))))
        return cls(center, (scales[0], scales[1]), (degrees[0], degrees[1]))

    def score(self, z: np.ndarray) -> np.ndarray:
        """-log10 of the two-sided p-value."""
        above = z > self.center
        t = np.abs(z - self.center) / np.take(self.scales, above)
        position = np.fmin(t, _GRID_END) * _GRID
        node = position.astype(np.intp)
        position -= node
        table = _score_table(self.degrees)
        node += above * (len(table) // 2)
        score = table[node]
        score += position * (table[node + 1] - score)
        far = np.flatnonzero(t > _GRID_END)
        score[far] = _score(t[far], np.take(self.degrees, above[far]))
        return score

    def limits(self, score: float) -> tuple[float, float]:
        """The lowest and highest z whose score is at most `score`."""
        below, above = -stdtrit(self.degrees, 10.0**-score / 2) * self.scales
        return self.center - below, self.center + above

    def size_at(self, score: np.ndarray | float) -> np.ndarray:
        """How far above the centre a z of this score is."""
        return -stdtrit(self.degrees[1], 10.0**-score / 2) * self.scales[1]

    def describe(self) -> str:
        below, above = ("normal" if nu > _DEGREES[1] else f"t({nu:.3g})" for nu in self.degrees)
        return (
            below if self.scales[0] == self.scales[1] and below == above else f"{below} below, {above} above"
        )


def _score(t: np.ndarray, degrees: np.ndarray | float) -> np.ndarray:
    with np.errstate(all="ignore"):
        t = np.minimum(t, 1e150)
        exact = np.log(2 * stdtr(degrees, -t))
        # Where that underflows, the tail is the density times (nu + t^2) / (nu t).
        density = (
            -(degrees + 1) / 2 * np.log1p(t**2 / degrees) - np.log(degrees) / 2 - betaln(degrees / 2, 0.5)
        )
        return np.abs(np.where(exact > -690, exact, density + np.log(2 / t + 2 * t / degrees))) / np.log(10)


@lru_cache(maxsize=256)
def _score_table(degrees: tuple[float, float]) -> np.ndarray:
    grid = np.arange(_GRID * _GRID_END + 2) / _GRID
    sides = {nu: _score(grid, nu) for nu in set(degrees)}
    return np.concatenate([sides[nu] for nu in degrees])


@cache
def _log_probabilities(n_bins: int) -> np.ndarray:
    """(degrees, scales, bins): the log-probability of each bin, given that a residual is in one."""
    t = (np.arange(n_bins) + 0.5) * _BIN / _SCALES[:, None]
    nu = _DEGREES[:, None, None]
    density = -(nu + 1) / 2 * np.log1p(t**2 / nu)
    return density - np.log(np.exp(density).sum(axis=-1, keepdims=True))
