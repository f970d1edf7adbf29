"""Real processes and small tables for the tests of this folder."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from prefect import get_client
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter, LogFilter

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
PLANTED = [7, 150, 151, 333]
PATIENCE = 120  # seconds; only a failing test waits this long


@dataclass(frozen=True)
class Server:
    address: str
    home: Path  # holds its database
    env: dict[str, str]  # for processes that use it


def sales(n_rows=400, seed=0):
    """price = 3 size - 2 age + noise, but for the PLANTED rows."""
    rng = np.random.default_rng(seed)
    size, age, noise = rng.normal(size=(3, n_rows))
    price = 3 * size - 2 * age + 0.1 * rng.uniform(-1, 1, n_rows)
    price[PLANTED] += 9
    return pa.table({"size": size, "age": age, "noise": noise, "price": price})


def write(path, table):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path)
    return str(path)


def flagged(out):
    return np.flatnonzero(pq.read_table(Path(out, "flags"))["is_outlier"].fill_null(False)).tolist()


def run(program, *args, **how):
    """Run one of the environment's programs to its end."""
    command = [BIN / program, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **how)


@contextmanager
def running(program, *args, log, **how):
    """Keep a program running; afterwards, end it and whatever it started."""
    with log.open("w") as output:
        process = subprocess.Popen(
            [BIN / program, *map(str, args)], stdout=output, stderr=output, start_new_session=True, **how
        )
    try:
        yield process
    except BaseException:
        print(log.read_text())
        raise
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def eventually(look):
    """The first true value of `look()`."""
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.3)
    return found


def run_id(state):
    return state.state_details.flow_run_id


def finished(flow_run_id):
    with get_client(sync_client=True) as client:
        eventually(lambda: client.read_flow_run(flow_run_id).state.is_final())
        return client.read_flow_run(flow_run_id)


def task_states(flow_run_id, last="publish"):
    """Task name -> state name, in order, once the server has recorded the end of task `last`."""
    with get_client(sync_client=True) as client:

        def look():
            tasks = client.read_task_runs(flow_run_filter=FlowRunFilter(id={"any_": [flow_run_id]}))
            ended = {task.name.split("-")[0] for task in tasks if task.state and task.state.is_final()}
            return last in ended and len(ended) == len(tasks) and tasks

        tasks = sorted(eventually(look), key=lambda task: task.start_time)
    return {task.name.split("-")[0]: task.state.name for task in tasks}


def artifacts(flow_run_id):
    """Type -> artifact."""
    with get_client(sync_client=True) as client:
        found = client.read_artifacts(artifact_filter=ArtifactFilter(flow_run_id={"any_": [flow_run_id]}))
    return {artifact.type: artifact for artifact in found}


def logs(flow_run_id):
    """A finished run's whole log."""
    with get_client(sync_client=True) as client:

        def look():
            lines = client.read_logs(LogFilter(flow_run_id={"any_": [flow_run_id]}))
            ended = any(line.task_run_id is None and "Finished in state" in line.message for line in lines)
            return ended and "\n".join(line.message for line in lines)

        return eventually(look)


def runs_into(out):
    """The flow runs whose `out` parameter is this."""
    with get_client(sync_client=True) as client:
        runs = client.read_flow_runs(
            flow_run_filter=FlowRunFilter(state={"type": {"not_any_": ["SCHEDULED"]}})
        )
    return [flow_run for flow_run in runs if flow_run.parameters.get("out") == str(out)]


def markdown_on(page, heading):
    """The artifact's text, links, code, marked-up words and pictures, once it shows `heading`.

    Prefect's UI empties an artifact each time that it draws it again, so all is read at one instant.
    """
    read = """heading => {
        const shown = document.querySelector("[data-testid=markdown-display]");
        const all = (selector) => [...(shown?.querySelectorAll(selector) ?? [])];
        const texts = (selector) => all(selector).map(each => each.textContent);
        return texts("h1, h2, h3, h4").includes(heading) && all("img").every(image => image.complete) && {
            text: shown.textContent,
            links: Object.fromEntries(all("a").map(link => [link.textContent, link.getAttribute("href")])),
            code: texts("code"),
            marked: texts("a, b, i, em, strong"),
            pictures: all("img").map(image => image.naturalWidth > 0),
        };
    }"""
    return page.wait_for_function(read, arg=heading).json_value()


def submit(page):
    for _ in range(5):  # Prefect answers 503 while its SQLite is locked; its own client also asks again
        with page.expect_response("**/create_flow_run") as answer:
            page.get_by_role("button", name="Submit").click()
        if answer.value.status != 503:
            break
    assert answer.value.ok, answer.value.text()
    return answer.value.json()["id"]


def event_of(client, out):
    def look():
        wanted = {"filter": {"event": {"prefix": ["prefect-outliers."]}}}
        events = client.request("POST", "/events/filter", json=wanted).json()["events"]
        return [event for event in events if event["payload"]["out"] == out]

    (event,) = eventually(look)
    return event
