"""The first pass: draw the bounded sample that the stages learn from."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.models import pipeline
from outlier_core.run.outputs.layout import earlier_flags
from outlier_core.run.retries import retrying
from outlier_core.run.workers import Threads, Workers
from outlier_core.settings import Settings
from outlier_core.sources.listing import Pattern
from outlier_core.sources.metadata import stored_index
from outlier_core.sources.pieces import Batch, Piece
from outlier_core.sources.plain import plain_table
from outlier_core.sources.source import Source, open_source
from outlier_core.stages.state import FitState

_TEXT_BYTES, _LONG_TEXT = 32 << 20, 200  # a column's share of the sample; the mean length of free text
_PROBE_ROWS = 1000


@dataclass(frozen=True)
class Draw:
    """Which rows and columns of a source to learn from."""

    settings: Settings  # settled
    columns: list[str]
    rows: np.ndarray
    left_out: dict[str, str]  # column -> why it is no feature unless named

    @classmethod
    def of(cls, source: Source, settings: Settings) -> Draw:
        def leaving_out(left_out: dict[str, str]) -> Draw:
            settled = pipeline.settle(settings, source.schema, ignore=left_out)
            columns = pipeline.columns_to_sample(settled, source.schema)
            return cls(
                settled, columns, pipeline.rows_to_sample(source.n_rows, len(columns), settled), left_out
            )

        left_out = dict.fromkeys(stored_index(source.schema), "the stored pandas index")
        left_out |= dict.fromkeys(earlier_flags(source.schema), "named like a flag column")
        draw = leaving_out(left_out)
        bulky = draw._long_text(source)
        return leaving_out(left_out | dict.fromkeys(bulky, "long text")) if bulky else draw

    def __call__(self, piece: Piece, batches: Iterator[Batch]) -> pa.Table:
        taken = []
        for table, first_row, _ in batches:
            start, stop = np.searchsorted(self.rows, [first_row, first_row + table.num_rows])
            taken.append(plain_table(table).take(self.rows[start:stop] - first_row))
        return pa.concat_tables(taken)

    def read(self, source: Source, workers: Workers, done: Callable[[int], None]) -> pa.Table:
        return pa.concat_tables(list(workers.each(self, source.pieces, done)))

    def begin(self, sample: pa.Table, schema: pa.Schema) -> FitState:
        state = pipeline.begin(sample, self.rows, self.settings, schema)
        left_out = {name: self.left_out.get(name, why) for name, why in state.reader.left_out.items()}
        return replace(state, reader=replace(state.reader, left_out=left_out))

    def _long_text(self, source: Source) -> list[str]:
        """Documents and comments, which would fill memory only to be found unusable."""
        named = {self.settings.target, *self.settings.features, *self.settings.group_by}
        text = (pa.string(), pa.large_string(), pa.string_view())
        names = [n for n in self.columns if n not in named and source.schema.field(n).type in text]
        if not names:
            return []
        head: list[pa.Table] = []
        for batch in (batch for piece in source.pieces for batch in piece.batches(names)):
            head.append(plain_table(batch.table.slice(0, _PROBE_ROWS - batch.first_row)))
            if batch.first_row + batch.table.num_rows >= _PROBE_ROWS:
                break
        table, longest = pa.concat_tables(head), max(_LONG_TEXT, _TEXT_BYTES / len(self.rows))
        return [n for n in names if pc.mean(pc.binary_length(table[n]).fill_null(0)).as_py() > longest]


def open_and_sample(name: str, settings: Settings) -> tuple[pa.Table, Settings, int]:
    def read() -> tuple[pa.Table, Settings, int]:
        source = open_source(Pattern.parse(name))
        draw = Draw.of(source, settings)
        return draw.read(source, Threads(), lambda rows: None), draw.settings, source.n_rows

    return retrying("read the input", read)
