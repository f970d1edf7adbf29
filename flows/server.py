"""Reach the configured Prefect server, or start an embedded one for the length of a run.

Only this module goes beyond Prefect's public API: for its temporary server, and to drain events and logs.
"""

import os
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from uuid import UUID

import httpx
import prefect
from filelock import FileLock
from prefect import get_client, settings
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker

from outlier_core.errors import InputError, OutlierError
from outlier_core.run.cache import cache_home

_START_SECONDS = 120  # the first start also creates the database
_RECORD_SECONDS = 15
_HOW_TO_START = """To start one, run this in another terminal and leave it open:

    prefect server start

Then point this terminal at it, and try again:

    prefect config set PREFECT_API_URL=http://127.0.0.1:4200/api"""
_HOW_TO_LOG_IN = "Set PREFECT_API_AUTH_STRING to its user:password or, for Prefect Cloud, PREFECT_API_KEY."

_is_embedded = ContextVar("is_embedded", default=False)


def is_configured() -> bool:
    return bool(settings.get_current_settings().api.url)


def require_server() -> None:
    if not is_configured():
        raise InputError(f"A schedule needs a Prefect server, and none is configured. {_HOW_TO_START}")
    with get_client(sync_client=True) as client:
        address = client.api_url.copy_with(userinfo=b"")
        if error := client.api_healthcheck():
            raise OutlierError(f"No Prefect server answers at {address} ({error}). {_HOW_TO_START}")
        try:
            client.read_flows(limit=1)  # the health check needs no password
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            advice = _HOW_TO_LOG_IN if status in (401, 403) else "Check PREFECT_API_URL."
            raise OutlierError(
                f"The Prefect server at {address} refused us (HTTP {status}). {advice}"
            ) from None


@contextmanager
def reached(say: Callable[[str], None]) -> Iterator[bool]:
    """Have a server for the block, and tell whether it is the embedded one. Nested blocks share it."""
    if is_configured():
        require_server()
        yield _is_embedded.get()
        return
    say("No Prefect server is configured: starting an embedded one. --no-prefect skips this.")
    with _embedded_server():
        yield True
    home, python = shlex.quote(str(_embedded_home())), shlex.quote(sys.executable)
    say(f"To see the run in Prefect's UI: PREFECT_HOME={home} {python} -m prefect server start")


def _embedded_home() -> Path:
    """Not the user's own: a server migrates its database, which an older Prefect then cannot open.

    For the same reason, each release of Prefect has a folder to itself.
    """
    return cache_home() / f"server-{prefect.__version__}"


@contextmanager
def _embedded_server() -> Iterator[None]:
    """On 127.0.0.1, over the database in `_embedded_home`."""
    from prefect.server.api.server import SubprocessASGIServer

    home = _embedded_home()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"The embedded server cannot keep its database: {error}. Set XDG_CACHE_HOME to a folder."
        ) from None
    os.environ.update(DO_NOT_TRACK="1", PREFECT_SERVER_ANALYTICS_ENABLED="false")
    own: dict[Any, Any] = {
        settings.PREFECT_HOME: home,
        # These two follow the home only where the user's profile does not set them.
        settings.PREFECT_SERVER_DATABASE_CONNECTION_URL: f"sqlite+aiosqlite:///{home / 'prefect.db'}",
        settings.PREFECT_SERVER_MEMO_STORE_PATH: home / "memo_store.toml",
    }
    server = SubprocessASGIServer()
    with FileLock(home / "start.lock"), settings.temporary_settings(own):  # one creates the database
        server.start(timeout=_START_SECONDS)
    with server, settings.temporary_settings({settings.PREFECT_API_URL: server.api_url}):
        token = _is_embedded.set(True)
        try:
            yield
        finally:
            _is_embedded.reset(token)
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
