"""Tasks for a table in memory. Give it to a task, never to a flow: Prefect stores a flow's parameters."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.context import TaskRunContext
from prefect.logging import get_run_logger

from outlier_core.check import check_table
from outlier_core.columns.frames import as_table, flag_frame, keep_rows
from outlier_core.errors import InputError
from outlier_core.models import pipeline
from outlier_core.models.fit import outliers_of
from outlier_core.run.steps import Fitting
from outlier_core.settings import Settings
from outlier_core.sources.names import aligned
from outlier_core.sources.plain import plain_table
from prefect_outliers.tasks.failures import withholding_values

_GLIMPSED_ROWS = 200

Table = TypeVar("Table", pd.DataFrame, pa.Table)

# Otherwise Prefect hashes the table, and stores the result whenever the calling flow persists its own.
_in_memory = task(cache_policy=NO_CACHE, persist_result=False)


@_in_memory
def drop_outliers(data: Table, target: Any = None, **settings: Any) -> Table:
    """`data` without the rows that hold a wrong cell, with its index and types. Unscored rows stay.

    `target` is a column or a list of them; by default every column is checked.
    `settings` are fields of `outlier_core.settings.Settings`, such as exclude=["id"] or seed=1.
    """
    asked = Settings(target, **settings)
    with withholding_values():
        table = as_table(data)
        outliers = outliers_of(pipeline.fit_table(table, asked).fit, table)
        if TaskRunContext.get():  # not under drop_outliers.fn
            get_run_logger().info("Dropped %d of %d rows.", outliers.sum(), len(outliers))
        return keep_rows(data, ~outliers)


@_in_memory
def repair_outliers(data: Table, target: Any = None, **settings: Any) -> Table:
    """Every row of `data`, with each flagged cell mended where that is near certain, and null otherwise.

    The arguments are those of drop_outliers.
    """
    with withholding_values():
        found = check_table(data, target, repair=True, **settings)
        if TaskRunContext.get():
            mended = int(found.cells["repaired"].notna().sum())
            get_run_logger().info("Mended %d cells, and emptied %d.", mended, len(found.cells) - mended)
        return found.repaired


@_in_memory
def flag_rows(study: Fitting, data: Table) -> Table:
    """The flag columns of the table that the stages learned from, in its own type and with its index."""
    if not isinstance(study, Fitting) or study.fit is None:
        raise InputError("flag_rows takes what refit_on_normal returns.")
    fit: pipeline.AnyFit = study.fit
    with withholding_values():
        model, table = fit.model, as_table(data)
        model.check(table.schema)
        if study.table is None or _glimpse(table, model.targets) != _glimpse(study.table, model.targets):
            raise InputError(
                "This is not the table that screen_candidates was given, or its rows have moved."
            )
        assessment = fit.assess_whole(table)
        flags = model.flags(assessment, model.cutoff_of(assessment))
        return flag_frame(flags, data.index) if isinstance(data, pd.DataFrame) else flags


def _glimpse(table: pa.Table, columns: Sequence[str]) -> str:
    """Enough of a table to tell it from another, or from itself in another order."""
    rows = np.arange(0, table.num_rows, max(table.num_rows // _GLIMPSED_ROWS, 1))
    return repr((table.num_rows, plain_table(aligned(table, columns).select(columns)).take(rows).to_pydict()))
