"""Which columns go into flags/, clean/, quarantine/ and repaired/, and under what names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.settings import ALL_FLAG_COLUMNS
from outlier_core.sources.metadata import after_renaming, stored_index
from outlier_core.sources.names import resolve_all
from outlier_core.sources.plain import filter_rows
from outlier_core.sources.source import Source

_PREFIX = "input_"
_EARLIER_FLAG = re.compile(f"({_PREFIX})+({'|'.join(ALL_FLAG_COLUMNS)})")


def earlier_flags(schema: pa.Schema) -> list[str]:
    """Flag columns that an earlier run carried through under another name."""
    return [name for name in schema.names if _EARLIER_FLAG.fullmatch(name)]


@dataclass(frozen=True)
class Layout:
    kept: list[str]  # the input columns in the files of flags/
    whole: list[str]  # those in the files of clean/ and quarantine/; empty without a split
    repaired: list[str]  # those in the files of repaired/; empty if there is none
    renamed: dict[str, str]  # input columns that are named like a flag column
    metadata: dict[bytes, bytes]  # of the files that hold flag columns
    writer_options: dict[str, Any]
    names_files: bool  # in cells/: the source is a folder or a glob

    @classmethod
    def of(cls, source: Source, keep: Sequence[str], split: bool, repair: bool = False) -> Layout:
        names = source.schema.names
        stored = [name for name in names if name not in source.keys]  # a key stays in its folder's name
        wanted = {*resolve_all(keep, names), *stored_index(source.schema)}
        renamed = _free_names(names)
        return cls(
            kept=[name for name in stored if name in wanted or not keep],
            whole=stored if split else [],
            repaired=stored if repair else [],
            renamed=renamed,
            metadata=after_renaming(source.schema, renamed),
            writer_options=source.writer_options,
            names_files=any(source.stamps),
        )

    @property
    def columns(self) -> list[str]:
        return self.whole or self.repaired or self.kept

    def tables(self, table: pa.Table, flags: pa.Table, mended: pa.Table) -> dict[str, pa.Table]:
        """Output folder -> its share of these rows. An unscored row is not flagged, so it is clean."""
        tables = {"flags": self._joined(table.select(self.kept), flags)}
        if self.whole:
            rows, flagged = table.select(self.whole), flags["is_outlier"].fill_null(False)
            tables["clean"] = filter_rows(rows, pc.invert(flagged))
            tables["quarantine"] = filter_rows(self._joined(rows, flags), flagged)
        if self.repaired:
            rows = mended.select(self.repaired)
            schema = pa.schema([field.with_nullable(True) for field in rows.schema], rows.schema.metadata)
            tables["repaired"] = pa.Table.from_arrays(rows.columns, schema=schema)
        return tables

    def folder(self, output: str, partition: str) -> str:
        """Where in `output` the rows of an input partition go."""
        renamed = {} if output in ("clean", "repaired") else self.renamed
        steps = (step.partition("=") for step in partition.split("/") if step)
        return "/".join([output, *(f"{renamed.get(key, key)}={value}" for key, _, value in steps)])

    def _joined(self, table: pa.Table, flags: pa.Table) -> pa.Table:
        fields = [field.with_name(self.renamed.get(field.name, field.name)) for field in table.schema]
        schema = pa.schema([*fields, *flags.schema], self.metadata)
        return pa.Table.from_arrays([*table.columns, *flags.columns], schema=schema)


def _free_names(names: list[str]) -> dict[str, str]:
    """Letter case does not tell columns apart in SQL, so IS_OUTLIER clashes too."""
    taken, renamed = {name.casefold() for name in names}, {}
    for name in names:
        if name.casefold() in ALL_FLAG_COLUMNS:
            new = _PREFIX + name
            while new.casefold() in taken:
                new = _PREFIX + new
            taken.add(new.casefold())
            renamed[name] = new
    return renamed
