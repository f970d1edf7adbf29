"""The default suite, as Great Expectations runs it.

It validates a run's totals, so its cost does not grow with the table. Nearly all of that cost is importing
Great Expectations, which a child process (`worker.py`) does while the job is at work.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from functools import cache
from pathlib import Path
from typing import Any

from outlier_core.validation.checks import Outcome
from outlier_core.validation.suite import Check

SUITE = "prefect-outliers"

_turn = threading.RLock()


def run(checks: list[Check]) -> tuple[list[Outcome], dict[str, Any]]:
    """The outcomes, and Great Expectations' own result."""
    result = _ask({"suite": SUITE, "checks": [check._asdict() for check in checks]})
    passed = {each["expectation_config"]["kwargs"]["column"]: each["success"] for each in result["results"]}
    return [Outcome(SUITE, "passed" if passed[c.name] else "failed", c.message) for c in checks], result


def start_worker() -> subprocess.Popen[str]:
    """This process's worker, replaced if it has died. It ends when this process does, however that ends."""
    with _turn:
        if _worker(os.getpid()).poll() is not None:
            _worker.cache_clear()
        return _worker(os.getpid())


@cache
def _worker(owner: int) -> subprocess.Popen[str]:
    """Keyed by process id: a fork must not talk over its parent's pipes."""
    worker = subprocess.Popen(
        # -P keeps this folder, with its own module names, off the worker's import path.
        [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        env=os.environ | {"GX_ANALYTICS_ENABLED": "false", "OPENBLAS_NUM_THREADS": "1"},
    )
    atexit.register(_stop, worker)
    return worker


def _stop(worker: subprocess.Popen[str]) -> None:
    worker.kill()
    worker.communicate()


def _ask(question: dict[str, Any]) -> dict[str, Any]:
    with _turn:
        worker = start_worker()
        assert worker.stdin and worker.stdout
        try:
            print(json.dumps(question), file=worker.stdin, flush=True)
            line = worker.stdout.readline()
        except BaseException:
            worker.kill()  # or the next caller would be given this question's answer
            worker.wait()
            raise
    answer = json.loads(line) if line else {"error": f"its process ended with status {worker.wait()}"}
    if "error" in answer:
        raise RuntimeError(f"Great Expectations could not run the default suite: {answer['error']}")
    return answer
