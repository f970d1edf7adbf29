"""The ways to time a tool on a table."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pyarrow.parquet as pq

from benchmarks.speed import measure, peers, tables
from benchmarks.speed.measure import Failed, Figures
from benchmarks.speed.tables import Exam, Spec, Synthetic, Untouched

HERE = Path(__file__).resolve().parent
BIN = Path(sys.executable).parent
CORES = len(os.sched_getaffinity(0))


@dataclass
class Bench:
    scratch: Path
    scale: float
    runs: int
    fresh: bool
    made: dict[Spec, Path] = field(default_factory=dict)

    def synthetic(self, rows: int, **shape: float) -> Path:
        def scaled(n: float, least: int) -> int:
            return int(max(n * self.scale, min(n, least)))

        counts = {name: scaled(shape[name], 5) for name in ("groups", "files") if name in shape}
        return self._table(replace(Synthetic(scaled(rows, 100), **shape), **counts))

    def exam(self, family: str) -> Path:
        return self._table(Exam(family, self.scale))

    def untouched(self, name: str, rows: int = 0) -> Path:
        return self._table(Untouched(name, int(rows * self.scale)))

    def feed(self, nights: int, rows: int) -> tuple[str, list[str]]:
        """A dated source, and its dates."""
        folder = self.scratch / f"feed-{nights}-{rows}"
        return f"{folder}/{{date}}", tables.write_feed(folder, nights, max(int(rows * self.scale), 100))

    def _table(self, spec: Spec) -> Path:
        if spec not in self.made:
            self.made[spec] = self.scratch / f"table-{len(self.made)}"
            tables.write(spec, self.made[spec])
        return self.made[spec]

    def in_memory(self, table: Path, tool: str, *options: str, **variables: str) -> Figures:
        """One of our tools in in_memory.py."""
        return self._fit(
            table, [sys.executable, HERE / "in_memory.py", table / "table"], tool, *options, **variables
        )

    def peer(self, table: Path, name: str) -> tuple[Figures, bool]:
        def fit() -> Figures:
            program = peers.interpreter(name)
            if name in peers.IN_PYTHON:
                return self._fit(table, [program, HERE / "in_memory.py", table / "table"], name.lower())
            columns = pq.read_table(table / "table").columns
            np.concatenate(columns).tofile(table / "doubles")
            start = [program, HERE / "in_memory.R", table / "doubles"]
            # sparseLTS has threads of its own, which those of BLAS would fight.
            threads = {"OPENBLAS_NUM_THREADS": "1"} if name == "sparseLTS" else {}
            return self._fit(table, start, name, len(columns[0]), CORES, **threads)

        spec = next(spec for spec, folder in self.made.items() if folder == table)
        return peers.remembered(f"{name} {spec} {self.runs}", fit, self.fresh)

    def _fit(self, table: Path, start: list, *tool: object, **variables: str) -> Figures:
        flags = self.scratch / "flags"
        command = [*start, flags, self.runs, measure.ENOUGH_SECONDS, *tool]
        whole, printed = measure.run(command, self._environment() | variables)
        return Figures(
            float(printed.split()[-1]), whole.mebibytes, tables.f1(np.fromfile(flags, bool), table)
        )

    def copy(self, table: Path) -> Figures:
        return self._program([sys.executable, HERE / "copy_parquet.py", table / "table", self.out])

    def command(self, verb: str, table: Path, *options: object, api: str = "") -> Figures:
        """The whole command, start-up included. With no `api` it runs without Prefect."""
        if verb == "compare":
            return self._program([BIN / "prefect-outliers", verb, table / "table", *options])
        how = ["--out", self.out, "--on-failure", "warn", *([] if api else ["--no-prefect"])]
        figures = self._program([BIN / "prefect-outliers", verb, table / "table", *options, *how], api)
        verdicts = pq.read_table(self.out / "flags", columns=["is_outlier"])["is_outlier"]
        return figures._replace(f1=tables.f1(verdicts.fill_null(False).to_numpy(), table))

    def calls(self, *calls: list, runs: int = 0) -> Figures:
        """These command lines in one process, with whatever earlier calls left in the scratch folder."""
        script = "import json, sys; from prefect_outliers.flows.cli import main; "
        script += "sys.exit(max([main(words) for words in json.loads(open(sys.argv[1]).read())]))"
        (self.scratch / "calls").write_text(json.dumps(calls, default=str))
        command = [sys.executable, "-c", script, self.scratch / "calls"]
        return measure.best(lambda: measure.run(command, self._environment())[0], runs or self.runs)

    @property
    def out(self) -> Path:
        return self.scratch / "out"

    def _program(self, command: list, api: str = "") -> Figures:
        def once() -> Figures:
            for leftover in (self.out, self.scratch / "cache"):  # a cache would let a run resume
                shutil.rmtree(leftover, ignore_errors=True)
            return measure.run(command, self._environment(api))[0]

        return measure.best(once, self.runs)

    def _environment(self, api: str = "") -> dict[str, str]:
        """Nothing of the user's Prefect is read or written, and nothing is reported anywhere."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
        return inherited | {
            "PREFECT_HOME": str(self.scratch / "prefect"),
            "XDG_CACHE_HOME": str(self.scratch / "cache"),
            "DO_NOT_TRACK": "1",
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "GX_ANALYTICS_ENABLED": "false",
            **({"PREFECT_API_URL": api} if api else {}),
        }

    @contextmanager
    def server(self) -> Iterator[str]:
        """A Prefect server of our own; yields its API's address."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        api = f"http://127.0.0.1:{port}/api"
        command = [BIN / "prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port), "--no-ui"]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(command, env=self._environment(api), stdout=quiet, stderr=quiet) as server:
            try:
                _wait_for(f"{api}/health", server)
                yield api
            finally:
                server.terminate()


def _wait_for(url: str, server: subprocess.Popen) -> None:
    deadline = time.monotonic() + 180
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), urlopen(url, timeout=5):
            return
        time.sleep(0.5)
    raise Failed("The Prefect server did not start.")
