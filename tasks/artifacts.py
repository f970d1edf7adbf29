"""What a run shows in the Prefect UI."""

import json
import re
from functools import cache
from urllib.parse import quote, urlencode
from uuid import UUID

from prefect import get_client, runtime
from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.client.schemas.filters import ArtifactFilter, ArtifactFilterFlowRunId, FlowFilter, FlowFilterName
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings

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
    markdown = verdict_markdown(summary, base_url, _accept_form(summary))
    create_markdown_artifact(markdown, key=f"{key}-verdict", description=headline(summary))


def _accept_form(summary: Notes) -> str:
    """The form of the accept_findings deployment beside this run's own, with `out` filled in."""
    ui = get_current_settings().ui_url
    if summary["verdict"] == "passed" or not (ui and runtime.deployment.id):
        return ""
    with get_client(sync_client=True) as client:
        try:
            own = client.read_deployment(UUID(runtime.deployment.id))
        except ObjectNotFound:  # deleted since the run began
            return ""
        every = client.read_deployments(flow_filter=FlowFilter(name=FlowFilterName(any_=["accept-findings"])))
    # Served ones have no pool, and only the one of the same name is known to see this output.
    beside = [each for each in every if each.work_pool_name == own.work_pool_name]
    deployment = next((each for each in beside if own.work_pool_name or each.name == own.name), None)
    if deployment is None:
        return ""
    query = urlencode({"parameters": json.dumps({"out": summary["out"]})}, quote_via=quote)
    return f"{ui.rstrip('/')}/deployments/deployment/{deployment.id}/run?{query}"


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
