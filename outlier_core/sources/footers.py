"""What each Parquet file says about itself."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from outlier_core.sources.files import DataFile


class RowGroup(NamedTuple):
    number: int
    n_rows: int  # that are part of the table
    n_bytes: int  # before compression
    keep: pa.BooleanArray | None = None  # which rows those are, if not all

    def only(self, keep: np.ndarray) -> RowGroup:
        """With those of its rows that are kept here too."""
        if keep.all():
            return self
        mask = np.ones(self.n_rows, bool) if self.keep is None else self.keep.to_numpy(zero_copy_only=False)
        mask[mask] = keep
        return self._replace(n_rows=int(keep.sum()), keep=pa.array(mask))


@dataclass(frozen=True)
class Part:
    file: DataFile
    schema: pa.Schema
    row_groups: tuple[RowGroup, ...]
    int96: tuple[str, ...]  # the columns that hold INT96 timestamps, as the file calls them
    only_int96: bool  # it has such columns, and no other timestamps
    times_in_utc: Mapping[str, bool]  # of the columns that hold times of day
    retyped: Mapping[str, str]  # column -> what becomes of a type that pyarrow lacks
    digest: bytes  # of the footer

    @property
    def n_rows(self) -> int:
        return sum(group.n_rows for group in self.row_groups)

    def only(self, keep: np.ndarray) -> Part:
        masks = np.split(keep, np.cumsum([group.n_rows for group in self.row_groups])[:-1])
        return replace(self, row_groups=tuple(map(RowGroup.only, self.row_groups, masks)))

    def renamed(self, names: Mapping[str, str]) -> Part:
        if not names:
            return self
        stored = {new: self.file.stored_names.get(old, old) for old, new in names.items()}
        fields = [field.with_name(names.get(field.name, field.name)) for field in self.schema]
        file = replace(self.file, stored_names={**self.file.stored_names, **stored})
        return replace(self, file=file, schema=pa.schema(fields, self.schema.metadata))


def read_part(file: DataFile, int96_unit: str = "ns") -> Part:
    with file.open(coerce_int96_timestamp_unit=int96_unit) as parquet:
        footer, schema = parquet.metadata, parquet.schema_arrow
        printed = pa.BufferOutputStream()
        footer.write_metadata_file(printed)
        # Not footer.schema: that makes a reference cycle, and thousands of footers would pile up.
        leaves = list(zip(leaf_owners(schema), pq.ParquetSchema(footer), strict=True))
        int96 = {name: None for name, leaf in leaves if leaf.physical_type == "INT96"}
    times = {name: leaf.logical_type for name, leaf in leaves if leaf.logical_type.type == "TIME"}
    groups = map(footer.row_group, range(footer.num_row_groups))
    return Part(
        file,
        schema,
        tuple(RowGroup(number, each.num_rows, each.total_byte_size) for number, each in enumerate(groups)),
        tuple(int96),
        bool(int96) and all(leaf.logical_type.type != "TIMESTAMP" for _, leaf in leaves),
        {name: json.loads(kind.to_json())["isAdjustedToUTC"] for name, kind in times.items()},
        {name: what for name, leaf in leaves if (what := _lost_type(leaf, schema, name))},
        hashlib.sha256(printed.getvalue()).digest(),
    )


def _lost_type(leaf: pq.ColumnSchema, schema: pa.Schema, name: str) -> str:
    if leaf.physical_type == "FIXED_LEN_BYTE_ARRAY":
        if leaf.converted_type == "INTERVAL":
            return "INTERVAL, written as its 12 bytes"
        if (
            leaf.length == 16
            and leaf.logical_type.type == "NONE"
            and b"arrow:schema" in (schema.metadata or {})
        ):
            return "Int128, written as its 16 bytes"
    if leaf.path == f"{name}.metadata" and leaf.max_repetition_level == 0:
        members = {member.name: member for member in schema.field(name).type}
        if members.keys() <= {"metadata", "value", "typed_value"} and members["metadata"].type == pa.binary():
            return "VARIANT, written as a struct of its encoded parts"
    return ""


def leaf_owners(schema: pa.Schema) -> list[str]:
    """The column of each of Parquet's leaves. A leaf's own path would not do: a name may hold a dot."""
    return [field.name for field in schema for _ in range(_count_leaves(field.type))]


def _count_leaves(kind: pa.DataType) -> int:
    if isinstance(kind, pa.BaseExtensionType):
        return _count_leaves(kind.storage_type)
    return sum(_count_leaves(kind.field(index).type) for index in range(kind.num_fields)) or 1


def holds_only_nulls(part: Part, column: str) -> bool:
    column = part.file.stored_names.get(column, column)
    with part.file.open() as parquet:
        batches = parquet.iter_batches(8192, columns=[column], use_threads=False)
        return all(batch[column].null_count == batch.num_rows for batch in batches)
