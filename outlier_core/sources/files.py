"""One file of a table, opened as Parquet, and what to say when it cannot be."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from outlier_core.errors import InputError
from outlier_core.sources.location import Location
from outlier_core.sources.spool import Converted

_PARQUET_SUFFIXES = {".parquet", ".parq", ".pq", ".pqt"}
_MAGIC = b"PAR1"
_ARROW_SCHEMA = b"ARROW:schema"


@dataclass(frozen=True)
class DataFile:
    location: Location
    name: str  # relative to the source's base
    partition: str  # its key=value folders
    converted: Converted | None = None  # the Parquet form of a CSV file
    stored_names: Mapping[str, str] = field(default_factory=dict)  # of the columns that it calls otherwise

    def __str__(self) -> str:
        return str(self.location)

    @property
    def label(self) -> str:
        """Its name, fit to show."""
        return str(replace(self.location, name=self.name))

    @contextmanager
    def open(self, **options: Any) -> Iterator[pq.ParquetFile]:
        options = {"pre_buffer": False, "buffer_size": 1 << 20} | options
        with reading(self.location), (self.converted or self.location).open() as stream:
            try:
                parquet = pq.ParquetFile(stream, **options)
            except pa.ArrowNotImplementedError:
                parquet = pq.ParquetFile(stream, metadata=_footer_without_arrow_schema(stream), **options)
            except pa.ArrowInvalid:
                _refuse_other_formats(self.location, stream.read_at(len(_MAGIC), 0))
                raise
            yield parquet


def is_parquet(file: Location) -> bool:
    """By name or else by content: Hive and Athena give their parts no suffix."""
    if PurePosixPath(file.last.lower()).suffix in _PARQUET_SUFFIXES:
        return True
    with reading(file), file.open() as stream:
        return stream.read(len(_MAGIC)) == _MAGIC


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


def _footer_without_arrow_schema(stream: pa.NativeFile) -> pq.FileMetaData:
    """Polars notes types there that pyarrow lacks, such as Int128. Parquet's own types still serve."""
    length = int.from_bytes(stream.read_at(4, stream.size() - 8), "little") + 8
    footer = stream.read_at(length, stream.size() - length).replace(_ARROW_SCHEMA, _ARROW_SCHEMA.lower())
    return pq.read_metadata(pa.BufferReader(_MAGIC + footer))


def _refuse_other_formats(file: Location, start: bytes) -> None:
    if not start:
        raise InputError(f"{file} has no bytes in it. Write it again, or delete it.") from None
    if start not in (_MAGIC, b"PARE"):
        raise InputError(
            f"{file} is not a Parquet file. Save a spreadsheet as CSV, under a name that ends in .csv."
        ) from None
