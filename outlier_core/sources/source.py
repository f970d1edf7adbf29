"""Open a source: every footer is read, so that no part is dropped or cast unseen."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from outlier_core.errors import InputError, MissingDataError
from outlier_core.numerics.threads import Spread
from outlier_core.sources import delta, int96
from outlier_core.sources.files import DataFile, is_parquet
from outlier_core.sources.footers import Part, read_part
from outlier_core.sources.listing import Listing, Pattern
from outlier_core.sources.location import STORE_THREADS
from outlier_core.sources.merging import merge_schemas, with_common_names
from outlier_core.sources.partitions import partition_of
from outlier_core.sources.pieces import Piece, cut
from outlier_core.sources.spool import Converted, Spool
from outlier_core.sources.walking import Stamp, entry_of

_CSV = re.compile(r"(?i)\.(csv|tsv|tab|psv)(\.gz|\.zst)?$")
_TEXT = re.compile(r"(?i)\.txt(\.gz|\.zst)?$")  # a table only if the source asks for such files
_CHANGES = {(False, True): "came", (True, True): "changed", (True, False): "went"}  # by: was there, is there


@dataclass(frozen=True, repr=False)
class Source:
    pattern: Pattern
    stamps: dict[str, Stamp]  # of the files that are read
    skipped: list[str]  # the other files
    schema: pa.Schema
    parts: list[Part]  # that have rows
    int96_unit: str
    fingerprint: str  # of the files' names, sizes and footers: a copy has the same
    may_grow: bool  # files that come during the run are no part of this state of the table

    @cached_property
    def pieces(self) -> list[Piece]:
        return cut(self.parts, self.schema, self.int96_unit)

    @cached_property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in self.parts)

    @cached_property
    def keys(self) -> set[str]:
        """The columns that only folder names hold."""
        return set(self.schema.names).difference(*(part.schema.names for part in self.parts))

    @cached_property
    def writer_options(self) -> dict[str, Any]:
        """For Parquet's writer to give times the form that they came in."""
        in_utc = [each for part in self.parts for each in part.times_in_utc.values()]
        # Spark cannot read nanoseconds in any other form than INT96.
        as_int96 = self.int96_unit == "ns" and all(part.only_int96 for part in self.parts)
        options = {"use_deprecated_int96_timestamps": as_int96}
        return options | {"write_time_adjusted_to_utc": True} if in_utc and all(in_utc) else options

    @cached_property
    def retyped(self) -> dict[str, str]:
        """Column -> what becomes of it, where pyarrow cannot write the type that it came in."""
        lost = {name: what for part in self.parts for name, what in part.retyped.items()}
        if "write_time_adjusted_to_utc" in self.writer_options:
            return lost
        zoned = (name for part in self.parts for name, in_utc in part.times_in_utc.items() if in_utc)
        return lost | dict.fromkeys(zoned, "TIMETZ, written as the TIME in UTC")

    def files_of(self, positions: np.ndarray) -> pa.Array:
        stretches = tuple(stretch for piece in self.pieces for stretch in piece.stretches)
        return replace(self.pieces[0], stretches=stretches).files_of(positions)

    def only(self, parts: Sequence[Part], label: str) -> Source:
        """Some of the rows of a table that grows. `label` says which."""
        stamps = {part.file.name: self.stamps[part.file.name] for part in parts}
        fingerprint = _fingerprint(parts, stamps, label)
        return replace(self, parts=list(parts), stamps=stamps, fingerprint=fingerprint, may_grow=True)

    def refuse_if_changed(self) -> None:
        base = self.pattern.base
        if self.may_grow:
            now = {name: stamp for name in self.stamps if (stamp := entry_of(base / name).stamp)}
        else:
            now = self.pattern.listing().files
        is_csv = any(part.file.converted for part in self.parts)
        for name in sorted((now.keys() | self.stamps.keys()).difference(self.skipped)):
            if now.get(name) == self.stamps.get(name):
                continue
            if name in self.stamps or (is_csv and _CSV.search(name)) or is_parquet(base / name):
                how = _CHANGES[name in self.stamps, name in now]
                raise InputError(
                    f"The input changed during the run: {base / name} {how}. Run again when it is complete."
                )


def open_source(pattern: Pattern, spread: Spread = map, only: Collection[str] | None = None) -> Source:
    """`only` names those of the pattern's files to read, if not all."""
    listing, base = pattern.listing(), pattern.base
    logged = {
        name: file
        for root in listing.delta_tables
        for name, file in delta.current_files(root, pattern).items()
    }
    if lost := logged.keys() - listing.files.keys():
        raise InputError(f"{base / min(lost)} is in its Delta table's log, and is missing.")
    plain = [
        name for name in listing.files if all((base / name).below(t) is None for t in listing.delta_tables)
    ]

    def read(file: DataFile, unit: str = "ns") -> Part:
        part = read_part(file, unit)
        return logged[file.name].applied_to(part) if file.name in logged else part

    with ThreadPoolExecutor(1 if base.is_local else STORE_THREADS) as pool:
        found = {name: DataFile(base / name, name, file.partition) for name, file in logged.items()}
        found |= _plain_files(pattern, plain, pool.map, may_be_csv=not logged)
        files = [found[name] for name in listing.files if name in found and (only is None or name in only)]
        if not files:
            raise _nothing_to_read(pattern, listing)
        every = list(pool.map(read, files))
        legacy = [part for part in every if part.int96 and part.n_rows]
        unit = int96.choose_unit(legacy, list(spread(int96.extent, legacy)))
        if unit != "ns":
            every = list(pool.map(lambda file: read(file, unit), files))
    parts = with_common_names([part for part in every if part.n_rows])
    if not parts:
        raise MissingDataError(f"{pattern} has no rows.")
    stamps = {file.name: listing.files[file.name] for file in files}
    skipped = sorted([*(name for name in plain if name not in found), *listing.leftovers])
    fingerprint = _fingerprint(every, stamps)
    return Source(
        pattern, stamps, skipped, merge_schemas(parts), parts, unit, fingerprint, may_grow=not plain
    )


def _plain_files(pattern: Pattern, names: list[str], spread: Spread, may_be_csv: bool) -> dict[str, DataFile]:
    """The Parquet files among `names`. Only if there are none, the CSV files: a manifest may be one."""
    base = pattern.base
    takes_text = bool(_TEXT.search(str(pattern)))
    delimited = [name for name in names if _CSV.search((base / name).name) or takes_text]
    others = sorted(set(names).difference(delimited))
    verdicts = spread(lambda name: not name or is_parquet(base / name), others)
    parquet = [name for name, is_so in zip(others, verdicts, strict=True) if is_so]
    if parquet or not (delimited and may_be_csv):
        return {name: DataFile(base / name, name, partition_of(name)) for name in parquet}
    spool = Spool()
    return {
        name: DataFile(base / name, name, partition_of(name), Converted(spool, base / name))
        for name in delimited
    }


def _fingerprint(parts: Sequence[Part], stamps: dict[str, Stamp], *labels: str) -> str:
    identity: list[Any] = [(part.file.name, stamps[part.file.name].size, part.digest) for part in parts]
    kept = [group.n_rows for part in parts for group in part.row_groups if group.keep is not None]
    return hashlib.sha256(repr([*identity, *kept, *labels]).encode()).hexdigest()


def _nothing_to_read(pattern: Pattern, listing: Listing) -> MissingDataError:
    if listing.delta_tables:
        return MissingDataError(
            f"{pattern} holds no current rows of the Delta table {listing.delta_tables[0]}."
        )
    return MissingDataError(f"There are no Parquet files or CSV files in {pattern}.")
