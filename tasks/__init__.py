"""Prefect tasks for your own flows, and the Block of reusable settings."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from prefect_outliers.tasks.blocks import OutlierSettings
    from prefect_outliers.tasks.in_memory import drop_outliers, flag_rows, repair_outliers
    from prefect_outliers.tasks.steps import (
        compare_nights,
        fit_penalized,
        plan,
        publish,
        refit_on_normal,
        repeat_ensemble,
        report,
        sample,
        score,
        screen_candidates,
        validate,
        write,
    )

__all__ = [
    "OutlierSettings",
    "compare_nights",
    "drop_outliers",
    "fit_penalized",
    "flag_rows",
    "plan",
    "publish",
    "refit_on_normal",
    "repair_outliers",
    "repeat_ensemble",
    "report",
    "sample",
    "score",
    "screen_candidates",
    "validate",
    "write",
]

_HOMES = {"OutlierSettings": "blocks"} | dict.fromkeys(
    ("drop_outliers", "flag_rows", "repair_outliers"), "in_memory"
)


def __getattr__(name: str) -> Any:
    # Loaded on first use: Prefect's servers import this package for the Block alone.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'steps')}"), name)
