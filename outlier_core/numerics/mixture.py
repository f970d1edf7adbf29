"""Residuals as a mixture: Student t noise, and errors of kinds whose densities are known."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betaln

_DEGREES = np.array([2.8, 3.4, 4, 5, 6.5, 9, 14, 30])
_SCALES = np.exp(np.arange(-5, 3) / 20)  # a heavier tail goes with a narrower centre
_FIRST_SHARE = 0.01  # of each kind of error
_PRIOR_ROWS = 200  # good ones. Errors are rare, and a kind that looks like the noise must not take it over.
_STEPS = 15  # of EM; the kinds overlap little, so it settles fast
_LOPSIDED_GAIN = 5.0  # log-likelihood, for a tail of its own on each side
_LEAST_DENSITY = 1e-30


def t_density(t: np.ndarray, degrees: np.ndarray | float) -> np.ndarray:
    constant = np.log(degrees) / 2 + betaln(degrees / 2, 0.5)
    return np.exp(-(degrees + 1) / 2 * np.log1p(np.minimum(t * t, 1e12) / degrees) - constant)


class Fitted(NamedTuple):
    likelihood: float
    wrong: np.ndarray  # each row's chance of being an error

    def gain_over(self, other: "Fitted") -> float:
        return self.likelihood - other.likelihood


@dataclass(frozen=True)
class Mixture:
    noise: np.ndarray  # (tails, rows): the density of each row's residual, if it is good
    weights: np.ndarray  # the rows that each stands for

    @classmethod
    def of(cls, t: np.ndarray, weights: np.ndarray, errors: np.ndarray) -> Self:
        """For each tail, the scale that suits `t` best, beside a few errors of that density."""
        noise = t_density(t / _SCALES[:, None], _DEGREES[:, None, None]) / _SCALES[:, None]
        best = (np.log(noise + _FIRST_SHARE * errors + _LEAST_DENSITY) @ weights).argmax(axis=1)
        noise, above = noise[np.arange(len(_DEGREES)), best], t > 0
        logs = np.log(noise + _FIRST_SHARE / 3 * errors + _LEAST_DENSITY) * weights
        lower, upper = logs[:, ~above].sum(axis=1), logs[:, above].sum(axis=1)
        if lower.max() + upper.max() > (lower + upper).max() + _LOPSIDED_GAIN:
            noise = np.where(above, noise[None], noise[:, None]).reshape(-1, len(t))
        return cls(noise, weights)

    def fit(self, *kinds: np.ndarray) -> Fitted:
        """With the likeliest tail, and the likeliest share of each kind of error."""
        densities = np.array(kinds) + _LEAST_DENSITY
        shares = np.full((len(self.noise), len(kinds)), _FIRST_SHARE)
        for _ in range(_STEPS):
            errors = shares @ densities
            total = (1 - shares.sum(axis=1, keepdims=True)) * self.noise + errors
            shares *= (self.weights / total) @ densities.T / (self.weights.sum() + _PRIOR_ROWS)
        likelihoods = np.log(total) @ self.weights
        best = likelihoods.argmax()
        return Fitted(float(likelihoods[best]), errors[best] / total[best])
