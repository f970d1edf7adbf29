"""A run killed with SIGKILL leaves the earlier output whole, and its rerun resumes."""

import signal
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from outlier_core import OutlierDetector
from outlier_core.settings import STAGES
from prefect_flows.harness import run, run_id, sales, task_states, write
from prefect_outliers.flows import detect_outliers

pytestmark = pytest.mark.usefixtures("no_charts")

# The real command, which dies with a stage's work done but not kept, or just after rows reach a Parquet file.
DOOMED = """
import os, signal, sys
import pyarrow.parquet as pq
from outlier_core.models import pipeline
from prefect_outliers.flows.cli import main

def then_die(function, when):
    def doomed(*args, **kwargs):
        result = function(*args, **kwargs)
        if when(*args):
            os.kill(os.getpid(), signal.SIGKILL)
        return result
    return doomed

step, *arguments = sys.argv[1:]
pipeline.run_stage = then_die(pipeline.run_stage, lambda name, *_: name == step)
pq.ParquetWriter.write_table = then_die(pq.ParquetWriter.write_table, lambda *_: step == "write")
main(arguments)
"""


def visible_files(out):
    files = {path.relative_to(out): path for path in Path(out).rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in files.items() if not name.parts[0].startswith(".")}


@pytest.mark.parametrize("step", [*STAGES, "write"])
def test_a_kill_loses_nothing(server, source, out, tmp_path, step):
    detect_outliers(source, "price", out)
    earlier = visible_files(out)
    table = sales(500, seed=1)
    tonight = write(tmp_path / "tonight.parquet", table)

    killed = run(
        "python", "-c", DOOMED, step, "detect", tonight, "--target=price", f"--out={out}", env=server.env
    )

    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert visible_files(out) == earlier

    rerun = detect_outliers(tonight, "price", out, return_state=True)

    done = [*STAGES, "write"].index(step)
    states = task_states(run_id(rerun))
    assert [states[name] for name in STAGES] == ["Cached"] * done + ["Completed"] * (4 - done)
    undisturbed = OutlierDetector().fit(table.drop_columns("price"), table["price"]).outlier_scores_
    assert pq.read_table(Path(out, "flags"))["outlier_score"].to_pylist() == undisturbed.tolist()
