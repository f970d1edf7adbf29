"""Parallel work whose result does not depend on the number of threads."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # `map`, here or on a cluster


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (the controller sees only the libraries that are loaded)

    return ThreadpoolController()


def _limit() -> AbstractContextManager[Any]:
    return _controller().limit(limits=1, user_api="blas")


class _ProcessLimit:
    """Set when the first fit starts, and undone when the last ends.

    A thread of its own does both: threadpoolctl lets only the thread that set a limit undo it.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._keeper, self._held = ThreadPoolExecutor(1), ExitStack()
                self._keeper.submit(lambda: self._held.enter_context(_limit())).result()
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                with self._keeper:
                    self._keeper.submit(self._held.close)


_PROCESS_LIMIT = _ProcessLimit()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Threaded BLAS sums in an order that depends on the cores, and is slower on matrices this small."""
    with _PROCESS_LIMIT, _limit():  # some builds have one setting for the process, and others one a thread
        yield


def in_background(work: Callable[[], Result]) -> Future[Result]:
    """Numerical work for another core, under the same settings as a stage's own."""

    def run() -> Result:
        with one_blas_thread(), np.errstate(all="ignore"):
            return work()

    pool = ThreadPoolExecutor(1)
    future = pool.submit(run)
    pool.shutdown(wait=False)
    return future


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(work, items))
