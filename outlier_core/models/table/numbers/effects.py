"""The effects of a relation's groups, from the whole sample."""

import numpy as np

from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.numbers.additive import Additive, Effects, cauchy, fit_additive, held_scale
from outlier_core.models.table.numbers.form import Form
from outlier_core.models.table.numbers.misses import CLEAR_CORES, CLEAR_WIDTH, EXACT_SLACK
from outlier_core.models.table.numbers.relation import GroupEffects
from outlier_core.numerics.robust import median
from outlier_core.stages.learners.levels import level_medians

_LEAST_PEERS = 1.05  # in weight, so more than one row: of two that disagree, either could be the wrong one
_NEW_GROUP = 2.0  # times the effects' variance: a new group may well be unlike the known ones


def group_effects(
    form: Form, sample: Rows, residuals: np.ndarray, taught: np.ndarray
) -> tuple[float, tuple[GroupEffects, ...], np.ndarray, np.ndarray]:
    """The intercept and the effects; and for each row, their sum and its variance by the other rows."""
    offset, unsure = np.zeros((2, sample.n))
    intercept = median(residuals[taught])
    if not form.partitions:
        return intercept, (), offset, unsure
    goal = residuals[taught] - intercept
    codes = [partition.codes(sample)[taught] for partition in form.partitions]
    fit = _from_medians(goal, codes, form)
    groups, noise = [], fit.scale**2
    for partition, own, effects in zip(form.partitions, codes, fit.effects, strict=True):
        means, mass = np.r_[effects.means(), 0], np.r_[effects.mass, 0]
        new = _NEW_GROUP * float(np.mean(means[mass > 0] ** 2))
        variance = _variance(mass, effects.shrinkage, noise, new)
        groups.append(GroupEffects(partition, means, variance))
        everyone = partition.codes(sample)
        held_variance = variance[everyone]
        held_variance[taught] = _variance(mass[own] - fit.fitted_weights, effects.shrinkage, noise, new)
        offset += means[everyone]
        unsure += held_variance
    offset[taught] -= fit.held_out - fit.residuals
    return intercept + float(fit.coef[0]), tuple(groups), offset, unsure


def _from_medians(goal: np.ndarray, codes: list[np.ndarray], form: Form) -> Additive:
    left, start = goal, []
    for partition, own, shrinkage in zip(form.partitions, codes, form.shrinkages, strict=True):
        medians, counts = level_medians(own, left, partition.size)
        start.append(Effects(medians * counts, counts * 1.0, shrinkage))
        left = left - start[-1].means()[own]
    # Very many wrong rows must not widen the scale until they count.
    most = max(CLEAR_CORES / 2 * median(np.abs(left)), CLEAR_WIDTH / 4)
    weights = cauchy(left, min(held_scale(left), most) + EXACT_SLACK)
    ones, rounds = np.ones((1, len(goal))), 1 + 2 * min(len(codes), 2)
    return fit_additive(goal, ones, codes, ones[0] > 0, weights, EXACT_SLACK / 10, start, rounds, most)


def _variance(mass: np.ndarray, shrinkage: float, noise: float, new: float) -> np.ndarray:
    return np.where(mass > _LEAST_PEERS, np.minimum(noise / (np.abs(mass) + shrinkage), new), new)
