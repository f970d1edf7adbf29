"""Find the values in a table that do not fit the other columns. Never imports Prefect."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from outlier_core.check import check_table
    from outlier_core.estimator import OutlierDetector
    from outlier_core.papers.dbrm import dbrm_intercepts

__all__ = ["OutlierDetector", "check_table", "dbrm_intercepts"]

# Loaded on first use: scikit-learn takes over a second to import, and `--help` must not wait for it.
_HOMES = {
    "OutlierDetector": "outlier_core.estimator",
    "check_table": "outlier_core.check",
    "dbrm_intercepts": "outlier_core.papers.dbrm",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
