"""Parallel work whose result does not depend on the number of threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

import pyarrow as pa
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # `map`, here or on a cluster


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (the controller sees only the libraries that are loaded)

    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[Any]:
    """Threaded BLAS sums in an order that depends on the cores, and is slower on matrices this small."""
    return _controller().limit(limits=1, user_api="blas")


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(work, items))
