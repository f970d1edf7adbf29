"""No cell value reaches Prefect's database or its result storage."""

import base64
import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pyarrow as pa
from prefect import flow
from prefect.events import emit_event
from prefect.settings import PREFECT_LOCAL_STORAGE_PATH, temporary_settings
from tblib import pickling_support

from outlier_core.models import pipeline
from prefect_flows.harness import PLANTED, eventually, logs, run_id, sales, task_states, write
from prefect_outliers import tasks
from prefect_outliers.flows import detect_outliers, score_outliers
from prefect_outliers.tasks.failures import Fault

WORD, NUMBER = "Zebediah", 918273645


def marked():
    table = sales()
    price = table["price"].to_numpy().copy()
    price[PLANTED] = NUMBER
    shop = np.where(np.arange(400) % 2, WORD, f"{WORD} & sons")
    return table.set_column(3, "price", pa.array(price)).append_column("shop", pa.array(shop))


def dump(server):
    with closing(sqlite3.connect(server.home / "prefect.db", timeout=60)) as database:
        return "\n".join(database.iterdump())


@flow(persist_result=True)
def training():
    frame = marked().to_pandas()
    state = tasks.screen_candidates(frame, "price")
    tasks.flag_rows(tasks.refit_on_normal(tasks.fit_penalized(tasks.repeat_ensemble(state))), frame)
    tasks.drop_outliers(frame, "price")
    tasks.repair_outliers(frame)


def test_a_marker_value_appears_nowhere_in_prefect(server, tmp_path, out, monkeypatch):
    source = write(tmp_path / "marked.parquet", marked())
    storage = tmp_path / "results"
    pickling_support.install()  # as importing Dask does: an error is then pickled with its context

    def quoting(state):
        raise ValueError(f"could not convert {WORD!r}")

    with temporary_settings({PREFECT_LOCAL_STORAGE_PATH: storage}):
        states = [
            detect_outliers(source, out=f"{out}-all", key="shop", repair=True, return_state=True),
            detect_outliers(source, "price", out, group_by=["shop"], split=True, return_state=True),
            score_outliers(source, out, f"{out}-scored", max_outlier_rate=0, return_state=True),
            detect_outliers(source, "shop", f"{out}-text", key=["price"], return_state=True),
            training(return_state=True),
        ]
        monkeypatch.setattr(pipeline, "_fit", quoting)
        states += [
            detect_outliers(source, "price", f"{out}-fault", return_state=True),
            training(return_state=True),
        ]

    assert [state.is_completed() for state in states] == [True, True, False, True, True, False, False]
    assert WORD in (tmp_path / "out" / "report.html").read_text()
    for state in states:
        logs(run_id(state))
    task_states(run_id(states[-1]), last="refit_on_normal")
    emit_event("privacy-test.done", {"prefect.resource.id": "privacy-test"})
    stored = eventually(lambda: "privacy-test.done" in (text := dump(server)) and text)
    assert "marked.parquet" in stored
    for marker in (WORD, str(NUMBER), f"{NUMBER:,}", "9.18273"):
        assert marker not in stored
    # Only each flow's own error or None is persisted, never a table or a fitting.
    persisted = [base64.b64decode(path.read_bytes()) for path in storage.iterdir()]
    assert {type(pickle.loads(content)) for content in persisted} == {type(None), Fault}
    assert not any(WORD.encode() in content for content in persisted)
