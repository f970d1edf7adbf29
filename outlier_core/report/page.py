"""report.html."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from outlier_core.report.evidence import Evidence

if TYPE_CHECKING:
    from outlier_core.model import Model


def render(
    evidence: Evidence,
    model: Model,
    *,
    source: str,
    cutoff: float,
    validation: dict[str, Any],
    model_source: str = "",
) -> str:
    """The page. `validation` is `Validation.summary()`; `model_source` names the earlier run that `score` used."""
    verdict = "passed" if validation["success"] else "failed"
    return f"<!doctype html><p>Validation {verdict}: {evidence.outliers} outliers in {evidence.rows} rows."
