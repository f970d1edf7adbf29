"""The Prefect flows, and the command line that runs them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from prefect_outliers.flows.outliers import detect_outliers, score_outliers
    from prefect_outliers.flows.reviewing import accept_findings

__all__ = ["accept_findings", "detect_outliers", "score_outliers"]


def __getattr__(name: str) -> Any:
    # Loaded on first use: `--help` and `--no-prefect` must not import Prefect.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = "reviewing" if name == "accept_findings" else "outliers"
    return getattr(import_module(f"{__name__}.{home}"), name)
