"""A real `dask scheduler` with two `dask worker` processes on this machine."""

import json
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from distributed import Client
from tables.support import (
    PLANTED,
    assert_same_flags,
    assert_same_values,
    detect,
    flagged,
    make_table,
    read,
    score,
    snapshot,
    with_column,
    write,
)

from outlier_core.errors import InputError
from outlier_core.job import StorageError
from outlier_core.run import cluster as cluster_module
from outlier_core.sources import pieces
from outlier_core.sources.location import Location


class Cluster:
    def __init__(self, folder):
        self._folder, self.processes = folder, []
        file = folder / "scheduler.json"
        self._start("scheduler", "--port", "0", "--scheduler-file", file, "--no-show")
        for _ in range(2):
            self._start("worker", "--scheduler-file", file, "--nthreads", "1", "--no-nanny")

    def _start(self, *arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *local]
        with (self._folder / f"{len(self.processes)}.log").open("w") as log:
            self.processes.append(subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log))

    def connect(self):
        self.client = Client(scheduler_file=str(self._folder / "scheduler.json"), set_as_default=False)
        self.client.wait_for_workers(2, timeout=120)
        self.address = self.client.scheduler.address


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    started = Cluster(tmp_path_factory.mktemp("dask"))
    try:
        started.connect()
        with started.client:
            yield started
    finally:
        for process in started.processes:
            process.kill()
            process.wait()


@pytest.fixture
def tree(tmp_path, monkeypatch):
    """More rows than the sample takes, in a dozen pieces."""
    monkeypatch.setattr(pieces, "PIECE_ROWS", 2500)
    table = make_table(30_000)
    for day in range(3):
        write(table.slice(day * 10_000, 10_000), tmp_path / f"in/day={day}/0.parquet", row_group_size=2500)
    return tmp_path / "in"


def assert_same_output(ours, theirs):
    assert snapshot(ours).keys() == snapshot(theirs).keys()
    for name in ("flags", "cells", "clean", "quarantine"):
        assert_same_values(read(ours / name), read(theirs / name))
    summaries = [json.loads((run / "summary.json").read_text()) for run in (ours, theirs)]
    for key in ("outliers", "cutoff", "worst_rows", "histogram"):
        assert summaries[0][key] == summaries[1][key]


def test_the_workers_do_the_reading_and_the_output_is_a_local_runs(cluster, tree, tmp_path, out, monkeypatch):
    detect(tree, tmp_path / "local", split=True, features=("size", "count", "kind"))
    score(tree, tmp_path / "local", tmp_path / "scored locally", split=True)
    monkeypatch.delattr(pieces.Piece, "batches")  # in this process only
    detect(tree, out, split=True, features=("size", "count", "kind"), dask=cluster.address)
    assert_same_output(out, tmp_path / "local")
    score(tree, out, tmp_path / "scored", split=True, dask=cluster.address)
    assert_same_output(tmp_path / "scored", tmp_path / "scored locally")


def test_every_column_is_checked_on_the_workers(cluster, tree, tmp_path, out, monkeypatch):
    detect(tree, tmp_path / "local", target=(), split=True)
    monkeypatch.delattr(pieces.Piece, "batches")
    detect(tree, out, target=(), split=True, dask=cluster.address)
    assert_same_output(out, tmp_path / "local")
    assert set(PLANTED) <= set(read(out / "cells")["position"].to_pylist())


def test_groups_are_fitted_on_the_workers(cluster, tmp_path, out, monkeypatch):
    table = make_table(3000)
    store = np.arange(3000) % 10
    table = with_column(table, "y", table["y"].to_numpy() + store * table["size"].to_numpy())
    source = write(with_column(table, "store", store), tmp_path / "in.parquet")
    sent, spread = [], cluster_module.Cluster.spread
    monkeypatch.setattr(
        cluster_module.Cluster,
        "spread",
        lambda self, f, items: spread(self, f, [sent.append(i) or i for i in items]),
    )
    detect(source, tmp_path / "local", group_by=("store",))
    detect(source, out, group_by=("store",), dask=cluster.address)
    assert sent
    assert_same_flags(read(out / "flags"), read(tmp_path / "local" / "flags"))
    assert flagged(read(out / "flags"))


def test_bad_data_on_a_worker_is_still_bad_data(cluster, tree, refused):
    part = tree / "day=1" / "0.parquet"
    part.write_bytes(b"PAR1" + b"\xff" * 200 + part.read_bytes()[204:])
    refused(tree, part, "damaged", dask=cluster.address)


@pytest.mark.parametrize("library", ["prefect-outliers", "xgboost"])
@pytest.mark.parametrize("joined", ["before", "later"])
def test_workers_with_another_version_are_refused(library, joined, cluster, source, refused, monkeypatch):
    ours = cluster_module._versions() | {library: "99"}
    monkeypatch.setattr(cluster_module, "_versions", lambda: ours)
    if joined == "later":
        monkeypatch.setattr(cluster_module.Cluster, "check", lambda *shared: None)
    refused(source, f"has {library}", "this is 99", dask=cluster.address)


def test_a_path_that_a_worker_cannot_see_is_refused(cluster, tmp_path):
    workers = cluster_module.Cluster(cluster.address)
    with closing(workers), pytest.raises(InputError, match=r"cannot see .*unshared"):
        workers.check(Location.parse(tmp_path / "unshared"))


def test_no_scheduler_at_the_address(source, refused, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        refused(source, address, error=InputError, dask=address)


def test_a_worker_killed_in_the_middle_of_a_file(cluster, tree, tmp_path, out):
    """Leaves one worker."""
    victim, stalled = cluster.processes[1], tmp_path / "stalled"

    def stall_after_writing(pid=victim.pid):
        import os
        import time

        from outlier_core.run.outputs.parts import PartWriter

        if os.getpid() == pid:
            PartWriter.write = lambda *a, write=PartWriter.write: (
                write(*a),
                stalled.touch(),
                time.sleep(600),
            )

    detect(tree, tmp_path / "local", split=True)
    cluster.client.run(stall_after_writing)
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(detect, tree, out, split=True, dask=cluster.address)
        while not (stalled.exists() or run.done()):
            time.sleep(0.02)
        victim.kill()
        run.result()
    assert stalled.exists()
    assert_same_output(out, tmp_path / "local")


def test_a_scheduler_that_stops(cluster, source, refused):
    """Last in this module, as it leaves no cluster."""
    victim = cluster.processes[0].pid

    def stop_scheduler_on_writing():
        import os
        import time

        from outlier_core.run.outputs.parts import PartWriter

        PartWriter.write = lambda *arguments: (os.kill(victim, 9), time.sleep(600))

    cluster.client.run(stop_scheduler_on_writing)
    cluster.client.close()
    refused(source, cluster.address, error=StorageError, dask=cluster.address)
