"""What a run shows in the Prefect UI."""

import re
from functools import cache
from uuid import UUID

from prefect import get_client, runtime
from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.client.schemas.filters import ArtifactFilter, ArtifactFilterFlowRunId

from outlier_core.job import Notes
from prefect_outliers.tasks import naming
from prefect_outliers.tasks.verdict import reason_in_words, verdict_markdown
from prefect_outliers.tasks.wording import headline

PREFIX = "outliers"  # of each key, and of the description of a progress bar, which has none


def publish_artifacts(summary: Notes, base_url: str = "") -> None:
    """Keyed by the table and its targets, so that the Artifacts page keeps each one's history."""
    key = f"{PREFIX}-{naming.key(summary)}"
    worst = [
        row | {"score": float(f"{row['score']:.4g}"), "reason": reason_in_words(row["reason"])}
        for row in summary["worst_rows"]
    ]
    if worst:
        about = "The worst rows by position, counting from 1. Their values are in report.html."
        create_table_artifact(worst, key=f"{key}-worst-rows", description=about)
    markdown = verdict_markdown(summary, base_url)
    create_markdown_artifact(markdown, key=f"{key}-verdict", description=headline(summary))


def clear_earlier_attempts() -> None:
    """A retry is the same flow run, and would show its failed attempts' artifacts beside its own."""
    if not runtime.flow_run.id:
        return
    with get_client(sync_client=True) as client:  # the run's own context misses a retry in this process
        flow_run = client.read_flow_run(UUID(runtime.flow_run.id))
    if flow_run.run_count > 1:
        _clear(flow_run.id, flow_run.run_count)


@cache  # once in each attempt, which may check several tables
def _clear(flow_run_id: UUID, attempt: int) -> None:
    this_run = ArtifactFilter(flow_run_id=ArtifactFilterFlowRunId(any_=[flow_run_id]))
    with get_client(sync_client=True) as client:
        for artifact in client.read_artifacts(artifact_filter=this_run):
            if _is_ours(artifact.key or artifact.description or ""):
                client.delete_artifact(artifact.id)


def _is_ours(name: str) -> bool:
    return bool(re.fullmatch(rf"{PREFIX}(-.*[0-9a-f]{{8}}-(verdict|worst-rows)|: \w+)", name))
