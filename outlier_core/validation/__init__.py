"""Validate a run with Great Expectations. Importing this package imports nothing heavy."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from outlier_core.validation import default
from outlier_core.validation.checks import Checks, Counts, OnFailure, Outcome, Validation, WhichRows

if TYPE_CHECKING:
    import pyarrow as pa

__all__ = [
    "Checks",
    "Counts",
    "OnFailure",
    "Outcome",
    "Validation",
    "WhichRows",
    "preflight",
    "validate",
    "warm_up",
]


def warm_up() -> None:
    """Start loading Great Expectations beside the job, and return at once. Call it as early as possible."""
    default.start_worker()


def preflight(checks: Checks, n_rows: int) -> None:
    """Before any work, refuse a project, suite or checkpoint of the user's that could not be run."""
    if checks.gx_project:
        from outlier_core.validation import project

        project.preflight(checks, n_rows)


def validate(checks: Checks, counts: Counts, flags: Iterable[pa.Table] = ()) -> Validation:
    """Run the default suite, then the user's. Failed checks are returned, not raised.

    `flags` yields the written flags/ table piece by piece. Only a user's suite reads it: pass a generator.
    """
    outcomes, result = default.run(checks, counts)
    results, data_docs = [result], ""
    if checks.gx_project:
        from outlier_core.validation import project

        own_outcomes, own_results, data_docs = project.run(checks, flags)
        outcomes += own_outcomes
        results += own_results
    success = all(outcome.status == "passed" for outcome in outcomes)
    return Validation(tuple(outcomes), data_docs, {"success": success, "results": results})
