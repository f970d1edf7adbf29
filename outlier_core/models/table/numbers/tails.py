"""How much likelier a residual is in a wrong cell than in a good one.

A good cell's residual is a Student t on each side, and a wrong cell may lie anywhere. The two are fitted
together to the outer residuals, so that errors do not thicken the tail and a long honest tail is not taken
for errors. The density is averaged over every t that the data allow, so it is wider where rows are few.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.special import betaln, logsumexp, stdtr

_DEGREES = np.array([0.5, 0.8, 1.2, 1.7, 2.3, 3, 4, 5.5, 8, 12, 20, 50])
_DEGREES_PRIOR = np.log([0.01, 0.03, 0.1, 0.3, 0.6, 1, 1, 1, 1, 1, 1, 2])
_LONG_TAIL_PRIOR = np.where(_DEGREES <= 12, 0, -np.inf)  # no spread of a column's own is normal far out
_SCALES = 2.0 ** np.arange(-5, 1.3, 0.125)
_ERROR_RATES = np.array([0, 1e-4, 1e-3, 3e-3, 0.01, 0.02, 0.04, 0.08, 0.16])
# No t is quite a real tail. So that the misfit is not taken for errors, each must gain this log-likelihood.
_ERROR_PRICE, _FREE_ERRORS = 0.7, 15  # a misfit shows only among many rows
SLIP_SHARE = 0.4  # of errors are a moved decimal point
# Where a relation only approximates, a miss that is small beside the column's spread is seldom an error.
_LEAST_ERROR, _SMALL_ERRORS = 0.5, 0.02
# In log density from its peak, three sigmas of a normal law; and in z.
_ORDINARY_FALL, _LEAST_ORDINARY = 5.0, 2.5
_STEP, _NODES = 0.125, 260  # of log(1 + |z|), in which the densities are tabulated
_OUTER_SHARE, _OUTER_ROWS = 0.1, 200  # the bulk says little of the tail, unless there is little else
_MOST_OUTER_SHARE = 0.7
_BULK_SHARE = 0.8  # of the residuals: beyond them, a density only falls
_LEAST_WEIGHT = 1e-4  # of the likeliest t's, for another to count
_HALVINGS = 22  # find a limit to five digits
_EDGES = np.expm1(np.r_[np.arange(0, 3, _STEP), np.arange(3, 8, 0.5), 8, 10, 12, 15, 100])


def log_error_density(distance: np.ndarray, least: float) -> np.ndarray:
    """Of a wrong cell's distance from the right value, in units of the column's spread, on either side.

    One error in ten is beyond a hundred such units, and hardly any is well within `least`.
    """
    density = np.log(0.25 * (1 + least / 2)) - 1.5 * np.log1p(distance)
    return density + np.log(1 - (1 - _SMALL_ERRORS) / (1 + (distance / least) ** 3)) if least else density


@dataclass(frozen=True)
class Tails:
    log_density: np.ndarray  # (2, nodes): of a good cell's z, below and above zero
    least_error: float

    @classmethod
    def fit(
        cls, z: np.ndarray, slipped: np.ndarray, spread: float, long_tailed: bool, trusted: bool
    ) -> "Tails":
        """`slipped` are residuals as moved decimal points would make them. `spread` is a typical row's, in
        units of the column's. A `trusted` relation's small misses count in full."""
        least = 0.0 if trusted else _LEAST_ERROR
        errors = -np.diff((1 + _EDGES * spread) ** -0.5)
        middles = np.sqrt(_EDGES[:-1] * _EDGES[1:]) * spread
        errors *= np.exp(log_error_density(middles, least) - log_error_density(middles, 0))
        sides = []
        for sign in (-1, 1):
            slips = 2 * _binned(sign * slipped[sign * slipped > 0]) / max(len(slipped), 1)
            slips = np.convolve(slips, [0.25, 0.5, 0.25], "same")
            sides.append(
                _log_likelihood(
                    _without_humps(_binned(sign * z[sign * z > 0]), middles >= least),
                    (1 - SLIP_SHARE) * errors + SLIP_SHARE * slips,
                )
            )
        price = _ERROR_PRICE * np.maximum(_ERROR_RATES * len(z) - _FREE_ERRORS, 0) / 2
        prior = _DEGREES_PRIOR + (_LONG_TAIL_PRIOR if long_tailed else 0)
        sides = [side + prior[:, None, None] - price for side in sides]
        sides = [np.exp(side - side.max()) for side in sides]
        densities = []
        for side, other in (sides, sides[::-1]):
            # The two tails are alike as often as not.
            alike = other.sum(axis=2) / other.sum()
            posterior = side * (alike + 1 / alike.size)[:, :, None]
            posterior /= posterior.sum()
            weights = posterior.sum(axis=2).ravel()
            likely = weights > _LEAST_WEIGHT * weights.max()
            densities.append(logsumexp(_log_densities()[likely] + np.log(weights[likely, None]), axis=0))
        return cls(np.maximum(densities, _log_normal()), least)

    @cached_property
    def ordinary(self) -> np.ndarray:
        """The z on either side within which good cells are so common that none is ever suspect."""
        is_rare = self.log_density < self.log_density[:, :1] - _ORDINARY_FALL
        return np.maximum(np.expm1((is_rare.argmax(axis=1) - 1) * _STEP), _LEAST_ORDINARY) * [-1, 1]

    def log_good(self, z: np.ndarray) -> np.ndarray:
        position = np.fmin(np.log1p(np.abs(z)) / _STEP, _NODES - 2)
        node = position.astype(np.intp)
        position -= node
        node += (z > 0) * _NODES
        table = self.log_density.ravel()
        return table[node] + position * (table[node + 1] - table[node])

    def log_wrong(self, z: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """By any error but a moved point. `spread` is each row's, in units of the column's."""
        size = np.fmin(np.abs(z), np.expm1(_STEP * (_NODES - 2)))
        return log_error_density(size * spread, self.least_error) + np.log((1 - SLIP_SHARE) * spread)

    def evidence(self, z: np.ndarray, spread: np.ndarray) -> np.ndarray:
        return self.log_wrong(z, spread) - self.log_good(z)

    def log_chance_of_fitting(self, spread: np.ndarray) -> np.ndarray:
        """That a value drawn anywhere in the column would lie as near as a good one does."""
        return log_error_density(0 * spread, 0) + np.log(spread) - self.log_density[:, 0].mean()

    def reach(self, evidence: np.ndarray, spread: np.ndarray, side: int) -> np.ndarray:
        """The z, on the side -1 or 1, at which there is so much evidence; infinite if there never is."""
        low, high = np.zeros(len(spread)), np.full(len(spread), _STEP * (_NODES - 2))
        never = self.evidence(side * np.expm1(high), spread) <= evidence
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            beyond = self.evidence(side * np.expm1(middle), spread) > evidence
            low, high = np.where(beyond, low, middle), np.where(beyond, middle, high)
        return side * np.where(never, np.inf, np.expm1(high))


def _binned(size: np.ndarray) -> np.ndarray:
    return np.bincount(np.searchsorted(_EDGES[1:-1], size, "right"), minlength=len(_EDGES) - 1)


def _without_humps(counts: np.ndarray, is_material: np.ndarray) -> np.ndarray:
    """A tail only falls. Residuals that pile up beyond a dip, as one fault's do, are no part of it."""
    widths, peak = (
        np.diff(np.log1p(_EDGES)),
        int(np.searchsorted(np.cumsum(counts), _BULK_SHARE * counts.sum())),
    )
    most = np.minimum.accumulate(((counts + 2 * np.sqrt(counts) + 2) / widths)[peak:]) * widths[peak:]
    kept = counts.copy()
    kept[peak:] = np.where(is_material[peak:], np.minimum(counts[peak:], most.round()), counts[peak:])
    return kept


def _log_likelihood(counts: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """(degrees, scales, error rates), with the inner bins taken as one."""
    outer = min(max(_OUTER_SHARE * counts.sum(), _OUTER_ROWS), _MOST_OUTER_SHARE * counts.sum())
    first = max(int(np.searchsorted(np.cumsum(counts), counts.sum() - outer)), 1)
    seen = first + np.flatnonzero(counts[first:])

    def merged(values: np.ndarray) -> np.ndarray:
        return np.concatenate([values[..., :first].sum(axis=-1, keepdims=True), values[..., seen]], axis=-1)

    rates = _ERROR_RATES[:, None].astype(np.float32)
    good, wrong = merged(_bin_chances())[:, :, None], merged(errors).astype(np.float32)
    return np.log((1 - rates) * good + (rates * wrong + np.float32(1e-36))) @ merged(counts).astype(float)


@cache
def _bin_chances() -> np.ndarray:
    beyond = 2 * stdtr(_DEGREES[:, None, None], -_EDGES / _SCALES[:, None])
    return -np.diff(beyond).astype(np.float32)


@cache
def _log_densities() -> np.ndarray:
    """(degrees x scales, nodes)."""
    nu, scale = _DEGREES[:, None, None], _SCALES[:, None]
    t = np.expm1(np.arange(_NODES) * _STEP) / scale
    density = -(nu + 1) / 2 * np.log1p(t**2 / nu) - np.log(nu) / 2 - betaln(nu / 2, 0.5) - np.log(scale)
    return density.reshape(-1, _NODES)


def _log_normal() -> np.ndarray:
    """No density is lower, however narrow one side of the residuals may be."""
    return -(np.expm1(np.arange(_NODES) * _STEP) ** 2 + np.log(2 * np.pi)) / 2
