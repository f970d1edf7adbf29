"""CSV and TSV. DuckDB finds the dialect and the cells; a column gets a type only if that loses nothing."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from outlier_core.errors import InputError
from outlier_core.sources.header import Header
from outlier_core.sources.location import Location
from outlier_core.sources.text_types import common_type, typed

# Every line, as text. Left to guess, DuckDB reads 01/02/2027 and 1.234 one way without a word, and takes all
# the lines above a longer one for a title. It can pad lines that hold quoted line breaks only on one thread.
_OPTIONS: dict[str, Any] = {
    "all_varchar": True,
    "header": False,
    "null_padding": True,
    "parallel": False,
    "quotechar": '"',
    "comment": "",
    "hive_partitioning": False,
}
_READ_ROWS, _GROUP_ROWS, _GROUP_BYTES = 4096, 1 << 17, 32 << 20


def convert(file: Location, sink: IO[bytes]) -> int:
    """Append the file to `sink` as Parquet, and say where that starts."""
    start = sink.seek(0, os.SEEK_END)
    with _on_disk(file) as path, _explaining(file):
        types: dict[str, pa.DataType] = {}
        while not _write(_tables(path, file), types, sink):  # at most twice
            sink.truncate(sink.seek(start))
    return start


def _write(tables: Iterator[pa.Table], types: dict[str, pa.DataType], sink: IO[bytes]) -> bool:
    """Widen `types` to hold every row. False if they changed after rows were written."""
    writer, is_whole = None, True
    try:
        for text in tables:
            columns = {name: typed(text[name], types.get(name, pa.null())) for name in text.column_names}
            types |= {
                name: common_type(types.get(name, pa.null()), each.type) for name, each in columns.items()
            }
            schema = pa.schema(types)
            writer = writer or pq.ParquetWriter(
                pa.PythonFile(_Unclosed(sink), "w"),
                schema,
                compression="none",
                use_dictionary=False,
                write_statistics=False,
            )
            is_whole = is_whole and writer.schema == schema
            if is_whole:
                writer.write_table(pa.table(columns).cast(schema))
    finally:
        if writer:
            writer.close()
    return is_whole


class _Unclosed:
    closed = False

    def __init__(self, sink: IO[bytes]) -> None:
        self.write = sink.write

    def close(self) -> None:
        pass


def _tables(path: str, file: Location) -> Iterator[pa.Table]:
    header, first_row = None, 0
    for grid in _grids(path):
        header = header or Header.find(grid, file)
        yield header.table(grid, first_row)
        first_row += grid.num_rows


def _grids(path: str) -> Iterator[pa.Table]:
    """At least one, which may be empty."""
    with duckdb.connect(
        config={"autoinstall_known_extensions": False, "threads": pa.cpu_count()}
    ) as database:
        database.execute("SET enable_progress_bar = false")
        rows_of_text = database.read_csv(glob.escape(path), **_OPTIONS)
        # Its name before DuckDB 1.5.
        read = getattr(rows_of_text, "to_arrow_reader", None) or rows_of_text.fetch_arrow_reader
        reader = read(_READ_ROWS)
        held: list[pa.RecordBatch] = []
        rows = size = 0
        for batch in reader:
            if rows >= _GROUP_ROWS or size >= _GROUP_BYTES:
                yield pa.Table.from_batches(held)
                held, rows, size = [], 0, 0
            held.append(batch)
            rows, size = rows + batch.num_rows, size + batch.get_total_buffer_size()
        yield pa.Table.from_batches(held, reader.schema)


@contextmanager
def _on_disk(file: Location) -> Iterator[str]:
    """DuckDB would need extensions and credentials of its own for a store, and takes only UTF-8 names."""
    if file.is_local and file.path.isprintable():
        file.open().close()  # for the system's own error, if it cannot be read
        yield file.path
        return
    with TemporaryDirectory() as folder:
        copy = Path(folder, "copy" + Path(file.last).suffix)
        file.copy_to(copy)
        yield str(copy)


@contextmanager
def _explaining(file: Location) -> Iterator[None]:
    """DuckDB's own messages quote the line."""
    try:
        yield
    except (duckdb.Error, pa.ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None):  # the disk's
            raise
        if re.search(r"(?i)invalid unicode|utf-?8 encoded", str(error)):
            raise InputError(f"{file} is not UTF-8 text. Save it as CSV UTF-8.") from None
        line = re.search(r"Error on Line: (\d+)", str(error))
        where = f", at line {line[1]}" if line else ""
        raise InputError(
            f"{file} cannot be read as CSV{where}. It must be UTF-8 text, with one kind of line end, "
            "no more cells in a row than in the header, and every quote closed."
        ) from None
