"""Tasks for a table in memory. Give it to a task, never to a flow: Prefect stores a flow's parameters."""

from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.context import TaskRunContext
from prefect.logging import get_run_logger

from outlier_core.columns.frames import as_table, flag_frame, keep_rows
from outlier_core.columns.values import target_values
from outlier_core.errors import InputError
from outlier_core.models import pipeline
from outlier_core.settings import Settings
from outlier_core.stages.state import FitState
from prefect_outliers.tasks.failures import withholding_values

Table = TypeVar("Table", pd.DataFrame, pa.Table)

# Otherwise Prefect hashes the table, and stores the result whenever the calling flow persists its own.
_in_memory = task(cache_policy=NO_CACHE, persist_result=False)


@_in_memory
def drop_outliers(data: Table, target: str, **settings: Any) -> Table:
    """`data` without the rows whose target does not fit, with its index and types. Unscored rows stay.

    `settings` are fields of `outlier_core.settings.Settings`, such as exclude=["id"] or seed=1.
    """
    asked = Settings(str(target), **settings)
    with withholding_values():
        table = as_table(data)
        fit = pipeline.fit_table(table, asked).fit
        assert fit is not None
        assessment = fit.assess_whole(table)
        outliers = assessment.score > fit.model.cutoff_of(assessment)
        if TaskRunContext.get():  # not under drop_outliers.fn
            get_run_logger().info("Dropped %d of %d rows.", outliers.sum(), len(outliers))
        return keep_rows(data, ~outliers)


@_in_memory
def screen_candidates(data: pd.DataFrame | pa.Table, target: str, **settings: Any) -> FitState:
    """Stage 1: set aside the rows that a high-breakdown fit finds suspect. Arguments as for drop_outliers."""
    asked = Settings(str(target), **settings)
    with withholding_values():
        study = pipeline.begin_table(as_table(data), asked)
    return _stage("screen_candidates", study)


@_in_memory
def repeat_ensemble(study: FitState) -> FitState:
    """Stage 2: judge each row by sub-models that did not see it, until the normal rows are stable."""
    return _stage("repeat_ensemble", study)


@_in_memory
def fit_penalized(study: FitState) -> FitState:
    """Stage 3: choose the variables and the outliers together, in one penalized fit."""
    return _stage("fit_penalized", study)


@_in_memory
def refit_on_normal(study: FitState) -> FitState:
    """Stage 4: re-estimate on the normal rows. The result's `fit.model` judges new rows."""
    return _stage("refit_on_normal", study)


@_in_memory
def flag_rows(study: FitState, data: Table) -> Table:
    """The flag columns of the table that the stages studied, in its own type and with its index."""
    if study.fit is None:
        raise InputError("flag_rows takes the study that refit_on_normal returns.")
    with withholding_values():
        model, table = study.fit.model, as_table(data)
        model.check(table.schema)
        y = target_values(table, study.settings.target)
        if len(y) <= study.rows[-1] or not np.array_equal(y[study.rows], study.y):
            raise InputError(
                "This is not the table that screen_candidates was given, or its rows have moved."
            )
        assessment = study.fit.assess_whole(table)
        flags = model.flags(assessment, model.cutoff_of(assessment))
        return flag_frame(flags, data.index) if isinstance(data, pd.DataFrame) else flags


def _stage(name: str, study: FitState) -> FitState:
    """A method that has no work for a stage passes the study on, so one flow serves every method."""
    with withholding_values():
        return pipeline.run_stage(name, study) if name in pipeline.stages_of(study.settings) else study
