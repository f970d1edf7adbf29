"""What a run holds while it lasts: its workers, its lock on the output, and whoever follows its progress."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from typing import TypeVar

from outlier_core.errors import InputError
from outlier_core.run.request import Progress, StepHook
from outlier_core.run.workers import Threads, Workers

T = TypeVar("T")


class Session(ExitStack):
    def __init__(self, dask: str, hook: StepHook | None, progress: Progress | None) -> None:
        super().__init__()
        self._hook = hook or (lambda name, work: work())
        self.progress = progress or (lambda step, done, total: None)
        self.timings: dict[str, float] = {}
        self.workers: Workers = _connect(dask) if dask else Threads()
        self.is_open = False  # inside the plan's `with` block
        self.callback(self.workers.close)

    def do(self, step: str, work: Callable[[], T]) -> T:
        return self._hook(step, partial(self._timed, step, work))

    def _timed(self, step: str, work: Callable[[], T]) -> T:
        start = time.perf_counter()
        made = work()
        self.timings[step] = round(time.perf_counter() - start, 3)
        return made


def _connect(address: str) -> Workers:
    if not find_spec("distributed"):
        raise InputError("Running on Dask needs the dask extra. In the checkout: pip install '.[dask]'")
    from outlier_core.run.cluster import Cluster

    return Cluster(address)
