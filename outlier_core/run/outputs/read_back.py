"""Read a folder of an output again, in the input's order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from outlier_core.sources.listing import Pattern
from outlier_core.sources.source import Source, open_source


def batches(folder: Pattern) -> Iterator[pa.Table]:
    source = open_source(folder)
    yield from _in_order(source, source.schema.names)


def table(folder: Pattern, columns: Sequence[str] | None = None) -> pa.Table:
    """With those of `columns` that it has, or else all."""
    source = open_source(folder)
    names = [name for name in source.schema.names if columns is None or name in columns]
    tables = list(_in_order(source, names)) if names else []
    return pa.concat_tables(tables) if tables else source.schema.empty_table().select(names)


def _in_order(source: Source, columns: list[str]) -> Iterator[pa.Table]:
    """Whatever its folder, a file is named after its first row."""
    stretches = [stretch for piece in source.pieces for stretch in piece.stretches]
    stretches.sort(key=lambda stretch: stretch.file.location.last)
    for batch in replace(source.pieces[0], stretches=tuple(stretches)).batches(columns):
        yield batch.table
