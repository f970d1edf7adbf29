"""The passes over every row. The cut-off needs all scores, so scoring ends before writing starts.

What scoring found waits in a file for each piece, and no row is predicted twice.
"""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from outlier_core import report
from outlier_core.findings.verdicts import verdicts
from outlier_core.models.column import Fit, Model
from outlier_core.models.safeguards import Tally
from outlier_core.run.history.watch import Seen, Watch
from outlier_core.run.outputs.layout import Layout
from outlier_core.run.outputs.parts import PartWriter
from outlier_core.sources.location import Location
from outlier_core.sources.pieces import Batch, Piece
from outlier_core.sources.plain import plain_table
from outlier_core.stages.assessment import Assessment


class Scored(NamedTuple):
    tail: np.ndarray
    n_scored: int
    tally: Tally  # of new rows only: a model that was fitted to a table sees it as well as it can


class Written(NamedTuple):
    evidence: report.Evidence
    files: list[str]
    schemas: dict[str, pa.Schema]  # of each output folder
    seen: list[Seen]  # in each batch, if the run has a history


@dataclass(frozen=True, repr=False)
class Scoring:
    model: Model
    fit: Fit | None  # knows the rows that the model learned from; None when the rows are new
    scratch: Location
    n_threads: int  # for each piece: one huge row group is one piece, and should still use every core

    @property
    def columns(self) -> list[str]:
        return self.model.columns

    def __call__(self, piece: Piece, batches: Iterator[Batch]) -> Scored:
        tails, n_scored, tally, spill = [], 0, Tally(), None
        with ThreadPoolExecutor(self.n_threads) as pool, ExitStack() as files:
            while several := list(islice(batches, self.n_threads)):
                for found, seen in pool.map(self._assess, several):
                    tally.update(seen)
                    tails.append(self.model.tail(found))
                    n_scored += int(np.count_nonzero(~np.isnan(found.score)))
                    arrays = pa.record_batch(found._asdict())
                    if spill is None:
                        stream = files.enter_context(_spill_file(self.scratch, piece).create())
                        spill = files.enter_context(pa.ipc.new_stream(stream, arrays.schema))
                    spill.write_batch(arrays)
        return Scored(np.concatenate(tails), n_scored, tally)

    def _assess(self, batch: Batch) -> tuple[Assessment, Tally]:
        table = plain_table(batch.table)
        if self.fit:
            return self.fit.assess(table, batch.first_row), Tally()
        found = self.model.assess(table)
        return found, self.model.tally(table, found)


@dataclass(frozen=True, repr=False)
class Writing:
    model: Model
    cutoff: float
    group_by: tuple[str, ...]
    layout: Layout
    scratch: Location
    draft: Location
    n_rows: int
    key: tuple[str, ...]
    watch: Watch | None = None

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.layout.columns, *self.model.columns, *self.group_by, *self.key]))

    def __call__(self, piece: Piece, batches: Iterator[Batch]) -> Written:
        writers: dict[str, PartWriter] = {}
        schemas: dict[str, pa.Schema] = {}
        seen: list[Seen] = []
        model = self.model

        def write(batch: Batch, flags: pa.Table) -> None:
            start = 0
            for partition, n_rows in batch.partitions:
                tables = self.layout.tables(batch.table.slice(start, n_rows), flags.slice(start, n_rows))
                for output, table in tables.items():
                    if output not in writers:
                        writers[output] = files.enter_context(
                            PartWriter(self.draft, self.layout.writer_options)
                        )
                        schemas[output] = table.schema
                    if table.num_rows:
                        folder = self.layout.folder(output, partition)
                        writers[output].write(table, folder, batch.first_row + start)
                start += n_rows

        def evidence(batch: Batch) -> report.Evidence:
            table = plain_table(batch.table)
            assessment = spill.read(table.num_rows)
            flags, cells = verdicts(model, table, assessment, self.cutoff, batch.first_row, self.key)
            write(batch, flags)
            if self.watch:
                seen.append(self.watch.see(table, flags, batch.first_row, model.reader.target))
            return report.gather(
                table,
                flags,
                cells,
                batch.first_row,
                model,
                n_rows=self.n_rows,
                key=self.key,
                group_by=self.group_by,
            )

        with ExitStack() as files:
            spill = _Spill(files.enter_context(_spill_file(self.scratch, piece).open()))
            merged = report.merge(map(evidence, batches))
        return Written(merged, [name for writer in writers.values() for name in writer.names], schemas, seen)


def _spill_file(scratch: Location, piece: Piece) -> Location:
    return scratch / f"{piece.first_row}.arrow"


class _Spill:
    """The two passes read different columns, so their batches are of different lengths."""

    def __init__(self, stream: pa.NativeFile) -> None:
        self._reader = pa.ipc.open_stream(stream)
        self._held = pa.Table.from_batches([], self._reader.schema)

    def read(self, n_rows: int) -> Assessment:
        while self._held.num_rows < n_rows:
            more = self._reader.read_next_batch()
            self._held = pa.Table.from_batches([*self._held.to_batches(), more])
        rows, self._held = self._held.slice(0, n_rows), self._held.slice(n_rows)
        return Assessment(*(column.to_numpy() for column in rows.columns))
