"""Open a source: every footer is read, so that no part is dropped or cast unseen."""

from __future__ import annotations

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pyarrow as pa

from outlier_core.errors import InputError, MissingDataError
from outlier_core.numerics.threads import Spread
from outlier_core.sources import int96
from outlier_core.sources.footers import Part, how_to_convert, is_parquet, read_part
from outlier_core.sources.listing import Pattern, Stamp, partition_of
from outlier_core.sources.merging import merge_schemas
from outlier_core.sources.pieces import Piece, cut


@dataclass(frozen=True)
class Source:
    pattern: Pattern
    stamps: dict[str, Stamp]  # of the Parquet files
    skipped: list[str]  # the other files
    schema: pa.Schema
    keys: set[str]  # the columns that only folder names hold
    int96: bool  # write timestamps back as INT96: Spark cannot read nanoseconds in any other form
    pieces: list[Piece]
    fingerprint: str  # of the files' names, sizes and footers: a copy has the same

    @property
    def n_rows(self) -> int:
        return sum(piece.n_rows for piece in self.pieces)

    def refuse_if_changed(self) -> None:
        now = {name: stamp for name, stamp in self.pattern.files().items() if name not in self.skipped}
        for name in sorted(now.keys() | self.stamps.keys()):
            file = self.pattern.base / name
            if now.get(name) != self.stamps.get(name) and (name in self.stamps or is_parquet(file)):
                how = "changed" if name in now and name in self.stamps else "came" if name in now else "went"
                raise InputError(
                    f"The input changed during the run: {file} {how}. Run again when it is complete."
                )


def open_source(pattern: Pattern, spread: Spread = map) -> Source:
    found = pattern.files()

    def read(name: str, unit: str = "ns") -> Part | None:
        file = pattern.base / name
        return read_part(file, partition_of(name), unit) if not name or is_parquet(file) else None

    with ThreadPoolExecutor(1 if pattern.base.is_local else 16) as pool:
        every = {name: part for name, part in zip(found, pool.map(read, found), strict=True) if part}
        skipped = [name for name in found if name not in every]
        if not every:
            raise _no_parquet(pattern, skipped)
        parts = [part for part in every.values() if part.n_rows]
        if not parts:
            raise MissingDataError(f"{pattern} has no rows.")
        legacy = [part for part in parts if part.int96]
        unit = int96.choose_unit(legacy, list(spread(int96.extent, legacy)))
        if unit != "ns":
            parts = list(pool.map(lambda part: read_part(part.file, part.partition, unit), parts))

    schema = merge_schemas(parts)
    identity = repr([(name, found[name].size, part.digest) for name, part in every.items()])
    return Source(
        pattern=pattern,
        stamps={name: found[name] for name in every},
        skipped=skipped,
        schema=schema,
        keys=set(schema.names).difference(*(part.schema.names for part in parts)),
        int96=unit == "ns" and all(part.only_int96 for part in parts),
        pieces=cut(parts, schema, unit),
        fingerprint=hashlib.sha256(identity.encode()).hexdigest(),
    )


def _no_parquet(pattern: Pattern, others: list[str]) -> InputError:
    message = f"There are no Parquet files in {pattern}."
    for name in others:
        if name.lower().endswith((".csv", ".csv.gz")):
            file = pattern.base / name
            return InputError(f"{message} It holds {file}. {how_to_convert(file)}")
    return MissingDataError(message)
