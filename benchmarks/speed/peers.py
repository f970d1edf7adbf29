"""The peers' own environments, made on first use, and their remembered results."""

import json
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.speed.measure import Failed, Figures

HOME = Path(__file__).resolve().parents[1] / ".peers"
RESULTS = HOME / "speed-results.json"
IN_PYTHON = {
    "cleanlab": "cleanlab>=2.9,<3",
    "OutlierTree": "outliertree>=1.10",
    "Evidently": "evidently>=0.7",
}
FIRST_RELEASE = "08a9032"
ROBUSTHD = "r-robusthd"


def interpreter(peer: str) -> Path:
    """The Python or Rscript that has `peer`."""
    if peer in IN_PYTHON:
        home = HOME / peer.lower()
        pip = [home / "bin" / "pip", "install", "--quiet", IN_PYTHON[peer], "pyarrow", "pandas<3"]
        return _set_up(home, [sys.executable, "-m", "venv", home], pip) / "python"
    if peer == "sparseLTS":
        home = HOME / "robusthd"
        micromamba = _program("micromamba", "it installs robustHD from conda-forge")
        return (
            _set_up(home, [micromamba, "create", "-qy", "-p", home, "-c", "conda-forge", ROBUSTHD])
            / "Rscript"
        )
    return _program("Rscript", "install R with robustbase (Debian: r-cran-robustbase)")


def first_release() -> Path:
    """A checkout of it, to put on PYTHONPATH."""
    home, git = HOME / "first-release", _program("git", "it checks out the first release")
    clone = [git, "clone", "--quiet", "--no-checkout", HOME.parents[1], home]
    return _set_up(home, clone, [git, "-C", home, "checkout", "--quiet", FIRST_RELEASE]).parent


def _program(name: str, hint: str) -> Path:
    found = shutil.which(name)
    if not found:
        raise Failed(f"{name} is not on the PATH: {hint}.")
    return Path(found)


def _set_up(home: Path, *commands: list) -> Path:
    ready = home / "ready"
    if not ready.exists():
        print(f"Setting up {home}", file=sys.stderr)
        for command in commands:
            if subprocess.run(command, stdout=sys.stderr).returncode:
                raise Failed(f"{home} could not be set up.")
        ready.touch()
    return home / "bin"


def remembered(what: str, measure: Callable[[], Figures], fresh: bool) -> tuple[Figures, bool]:
    """A peer's figures, and whether they come from an earlier run on this machine and as many cores."""
    key = f"{platform.node()} {len(os.sched_getaffinity(0))} {what}"
    known = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    if key in known and not fresh:
        return Figures(*known[key]), True
    figures = measure()
    HOME.mkdir(exist_ok=True)
    RESULTS.write_text(json.dumps(known | {key: figures}, indent=1))
    return figures, False
