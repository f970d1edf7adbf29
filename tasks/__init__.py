"""Prefect tasks for your own flows, and the Block of reusable settings."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from prefect_outliers.tasks.blocks import OutlierSettings
    from prefect_outliers.tasks.in_memory import (
        drop_outliers,
        fit_penalized,
        flag_rows,
        refit_on_normal,
        repeat_ensemble,
        screen_candidates,
    )

__all__ = [
    "OutlierSettings",
    "drop_outliers",
    "fit_penalized",
    "flag_rows",
    "refit_on_normal",
    "repeat_ensemble",
    "screen_candidates",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use: Prefect's servers import this package for the Block alone.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = "blocks" if name == "OutlierSettings" else "in_memory"
    return getattr(import_module(f"{__name__}.{home}"), name)
