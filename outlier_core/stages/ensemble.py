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
from outlier_core.noise.doubt import Doubt, doubt_variance, flexible_doubts, linear_doubts
from outlier_core.noise.scale import boosted_scale
from outlier_core.robust import median, robust_loss, trimmed_scale
from outlier_core.settings import Settings
from outlier_core.stages.residuals import Residuals
from outlier_core.stages.structure import Structure
from outlier_core.stages.work import SUSPECT_Z, HeldOut, Problem, Repeated, Screened

_BACKFITS = 5  # passes over slopes, level effects and noise within one round, at most
_LEAST_CURVED_ROWS = 30
_PANEL_Z = 4.0  # learners that bend can afford, and need, more of the tails


def repeat(screened: Screened, settings: Settings) -> Repeated:
    problem, learner = screened.problem, settings.learner
    groupings = category_groupings(problem.features, problem.design)
    linear = _repeat_linear(problem, groupings, screened.suspects, settings)
    if not problem.whole_design.keys:
        return linear
    if learner not in ("auto", "linear"):
        name = learner if isinstance(learner, str) else type(learner).__name__
        return _repeat_panel(linear, ["ridge", name] if learner == "trees" else [name], groupings, settings)

    n = len(problem.z)
    crowded, curved, regime = len(problem.whole_design.keys) > n / 8, False, False
    may_bend = learner == "auto" and n >= _LEAST_CURVED_ROWS
    if may_bend:
        structure = Structure(problem.design, problem.features, linear.held_out.center, _distance(linear))
        labels = number_groupings(problem.features, np.clip(_distance(linear), -3, 3))
        groupings, regime = groupings + labels, structure.has_regime()
        curved = regime or bool(labels) or structure.is_curved()
    if not (crowded or curved):
        return linear
    kernel = may_bend and n <= MAX_KERNEL_ROWS
    names = (
        ["ridge"]
        + ["kernel"] * kernel
        + ["trees"] * (regime or ((curved or kernel) and n >= LEAST_TREE_ROWS))
    )
    panel = _repeat_panel(linear, names, groupings, settings, regime)
    return (
        panel if _predicts_better(panel, linear) or (regime and _accounts_for_more(panel, linear)) else linear
    )


def _distance(repeated: Repeated) -> np.ndarray:
    return (repeated.problem.z - repeated.held_out.center) / np.sqrt(repeated.held_out.variance)


def _repeat_linear(
    problem: Problem, groupings: list[Grouping], suspects: np.ndarray, settings: Settings
) -> Repeated:
    A, z = problem.design.matrix(problem.features, intercept=True), problem.z
    ensemble = LinearEnsemble(A, np.random.default_rng([settings.seed, 2]))
    residuals = Residuals(problem, groupings)

    def one_round(aside: np.ndarray) -> tuple[np.ndarray, Repeated]:
        for _ in range(_BACKFITS):
            first = residuals.noise is None
            prediction, leverage, coef = ensemble.held_out(z - residuals.offset, ~aside / residuals.variance)
            leverage *= trimmed_scale(z - prediction) ** 2 if first else 1
            doubts = linear_doubts(problem.design, A[:, 1:], coef[1:])
            held_out = residuals.update(
                prediction, A[:, :0], doubt_variance(doubts, problem.features), leverage
            )
            if residuals.settled:
                break
        aside = (z - held_out.center) ** 2 > SUSPECT_Z**2 * (held_out.variance + leverage)
        return aside, Repeated(problem, [], held_out, None, residuals.levels, residuals.scale, doubts)

    rounds, repeated = repeat_until_stable(one_round, suspects, min(settings.max_rounds, 12), len(z) // 300)
    return replace(repeated, rounds=rounds)


def _repeat_panel(
    linear: Repeated, names: list[str], groupings: list[Grouping], settings: Settings, regime: bool = True
) -> Repeated:
    """With `regime`, the rows that the linear model rejects may follow a rule of their own."""
    problem = linear.problem
    features, z = problem.features, problem.z
    members, residuals = (
        Members(names, problem.whole_design, features, settings),
        Residuals(problem, groupings),
    )
    doubts: tuple[Doubt, ...] = ()
    gross, linear_errors = np.abs(_distance(linear)) > 5, np.abs(z - linear.held_out.center)
    if regime and gross.mean() > 0.03:
        members.least_scale = median(linear_errors[gross]) / 10

    def one_round(aside: np.ndarray) -> tuple[np.ndarray, HeldOut]:
        nonlocal doubts, members
        first = residuals.noise is None
        goal = z - (linear.held_out.offset if first else residuals.offset)
        learners = members.fit(goal, ~aside, None if first else np.sqrt(residuals.variance))
        if first and (fewer := members.pruned(goal, learners)):
            members = fewer
            learners = members.fit(goal, ~aside, None)
        # At first, rows that only the trees account for must count too, or the trees would get no weight.
        errors = np.abs(goal - learners[:, -1])
        rows = ~aside | (first & (errors < SUSPECT_Z * max(trimmed_scale(errors), members.least_scale)))
        blend = _blend(learners[rows], goal[rows])
        if first:
            panel = members.panel()
            doubts = flexible_doubts(
                panel.inputs.design, features, lambda some: panel.predict(some) @ blend[1:]
            )
        prediction, doubt = blend[0] + learners @ blend[1:], doubt_variance(doubts, features)
        taken_back = gross & (np.abs(goal - prediction) < linear_errors / 2)
        if regime and taken_back.sum() > max(0.03 * len(z), gross.sum() / 2):
            residuals.least_start = float(np.quantile(np.abs(goal - prediction)[taken_back], 0.8))
        for _ in range(_BACKFITS):
            held_out = residuals.update(prediction, learners, doubt, np.zeros(len(z)))
            if residuals.settled or not first:
                break
        # A row comes back if the last learner accounts for it, so that the others get to learn from it too.
        return np.minimum(
            errors, np.abs(z - held_out.center)
        ) ** 2 > _PANEL_Z**2 * held_out.variance, held_out

    most = min(settings.max_rounds, 2 if len(z) > 1000 else 3)
    rounds, held_out = repeat_until_stable(one_round, gross, most, tolerance=-1 if "trees" in names else 0)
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
    if "trees" in names:
        rows = np.flatnonzero((z - held_out.center) ** 2 > SUSPECT_Z**2 * held_out.variance)
        held_out.variance[rows] += members.edge_variance(rows)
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


def _accounts_for_more(panel: Repeated, linear: Repeated) -> bool:
    """Whether the panel takes back many of the rows that the linear model rejects, by predicting them."""
    z, rejected = linear.problem.z, np.abs(_distance(linear)) > 4
    closer = np.abs(z - panel.held_out.center) < 0.5 * np.abs(z - linear.held_out.center)
    taken_back = np.count_nonzero(rejected & closer & ~panel.rounds[-1])
    return bool(
        taken_back
        > max(4, 0.25 * rejected.sum(), np.count_nonzero(panel.rounds[-1] & ~linear.rounds[-1]) / 2)
    )
