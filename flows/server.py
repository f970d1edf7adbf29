"""Reach the configured Prefect server, or start an embedded one for the length of a run.

Only this module goes beyond Prefect's public API: for its temporary server, and to drain events and logs.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from outlier_core.errors import InputError, OutlierError

_START_SECONDS = 120  # the first start also creates the database
_RECORD_SECONDS = 15
_HOW_TO_START = """To start one, run this in another terminal and leave it open:

    prefect server start

Then point this terminal at it, and try again:

    prefect config set PREFECT_API_URL=http://127.0.0.1:4200/api"""


def is_configured() -> bool:
    return bool(get_current_settings().api.url)


def require_server() -> None:
    if not is_configured():
        raise InputError(f"A schedule needs a Prefect server, and none is configured. {_HOW_TO_START}")
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            address = client.api_url.copy_with(userinfo=b"")
            raise OutlierError(f"No Prefect server answers at {address} ({error}). {_HOW_TO_START}")


@contextmanager
def embedded_server() -> Iterator[None]:
    """On 127.0.0.1, over the database in PREFECT_HOME: `prefect server start` shows the run later."""
    os.environ.update(DO_NOT_TRACK="1", PREFECT_SERVER_ANALYTICS_ENABLED="false")
    from prefect.server.api.server import SubprocessASGIServer

    server = SubprocessASGIServer()
    server.start(timeout=_START_SECONDS)
    with server, temporary_settings({PREFECT_API_URL: server.api_url}):
        try:
            yield
        finally:
            APILogWorker.drain_all()
            EventsWorker.drain_all()


def await_history(flow_run_id: UUID, n_tasks: int) -> None:
    """Task runs reach the database as batched events, and a server that stops first loses them."""
    this_run = FlowRunFilter(id=FlowRunFilterId(any_=[flow_run_id]))
    deadline = time.monotonic() + _RECORD_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            runs = client.read_task_runs(flow_run_filter=this_run)
            if sum(bool(run.state and run.state.is_final()) for run in runs) >= n_tasks:
                return
            time.sleep(0.1)
