"""An Expectation for users' own suites. Importing this module registers it; it needs no Prefect."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from great_expectations.compatibility import pydantic
from great_expectations.core.metric_domain_types import MetricDomainTypes
from great_expectations.core.metric_function_types import MetricPartialFunctionTypes
from great_expectations.execution_engine import PandasExecutionEngine
from great_expectations.expectations.expectation import ColumnMapExpectation
from great_expectations.expectations.metrics import ColumnMapMetricProvider
from great_expectations.expectations.metrics.metric_provider import metric_partial
from great_expectations.render import LegacyRendererType, RenderedStringTemplateContent
from great_expectations.render.renderer.renderer import renderer

from outlier_core.settings import ALL_FLAG_COLUMNS, DEFAULT_SENSITIVITY, LearnerName, MethodName, Settings
from outlier_core.sources.names import resolve

__all__ = ["ExpectColumnValuesToNotBeRegressionOutliers"]

_METRIC = "column_values.not_regression_outliers"
_OPTIONS = ("given", "method", "learner", "sensitivity", "seed")


class ColumnValuesNotRegressionOutliers(ColumnMapMetricProvider):
    condition_metric_name = _METRIC
    condition_value_keys = _OPTIONS

    # Not column_condition_partial, which would hand over the one column without the others.
    @metric_partial(
        engine=PandasExecutionEngine,
        partial_fn_type=MetricPartialFunctionTypes.MAP_CONDITION_SERIES,
        domain_type=MetricDomainTypes.COLUMN,
    )
    def _pandas(
        cls,
        execution_engine: PandasExecutionEngine,
        metric_domain_kwargs: dict[str, Any],
        metric_value_kwargs: dict[str, Any],
        metrics: dict[str, Any],
        runtime_configuration: dict[str, Any],
    ) -> tuple[pd.Series, dict[str, Any], dict[str, Any]]:
        frame, domain, accessor = execution_engine.get_compute_domain(
            metric_domain_kwargs, MetricDomainTypes.COLUMN
        )
        column = accessor["column"]
        unexpected = _outliers(frame, column, **{name: metric_value_kwargs[name] for name in _OPTIONS})
        # Like every column map Expectation, this one leaves out rows where the column is null.
        present = frame[column].notna().to_numpy()
        return pd.Series(unexpected[present], frame.index[present]), domain, accessor


def _outliers(frame: pd.DataFrame, column: str, given: Sequence[str], **options: Any) -> np.ndarray:
    from outlier_core.columns.frames import as_table
    from outlier_core.models.fit import outliers_of
    from outlier_core.models.pipeline import fit_table

    if frame.empty:
        return np.zeros(0, dtype=bool)
    given = [resolve(name, list(frame.columns)) for name in given]
    others = given or [name for name in frame.columns if name not in (column, *ALL_FLAG_COLUMNS)]
    table = as_table(frame[[*others, column]])
    return outliers_of(fit_table(table, Settings((column,), features=tuple(given), **options)).fit, table)


class ExpectColumnValuesToNotBeRegressionOutliers(ColumnMapExpectation):
    """Expect a column's numbers or labels to fit the other columns of their rows. For pandas data.

    Args:
        column: The column to check.
        given: The columns that explain it. Empty means all the others.
        mostly: The share of its non-null values that must not be outliers.
        method, learner, sensitivity, seed: As for `OutlierDetector`.
    """

    given: list[str] = pydantic.Field(default_factory=list)
    method: MethodName = "auto"
    learner: LearnerName = "auto"
    sensitivity: float = pydantic.Field(DEFAULT_SENSITIVITY, gt=0, lt=1)
    seed: int = pydantic.Field(0, ge=0)

    map_metric: ClassVar[str] = _METRIC
    success_keys: ClassVar[tuple[str, ...]] = ("mostly", *_OPTIONS)

    @pydantic.validator("given")
    def _not_given_itself(cls, given: list[str], values: dict[str, Any]) -> list[str]:
        if values.get("column") in given:
            raise ValueError("a column cannot be explained by itself")
        return given

    @classmethod
    @renderer(renderer_type=LegacyRendererType.PRESCRIPTIVE)
    def _prescriptive_renderer(
        cls,
        configuration: Any = None,
        result: Any = None,
        runtime_configuration: dict[str, Any] | None = None,
        **_: Any,
    ) -> list[RenderedStringTemplateContent]:
        arguments = (configuration or result.expectation_config).kwargs
        page = runtime_configuration or {}
        given = {f"given_{i}_": name for i, name in enumerate(arguments.get("given", []))}
        params = given | {name: arguments.get(name) for name in ("column", "method")}

        template = "$column " if page.get("include_column_name") is not False else ""
        template += "values must not be regression outliers given "
        template += ", ".join(f"${key}" for key in given) or "the other columns"
        if arguments.get("method", "auto") != "auto":
            template += ", by the method $method"
        mostly = arguments.get("mostly", 1)
        if mostly != 1:  # a number, or the name of a suite parameter
            params["mostly"] = f"{100 * mostly:.10g} %" if isinstance(mostly, float | int) else str(mostly)
            template += ", at least $mostly of the time"
        if arguments.get("row_condition"):
            params["condition"] = str(arguments["row_condition"])
            template += ", in rows where $condition"
        return [
            RenderedStringTemplateContent(
                content_block_type="string_template",
                string_template={
                    "template": f"{template}.",
                    "params": params,
                    "styling": page.get("styling"),
                },
            )
        ]
