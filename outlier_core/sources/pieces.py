"""A piece is a run of consecutive rows that one thread or worker reads, a batch at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import types

from outlier_core.errors import InputError
from outlier_core.sources.footers import Part, reading
from outlier_core.sources.listing import keys_of
from outlier_core.sources.location import Location

PIECE_ROWS, PIECE_BYTES, PIECE_FILES = 1 << 20, 256 << 20, 500
BATCH_ROWS, BATCH_BYTES = 1 << 17, 32 << 20
# A footer gives the size of text only as encoded, and a repeated paragraph encodes to a few bits.
_TEXT_READ_ROWS = 4096


class Stretch(NamedTuple):
    """Consecutive row groups of one file."""

    file: Location
    partition: str
    row_groups: list[int]
    n_rows: int
    n_bytes: int


class Batch(NamedTuple):
    table: pa.Table
    first_row: int  # in the whole source
    partitions: list[tuple[str, int]]  # the key=value folders that its rows came from, and how many from each


@dataclass(frozen=True)
class Piece:
    schema: pa.Schema
    int96_unit: str
    first_row: int
    stretches: tuple[Stretch, ...]

    @cached_property
    def n_rows(self) -> int:
        return sum(stretch.n_rows for stretch in self.stretches)

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        """Small files are joined and large row groups are cut, so batches are alike on any source."""
        schema = pa.schema([self.schema.field(name) for name in columns], self.schema.metadata)
        held: list[pa.RecordBatch] = []
        partitions: list[tuple[str, int]] = []
        first_row, rows, size = self.first_row, 0, 0
        most_rows = BATCH_ROWS if all(map(_has_fixed_width, schema.types)) else _TEXT_READ_ROWS
        for stretch in self.stretches:
            for batch in self._read(stretch, schema, most_rows):
                held.append(batch)
                earlier = partitions.pop()[1] if partitions and partitions[-1][0] == stretch.partition else 0
                partitions.append((stretch.partition, earlier + batch.num_rows))
                rows, size = rows + batch.num_rows, size + batch.get_total_buffer_size()
                if rows >= BATCH_ROWS or size >= BATCH_BYTES * 0.75:
                    yield Batch(pa.Table.from_batches(held, schema), first_row, partitions)
                    held, partitions, first_row, rows, size = [], [], first_row + rows, 0, 0
        if rows:
            yield Batch(pa.Table.from_batches(held, schema), first_row, partitions)

    def _read(self, stretch: Stretch, schema: pa.Schema, most_rows: int) -> Iterator[pa.RecordBatch]:
        row_bytes = max(stretch.n_bytes // stretch.n_rows, 8 * len(schema))
        rows = max(1, min(most_rows, BATCH_BYTES // row_bytes))
        # Fetching ahead saves a store many requests, but holds all of the stretch in memory.
        fetch_ahead = not stretch.file.is_local and stretch.n_bytes <= 2 * BATCH_BYTES
        with reading(stretch.file), stretch.file.open() as stream:
            parquet = pq.ParquetFile(
                stream,
                pre_buffer=fetch_ahead,
                buffer_size=min(BATCH_BYTES // len(schema), 1 << (18 if stretch.file.is_local else 23)),
                coerce_int96_timestamp_unit=self.int96_unit,
                page_checksum_verification=True,
            )
            n_read = 0
            for batch in parquet.iter_batches(rows, stretch.row_groups, schema.names, use_threads=False):
                n_read += batch.num_rows
                yield batch if batch.schema == schema else _conform(batch, schema, stretch)
            if n_read != stretch.n_rows:
                raise pa.ArrowInvalid("the pages and the footer disagree")


def _has_fixed_width(kind: pa.DataType) -> bool:
    return types.is_primitive(kind) or types.is_decimal(kind) or types.is_dictionary(kind)


def _conform(batch: pa.RecordBatch, schema: pa.Schema, stretch: Stretch) -> pa.RecordBatch:
    present, keys = dict(zip(batch.schema.names, batch.columns, strict=True)), keys_of(stretch.partition)
    arrays = []
    for field in schema:
        array = present.get(field.name)
        if array is None or types.is_null(array.type):
            array = pa.repeat(pa.scalar(keys.get(field.name), pa.string()), batch.num_rows)
        if array.type != field.type:
            array = _cast(array, field, stretch.file)
        arrays.append(array)
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _cast(array: pa.Array, field: pa.Field, file: Location) -> pa.Array:
    if array.null_count == len(array):
        return pa.nulls(len(array), field.type)
    try:
        return array.cast(field.type, safe=True)
    except pa.ArrowException:
        raise InputError(
            f"Column {field.name!r} is {array.type} in {file}, and has values that {field.type}, the type "
            "that the other parts need, cannot hold without loss. Write it with one type."
        ) from None


def cut(parts: Sequence[Part], schema: pa.Schema, int96_unit: str) -> list[Piece]:
    """The same pieces on any machine, so that the output's files are the same too."""
    pieces: list[Piece] = []
    piece = Piece(schema, int96_unit, 0, ())
    stretches: list[Stretch] = []
    rows = size = 0
    for part in parts:
        for index, (n_rows, n_bytes) in enumerate(part.row_groups):
            if not n_rows:
                continue
            full = rows + n_rows > PIECE_ROWS or size + n_bytes > PIECE_BYTES or len(stretches) >= PIECE_FILES
            if stretches and full:
                pieces.append(replace(piece, stretches=tuple(stretches)))
                piece, stretches, rows, size = replace(piece, first_row=piece.first_row + rows), [], 0, 0
            if not stretches or stretches[-1].file is not part.file:
                stretches.append(Stretch(part.file, part.partition, [], 0, 0))
            last = stretches[-1]
            last.row_groups.append(index)
            stretches[-1] = last._replace(n_rows=last.n_rows + n_rows, n_bytes=last.n_bytes + n_bytes)
            rows, size = rows + n_rows, size + n_bytes
    return [*pieces, replace(piece, stretches=tuple(stretches))]
