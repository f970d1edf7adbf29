"""Stage 2, ensemble repetition: Kaneko's loop, on residuals and from a robust start.

Sub-models learn from the normal rows, each row is judged by those that did not see it, and rows come and go
until they settle. A linear ensemble runs first. Other learners run if it leaves something to explain, and
replace it if they predict better.
"""

from dataclasses import replace

import numpy as np

from outlier_core.learners.bagging import LinearEnsemble
from outlier_core.learners.least_squares import solve, with_intercept
from outlier_core.learners.levels import Grouping, category_groupings, number_groupings
from outlier_core.learners.members import LEAST_TREE_ROWS, Members
from outlier_core.learners.panel import disagreement
from outlier_core.learners.repetition import repeat_until_stable
from outlier_core.learners.ridge import MAX_KERNEL_ROWS
from outlier_core.noise.doubt import doubt_variance, flexible_doubts, linear_doubts
from outlier_core.noise.scale import boosted_scale
from outlier_core.robust import robust_loss, trimmed_scale
from outlier_core.settings import Settings
from outlier_core.stages.residuals import Residuals
from outlier_core.stages.structure import Structure
from outlier_core.stages.work import SUSPECT_Z, HeldOut, Problem, Repeated, Screened

_MOST_PRODUCTS = 6
_LEAST_CURVED_ROWS = 30
_PANEL_Z = 4.0  # learners that bend can afford, and need, more of the tails


def repeat(screened: Screened, settings: Settings) -> Repeated:
    problem, learner = screened.problem, settings.learner
    groupings = category_groupings(problem.features, problem.design)
    linear = _repeat_linear(problem, groupings, screened.suspects, settings)
    n, curved = len(problem.z), False
    if learner == "auto":
        linear, structure = _with_products(linear, groupings, settings)
        curved = n >= _LEAST_CURVED_ROWS and structure.is_curved()
        if labels := number_groupings(problem.features, np.clip(_distance(linear), -3, 3)):
            groupings, curved = groupings + labels, True
    if learner in ("auto", "linear"):
        crowded = len(problem.whole_design.keys) > n / 8
        bends = curved or (crowded and learner == "auto" and n >= _LEAST_CURVED_ROWS)
        names = ["ridge"] * (crowded or bends) + ["kernel"] * (bends and n <= MAX_KERNEL_ROWS)
        names += ["trees"] * ((curved or "kernel" in names) and n >= LEAST_TREE_ROWS)
    else:
        names = (
            ["ridge", "trees"]
            if learner == "trees"
            else [learner if isinstance(learner, str) else type(learner).__name__]
        )
    if not names or not problem.whole_design.keys:
        return linear
    panel = _repeat_panel(linear, names, groupings, settings)
    return panel if learner not in ("auto", "linear") or _predicts_better(panel, linear) else linear


def _distance(repeated: Repeated) -> np.ndarray:
    return (repeated.problem.z - repeated.held_out.center) / np.sqrt(repeated.held_out.variance)


def _repeat_linear(
    problem: Problem, groupings: list[Grouping], suspects: np.ndarray, settings: Settings
) -> Repeated:
    A, z = problem.design.matrix(problem.features, intercept=True), problem.z
    ensemble, residuals = (
        LinearEnsemble(A, np.random.default_rng([settings.seed, 2])),
        Residuals(problem, groupings),
    )
    variance = None

    def one_round(aside: np.ndarray) -> tuple[np.ndarray, Repeated]:
        nonlocal variance
        prediction, leverage, coef = ensemble.held_out(
            z - residuals.offset, ~aside / (1.0 if variance is None else variance)
        )
        if variance is None:
            leverage *= trimmed_scale(z - prediction) ** 2
        doubts = linear_doubts(problem.design, A[:, 1:], coef[1:])
        held_out = residuals.update(prediction, A[:, :0], doubt_variance(doubts, problem.features), leverage)
        variance = held_out.variance
        aside = (z - held_out.center) ** 2 > SUSPECT_Z**2 * (variance + leverage)
        return aside, Repeated(problem, [], held_out, None, residuals.levels, residuals.scale, doubts)

    rounds, repeated = repeat_until_stable(one_round, suspects, min(settings.max_rounds, 12), len(z) // 300)
    return replace(repeated, rounds=rounds)


def _with_products(
    linear: Repeated, groupings: list[Grouping], settings: Settings
) -> tuple[Repeated, Structure]:
    """Adds products of features while each takes a good part of the noise away, as in price times quantity."""
    for remaining in range(_MOST_PRODUCTS, -1, -1):
        problem, held_out = linear.problem, linear.held_out
        structure = Structure(problem, held_out.center, np.sqrt(held_out.variance), linear.rounds[-1])
        term = structure.best_product()
        if term is None or not remaining or len(problem.design.keys) > len(problem.z) / 8:
            break
        design, whole = (replace(d, terms=(*d.terms, term)) for d in (problem.design, problem.whole_design))
        wider = _repeat_linear(
            replace(problem, design=design, whole_design=whole), groupings, linear.rounds[-1], settings
        )
        if trimmed_scale(problem.z - wider.held_out.center) > 0.9 * trimmed_scale(
            problem.z - held_out.center
        ):
            break
        linear = wider
    return linear, structure


def _repeat_panel(
    linear: Repeated, names: list[str], groupings: list[Grouping], settings: Settings
) -> Repeated:
    problem = linear.problem
    features, z = problem.features, problem.z
    members, residuals = (
        Members(names, problem.whole_design, features, settings),
        Residuals(problem, groupings),
    )
    doubts, blend = (), np.empty(0)

    def one_round(aside: np.ndarray) -> tuple[np.ndarray, HeldOut]:
        nonlocal doubts, blend
        goal = z - residuals.offset
        learners = members.fit(goal, ~aside, residuals.noise)
        blend = _blend(learners[~aside], goal[~aside])
        if residuals.noise is None:
            doubts = flexible_doubts(
                problem.whole_design, features, lambda f: members.panel().predict(f) @ blend[1:]
            )
        prediction = blend[0] + learners @ blend[1:]
        held_out = residuals.update(prediction, learners, doubt_variance(doubts, features), np.zeros(len(z)))
        # A row comes back if any learner accounts for it, so that the others get to learn from it too.
        errors = np.c_[z - held_out.center, goal[:, None] - learners[:, -1:]]
        return np.min(errors**2, axis=1) > _PANEL_Z**2 * held_out.variance, held_out

    most = min(settings.max_rounds, 2 if len(z) > 1000 else 3)
    rounds, held_out = repeat_until_stable(
        one_round, np.abs(_distance(linear)) > 5, most, -1 if "trees" in names else 0
    )
    scale = residuals.scale
    if "trees" in names and len(z) >= 1000:
        assert residuals.noise is not None
        X = members.tree_inputs.matrix(features, held_out.center, disagreement(held_out.learners))
        size = residuals.size / residuals.noise
        trees, factor = boosted_scale(
            members.tree_inputs, X, size, residuals.usable, members.folds, settings.seed
        )
        scale = replace(scale, trees=trees)
        held_out = replace(held_out, variance=(residuals.noise * factor) ** 2 + residuals.extra)
    rounds[-1] = (z - held_out.center) ** 2 > SUSPECT_Z**2 * held_out.variance
    return Repeated(
        problem, linear.rounds + rounds, held_out, members.panel(), residuals.levels, scale, doubts
    )


def _blend(learners: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The intercept and the learners' weights, none negative."""
    A, used = with_intercept(learners), np.ones(learners.shape[1] + 1, bool)
    gram, moment = A.T @ A, z @ A
    while True:
        weights = np.zeros(len(used))
        weights[used] = solve(gram[used][:, used], moment[used])
        if weights[1:].min() >= 0:
            return weights
        used[1 + weights[1:].argmin()] = False


def _predicts_better(panel: Repeated, linear: Repeated) -> bool:
    """By held-out robust loss, and by more than chance. A tie goes to the linear model and its verdict."""
    z = linear.problem.z
    scale = min(trimmed_scale(z - model.held_out.center) for model in (panel, linear))
    gain = robust_loss(z - linear.held_out.center, scale) - robust_loss(z - panel.held_out.center, scale)
    return bool(gain.mean() > 0.005 + 1.5 * gain.std() / np.sqrt(len(gain)))
