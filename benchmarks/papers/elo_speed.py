"""One round of ELO beside the author's dcekit: the same sub-models, components and folds, on one thread."""

import json
import os
import platform
import subprocess
import tempfile
import time
import timeit
import venv
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks.pages import ROOT, markdown, publish
from benchmarks.papers.tables import arguments, kaneko_tables
from outlier_core import OutlierDetector
from outlier_core.models.pipeline import fit_table
from outlier_core.papers import elo
from outlier_core.papers.problem import plain_problem
from outlier_core.settings import Settings

SUBMODELS, MAX_COMPONENTS = 100, 30
PEER = "dcekit==2.18.2"
# dcekit exits if a column is constant in any sample. One with k other values is, with chance e^-k.
LEAST_OTHER_VALUES = 20


def peer_python() -> Path:
    home = ROOT / "benchmarks" / ".peers" / "dcekit"
    python = home / "bin" / "python"
    if not python.exists():
        venv.create(home, with_pip=True)
    subprocess.run(
        [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", PEER], check=True
    )
    return python


def their_round(python: Path, X: np.ndarray, y: np.ndarray, components: int) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder) / "job.npz"
        np.savez(job, X=X, y=y, components=components, submodels=SUBMODELS)
        command = [python, Path(__file__).with_name("dcekit_round.py"), job]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        return json.loads(subprocess.check_output(command, env=one_thread))


def cpu_seconds(work: Callable[[], object]) -> float:
    with threadpool_limits(1):
        return median(timeit.repeat(work, timer=time.process_time, number=1, repeat=7))


def our_round(X: np.ndarray, y: np.ndarray, components: int) -> dict:
    """The round alone, from matrix to flags as dcekit's is, and a whole `fit` that stops after one."""
    sizes = {"method": "elo", "n_submodels": SUBMODELS, "max_components": components, "max_rounds": 1}
    settings, detector = Settings("y", **sizes), OutlierDetector(**sizes)
    problem = plain_problem(
        fit_table(pa.table({"y": y, **{f"x{j}": x for j, x in enumerate(X.T)}}), settings)
    )
    assert problem.X.shape == X.shape
    return {
        "seconds": cpu_seconds(lambda: elo.one_round(problem, np.zeros(len(y), bool), settings)),
        "whole": cpu_seconds(lambda: detector.fit(X, y)),
        "flagged": np.flatnonzero(detector.outlier_mask_).tolist(),
    }


def processor() -> str:
    blas = next(library for library in threadpool_info() if library["user_api"] == "blas")
    return f"{platform.machine()} with {blas['internal_api']} ({blas.get('architecture', 'its own')} kernels)"


def main() -> None:
    options, python, rows = arguments(__doc__).parse_args(), peer_python(), []
    for name, (features, target) in kaneko_tables(options.data).items():
        others = len(features) - features.apply(lambda column: column.value_counts().max())
        X, y = features.loc[:, others >= LEAST_OTHER_VALUES].to_numpy(float), target.to_numpy()
        components = min(MAX_COMPONENTS, X.shape[1])
        theirs, ours = their_round(python, X, y, components), our_round(X, y, components)
        flagged = set(theirs["flagged"]), set(ours["flagged"])
        rows.append(
            [
                f"{name}, {len(y):,} x {X.shape[1]}",
                components,
                f"{theirs['seconds']:.2f} s",
                *(
                    f"{1000 * ours[key]:.1f} ms, **{theirs['seconds'] / ours[key]:.0f}x**"
                    for key in ("seconds", "whole")
                ),
                f"{len(flagged[0])} / {len(flagged[1])} / {len(flagged[0] & flagged[1])}",
            ]
        )
    header = [
        "table",
        "components",
        "dcekit",
        "`elo`",
        "with the whole `fit`",
        "flagged: dcekit / `elo` / both",
    ]
    caption = f"CPU time on one thread; {PEER}, Python {platform.python_version()}, {processor()}.\n\n"
    publish("paper-results", "speed", caption + markdown(header, rows), options.write)


if __name__ == "__main__":
    main()
