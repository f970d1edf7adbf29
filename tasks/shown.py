"""The one way by which levels and keys can reach Prefect: the option show_values."""

from outlier_core.columns.text import as_text
from outlier_core.job import Notes, Result


def shown_summary(result: Result, show_values: bool) -> Notes:
    """The summary, as the artifacts and the event tell it. Each cause gains a sentence."""
    summary = result.summary
    if not show_values:
        return summary | {
            "causes": [cause | {"message": _without_levels(cause)} for cause in summary["causes"]]
        }
    incidents = result.comparison.incidents if result.comparison else ()
    told = {f"Incident {number}": one.message for number, one in enumerate(incidents, 1)}
    failures = [
        f"{label}: {told[label]}." if (label := failure.partition(":")[0]) in told else failure
        for failure in summary["validation"]["failures"]
    ]
    causes, worst = result.evidence.causes.causes, summary["worst_rows"]
    keys = [as_text(column[: len(worst)]).to_pylist() for column in result.evidence.listing.keys.values()]
    if keys:
        joined = [" | ".join(part or "" for part in parts) for parts in zip(*keys, strict=True)]
        worst = [{"key": key, **row} for key, row in zip(joined, worst, strict=True)]
    return summary | {
        "validation": summary["validation"] | {"failures": failures},
        "incidents": _with_messages(summary.get("incidents", []), list(told.values())),
        "causes": _with_messages(summary["causes"], [cause.message for cause in causes]),
        "worst_rows": worst,
    }


def _with_messages(entries: list[Notes], messages: list[str]) -> list[Notes]:
    return [entry | {"message": message} for entry, message in zip(entries, messages, strict=True)]


def _without_levels(cause: Notes) -> str:
    what = f"{cause['column']} does not fit" if cause["column"] else "several columns do not fit"
    if cause["factor"]:
        what = f"{cause['column']} is {cause['factor']:g} times what is expected"
    by = " and ".join(dict.fromkeys(each["column"] or each["kind"] for each in cause["conditions"]))
    return f"{what} in {cause['rows']:,} of {cause['segment_rows']:,} rows, chosen by {by}"
