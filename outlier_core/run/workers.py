"""Where the work on each piece of the table is done: on this machine's threads, unless a cluster is named."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from typing import Any, Protocol, TypeVar

import pyarrow as pa

from outlier_core.numerics.threads import one_blas_thread
from outlier_core.sources.location import Location
from outlier_core.sources.pieces import Batch, Piece

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

_MOST_THREADS = 8  # each holds a few batches in memory


class PieceWork(Protocol[T_co]):
    """Small enough to send to a worker, and safe to do twice."""

    @property
    def columns(self) -> Sequence[str]: ...

    def __call__(self, piece: Piece, batches: Iterator[Batch]) -> T_co: ...


class Workers(Protocol):
    def each(self, work: PieceWork[T], pieces: Sequence[Piece], done: Callable[[int], None]) -> Iterator[T]:
        """The results in order. `done` is told the count of finished rows, on the caller's thread."""

    def spread(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterable[Any]: ...

    def threads_each(self, n_pieces: int) -> int:
        """How many threads the work on one piece may use."""

    def check(self, *shared: Location) -> None:
        """Refuse workers that cannot do this run."""

    def close(self) -> None: ...


def read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Decode the next batch while this one is in use."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while batch := coming.result():
            coming = reader.submit(next, batches, None)
            yield batch


class Threads:
    def __init__(self) -> None:
        self._count = min(pa.cpu_count(), _MOST_THREADS)

    def each(self, work: PieceWork[T], pieces: Sequence[Piece], done: Callable[[int], None]) -> Iterator[T]:
        counts, stopped = [0] * len(pieces), threading.Event()

        def batches(index: int) -> Iterator[Batch]:
            stream = pieces[index].batches(work.columns)
            for batch in read_ahead(stream) if len(pieces) < 2 * self._count else stream:
                if stopped.is_set():
                    raise CancelledError
                yield batch
                counts[index] += batch.table.num_rows

        with one_blas_thread(), ThreadPoolExecutor(self._count) as pool:
            futures = [pool.submit(work, piece, batches(index)) for index, piece in enumerate(pieces)][::-1]
            try:
                while futures:
                    if wait(futures[-1:], timeout=0.25).done:
                        yield futures.pop().result()
                    done(sum(counts))
            finally:
                stopped.set()
                pool.shutdown(cancel_futures=True)

    def spread(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterable[Any]:
        return map(function, items)

    def threads_each(self, n_pieces: int) -> int:
        return math.ceil(self._count / n_pieces)

    def check(self, *shared: Location) -> None:
        pass

    def close(self) -> None:
        pass
