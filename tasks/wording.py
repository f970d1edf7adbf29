"""A run's summary in words, for the terminal and for Prefect. No cell values pass through here."""

import re

from outlier_core.columns.words import counted, percent
from outlier_core.job import Notes

WAITING = "Another run is writing this output. Waiting for it to finish."

_VERDICTS = {"passed": "Passed", "warned": "Validation failed (warning only)", "failed": "Validation failed"}


def headline(summary: Notes) -> str:
    outliers, scored, unscored = summary["outliers"], summary["scored"], summary["unscored"]
    return (
        f"{_VERDICTS[summary['verdict']]}: {counted(outliers, 'outlier')} "
        f"in {counted(scored, 'scored row')} ({percent(outliers, scored)})"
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


def review_outcome(review: Notes) -> str:
    """For what `accept` returns."""
    if not review["id"]:
        return f"There is nothing new to accept in {review['out']}."
    rerun = f"Run that night again to bring {review['out']} up to date."
    if review["undoes"]:
        return f"Withdrew the review {review['undoes']}. {rerun}"
    counts = {"incident": len(review["incidents"]), "row": review["rows"]}
    what = " and ".join(counted(n, noun) for noun, n in counts.items() if n)
    return " ".join(
        [
            f"Accepted {what}, as the review {review['id']}.",
            *(f"{each}." for each in review["incidents"]),
            rerun,
        ]
    )
