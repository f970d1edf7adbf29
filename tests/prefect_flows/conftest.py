import os
import shutil
import socket
from contextlib import suppress

import httpx
import pytest
from prefect import get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import PREFECT_API_URL, temporary_settings

from prefect_flows.harness import BIN, Server, eventually, running, sales, write


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under xdist, one worker takes every test that needs the server, so only one is started."""
    for item in items:
        if "prefect_server" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("prefect-server"))


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory):
    home = tmp_path_factory.mktemp("server")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    env = os.environ | {"PREFECT_API_URL": f"{address}/api", "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    own = {
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "0.5",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",  # any less is cut to 0, a busy loop
    }
    start = ("server", "start", "--host", "127.0.0.1", "--port", port)
    with running("prefect", *start, env=env | own, log=home / "log") as process:

        def is_up():
            assert process.poll() is None
            with suppress(httpx.TransportError):
                return httpx.get(f"{address}/api/health").is_success

        eventually(is_up)
        yield Server(address, home, env)
        APILogWorker.drain_all()
        EventsWorker.drain_all()


@pytest.fixture
def server(prefect_server):
    """The shared server, which this process uses for the length of the test."""
    with temporary_settings({PREFECT_API_URL: prefect_server.env["PREFECT_API_URL"]}):
        yield prefect_server


@pytest.fixture
def client(server):
    with get_client(sync_client=True) as client:
        yield client


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "sales.parquet", sales())


@pytest.fixture
def out(tmp_path):
    return str(tmp_path / "out")


@pytest.fixture
def page(server):
    """A page of headless Chromium that can reach the test server and nothing else."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )
        page = browser.new_page(base_url=server.address, viewport={"width": 1200, "height": 2000})
        page.set_default_timeout(60_000)
        page.route(lambda url: not url.startswith(f"{server.address}/"), lambda route: route.abort())
        yield page
        browser.close()
