"""Say what an Expectation found without quoting it: its arguments, result and errors can hold cells."""

from collections.abc import Container
from typing import Any

from outlier_core.validation.checks import Outcome

_COLUMN_ARGUMENTS = ("column", "column_A", "column_B")


def outcome_of(result: Any, suite: str, available: Container[str]) -> Outcome:
    """`result` is an ExpectationValidationResult; `available` holds the names of the columns it was given."""
    arguments = result.expectation_config.kwargs
    columns = columns_of(result)
    on = f" on {', '.join(map(repr, columns))}" if columns else ""
    subject = f"In suite {suite!r}, {result.expectation_config.type}{on}"

    if _raised(result.exception_info or {}):
        missing = [name for name in [*columns, *arguments.get("given", [])] if name not in available]
        why = f"the rows have no column {missing[0]!r}" if missing else "its error is in validation.json"
        return Outcome(suite, "broken", f"{subject} could not run: {why}.")
    if result.success:
        return Outcome(suite, "passed", f"{subject} passed.")
    unexpected, among = result.result.get("unexpected_count"), result.result.get("element_count")
    extent = f" on {unexpected:,} of {among:,} rows" if unexpected and among else ""
    return Outcome(suite, "failed", f"{subject} failed{extent}.")


def columns_of(result: Any) -> list[str]:
    arguments = result.expectation_config.kwargs
    single = [arguments[name] for name in _COLUMN_ARGUMENTS if name in arguments]
    return [*single, *(arguments.get("column_list") or [])]


def _raised(info: dict[str, Any]) -> bool:
    """It describes one exception, or maps each metric that raised to such a description."""
    if "raised_exception" in info:
        return bool(info["raised_exception"])
    return any(each["raised_exception"] for each in info.values())
