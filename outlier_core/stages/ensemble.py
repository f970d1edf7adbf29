"""Stage 2, ensemble repetition: Kaneko's loop, on residuals and from a robust start.

Sub-models learn from the normal rows, each row is judged by those that did not see it, and rows come and go
until they settle. A linear ensemble runs first. Other learners run if it leaves something to explain, and
replace it if they predict better.
"""

from dataclasses import replace

import numpy as np

from outlier_core.numerics.bagging import LinearEnsemble
from outlier_core.numerics.repetition import repeat_until_stable
from outlier_core.numerics.robust import median, robust_loss, trimmed_scale, winsorized
from outlier_core.numerics.transform import Transform
from outlier_core.settings import Settings
from outlier_core.stages import policy
from outlier_core.stages.learners.curves import fit_curves, fit_surfaces
from outlier_core.stages.learners.design import Term
from outlier_core.stages.learners.levels import Grouping, category_groupings, number_groupings
from outlier_core.stages.learners.uncertainty import (
    as_observed,
    feature_variance,
    linear_uncertainties,
    term_variances,
)
from outlier_core.stages.residuals import BACKFITS, Residuals
from outlier_core.stages.stack_rounds import repeat_stack
from outlier_core.stages.structure import Structure, has_dense_signal
from outlier_core.stages.work import Problem, Repeated, Screened

_FEW_COLUMNS = 1 / 25  # of the rows: least squares is at ease with so few
_RESCALED_Z = 6.0  # rows further out are errors on any scale
_RESCALING_GAIN = 0.02  # log-likelihood for each row, which is worth a second start
_MOST_WEIGHT = 10  # times the usual row's
_LEAST_GAIN, _GAIN_Z = 0.005, 1.5  # in mean loss, and standard errors beyond that: less changes no verdict
_FEW_TAKEN_BACK, _LEAST_TAKEN_BACK = 4, 0.25  # rows, as chance gives; and the share that shows a regime
_MOST_ROUNDS = 6  # rows that still come and go by then are borderline, and the last stage decides them


def repeat(screened: Screened, settings: Settings) -> Repeated:
    repeated = _choose_learner(screened, settings)
    # Screening chose the target's scale for a linear model, and may have distorted it to make up for a curve.
    # With many rows the local scale and the null mend that, and a second start would be slow.
    if repeated.stack and len(screened.suspects) <= policy.LARGE_ROWS and (problem := _rescaled(repeated)):
        return _choose_learner(replace(screened, problem=problem, suspects=repeated.rounds[-1]), settings)
    return repeated


def _rescaled(repeated: Repeated) -> Problem | None:
    """The problem on another scale of the target, if the residuals are much likelier on it."""
    problem, normal = repeated.problem, np.abs(repeated.distance()) < _RESCALED_Z
    y, expected = problem.target.inverse(problem.z), problem.target.inverse(repeated.held_out.center)

    def likelihood(target: Transform) -> float:
        return target.likelihood(y[normal], (target.forward(y) - target.forward(expected))[normal])

    best = max(problem.target.rescalings(y), key=likelihood)
    if likelihood(best) < likelihood(problem.target) + policy.TRANSFORM_PRICE + _RESCALING_GAIN * len(y):
        return None
    return replace(problem, target=best, z=best.modelled(y))


def _choose_learner(screened: Screened, settings: Settings) -> Repeated:
    problem, learner = screened.problem, settings.learner
    groupings = category_groupings(problem.features, problem.design, problem.z)
    linear = _repeat_linear(problem, groupings, screened.suspects, settings)
    if not problem.whole_design.keys:
        return linear
    if learner not in ("auto", "linear"):
        return repeat_stack(linear, policy.requested_learners(learner), groupings, settings, regime=True)

    n, distance = len(problem.z), linear.distance()
    crowded = _is_crowded(problem, distance)
    if learner == "linear" or n < policy.LEAST_CURVED_ROWS:
        names, regime = policy.choose_linear_learners(crowded), False
    else:
        structure = Structure(problem.design, problem.features, linear.held_out.center, distance)
        labels, regime = number_groupings(problem.features, winsorized(distance)), structure.has_regime()
        groupings += labels
        curved = regime or bool(labels) or structure.is_curved()
        names = policy.choose_learners(n, curved, crowded, regime)
        if curved and "kernel" not in names:
            problem = _with_curves(linear, structure)
    if not names:
        return linear
    stack = repeat_stack(replace(linear, problem=problem), names, groupings, settings, regime)
    wins = _predicts_better(stack, linear) or (regime and _accounts_for_more(stack, linear))
    return stack if wins else linear


def _is_crowded(problem: Problem, distance: np.ndarray) -> bool:
    """Whether there are too many columns for least squares, and a few of them are not enough."""
    n, whole = len(distance), problem.whole_design
    if len(whole.keys) <= n / policy.ROWS_PER_COLUMN:
        return False
    return len(problem.design.keys) > n * _FEW_COLUMNS or has_dense_signal(whole, problem.features, distance)


def _with_curves(linear: Repeated, structure: Structure) -> Problem:
    problem, held_out, whole = linear.problem, linear.held_out, linear.problem.whole_design
    curves: tuple[Term, ...] = ()
    goal, residuals = problem.z - held_out.offset, problem.z - held_out.center
    if terms := structure.nonlinear_terms():
        curves, residuals = fit_curves(problem.design, terms, problem.features, goal, residuals)
    curves += fit_surfaces(structure.plain_terms(), problem.features, residuals)
    return replace(problem, whole_design=replace(whole, terms=whole.terms + curves))


def _repeat_linear(
    problem: Problem, groupings: list[Grouping], suspects: np.ndarray, settings: Settings
) -> Repeated:
    A, z = problem.design.matrix(problem.features, intercept=True), problem.z
    ensemble = LinearEnsemble(A, np.random.default_rng([settings.seed, 2]))
    residuals, variances = Residuals(problem, groupings), term_variances(problem.design, problem.features)

    def one_round(aside: np.ndarray) -> tuple[np.ndarray, Repeated]:
        for _ in range(BACKFITS if residuals.noise is None else 1):
            first = residuals.noise is None
            # Unbounded weights would let a few quiet rows take over the fit, and so look quieter still.
            least = median(residuals.variance - residuals.extra) / _MOST_WEIGHT
            weights = ~aside / np.maximum(residuals.variance, least)
            prediction, leverage, coef = ensemble.held_out(z - residuals.offset, weights)
            leverage *= trimmed_scale(z - prediction) ** 2 if first else 1
            uncertainties = linear_uncertainties(problem.design, variances, coef[1:])
            uncertainties = as_observed(uncertainties, problem.features, z - residuals.offset - prediction)
            held_out = residuals.update(
                prediction, A[:, :0], feature_variance(uncertainties, problem.features), leverage
            )
            if residuals.settled:
                break
        aside = (z - held_out.center) ** 2 > policy.SUSPECT_Z**2 * (held_out.variance + leverage)
        return aside, Repeated(problem, [], held_out, None, residuals.levels, residuals.scale, uncertainties)

    rounds, repeated = repeat_until_stable(
        one_round, suspects, min(settings.max_rounds, _MOST_ROUNDS), len(z) // policy.ROWS_PER_UNSETTLED
    )
    return replace(repeated, rounds=rounds)


def _predicts_better(stack: Repeated, linear: Repeated) -> bool:
    """By held-out robust loss, and by more than chance. A tie goes to the linear model and its verdict."""
    z = linear.problem.z
    scale = min(trimmed_scale(z - model.held_out.center) for model in (stack, linear))
    gain = robust_loss(z - linear.held_out.center, scale) - robust_loss(z - stack.held_out.center, scale)
    return bool(gain.mean() > _LEAST_GAIN + _GAIN_Z * gain.std() / np.sqrt(len(gain)))


def _accounts_for_more(stack: Repeated, linear: Repeated) -> bool:
    """Whether the stack takes back many of the rows that the linear model rejects, by predicting them."""
    z, rejected = linear.problem.z, np.abs(linear.distance()) > policy.CLEARLY_OUT_Z
    closer = np.abs(z - stack.held_out.center) < np.abs(z - linear.held_out.center) / 2
    taken_back = np.count_nonzero(rejected & closer & ~stack.rounds[-1])
    newly_aside = np.count_nonzero(stack.rounds[-1] & ~linear.rounds[-1])
    return bool(taken_back > max(_FEW_TAKEN_BACK, _LEAST_TAKEN_BACK * rejected.sum(), newly_aside / 2))
