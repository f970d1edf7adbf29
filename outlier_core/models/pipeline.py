"""The one path from a table to a fit, which the estimator, the flows and the command line all take."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TypeVar, cast

import numpy as np
import pyarrow as pa

from outlier_core.columns.encoder import Reader
from outlier_core.columns.survey import survey
from outlier_core.columns.values import kind_of, notation_of, target_values
from outlier_core.errors import InputError
from outlier_core.models.column import Model
from outlier_core.models.earlier import with_earlier
from outlier_core.models.fit import AnyFit, Fit
from outlier_core.models.level_means import LevelMeans
from outlier_core.models.protocol import AnyModel
from outlier_core.models.reasons import Explainer
from outlier_core.models.safeguards import Safeguards
from outlier_core.models.scope import columns_to_sample, one_column_option, settle, sorted_out
from outlier_core.models.table import stages as table_stages
from outlier_core.models.table.state import Progress, TableState, begin_many, is_label
from outlier_core.models.table.thin_keys import rows_for_keys
from outlier_core.numerics.threads import Spread, one_blas_thread
from outlier_core.settings import STAGES, Settings
from outlier_core.stages.default import DEFAULT_STAGES
from outlier_core.stages.groups.stages import run_grouped
from outlier_core.stages.state import FitState, Stage

__all__ = ["AnyFit", "AnyModel", "Progress", "columns_to_sample", "settle"]

AnyState = FitState | TableState
State = TypeVar("State", bound=AnyState)

MIN_ROWS = 10
_BATCH_ROWS = 250_000
# Of a sample. A line needs fewer rows than trees do, and each group needs its own.
_SAMPLE_ROWS, _LINEAR_ROWS, _GROUPED_ROWS = 120_000, 20_000, 500_000
_SAMPLE_CELLS, _LEAST_SAMPLE_ROWS = 10_000_000, 2000  # a wide table has fewer
_WORTH_MORE = 1.5  # times the first sample's rows, for a second to be drawn


def rows_to_sample(total_rows: int, n_columns: int, settings: Settings) -> np.ndarray:
    """Ascending positions of the rows that the stages learn from: all of them, or a seeded draw."""
    most = _LINEAR_ROWS if settings.learner == "linear" else _SAMPLE_ROWS
    if settings.group_by:
        most = _GROUPED_ROWS
    return _draw(total_rows, most, n_columns, settings.seed)


def more_rows(state: AnyState, total_rows: int) -> np.ndarray | None:
    """A larger draw to begin again with, if the first holds too little of a key's levels."""
    if not isinstance(state, TableState) or total_rows < _WORTH_MORE * len(state.rows):
        return None
    n_columns, seed = state.sample.table.num_columns, state.settings.seed
    rows = _draw(total_rows, rows_for_keys(state.sample), n_columns, seed)
    return rows if len(rows) >= _WORTH_MORE * len(state.rows) else None


def _draw(total_rows: int, most: int, n_columns: int, seed: int) -> np.ndarray:
    most = min(most, max(_SAMPLE_CELLS // max(n_columns, 1), _LEAST_SAMPLE_ROWS))
    if total_rows <= most:
        return np.arange(total_rows)
    return np.sort(np.random.default_rng(seed).choice(total_rows, most, replace=False, shuffle=False))


def begin(
    sample: pa.Table, rows: np.ndarray, settings: Settings, schema: pa.Schema, earlier: pa.Table | None = None
) -> AnyState:
    """`earlier` holds normal rows of earlier nights, which teach and are not judged."""
    table = with_earlier(sample, earlier, settings.seed)
    rows = np.r_[np.arange(sample.num_rows - table.num_rows, 0), rows]  # earlier rows count back from -1
    if len(settings.target) == 1 and (
        one_column_option(settings) or not is_label(table[settings.only_target])
    ):
        return begin_column(table, rows, settings, schema)
    if table.num_rows < MIN_ROWS:
        raise InputError(
            f"Too few rows to fit: there are {table.num_rows}, and at least {MIN_ROWS} are needed."
        )
    return begin_many(table, rows, settings, schema)


def begin_column(sample: pa.Table, rows: np.ndarray, settings: Settings, schema: pa.Schema) -> FitState:
    y = target_values(sample, settings.only_target)
    usable = np.isfinite(y)
    if len(y) and np.isnan(y).all():
        raise InputError(f"The target {settings.only_target!r} is null in every row that was read.")
    if usable.sum() < MIN_ROWS:
        raise InputError(
            f"Too few rows to fit: {settings.only_target!r} has a value in {usable.sum()} of the "
            f"{len(y):,} rows read (n_samples = {usable.sum()}), and at least {MIN_ROWS} are needed."
        )
    names, left_out = sorted_out(settings, schema)
    encoder, unusable = survey(sample, names, y, settings)
    kinds = {field.name: str(kind_of(field.type)) for field in schema}
    reader = Reader(
        settings.only_target, encoder, kinds, left_out | unusable, notation_of(sample[settings.only_target])
    )
    features = encoder.encode(sample)
    if not usable.all():
        rows, features, y = rows[usable], features.take(usable), y[usable]
    return FitState(
        settings,
        reader,
        rows,
        features,
        y,
        notes={"method": settings.method, "rows_fitted": len(y), "group_by": list(settings.group_by)},
    )


def _stages(settings: Settings) -> dict[str, Stage]:
    if settings.method == "auto":
        return DEFAULT_STAGES
    from outlier_core.papers import stages_for

    return dict(stages_for(settings))


def stages_of(settings: Settings) -> tuple[str, ...]:
    return tuple(name for name in STAGES if name in _stages(settings))


def run_stage(name: str, state: State, spread: Spread = map, progress: Progress | None = None) -> State:
    if isinstance(state, TableState):
        with one_blas_thread(), np.errstate(all="ignore"):
            return cast(State, table_stages.run_stage(name, state, progress))
    return cast(State, _run_column(name, state, spread))


def _run_column(name: str, state: FitState, spread: Spread) -> FitState:
    stage = partial(_run_plain, name)
    with one_blas_thread(), np.errstate(all="ignore"):
        state = run_grouped(stage, state, spread) if state.settings.group_by else stage(state)
        return state if state.scorer is None else replace(state, fit=_fit(state))


def _run_plain(name: str, state: FitState) -> FitState:
    with one_blas_thread(), np.errstate(all="ignore"):  # again, since this may run on another machine
        return _stages(state.settings)[name](state)


def _fit(state: FitState) -> Fit[Model]:
    scorer, verdict = state.scorer, state.verdict
    assert scorer is not None and verdict is not None
    columns = scorer.columns()
    cutoff = scorer.cutoff_of(verdict.score)
    flagged = verdict.score > cutoff
    explainer = Explainer.learn(state.features, state.y, flagged, columns)
    normal = np.flatnonzero(~flagged) if not flagged.all() else np.arange(len(flagged))
    typical = state.features.only(columns).take(normal[np.linspace(0, len(normal) - 1, 16).astype(int)])
    safeguards = Safeguards.learn(
        scorer, state.reader.target, state.features.only(columns), explainer.fences, verdict, ~flagged
    )
    outliers = verdict.take(np.flatnonzero(flagged))
    explainer = explainer.knowing(outliers.observed, *safeguards.ranges(scorer, outliers, cutoff))
    model = Model(state.reader.only(columns), scorer, explainer, typical, state.notes, safeguards)
    return Fit(model, state.rows, model.annotated(verdict, state.features))


def _drawn(table: pa.Table, settings: Settings) -> tuple[pa.Table, np.ndarray, Settings, pa.Schema]:
    settings = settle(settings, table.schema)
    columns = columns_to_sample(settings, table.schema)
    rows = rows_to_sample(table.num_rows, len(columns), settings)
    sample = table.select(columns)
    return sample.take(rows) if len(rows) < table.num_rows else sample, rows, settings, table.schema


def begin_table(table: pa.Table, settings: Settings, earlier: pa.Table | None = None) -> AnyState:
    """`begin`, for a table that is in memory."""
    sample, rows, settings, schema = _drawn(table, settings)
    state = begin(sample, rows, settings, schema, earlier)
    if (more := more_rows(state, table.num_rows)) is None:
        return state
    return begin(table.select(sample.column_names).take(more), more, settings, schema, earlier)


def fit_table(
    table: pa.Table, settings: Settings, earlier: pa.Table | None = None, progress: Progress | None = None
) -> AnyState:
    """Run every stage on a table that is in memory."""
    return _through_stages(begin_table(table, settings, earlier), table, progress)


def fit_column(table: pa.Table, settings: Settings) -> FitState:
    """`fit_table` for a regression: the one target is taken as a number, even if it is only ever 0 or 1."""
    return _through_stages(begin_column(*_drawn(table, settings)), table, None)


def _through_stages(state: State, table: pa.Table, progress: Progress | None) -> State:
    for name in stages_of(state.settings):
        state = run_stage(name, state, progress=progress)
    return with_level_means_of(state, table)


def with_level_means(
    state: State, total_rows: int, read: Callable[[LevelMeans], Iterable[pa.Table]]
) -> State:
    """After the last stage. If a key's means must come from all the rows, `read` makes that pass."""
    with one_blas_thread(), np.errstate(all="ignore"):
        if not (
            isinstance(state, FitState) and state.fit and (means := LevelMeans.wanted(state, total_rows))
        ):
            return state
        better = means.applied(state, means.merged(read(means)))
        return cast(State, replace(better, fit=_fit(better)))


def with_level_means_of(state: State, table: pa.Table) -> State:
    batches = [table.slice(start, _BATCH_ROWS) for start in range(0, table.num_rows, _BATCH_ROWS)]
    return with_level_means(state, table.num_rows, lambda means: map(means.residuals, batches))
