"""The one path from a table to a fit, which the estimator, the flows and the command line all take."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from outlier_core.columns.encoder import Reader
from outlier_core.columns.survey import survey
from outlier_core.columns.values import kind_of, notation_of, target_values
from outlier_core.errors import InputError
from outlier_core.models.column import Fit, Model
from outlier_core.models.reasons import Explainer
from outlier_core.models.safeguards import Safeguards
from outlier_core.numerics.threads import Spread, one_blas_thread
from outlier_core.settings import FLAG_COLUMNS, STAGES, Settings
from outlier_core.sources.names import listed, resolve
from outlier_core.stages.default import DEFAULT_STAGES
from outlier_core.stages.groups.stages import run_grouped
from outlier_core.stages.state import FitState, Stage

MAX_COLUMNS = 20_000
MIN_ROWS = 10
_SAMPLE_CELLS = 10_000_000


def settle(settings: Settings, schema: pa.Schema, ignore: Collection[str] = ()) -> Settings:
    """The settings with every name as the table spells it. `ignore` names columns that are no features."""
    names = schema.names
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"More than one column is called {listed(repeated)}. Rename them.")

    def spelled(typed: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(resolve(name, names) for name in typed))

    target = resolve(settings.target, names)
    features, group_by = spelled(settings.features), spelled(settings.group_by)
    exclude = spelled(
        (*settings.exclude, *(name for name in ignore if name in names and name not in features))
    )
    if kind_of(schema.field(target).type) == "empty":
        raise InputError(f"The target {target!r} is null in every row.")
    if kind_of(schema.field(target).type) not in ("number", "text"):
        raise InputError(f"The target {target!r} must be numeric, and is {schema.field(target).type}.")
    if target in (*features, *group_by):
        raise InputError(f"The target {target!r} cannot also be in features or group_by.")
    for name in (*features, *group_by):
        if kind_of(schema.field(name).type) == "other":
            raise InputError(
                f"Column {name!r} cannot be a feature or a group: it is {schema.field(name).type}."
            )
    settled = replace(settings, target=target, features=features, group_by=group_by, exclude=exclude)
    if (width := len(_sorted_out(settled, schema)[0])) > MAX_COLUMNS:
        raise InputError(
            f"There are {width:,} feature columns, and the limit is {MAX_COLUMNS:,}. Name features."
        )
    return settled


def _sorted_out(settings: Settings, schema: pa.Schema) -> tuple[list[str], dict[str, str]]:
    """The columns that may be features, and why the others may not, from names and types alone."""
    names, left_out = [], {}
    asked, excluded = set(settings.features), set(settings.exclude)
    for field in schema:
        if field.name in settings.group_by:
            names.append(field.name)
        elif field.name == settings.target or (asked and field.name not in asked):
            continue
        elif field.name in excluded:
            left_out[field.name] = "excluded"
        elif field.name in FLAG_COLUMNS and not asked:
            left_out[field.name] = "named like a flag column"
        elif kind_of(field.type) == "other":
            left_out[field.name] = "nested or binary"
        else:
            names.append(field.name)
    return names, left_out


def columns_to_sample(settings: Settings, schema: pa.Schema) -> list[str]:
    return [*_sorted_out(settings, schema)[0], settings.target]


def rows_to_sample(total_rows: int, n_columns: int, settings: Settings) -> np.ndarray:
    """Ascending positions of the rows that the stages learn from: all of them, or a seeded draw."""
    most = 500_000 if settings.group_by else 20_000 if settings.learner == "linear" else 120_000
    most = min(most, max(_SAMPLE_CELLS // n_columns, 2000))
    if total_rows <= most:
        return np.arange(total_rows)
    return np.sort(
        np.random.default_rng(settings.seed).choice(total_rows, most, replace=False, shuffle=False)
    )


def begin(sample: pa.Table, rows: np.ndarray, settings: Settings, schema: pa.Schema) -> FitState:
    y = target_values(sample, settings.target)
    usable = np.isfinite(y)
    if len(y) and np.isnan(y).all():
        raise InputError(f"The target {settings.target!r} is null in every row that was read.")
    if usable.sum() < MIN_ROWS:
        raise InputError(
            f"Too few rows to fit: {settings.target!r} has a value in {usable.sum()} of the "
            f"{len(y):,} rows read (n_samples = {usable.sum()}), and at least {MIN_ROWS} are needed."
        )
    names, left_out = _sorted_out(settings, schema)
    encoder, unusable = survey(sample, names, y, settings)
    kinds = {field.name: str(kind_of(field.type)) for field in schema}
    reader = Reader(
        settings.target, encoder, kinds, left_out | unusable, notation_of(sample[settings.target])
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


def run_stage(name: str, state: FitState, spread: Spread = map) -> FitState:
    stage = partial(_run_plain, name)
    with one_blas_thread(), np.errstate(all="ignore"):
        state = run_grouped(stage, state, spread) if state.settings.group_by else stage(state)
        return state if state.scorer is None else replace(state, fit=_fit(state))


def _run_plain(name: str, state: FitState) -> FitState:
    with one_blas_thread(), np.errstate(all="ignore"):  # again, since this may run on another machine
        return _stages(state.settings)[name](state)


def _fit(state: FitState) -> Fit:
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


def begin_table(table: pa.Table, settings: Settings) -> FitState:
    """`begin`, for a table that is in memory."""
    settings = settle(settings, table.schema)
    columns = columns_to_sample(settings, table.schema)
    rows = rows_to_sample(table.num_rows, len(columns), settings)
    sample = table.select(columns)
    return begin(sample.take(rows) if len(rows) < table.num_rows else sample, rows, settings, table.schema)


def fit_table(table: pa.Table, settings: Settings) -> FitState:
    """Run every stage on a table that is in memory."""
    state = begin_table(table, settings)
    for name in stages_of(settings):
        state = run_stage(name, state)
    return state
