"""Each row's chance of being an error, from the densities of the kinds of error that pipelines make."""

from typing import NamedTuple

import numpy as np

from outlier_core.numerics.mixture import Mixture, t_density
from outlier_core.numerics.null import NORMAL, Null
from outlier_core.numerics.robust import thinned
from outlier_core.numerics.transform import Transform
from outlier_core.stages.assessment import Assessment

_ORDINARY_Z = 2.5  # rows within so many scales show what the target is like
_WILD_Z = 20.0  # errors of no known kind lie anywhere beyond so many scales
_SHIFT_Z, _SHIFT_WIDTH = 10.0, 0.4  # a log-normal heap of errors just clear of the noise
# The target's own density is a sum of kernels. They are wide, so as to differ from the noise's.
_KERNELS, _BANDWIDTH, _KERNEL_DEGREES = 100, 0.5, 5
_THINNEST = 30  # degrees of freedom of a mended value's residual
_ROUNDED_AFTER = 0.2  # the share of slips that were rounded again afterwards
_SMALL_COUNT = 5  # roundings
_MOST_OPPOSITE_SHARE = 0.02  # of the values, in a target that has one sign
# Log-likelihood that a kind of error must gain. Slips lose by the assumption where there are none, unless the
# target has both signs: then any outlier fits once divided by ten. A heavy tail has a few shifted rows too.
_SLIP_EVIDENCE, _SIGNED_SLIP_EVIDENCE = 0.5, 4.0
_SHIFT_EVIDENCE, _SECOND_KIND_EVIDENCE = 2.0, 10.0


class Chances(NamedTuple):
    wrong: np.ndarray
    has_slips: bool  # whether the table shows slipped decimal points


def error_chances(target: Transform, null: Null, rows: Assessment, weights: np.ndarray, seed: int) -> Chances:
    """`weights` are the rows that each stands for."""
    y = rows.observed
    z = target.modelled(target.unrounded(y, np.random.default_rng([seed, 6])))
    center = rows.center + null.center * rows.spread
    scale = rows.spread * np.take(null.scales, z > center)
    t = (z - center) / scale
    size = np.maximum(np.abs(t), 1e-9)

    # Each of these is a density of t.
    wild = _WILD_Z / 2 / size**2 * (size > _WILD_Z)
    shifted = t_density(np.log(size / _SHIFT_Z) / _SHIFT_WIDTH, NORMAL) / (2 * size * _SHIFT_WIDTH)
    misplaced = _own_density(z, z[size < _ORDINARY_Z]) * scale
    slipped = _slip_density(target, z, center, scale, min(*null.degrees, _THINNEST))
    slipped[_is_small_count(y, target.step)] = 0

    mixture = Mixture.of(t, weights, wild + slipped + misplaced)
    plain, with_shifts = mixture.fit(wild, slipped, misplaced), mixture.fit(wild, slipped, misplaced, shifted)
    if min(np.mean(y < 0), np.mean(y > 0)) > _MOST_OPPOSITE_SHARE:
        has_slips = with_shifts.gain_over(mixture.fit(wild, misplaced, shifted)) > _SIGNED_SLIP_EVIDENCE
    else:
        has_slips = plain.gain_over(mixture.fit(wild, misplaced)) > _SLIP_EVIDENCE
    has_shifts = with_shifts.gain_over(plain) > (_SECOND_KIND_EVIDENCE if has_slips else _SHIFT_EVIDENCE)
    return Chances((with_shifts if has_shifts else plain).wrong, has_slips)


def _own_density(z: np.ndarray, ordinary: np.ndarray) -> np.ndarray:
    """Of the target in any row, which is what a bad join brings."""
    points = thinned(ordinary if len(ordinary) else z, _KERNELS)
    width = _BANDWIDTH * points.std() or 1.0
    return t_density((z[:, None] - points) / width, _KERNEL_DEGREES).mean(axis=1) / width


def _slip_density(
    target: Transform, z: np.ndarray, center: np.ndarray, scale: np.ndarray, degrees: float
) -> np.ndarray:
    """If the value is ten times the true one, or a tenth of it."""
    y = target.inverse(z)

    def if_mended(factor: float) -> np.ndarray:
        stretch = factor * np.exp(target.log_slope(y * factor) - target.log_slope(y))
        return t_density((target.forward(y * factor) - center) / scale, degrees) * stretch

    return (if_mended(0.1) * _last_digit_odds(y, target.step) + if_mended(10)) / 2


def _last_digit_odds(y: np.ndarray, step: float) -> np.ndarray | float:
    """Ten times a rounded value ends in a zero. So do a tenth of the others, or more if they are heaped."""
    if not step or not (zero := np.round(y / step) % 10 == 0).any():
        return 1.0
    return _ROUNDED_AFTER + (1 - _ROUNDED_AFTER) * zero / max(zero.mean(), 0.1)


def _is_small_count(y: np.ndarray, step: float) -> np.ndarray:
    """Rounding makes one of any tenth, so it shows no slip. A fraction among such counts does."""
    steps = y / (step or np.nan)
    return (np.abs(steps) <= _SMALL_COUNT) & np.isclose(steps, np.round(steps))
