"""Run every method on one table, and judge each by the model that its cleaning leads to."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np
import pyarrow as pa

from outlier_core.columns.values import target_values
from outlier_core.errors import InputError
from outlier_core.models.pipeline import MIN_ROWS, begin_column, fit_column
from outlier_core.numerics.svr import MAX_KERNEL_ROWS
from outlier_core.numerics.threads import one_blas_thread
from outlier_core.papers import TAKE_A_LEARNER
from outlier_core.papers.submodels import fit_on_normal, learner_name, submodel_problem
from outlier_core.settings import METHODS, Settings
from outlier_core.stages.work import Problem

NO_CLEANING = "no cleaning"

_FOLDS = 4
_ENOUGH_HELD_OUT = 500  # once this many rows have been held out, the other folds are skipped


@dataclass(frozen=True)
class MethodResult:
    """One method's line. A method that cannot suit the table has a `refusal` and no figures."""

    method: str
    flagged: int | None = None
    agreement: float | None = None  # rows that it and the default both flag / rows that either flags
    seconds: float | None = None
    held_out_mae: float | None = None  # in the target's units, on rows that nothing cleaned
    held_out_rmse: float | None = None
    refusal: str | None = None
    final_learner: str | None = None  # the kind of model behind the errors, the same on every line


@dataclass(frozen=True)
class _Fold:
    training: pa.Table
    problem: Problem  # of the training rows
    held_X: np.ndarray
    held_y: np.ndarray

    @classmethod
    def of(cls, table: pa.Table, held: np.ndarray, settings: Settings) -> "_Fold":
        training, held_out = table.filter(~held), table.filter(held)
        state = begin_column(training, np.arange(training.num_rows), settings, table.schema)
        problem = submodel_problem(state, MAX_KERNEL_ROWS)
        held_X = problem.design.matrix(state.reader.encoder.encode(held_out))
        return cls(training, problem, held_X, target_values(held_out, settings.only_target))

    def errors(self, aside: np.ndarray, settings: Settings) -> np.ndarray:
        with one_blas_thread():
            predicted = fit_on_normal(self.problem, aside, settings).predict(self.held_X).ravel()
        # Otherwise one held-out row with a wild feature would decide the whole comparison.
        predicted = np.clip(predicted, self.problem.z.min(), self.problem.z.max())
        return np.abs(self.held_y - self.problem.target.inverse(predicted))


def compare_methods(
    sample: pa.Table, settings: Settings, methods: Sequence[str] = METHODS, final_learner: Any = None
) -> Iterator[MethodResult]:
    """Yield a line for NO_CLEANING, then one for each method as it finishes.

    `sample` and `settings` are as `job.read_sample` gives them. The flags and the time are for the whole
    sample. For the errors, a method cleans only the training rows of a fold; `final_learner` (by default the
    settings') is then fitted to what the method kept, and predicts every held-out row.
    """
    present = set(sample.column_names)  # the sample lacks the columns that the settings exclude
    settings = replace(
        settings,
        features=tuple(name for name in settings.features if name in present),
        exclude=tuple(name for name in settings.exclude if name in present),
    )
    runs = {
        method: replace(
            settings, method=method, learner=settings.learner if method in TAKE_A_LEARNER else "auto"
        )
        for method in ("auto", *methods)
    }
    referee = replace(
        settings, method="cv-error", learner=settings.learner if final_learner is None else final_learner
    )
    folds = _folds(sample, referee)
    referee, uncleaned = _choose_learner(folds, referee)
    yield MethodResult(NO_CLEANING, flagged=0, **_summed_up(uncleaned, referee))

    if "ocsvm" in methods:
        import_module("sklearn.svm")  # or its import would count as the method's time
    default = _timed_flags(sample, runs["auto"])
    for method in dict.fromkeys(methods):
        try:
            flags, seconds = default if method == "auto" else _timed_flags(sample, runs[method])
            errors = [fold.errors(_timed_flags(fold.training, runs[method])[0], referee) for fold in folds]
        except InputError as error:
            yield MethodResult(method, refusal=str(error))
            continue
        either = np.count_nonzero(flags | default[0])
        agreement = np.count_nonzero(flags & default[0]) / either if either else 1.0
        yield MethodResult(method, int(flags.sum()), float(agreement), seconds, **_summed_up(errors, referee))


def _folds(sample: pa.Table, settings: Settings) -> list[_Fold]:
    table = sample.filter(np.isfinite(target_values(sample, settings.only_target)))
    n = table.num_rows
    if n < 2 * MIN_ROWS:
        raise InputError(
            f"Too few rows to compare methods: {settings.only_target!r} has a value in {n}, "
            f"and at least {2 * MIN_ROWS} are needed."
        )
    fold_of = np.random.default_rng(settings.seed).permutation(n) % _FOLDS
    count = min(_FOLDS, -(-_ENOUGH_HELD_OUT * _FOLDS // n))
    return [_Fold.of(table, fold_of == fold, settings) for fold in range(count)]


def _choose_learner(folds: list[_Fold], settings: Settings) -> tuple[Settings, list[np.ndarray]]:
    """The user's learner, or the better of PLS and trees when nothing is cleaned, and its errors then."""
    options = (
        [replace(settings, learner=name) for name in ("pls", "trees")]
        if settings.learner == "auto"
        else [settings]
    )
    tried = [
        (option, [fold.errors(np.zeros(fold.training.num_rows, bool), option) for fold in folds])
        for option in options
    ]
    return min(tried, key=lambda pair: np.concatenate(pair[1]).mean())


def _timed_flags(table: pa.Table, settings: Settings) -> tuple[np.ndarray, float]:
    start = time.perf_counter()
    fit = fit_column(table, settings).fit
    assert fit is not None
    assessment = fit.assess(table, 0)
    return assessment.score > fit.model.cutoff_of(assessment), time.perf_counter() - start


def _summed_up(errors: list[np.ndarray], settings: Settings) -> dict[str, Any]:
    pooled = np.concatenate(errors)
    rmse = np.hypot.reduce(pooled) / np.sqrt(len(pooled))
    return {
        "held_out_mae": float(pooled.mean()),
        "held_out_rmse": float(rmse),
        "final_learner": learner_name(settings),
    }
