"""A worker gives each run a working directory of its own, and deletes it afterwards."""

import re
from pathlib import Path
from uuid import UUID

from prefect import get_client, runtime
from prefect.context import FlowRunContext

from outlier_core.errors import InputError

# As Prefect names the folders of a process worker's runs, and of code that a runner has fetched.
_TEMPORARY = re.compile(r"tmp\w{8}prefect|runner_storage")


def refuse_passing_output(out: str) -> None:
    """Refuse a relative path that would be lost with the run's working directory."""
    if "://" in out or Path(out).expanduser().is_absolute():
        return
    if any(map(_TEMPORARY.fullmatch, Path.cwd().parts)) or _pool_type() not in ("", "process"):
        raise InputError(
            f"out is the relative path {out!r}, and this run's working directory is deleted when it ends. "
            "Give an absolute path or a URL, or set working_dir on a process work pool."
        )


def _pool_type() -> str:
    """Of the work pool that started this flow run or its parents; empty if none did."""
    if not FlowRunContext.get():
        return ""
    with get_client(sync_client=True) as client:
        name = client.read_flow_run(UUID(runtime.flow_run.root_flow_run_id)).work_pool_name
        return client.read_work_pool(name).type if name else ""
