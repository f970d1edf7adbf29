"""Run a program, and take its time and the peak memory of all its processes."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil

ENOUGH_SECONDS = 20  # no further run starts once this much has been spent


class Figures(NamedTuple):
    seconds: float
    mebibytes: float
    f1: float | None = None


class Failed(Exception):
    """The program refused the table or crashed. The message is its last words."""


def run(command: Sequence[object], env: Mapping[str, str] | None = None) -> tuple[Figures, str]:
    """Wall time, the sum of resident memory at its highest (sampled every 10 ms), and what was printed."""
    os.sync()  # or this run would pay for writing out the last one's files
    with tempfile.TemporaryFile("w+") as printed, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        root = psutil.Popen(
            list(map(str, command)), stdout=printed, stderr=errors, env=env, stdin=subprocess.DEVNULL
        )
        peak, family, tick = 0, [root], 0
        while root.poll() is None:
            with suppress(psutil.NoSuchProcess):
                if tick % 25 == 0:
                    family = [root, *root.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            tick += 1
            time.sleep(0.01)
        seconds = time.perf_counter() - start
        printed.seek(0)
        errors.seek(0)
        if root.returncode:
            raise Failed((errors.read().strip() or f"exit status {root.returncode}").splitlines()[-1])
        return Figures(seconds, peak / 2**20), printed.read()


def best(once: Callable[[], Figures], most_runs: int) -> Figures:
    """The quickest of a few runs, with the highest memory of any."""
    runs: list[Figures] = []
    while len(runs) < most_runs and sum(each.seconds for each in runs) < ENOUGH_SECONDS:
        runs.append(once())
    return min(runs, key=lambda each: each.seconds)._replace(mebibytes=max(each.mebibytes for each in runs))
