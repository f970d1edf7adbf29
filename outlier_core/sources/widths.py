"""How many rows of a file fit in so many bytes, once they are decoded."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import types

from outlier_core.sources.files import DataFile
from outlier_core.sources.footers import leaf_owners

_CELL_BYTES = 8
_UNEVEN_ROWS = 4096  # at most, where the long values may all lie together
_SKEW = 8  # how much longer than their row group's mean those may be


def rows_within(
    n_bytes: int, file: DataFile, parquet: pq.ParquetFile, numbers: Sequence[int], columns: Sequence[str]
) -> int:
    """A footer gives the size of text only as encoded, and a repeated paragraph encodes to a few bits."""
    footer, wanted = parquet.metadata, set(columns)
    schema = parquet.schema_arrow
    uneven = {field.name for field in schema if field.name in wanted and not _has_fixed_width(field.type)}
    row_bytes = _CELL_BYTES * len(columns)
    if not uneven:
        return max(1, n_bytes // row_bytes)
    leaves = [index for index, owner in enumerate(leaf_owners(schema)) if owner in uneven]
    rows = _UNEVEN_ROWS
    for number in numbers:
        group = footer.row_group(number)
        chunks = [group.column(index) for index in leaves]
        encoded = sum(chunk.total_uncompressed_size for chunk in chunks)
        mean = encoded // group.num_rows * (_SKEW if encoded > n_bytes else 1)
        # No value is longer than its chunk, so a small chunk needs no closer look.
        repeated = [
            chunk.path_in_schema
            for chunk in chunks
            if chunk.physical_type == "BYTE_ARRAY"
            and chunk.has_dictionary_page
            and chunk.total_uncompressed_size * min(rows, chunk.num_values) > n_bytes
        ]
        longest = sum(longest_values(file, footer, number, repeated).values())
        rows = min(rows, n_bytes // (row_bytes + mean + longest))
    return max(1, rows)


def _has_fixed_width(kind: pa.DataType) -> bool:
    return types.is_primitive(kind) or types.is_decimal(kind) or types.is_dictionary(kind)


def longest_values(file: DataFile, footer: pq.FileMetaData, number: int, paths: list[str]) -> dict[str, int]:
    """In those columns' dictionaries for one row group. A dictionary comes whole with its first row."""
    if not paths:
        return {}
    with file.open(metadata=footer, read_dictionary=paths, buffer_size=1 << 16) as parquet:
        first = next(parquet.iter_batches(1, [number], paths, use_threads=False))
    return {
        name: pc.max(pc.binary_length(column.dictionary.cast(pa.large_binary()))).as_py() or 0
        for name, column in zip(first.column_names, first.columns, strict=True)
        if types.is_dictionary(column.type)
    }
