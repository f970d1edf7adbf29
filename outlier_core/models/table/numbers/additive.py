"""A quick robust fit of slopes and of group effects, with each row's residual by the other rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from outlier_core.numerics.least_squares import solve

# The scale is the root mean square, held at a quantile. By the median, a rule that is exact for six rows in
# ten passes for the whole truth, and the search never finds what the other four need. So the median serves
# only to find very many wrong rows.
NEARLY_ALL, MAJORITY = 0.93, 0.5
_WEIGHT_WIDTH = 2.0  # in scales: where a row's Cauchy weight is a half
_SHRINKAGE = (1e-7, 50.0)  # the least and the most, in rows


class Effects(NamedTuple):
    """Of one partition's groups: shrunken means, as in a model with random effects."""

    sums: np.ndarray
    mass: np.ndarray  # the weight of each group's rows
    shrinkage: float  # the noise's variance over the effects'

    def means(self) -> np.ndarray:
        return self.sums / (self.mass + self.shrinkage)


class Additive(NamedTuple):
    coef: np.ndarray
    effects: list[Effects]
    fitted_weights: np.ndarray  # those that the coefficients and effects were fitted with
    residuals: np.ndarray
    held_out: np.ndarray  # residuals, with each row left out of its own groups
    weights: np.ndarray  # for the next fit
    scale: float
    loss: float  # the mean of minus a Cauchy log-likelihood, but for a constant


def held_scale(residuals: np.ndarray, held_at: float = NEARLY_ALL) -> float:
    squares = residuals**2
    place = int(held_at * (len(squares) - 1))
    return float(np.sqrt(np.minimum(squares, np.partition(squares, place)[place]).mean()))


def cauchy(residuals: np.ndarray, scale: float) -> np.ndarray:
    width = (_WEIGHT_WIDTH * scale) ** 2
    return width / (width + residuals**2)


def fit_additive(
    y: np.ndarray,
    X: np.ndarray,
    codes: Sequence[np.ndarray],
    complete: np.ndarray,
    weights: np.ndarray,
    least_scale: float,
    start: Sequence[Effects] = (),
    rounds: int = 2,
    most_scale: float = np.inf,
    held_at: float = NEARLY_ALL,
) -> Additive:
    """X is (p, n) with the intercept first. Only `complete` rows teach. `start` is for the first `codes`."""
    effects = [
        *start,
        *(Effects(np.zeros(c.max() + 1), np.zeros(c.max() + 1), 0.5) for c in codes[len(start) :]),
    ]
    parts = [effect.means()[c] for effect, c in zip(effects, codes, strict=True)]
    everyone = complete.all()
    for _ in range(rounds):
        fitted = weights if everyone else weights * complete
        weighted = X * fitted
        gram = weighted @ X.T
        if not codes:
            coef = solve(gram, weighted @ y)
        # Each partition in turn is solved together with the slopes (Henderson's equations).
        for j in reversed(range(len(codes))):
            c, size, shrinkage = codes[j], len(effects[j].mass), effects[j].shrinkage
            goal = y - sum(part for k, part in enumerate(parts) if k != j)
            sums = np.array([np.bincount(c, values, size) for values in (*weighted, fitted * goal)])
            shrunk = sums[:-1] / (sums[0] + shrinkage)
            coef = solve(gram - shrunk @ sums[:-1].T, weighted @ goal - shrunk @ sums[-1])
            effects[j] = Effects(sums[-1] - coef @ sums[:-1], sums[0], shrinkage)
            parts[j] = effects[j].means()[c]
        residuals = y - coef @ X - sum(parts)
        held_out = residuals * (1 + fitted * (len(X) / len(y)))
        for effect, c in zip(effects, codes, strict=True):
            held_out = held_out + residuals * fitted / (
                np.maximum(effect.mass[c] - fitted, 0) + effect.shrinkage
            )
        scale = float(
            np.hypot(held_scale(held_out if everyone else held_out[complete], held_at), least_scale)
        )
        weights = cauchy(residuals, min(scale, most_scale))
        done = effects
        if codes:
            noise = max(float(fitted @ residuals**2 / fitted.sum()), least_scale**2 / 100)
            effects = [_shrunk_anew(effect, noise) for effect in effects]
    loss = float(np.log(scale**2 + held_out**2).mean() / 2)
    return Additive(coef, done, fitted, residuals, held_out, weights, scale, loss)


def _shrunk_anew(effects: Effects, noise: float) -> Effects:
    """One step of EM for the variance of the effects. Their means stay as they are."""
    seen, means = effects.mass > 0, effects.means()
    variance = np.mean(means[seen] ** 2 + noise / (effects.mass[seen] + effects.shrinkage))
    shrinkage = float(np.clip(noise / variance, *_SHRINKAGE))
    return Effects(means * (effects.mass + shrinkage), effects.mass, shrinkage)
