"""The event that each finished run emits, for automations."""

from prefect.events import emit_event

from outlier_core.job import Notes
from prefect_outliers.tasks import naming
from prefect_outliers.tasks.wording import headline

_COPIED = ("source", "out", "rows", "scored", "unscored", "outliers", "outlier_rate", "reasons")


def emit_counts(summary: Notes, base_url: str = "") -> None:
    """Emit prefect-outliers.run.passed, .warned or .failed."""
    failures = summary["validation"]["failures"]
    emit_event(
        event=f"prefect-outliers.run.{summary['verdict']}",
        resource={
            "prefect.resource.id": f"prefect-outliers.table.{naming.key(summary)}",
            "prefect.resource.name": naming.title(summary),
            "prefect-outliers.table": naming.table_of(summary),
            "prefect-outliers.target": ",".join(naming.targets_of(summary)),
            "prefect-outliers.command": summary["command"],
        },
        payload={
            **{name: summary[name] for name in _COPIED},
            "failures": failures,
            "incidents": summary.get("incidents", []),
            "cause": " ".join(failures) or headline(summary),
            "report": naming.report_link(summary["out"], base_url) or f"{summary['out']}/report.html",
        },
    )
