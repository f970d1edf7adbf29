"""Workers on a Dask cluster. Each reads and writes its own pieces, and sends back only small results."""

from __future__ import annotations

import logging
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import cache, partial
from importlib import import_module
from importlib.metadata import version
from typing import Any, TypeVar

import cloudpickle
from distributed import Client, Future, KilledWorker

from outlier_core.errors import InputError
from outlier_core.numerics.threads import one_blas_thread
from outlier_core.run.retries import StorageError
from outlier_core.run.workers import PieceWork
from outlier_core.sources.location import Location
from outlier_core.sources.pieces import Piece

T = TypeVar("T")

CONNECT_SECONDS = 10
EMPTY_SECONDS = 300  # for a cluster that scales up on demand, or restarts a worker

# Their objects travel to the workers, where another version may misread them without any error.
# Library -> how many parts of its version must agree.
_LIBRARIES = {"xgboost": 2, "sklearn": 2, "scipy": 1, "numpy": 1, "pyarrow": 1}


class Cluster:
    def __init__(self, address: str) -> None:
        self._name = f"The Dask cluster at {address}"
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address}: {error}") from error

    def each(self, work: PieceWork[T], pieces: Sequence[Piece], done: Callable[[int], None]) -> Iterator[T]:
        rows = 0
        for piece, result in zip(pieces, self._map(partial(_on_piece, work), pieces), strict=True):
            rows += piece.n_rows
            done(rows)
            yield result

    def spread(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterable[Any]:
        return list(self._map(function, list(items)))

    def threads_each(self, n_pieces: int) -> int:
        return 1

    def check(self, *shared: Location) -> None:
        """A worker with a disk of its own would write files that nobody ever sees."""
        try:
            answers = self._client.run(_look, shared)
        except ImportError as error:
            raise InputError(f"{self._name} needs prefect-outliers on every worker: {error}") from error
        for worker, (theirs, unseen) in answers.items():
            _require_same(f"The Dask worker {worker}", theirs, _versions())
            if unseen:
                raise InputError(
                    f"The Dask worker {worker} cannot see {unseen[0]}. "
                    "Put the input and the output in an object store, or on a disk that all workers share."
                )

    def close(self) -> None:
        # Closed while it tries to reach a lost scheduler, the client logs a traceback that adds nothing.
        logger = logging.getLogger("distributed.client")
        was_disabled, logger.disabled = logger.disabled, True
        try:
            self._client.close()
        finally:
            logger.disabled = was_disabled

    def _map(self, function: Callable[[Any], T], items: Sequence[Any]) -> Iterator[T]:
        if not items:
            return
        with warnings.catch_warnings():
            # Dask's advice is to scatter, but what is scattered dies with its worker; a task is run again.
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = self._client.submit(cloudpickle.loads, cloudpickle.dumps(function), pure=False)
            # As bytes, or Dask would search the items for keys and tasks.
            packed = [cloudpickle.dumps(item) for item in items]
            futures = self._client.map(_call, packed, function=shared, wanted=_versions(), pure=False)[::-1]
        try:
            while futures:
                yield self._result(futures.pop())
        finally:
            if futures and self._client.status == "running":
                self._client.cancel(futures)

    def _result(self, future: Future) -> Any:
        last_seen = time.monotonic()
        try:
            while time.monotonic() - last_seen < EMPTY_SECONDS:
                try:
                    future.exception(timeout=1)
                except TimeoutError:
                    if self._client.nthreads():
                        last_seen = time.monotonic()
                else:
                    return future.result()
        except KilledWorker as error:
            raise StorageError(f"{self._name} keeps losing workers. Give each 2 GB of memory.") from error
        except CancelledError as error:
            raise StorageError(f"{self._name} dropped the run's tasks, or its scheduler stopped.") from error
        raise StorageError(f"{self._name} has had no workers for {EMPTY_SECONDS} seconds.")


@cache
def _versions() -> dict[str, str]:
    libraries = {
        name: ".".join(import_module(name).__version__.split(".")[:parts])
        for name, parts in _LIBRARIES.items()
    }
    return {"prefect-outliers": version("prefect-outliers"), **libraries}


def _require_same(worker: str, theirs: dict[str, str], ours: dict[str, str]) -> None:
    for name in ours:
        if theirs.get(name) != ours[name]:
            raise InputError(f"{worker} has {name} {theirs.get(name)}, and this is {ours[name]}.")


def _call(item: bytes, function: Callable[[Any], T], wanted: dict[str, str]) -> T:
    _require_same("A Dask worker that joined later", _versions(), wanted)
    with one_blas_thread():
        return function(cloudpickle.loads(item))


def _on_piece(work: PieceWork[T], piece: Piece) -> T:
    return work(piece, piece.batches(work.columns))


def _look(shared: Sequence[Location]) -> tuple[dict[str, str], list[str]]:
    return _versions(), [str(place) for place in shared if not place.exists()]
