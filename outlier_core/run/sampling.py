"""The first pass: draw the bounded sample that the stages learn from."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from outlier_core.models import pipeline
from outlier_core.models.pipeline import AnyState
from outlier_core.run.outputs.layout import earlier_flags
from outlier_core.run.retries import retrying
from outlier_core.run.workers import Threads, Workers
from outlier_core.settings import Settings
from outlier_core.sources.listing import Pattern
from outlier_core.sources.long_text import long_text
from outlier_core.sources.metadata import stored_index
from outlier_core.sources.pieces import Batch, Piece
from outlier_core.sources.plain import plain_table
from outlier_core.sources.source import Source, open_source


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
        named = {*draw.settings.target, *draw.settings.features, *draw.settings.group_by}
        bulky = long_text(source, [name for name in draw.columns if name not in named], len(draw.rows))
        return leaving_out(left_out | dict.fromkeys(bulky, "long text")) if bulky else draw

    def __call__(self, piece: Piece, batches: Iterator[Batch]) -> pa.Table:
        taken = []
        for table, first_row, _ in batches:
            start, stop = np.searchsorted(self.rows, [first_row, first_row + table.num_rows])
            taken.append(plain_table(table).take(self.rows[start:stop] - first_row))
        return pa.concat_tables(taken)

    def read(self, source: Source, workers: Workers, done: Callable[[int], None]) -> pa.Table:
        return pa.concat_tables(list(workers.each(self, source.pieces, done)))

    def begin(self, sample: pa.Table, schema: pa.Schema, earlier: pa.Table | None) -> AnyState:
        state = pipeline.begin(sample, self.rows, self.settings, schema, earlier)
        left_out = {name: self.left_out.get(name, why) for name, why in state.reader.left_out.items()}
        return replace(state, reader=replace(state.reader, left_out=left_out))


def open_and_sample(name: str, settings: Settings) -> tuple[pa.Table, Settings, int]:
    def read() -> tuple[pa.Table, Settings, int]:
        source = open_source(Pattern.parse(name))
        draw = Draw.of(source, settings)
        return draw.read(source, Threads(), lambda rows: None), draw.settings, source.n_rows

    return retrying("read the input", read)
