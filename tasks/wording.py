"""A run's summary in words, for the terminal and for Prefect. No cell values pass through here."""

import re

from outlier_core.columns.words import percent
from outlier_core.job import Notes

_VERDICTS = {"passed": "Passed", "warned": "Validation failed (warning only)", "failed": "Validation failed"}


def headline(summary: Notes) -> str:
    outliers, scored, unscored = summary["outliers"], summary["scored"], summary["unscored"]
    return (
        f"{_VERDICTS[summary['verdict']]}: {outliers:,} {'outlier' if outliers == 1 else 'outliers'} "
        f"in {scored:,} scored rows ({percent(outliers, scored)})"
        + (f"; {unscored:,} could not be scored." if unscored else ".")
    )


def choices(model: Notes) -> str:
    """Such as "method auto, learner trees, transform log"."""
    return ", ".join(
        f"{name} {model[name]}" for name in ("method", "learner", "transform") if model.get(name)
    )


def slug(text: str) -> str:
    """As Prefect wants keys and block names."""
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))
