"""Validate a run with Great Expectations. Importing this package imports nothing heavy."""

from __future__ import annotations

import logging
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from outlier_core.validation import default
from outlier_core.validation.checks import Checks, Counts, OnFailure, Outcome, Subject, Validation, WhichRows
from outlier_core.validation.suite import Check, default_checks, incident_checks

if TYPE_CHECKING:
    import pyarrow as pa

__all__ = [
    "Check",
    "Checks",
    "Counts",
    "OnFailure",
    "Outcome",
    "Subject",
    "Validation",
    "WhichRows",
    "default_checks",
    "incident_checks",
    "preflight",
    "validate",
    "warm_up",
]

_turn = threading.Lock()  # Great Expectations keeps its current project in a global


def warm_up() -> None:
    """Start loading Great Expectations beside the job, and return at once. Call it as early as possible."""
    default.start_worker()


def preflight(checks: Checks, n_rows: int) -> None:
    """Before any work, refuse a project, suite or checkpoint of the user's that could not be run."""
    if checks.gx_project:
        with _turn, _quiet():
            from outlier_core.validation import project

            project.preflight(checks, n_rows)


def validate(
    checks: Checks,
    counts: Counts,
    flags: Iterable[pa.Table] = (),
    found: Iterable[Check] = (),
    subject: Subject = Subject(),  # noqa: B008 (immutable)
) -> Validation:
    """Run the default suite, then the user's. Failed checks are returned, not raised.

    `flags` yields the written flags/ table piece by piece, in the input's order. Only a user's suite reads
    it: pass a generator. `found` is as for `default_checks`.
    """
    outcomes, result = default.run(default_checks(checks, counts, found))
    results, data_docs = [result], ""
    if checks.gx_project:
        with _turn, _quiet():
            from outlier_core.validation import project

            own_outcomes, own_results, data_docs = project.run(checks, flags, subject)
        outcomes += own_outcomes
        results += own_results
    success = all(outcome.status == "passed" for outcome in outcomes)
    return Validation(tuple(outcomes), data_docs, {"success": success, "results": results})


@contextmanager
def _quiet() -> Iterator[None]:
    """Great Expectations logs tracebacks, which can quote cells, and on import takes over `warnings`."""
    logger = logging.getLogger("great_expectations")
    before, show = (logger.handlers, logger.propagate), warnings.showwarning
    logger.handlers, logger.propagate = [logging.NullHandler()], False  # its modules set their own levels
    with warnings.catch_warnings(action="ignore"):
        try:
            yield
        finally:
            logger.handlers, logger.propagate = before
            if warnings.showwarning is not show:
                logging.captureWarnings(False)
