"""The event that each finished run emits, for automations."""

from prefect.events import emit_event

from outlier_core.job import Notes

_PAYLOAD = ("source", "out", "rows", "scored", "unscored", "outliers", "outlier_rate", "reasons")


def emit_counts(summary: Notes) -> None:
    """Emit prefect-outliers.run.passed, .warned or .failed."""
    target = summary["model"]["target"]
    emit_event(
        event=f"prefect-outliers.run.{summary['verdict']}",
        resource={
            "prefect.resource.id": f"prefect-outliers.target.{target}",
            "prefect.resource.name": target,
            "prefect-outliers.command": summary["command"],
        },
        payload={name: summary[name] for name in _PAYLOAD} | {"failures": summary["validation"]["failures"]},
    )
