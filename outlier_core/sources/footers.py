"""What each Parquet file says about itself, and what to say when it cannot be read."""

from __future__ import annotations

import hashlib
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath

import pyarrow as pa
import pyarrow.parquet as pq

from outlier_core.errors import InputError
from outlier_core.sources.location import Location

_PARQUET_SUFFIXES = {".parquet", ".parq", ".pq", ".pqt"}


@dataclass(frozen=True)
class Part:
    file: Location
    partition: str  # its key=value folders
    schema: pa.Schema
    row_groups: tuple[tuple[int, int], ...]  # rows, and bytes before compression
    int96: tuple[str, ...]  # the columns that hold INT96 timestamps
    only_int96: bool  # it has such columns, and no other timestamps
    digest: bytes  # of the footer

    @property
    def n_rows(self) -> int:
        return sum(rows for rows, _ in self.row_groups)


def is_parquet(file: Location) -> bool:
    """By name or else by content: Hive and Athena give their parts no suffix."""
    if PurePosixPath(file.last.lower()).suffix in _PARQUET_SUFFIXES:
        return True
    with reading(file), file.open() as stream:
        return stream.read(4) == b"PAR1"


def read_part(file: Location, partition: str, int96_unit: str = "ns") -> Part:
    with reading(file), file.open() as stream:
        try:
            parquet = pq.ParquetFile(stream, coerce_int96_timestamp_unit=int96_unit)
        except pa.ArrowInvalid:
            _refuse_other_formats(file, stream.read_at(512, 0))
            raise
        footer, schema = parquet.metadata, parquet.schema_arrow
        printed = pa.BufferOutputStream()
        footer.write_metadata_file(printed)
        # Not footer.schema: that makes a reference cycle, and thousands of footers would pile up.
        leaves = list(zip(_leaf_owners(schema), pq.ParquetSchema(footer), strict=True))
        int96 = {name: None for name, leaf in leaves if leaf.physical_type == "INT96"}
    only_int96 = bool(int96) and all(leaf.logical_type.type != "TIMESTAMP" for _, leaf in leaves)
    groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
    sizes = tuple((group.num_rows, group.total_byte_size) for group in groups)
    digest = hashlib.sha256(printed.getvalue()).digest()
    return Part(file, partition, schema, sizes, tuple(int96), only_int96, digest)


def _leaf_owners(schema: pa.Schema) -> list[str]:
    """The column of each of Parquet's leaves. A leaf's own path would not do: a name may hold a dot."""
    return [field.name for field in schema for _ in range(_count_leaves(field.type))]


def _count_leaves(kind: pa.DataType) -> int:
    if isinstance(kind, pa.BaseExtensionType):
        return _count_leaves(kind.storage_type)
    return sum(_count_leaves(kind.field(index).type) for index in range(kind.num_fields)) or 1


def holds_only_nulls(part: Part, column: str) -> bool:
    with reading(part.file), part.file.open() as stream:
        batches = pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20).iter_batches(
            8192, columns=[column], use_threads=False
        )
        return all(batch[column].null_count == batch.num_rows for batch in batches)


@contextmanager
def reading(file: Location) -> Iterator[None]:
    """Turn bad bytes into an InputError, and let a failing disk or network through, to be retried."""
    try:
        yield
    except MemoryError:
        raise
    except PermissionError as error:
        raise InputError(f"Cannot read {file}: permission is denied.") from error
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, OSError) and _is_failed_transfer(error):
            raise
        # Arrow's own message can quote cells.
        raise InputError(
            f"{file} is truncated, damaged or encrypted, and cannot be read as Parquet. "
            "If it is still being written, run again when it is complete."
        ) from None


def _is_failed_transfer(error: OSError) -> bool:
    """Arrow raises a bare OSError for a bad page too; disks and stores give an errno or their own name."""
    stores = ("AWS Error", "google::cloud", "Azure Error", "HDFS")
    return type(error) is not OSError or error.errno is not None or any(s in str(error) for s in stores)


def _refuse_other_formats(file: Location, start: bytes) -> None:
    if not start:
        raise InputError(f"{file} has no bytes in it. Write it again, or delete it.") from None
    if not start.startswith((b"PAR1", b"PARE")):
        raise InputError(f"{file} is not a Parquet file. {how_to_convert(file)}") from None


def how_to_convert(file: Location) -> str:
    converted = PurePosixPath(file.last).stem + (".new.parquet" if ".parquet" in file.last else ".parquet")
    code = (
        "import sys; from pyarrow import csv, parquet; "
        "parquet.write_table(csv.read_csv(sys.argv[1]), sys.argv[2])"
    )
    return f"If it is a CSV, convert it with: {shlex.join(['python', '-c', code, str(file), converted])}"
