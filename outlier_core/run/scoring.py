"""The pass that scores every row. The cut-off needs all scores, so it ends before writing starts.

What it found waits in a file for each piece, and no row is predicted twice.
"""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from outlier_core.findings.nights import Incident, blanked
from outlier_core.models.fit import AnyFit
from outlier_core.models.level_means import LevelMeans
from outlier_core.models.protocol import AnyModel
from outlier_core.models.safeguards import Tally
from outlier_core.sources.location import Location
from outlier_core.sources.pieces import Batch, Piece
from outlier_core.sources.plain import plain_table


class Scored(NamedTuple):
    tail: np.ndarray
    n_scored: int
    tally: Tally  # of new rows only: a model that was fitted to a table sees it as well as it can


@dataclass(frozen=True, repr=False)
class Scoring:
    columns: list[str]
    model: AnyModel
    fit: AnyFit | None  # knows the rows that the model learned from; None when the rows are new
    incidents: tuple[Incident, ...]
    scratch: Location
    n_threads: int  # for each piece: one huge row group is one piece, and should still use every core

    def __call__(self, piece: Piece, batches: Iterator[Batch]) -> Scored:
        tails, n_scored, tally, spill = [], 0, Tally(), None
        with ThreadPoolExecutor(self.n_threads) as pool, ExitStack() as files:
            while several := list(islice(batches, self.n_threads)):
                for found, seen in pool.map(self._assess, several):
                    tally.update(seen)
                    tails.append(self.model.tail(found))
                    n_scored += int(np.count_nonzero(~np.isnan(found.score)))
                    arrays = found.to_arrow()
                    if spill is None:
                        stream = files.enter_context(spill_file(self.scratch, piece).create())
                        spill = files.enter_context(pa.ipc.new_stream(stream, arrays.schema))
                    spill.write_table(arrays)
        return Scored(np.concatenate(tails), n_scored, tally)

    def _assess(self, batch: Batch) -> tuple[Any, Tally]:
        sound = _sound(batch, self.incidents)
        if self.fit:
            return self.fit.assess(sound, batch.first_row), Tally()
        found = self.model.assess(sound)
        return found, self.model.tally(plain_table(batch.table), found)


@dataclass(frozen=True, repr=False)
class LevelPass:
    """Comes before scoring, and only for a key with more levels than the sample can teach."""

    columns: list[str]
    means: LevelMeans
    incidents: tuple[Incident, ...]

    def __call__(self, piece: Piece, batches: Iterator[Batch]) -> pa.Table:
        return self.means.merged(self.means.residuals(_sound(batch, self.incidents)) for batch in batches)


def _sound(batch: Batch, incidents: tuple[Incident, ...]) -> pa.Table:
    return blanked(plain_table(batch.table), incidents, batch.first_row + np.arange(batch.table.num_rows))


def spill_file(scratch: Location, piece: Piece) -> Location:
    return scratch / f"{piece.first_row}.arrow"


class Spill:
    """The two passes read different columns, so their batches are of different lengths."""

    def __init__(self, stream: pa.NativeFile) -> None:
        self._reader = pa.ipc.open_stream(stream)
        self._held = pa.Table.from_batches([], self._reader.schema)

    def read(self, n_rows: int) -> pa.Table:
        while self._held.num_rows < n_rows:
            more = self._reader.read_next_batch()
            self._held = pa.Table.from_batches([*self._held.to_batches(), more])
        rows, self._held = self._held.slice(0, n_rows), self._held.slice(n_rows)
        return rows
