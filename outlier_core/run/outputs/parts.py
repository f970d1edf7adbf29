"""Stream rows into Parquet files, each named after the position in the input at which it starts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import types

from outlier_core.sources.location import Location

_FILE_BYTES = 1 << 30  # publishing on S3 copies each file in one request, which takes at most 5 GB
# A third faster than the 20,000 rows to which pyarrow, from release 23, limits a page.
_PAGES = {"max_rows_per_page": 1 << 17} if pa.cpp_version_info.major >= 23 else {}


class PartWriter(ExitStack):
    """Holds one file open, and starts another when the folder changes or the file is large."""

    def __init__(self, root: Location, options: dict[str, Any]) -> None:
        super().__init__()
        self.names: list[str] = []  # of the files written, relative to root
        self._root, self._options = root, options
        self._folder: str | None = None

    def write(self, table: pa.Table, folder: str, first_row: int) -> None:
        if folder != self._folder or self._stream.tell() > _FILE_BYTES:
            self._start(folder, first_row, table.schema)
        for rows in _row_groups(table):
            self._writer.write_table(rows)

    def _start(self, folder: str, first_row: int, schema: pa.Schema) -> None:
        self.close()
        self.names.append(f"{folder}/part-{first_row:012d}.parquet")
        self._folder = folder
        self._stream: pa.NativeFile = self.enter_context((self._root / self.names[-1]).create())
        # On floats a dictionary saves nothing, and takes ten times as long as the rest of the write.
        repetitive = [field.name for field in schema if not types.is_floating(field.type)]
        writer = pq.ParquetWriter(
            self._stream,
            schema,
            use_dictionary=repetitive,
            **self._options,
            **_PAGES,
        )
        self._writer = self.enter_context(writer)


class FolderWriters(ExitStack):
    """A PartWriter for each output folder, such as flags/ and cells/."""

    def __init__(self, root: Location, options: dict[str, Any]) -> None:
        super().__init__()
        self.schemas: dict[str, pa.Schema] = {}
        self._writers: dict[str, PartWriter] = defaultdict(
            lambda: self.enter_context(PartWriter(root, options))
        )

    @property
    def names(self) -> list[str]:
        return [name for writer in self._writers.values() for name in writer.names]

    def write(self, table: pa.Table, folder: str, first_row: int) -> None:
        output = folder.partition("/")[0]
        self.schemas[output] = table.schema
        if table.num_rows:
            self._writers[output].write(table, folder, first_row)


def _row_groups(table: pa.Table) -> Iterator[pa.Table]:
    """Two 8-bit dictionaries in one row group can outgrow their type, and the file could not be read."""
    narrow = [f.name for f in table.schema if types.is_dictionary(f.type) and f.type.bit_width < 32]
    if not narrow:
        yield table
        return
    for _, batches in groupby(table.to_batches(), lambda batch: [batch[name].dictionary for name in narrow]):
        yield pa.Table.from_batches(batches, table.schema)
