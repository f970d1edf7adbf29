"""The pass that writes every row with its verdict, and gathers the evidence."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from outlier_core import report
from outlier_core.findings.nights import Incident
from outlier_core.findings.repairs import Repairs
from outlier_core.findings.reviews import AcceptedRows
from outlier_core.findings.verdicts import verdicts
from outlier_core.models.protocol import AnyModel
from outlier_core.run.history.watch import Seen, Watch
from outlier_core.run.outputs.layout import Layout
from outlier_core.run.outputs.parts import FolderWriters
from outlier_core.run.scoring import Spill, spill_file
from outlier_core.sources.location import Location
from outlier_core.sources.pieces import Batch, Piece
from outlier_core.sources.plain import plain_table


@dataclass
class Written:
    """What a pass over some rows wrote and saw, besides the report's evidence."""

    files: set[str] = field(default_factory=set)
    schemas: dict[str, pa.Schema] = field(default_factory=dict)  # of each output folder
    seen: Seen = field(default_factory=Seen)  # if the run has a history
    n_accepted: int = 0  # rows that a review kept from being flagged

    def add(self, other: Written) -> None:
        self.files |= other.files
        self.schemas |= other.schemas
        self.seen += other.seen
        self.n_accepted += other.n_accepted


@dataclass(frozen=True, repr=False)
class Writing:
    columns: list[str]
    shown: list[str]  # of those, the ones that the report may show
    model: AnyModel
    cutoff: float
    layout: Layout
    scratch: Location
    draft: Location
    n_rows: int  # in the whole table
    key: tuple[str, ...]
    group_by: tuple[str, ...]
    incidents: tuple[Incident, ...]
    watch: Watch | None
    accepted: AcceptedRows
    repairs: Repairs | None = None
    rehearsal: bool = False  # gathers the evidence, and writes nothing

    def __call__(self, piece: Piece, batches: Iterator[Batch]) -> tuple[report.Evidence, Written]:
        written = Written()
        with FolderWriters(self.draft, self.layout.writer_options) as writers:
            spill = Spill(writers.enter_context(spill_file(self.scratch, piece).open()))
            evidence = report.merge(self._batch(piece, batch, spill, writers, written) for batch in batches)
        written.add(Written(set(writers.names), writers.schemas))
        return evidence, written

    def _batch(
        self, piece: Piece, batch: Batch, spill: Spill, writers: FolderWriters, written: Written
    ) -> report.Evidence:
        model, table, first_row = self.model, plain_table(batch.table), batch.first_row
        assessment = model.assessment_from(spill.read(table.num_rows))
        found = verdicts(model, table, assessment, self.cutoff, first_row, self.key, self.incidents)
        (flags, cells), n_spared = self.accepted.spare(found, table, first_row)
        written.n_accepted += n_spared

        mended = batch.table
        if self.repairs:
            mended, cells = self.repairs.apply(mended, cells, first_row, piece.files_of)
        if not self.rehearsal:
            self._write_rows(batch, flags, mended, writers)
            writers.write(self._with_files(cells, piece), "cells", first_row)
            if self.watch:
                written.seen += self.watch.see(table, cells, first_row)
        shown = table.drop_columns(list(set(self.columns) - set(self.shown)))
        return report.gather(
            shown, flags, cells, first_row, model, n_rows=self.n_rows, key=self.key, group_by=self.group_by
        )

    def _write_rows(self, batch: Batch, flags: pa.Table, mended: pa.Table, writers: FolderWriters) -> None:
        start = 0
        for partition, n_rows in batch.partitions:
            tables = self.layout.tables(*(each.slice(start, n_rows) for each in (batch.table, flags, mended)))
            for output, table in tables.items():
                writers.write(table, self.layout.folder(output, partition), batch.first_row + start)
            start += n_rows

    def _with_files(self, cells: pa.Table, piece: Piece) -> pa.Table:
        if not self.layout.names_files:
            return cells
        return cells.add_column(1 + len(self.key), "file", piece.files_of(cells["position"].to_numpy()))
