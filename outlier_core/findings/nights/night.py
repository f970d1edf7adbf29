"""What is kept of a night to compare others with: a bounded sample, exact counts, and its verdict."""

import datetime as dt
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from outlier_core.columns.text import decoded
from outlier_core.columns.values import kind_of
from outlier_core.errors import InputError
from outlier_core.findings.nights.incident import Incident, Kind
from outlier_core.findings.nights.repeats import repeated_rows, row_hashes
from outlier_core.numerics.robust import thinned
from outlier_core.sources.names import aligned, spellings
from outlier_core.sources.plain import plain_table

FORMAT = 1
SAMPLE_ROWS = 5000  # a source with one row in 500 still has the ten that it takes to judge it
_SAMPLE_CELLS, _LEAST_SAMPLE_ROWS = 250_000, 500  # wide tables keep fewer rows
_LONGEST_TEXT = 200  # characters: longer text is no level, and would only fill the sample


@dataclass(frozen=True)
class NightPart:
    """What one batch adds to its night."""

    first_row: int
    n_rows: int
    file: str
    columns: tuple[str, ...]
    sample: pa.Table
    positions: np.ndarray
    hashes: np.ndarray

    @classmethod
    def of(
        cls, batch: pa.Table, first_row: int, n_rows: int, file: str = "", hashed: bool = True
    ) -> "NightPart":
        """`n_rows` is the whole night's. Rows that are not `hashed` are taken to be all different."""
        positions = _sampled_positions(n_rows, batch.num_columns)
        start, stop = np.searchsorted(positions, [first_row, first_row + batch.num_rows])
        positions = positions[start:stop]
        named = dict(zip(batch.column_names, batch.columns, strict=True))
        flat = pa.table({name: one for name, one in named.items() if kind_of(one.type) != "other"})
        sample = plain_table(flat).take(positions - first_row) if flat.num_rows > len(positions) else flat
        sample = pa.table([_shortened(decoded(one)) for one in sample.columns], sample.column_names)
        hashes = row_hashes(flat) if hashed else np.zeros(0, np.uint64)
        return cls(first_row, batch.num_rows, file, tuple(named), sample, positions, hashes)


@dataclass(frozen=True, eq=False)
class Night:
    date: dt.date | None
    n_rows: int
    columns: tuple[str, ...]  # with the nested and binary ones, which the sample lacks
    sample: pa.Table  # in row order
    positions: np.ndarray  # of the sample's rows in the night
    flagged: np.ndarray  # which of the sample's rows were
    files: dict[str, int] = field(default_factory=dict)  # name -> rows, in order; empty for a bare table
    repeated: float = 0.0  # the share of different rows that occur more than once
    repeats: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))  # their positions; not stored
    digest: int = 0  # equal for nights with the same rows
    incidents: tuple[Incident, ...] = ()
    passed: bool = True
    kept: tuple[bytes, ...] = ()  # the last good nights before an incident, so that it outlasts the window

    @classmethod
    def of(cls, table: pa.Table, date: dt.date | None = None) -> "Night":
        return cls.from_parts([NightPart.of(table, 0, table.num_rows)], date)

    @classmethod
    def from_parts(cls, parts: Iterable[NightPart], date: dt.date | None = None) -> "Night":
        parts = sorted(parts, key=lambda part: part.first_row)
        hashes = np.concatenate([part.hashes for part in parts])
        positions = np.concatenate([part.positions for part in parts])
        sample = pa.concat_tables([part.sample for part in parts]).combine_chunks()
        files: Counter[str] = Counter()
        for part in parts:
            files[part.file] += part.n_rows
        repeats, repeated = repeated_rows(hashes)
        return cls(
            date,
            files.total(),
            parts[0].columns,
            sample,
            positions,
            flagged=np.zeros(len(positions), bool),
            files=dict(files) if len(files) > 1 else {},
            repeated=repeated,
            repeats=repeats,
            digest=int(hashes.sum()),
        )

    def judged(self, flagged: Sequence[int] | np.ndarray, passed: bool) -> "Night":
        """With its verdict: the positions of its flagged rows, and whether it passed its validation."""
        return replace(self, flagged=np.isin(self.positions, flagged), passed=passed)

    def spelled_as(self, names: Sequence[str]) -> "Night":
        """With the columns whose names differ from these only in case or spaces renamed to them."""
        renamed = {old: new for new, old in spellings(names, self.columns).items() if old != new}
        if not renamed:
            return self
        columns = tuple(renamed.get(name, name) for name in self.columns)
        return replace(self, columns=columns, sample=aligned(self.sample, names))

    def thinned(self, most: int) -> "Night":
        if len(self.positions) <= most:
            return self
        rows = thinned(np.arange(len(self.positions)), most)
        sample = self.sample.take(rows)
        return replace(self, sample=sample, positions=self.positions[rows], flagged=self.flagged[rows])

    @cached_property
    def kinds(self) -> dict[str, str]:
        return {one.name: kind_of(one.type) for one in self.sample.schema}

    def to_bytes(self) -> bytes:
        """A Parquet file of one row, which holds the facts as JSON and the sample as a file of its own."""
        facts = {
            "format": FORMAT,
            "columns": self.columns,
            "date": self.date and self.date.isoformat(),
            "incidents": [replace(one, repeats="").to_json() for one in self.incidents],
        } | {name: getattr(self, name) for name in _PLAIN_FACTS}
        row = {
            "facts": [json.dumps(facts)],
            "sample": [_written(self.sample)],
            "positions": [self.positions],
            "flagged": [self.flagged],
            "kept": pa.array([self.kept], pa.list_(pa.large_binary())),
        }
        return _written(pa.table(row))

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Night":
        try:
            (row,) = _read(stored).to_pylist()
            facts = json.loads(row["facts"])
            if facts["format"] != FORMAT:
                raise ValueError(f"its format is {facts['format']}, not {FORMAT}")
            return cls(
                date=facts["date"] and dt.date.fromisoformat(facts["date"]),
                sample=_read(row["sample"]),
                positions=np.array(row["positions"], np.int64),
                flagged=np.array(row["flagged"], bool),
                incidents=tuple(map(Incident.from_json, facts["incidents"])),
                kept=tuple(row["kept"]),
                columns=tuple(facts["columns"]),
                **{name: facts[name] for name in _PLAIN_FACTS},
            )
        except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
            raise InputError("The stored night is damaged, or was written by a later version.") from error


_PLAIN_FACTS = ("n_rows", "files", "repeated", "digest", "passed")


def free_of(nights: Sequence[Night], *kinds: Kind) -> np.ndarray:
    """Which nights have stored no incident of these kinds."""
    return np.array([all(one.kind not in kinds for one in night.incidents) for night in nights])


@lru_cache(maxsize=8)
def _sampled_positions(n_rows: int, n_columns: int) -> np.ndarray:
    """One row, drawn with a fixed seed, from each of as many equal stretches."""
    most = int(np.clip(_SAMPLE_CELLS // max(n_columns, 1), _LEAST_SAMPLE_ROWS, SAMPLE_ROWS))
    if n_rows <= most:
        return np.arange(n_rows)
    edges = np.arange(most + 1) * n_rows // most
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def _shortened(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if kind_of(column.type) != "text" or column.nbytes <= _LONGEST_TEXT * len(column):
        return column
    return pc.utf8_slice_codeunits(column, 0, _LONGEST_TEXT)


def _written(table: pa.Table) -> bytes:
    """As Parquet, whose pages carry checksums."""
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", use_dictionary=False, write_page_checksum=True)
    return sink.getvalue().to_pybytes()


def _read(stored: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(stored), page_checksum_verification=True).read(use_threads=False)
