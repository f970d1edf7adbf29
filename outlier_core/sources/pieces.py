"""A piece is a run of consecutive rows that one thread or worker reads, a batch at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import types

from outlier_core.errors import InputError
from outlier_core.sources.files import DataFile
from outlier_core.sources.footers import Part, RowGroup
from outlier_core.sources.names import resolve
from outlier_core.sources.partitions import keys_of
from outlier_core.sources.plain import filter_rows
from outlier_core.sources.widths import rows_within

PIECE_ROWS, PIECE_BYTES, PIECE_FILES = 1 << 20, 256 << 20, 500
BATCH_ROWS, BATCH_BYTES = 1 << 18, 48 << 20
_FULL = 0.75  # of its bytes: a read that aimed at them all falls a little short, and needs no second


FilesOf = Callable[[np.ndarray], pa.Array]  # the file that holds each of some positions


class Stretch(NamedTuple):
    """Consecutive row groups of one file."""

    file: DataFile
    row_groups: list[RowGroup]

    @property
    def n_rows(self) -> int:
        return sum(group.n_rows for group in self.row_groups)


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

    def files_of(self, positions: np.ndarray) -> pa.Array:
        """The file that each of these rows lies in, by its path within the source."""
        ends = self.first_row + np.cumsum([stretch.n_rows for stretch in self.stretches])
        names = pa.array([stretch.file.label for stretch in self.stretches], pa.string())
        return names.take(np.searchsorted(ends, positions, "right"))

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        """The columns come under the names given, which may differ from the source's by case or spaces."""
        exact = set(self.schema.names)
        own = [name if name in exact else resolve(name, self.schema.names) for name in columns]
        for batch in self._batches(list(dict.fromkeys(own))):
            if own != list(columns):
                batch = batch._replace(table=batch.table.select(own).rename_columns(list(columns)))
            yield batch

    def _batches(self, columns: list[str]) -> Iterator[Batch]:
        """Small files are joined and large row groups are cut, so batches are alike on any source."""
        schema = pa.schema([self.schema.field(name) for name in columns], self.schema.metadata)
        held: list[pa.RecordBatch] = []
        partitions: list[tuple[str, int]] = []
        first_row, rows, size = self.first_row, 0, 0
        for stretch in self.stretches:
            partition = stretch.file.partition
            for batch in self._read(stretch, schema):
                held.append(batch)
                earlier = partitions.pop()[1] if partitions and partitions[-1][0] == partition else 0
                partitions.append((partition, earlier + batch.num_rows))
                rows, size = rows + batch.num_rows, size + batch.get_total_buffer_size()
                if rows >= BATCH_ROWS or size >= BATCH_BYTES * _FULL:
                    yield Batch(pa.Table.from_batches(held, schema), first_row, partitions)
                    held, partitions, first_row, rows, size = [], [], first_row + rows, 0, 0
        if rows:
            yield Batch(pa.Table.from_batches(held, schema), first_row, partitions)

    def _read(self, stretch: Stretch, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        file, groups = stretch
        stored = [file.stored_names.get(name, name) for name in schema.names]
        numbers, is_local = [group.number for group in groups], file.location.is_local
        with file.open(
            # Fetching ahead saves a store many requests, but holds all of the stretch in memory.
            pre_buffer=not is_local and sum(group.n_bytes for group in groups) <= 2 * BATCH_BYTES,
            buffer_size=min(BATCH_BYTES // len(schema), 1 << (18 if is_local else 23)),
            coerce_int96_timestamp_unit=self.int96_unit,
            page_checksum_verification=True,
        ) as parquet:
            rows = min(BATCH_ROWS, rows_within(BATCH_BYTES, file, parquet, numbers, stored))
            keep, n_read = _kept(groups), 0
            for batch in parquet.iter_batches(rows, numbers, stored, use_threads=False):
                start, n_read = n_read, n_read + batch.num_rows
                if file.stored_names or batch.schema != schema:
                    batch = _conform(batch, schema, file)
                if keep is not None:
                    batch = filter_rows(batch, keep[start:n_read])
                if batch.num_rows:
                    yield batch
            if n_read != (stretch.n_rows if keep is None else len(keep)):
                raise pa.ArrowInvalid("the pages and the footer disagree")


def _kept(groups: list[RowGroup]) -> pa.BooleanArray | None:
    if all(group.keep is None for group in groups):
        return None
    return pa.concat_arrays([pa.repeat(True, g.n_rows) if g.keep is None else g.keep for g in groups])


def _conform(batch: pa.RecordBatch, schema: pa.Schema, file: DataFile) -> pa.RecordBatch:
    present, keys = dict(zip(batch.schema.names, batch.columns, strict=True)), keys_of(file.partition)
    arrays = []
    for field in schema:
        array = present.get(file.stored_names.get(field.name, field.name))
        if array is None or types.is_null(array.type):
            array = pa.repeat(pa.scalar(keys.get(field.name), pa.string()), batch.num_rows)
        if array.type != field.type:
            array = _cast(array, field, file)
        arrays.append(array)
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _cast(array: pa.Array, field: pa.Field, file: DataFile) -> pa.Array:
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
        for group in part.row_groups:
            n_rows, n_bytes = group.n_rows, group.n_bytes
            if not n_rows:
                continue
            full = rows + n_rows > PIECE_ROWS or size + n_bytes > PIECE_BYTES or len(stretches) >= PIECE_FILES
            if stretches and full:
                pieces.append(replace(piece, stretches=tuple(stretches)))
                piece, stretches, rows, size = replace(piece, first_row=piece.first_row + rows), [], 0, 0
            if not stretches or stretches[-1].file is not part.file:
                stretches.append(Stretch(part.file, []))
            stretches[-1].row_groups.append(group)
            rows, size = rows + n_rows, size + n_bytes
    return [*pieces, replace(piece, stretches=tuple(stretches))]
