"""CSV files are parsed once, into a temporary file from which every pass reads them as Parquet.

That file has no name, so it goes with its process however that ends.
"""

from __future__ import annotations

import mmap
import os
import threading
import uuid
import weakref
from dataclasses import dataclass
from functools import lru_cache
from tempfile import TemporaryFile
from typing import Any

import pyarrow as pa

from outlier_core.sources.location import Location


class Spool:
    """One for all the files of a source, or a folder of thousands would use up the process's handles."""

    def __init__(self, token: str = "") -> None:
        self._token, self._lock = token or uuid.uuid4().hex, threading.Lock()
        self._places: dict[str, tuple[int, int]] = {}
        self._file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __reduce__(self) -> tuple[Any, ...]:
        """A Dask worker parses the files that it needs into a spool of its own."""
        return _spool_of_worker, (self._token,)

    def open(self, file: Location) -> pa.NativeFile:
        from outlier_core.sources.delimited import convert  # imports DuckDB

        with self._lock:
            if file.path not in self._places:
                start = convert(file, self._file)
                self._file.flush()
                self._places[file.path] = start, self._file.seek(0, os.SEEK_END)
        start, end = self._places[file.path]
        mapped = mmap.mmap(self._file.fileno(), end, access=mmap.ACCESS_READ)
        return pa.BufferReader(pa.py_buffer(mapped).slice(start))


@lru_cache(maxsize=2)
def _spool_of_worker(token: str) -> Spool:
    return Spool(token)


@dataclass(frozen=True)
class Converted:
    spool: Spool
    original: Location

    def open(self) -> pa.NativeFile:
        return self.spool.open(self.original)
