"""ELO: outlier detection by repeated ensemble learning (Kaneko, 2018), by the author's rule."""

import numpy as np

from outlier_core.numerics.repetition import repeat_until_stable
from outlier_core.numerics.robust import median
from outlier_core.papers.problem import plain_problem, refuse
from outlier_core.papers.residuals import ResidualScorer, residual_scale
from outlier_core.papers.submodels import (
    LEAST_NORMAL_ROWS,
    fit_on_normal,
    fit_submodels,
    learner_name,
    submodel_problem,
)
from outlier_core.settings import Settings
from outlier_core.stages.state import FitState
from outlier_core.stages.work import Problem

LIMIT = 3.0  # spreads, as in the paper
MAX_SVR_ROWS = 2_000  # a round fits a kernel model for every sub-model


def bootstrap(normal: np.ndarray, count: int, seed: int) -> np.ndarray:
    """`count` samples, with replacement, of the m rows where `normal` is True: (count, m) row numbers.

    Each keeps the normal rows from a stream of draws that is the same in every round. So a few flags more
    or less change the samples little, and the flags settle instead of following the luck of the draw.
    """
    n, m = len(normal), np.count_nonzero(normal)
    samples = np.empty((count, m), np.int32)
    for sample, rng in zip(samples, np.random.default_rng(seed).spawn(count), strict=True):
        filled = 0
        while filled < m:
            draws = rng.integers(n, size=n // 2 + 64)
            kept = draws[normal[draws]][: m - filled]
            sample[filled : filled + len(kept)] = kept
            filled += len(kept)
    return samples


def authors_rule(predictions: np.ndarray, normal: np.ndarray) -> tuple[np.ndarray, float]:
    """Each row's median of the predictions (B, n), and the spread that its error is measured in.

    The spread is that of all the normal rows' predictions about one number: it measures signal, not noise.
    """
    ordered = predictions.T.copy()
    ordered.sort(axis=1)  # several times faster than np.median's selection
    center = (ordered[:, len(predictions) // 2] + ordered[:, (len(predictions) - 1) // 2]) / 2
    deviations = ordered[normal].ravel()
    deviations -= median(center[normal])
    return center, residual_scale(deviations)


def one_round(
    problem: Problem, aside: np.ndarray, settings: Settings
) -> tuple[np.ndarray, tuple[np.ndarray, float]]:
    """The next flags, with the median predictions and the spread that gave them."""
    samples = bootstrap(~aside, settings.n_submodels, settings.seed)
    predictions = np.vstack([model.predict(problem.X) for model in fit_submodels(problem, samples, settings)])
    center, spread = authors_rule(predictions, ~aside)
    return np.abs(problem.z - center) > LIMIT * spread, (center, spread)


def repeat_ensemble(state: FitState) -> FitState:
    problem, settings = submodel_problem(state, MAX_SVR_ROWS), state.settings

    def checked_round(aside: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, float]]:
        flags, ensemble = one_round(problem, aside, settings)
        if np.count_nonzero(~flags) < LEAST_NORMAL_ROWS:
            refuse(
                state,
                f"flags nearly every row: the features hardly predict {settings.only_target!r}",
                "hampel",
            )
        return flags, ensemble

    rounds, ensemble = repeat_until_stable(checked_round, np.zeros(len(state.y), bool), settings.max_rounds)
    return state.with_rounds(rounds).after(ensemble, learner=learner_name(settings))


def refit_on_normal(state: FitState) -> FitState:
    problem, (center, spread) = plain_problem(state), state.work
    scorer = ResidualScorer.of(
        problem, fit_on_normal(problem, state.rounds[-1], state.settings), spread, LIMIT
    )
    return state.concluded(scorer, scorer.against(center, state.y))


STAGES = {"repeat_ensemble": repeat_ensemble, "refit_on_normal": refit_on_normal}
