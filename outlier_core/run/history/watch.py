"""What the write pass notes of tonight's flags, for its incidents and for the nights to come."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.findings.nights import FlagTally

_MOST_FILES = 200  # in a batch; more are too small to be sources, and too slow to tally one by one


@dataclass(frozen=True)
class Seen:
    flagged: list[int] = field(default_factory=list)  # of the positions that are watched
    tally: FlagTally = field(default_factory=FlagTally)

    def __add__(self, other: "Seen") -> "Seen":
        return Seen(self.flagged + other.flagged, self.tally + other.tally)


@dataclass(frozen=True, repr=False)
class Watch:
    positions: np.ndarray  # of the rows that history/ keeps
    files: dict[str, int]  # name -> rows, in order; empty for one file
    ignore: tuple[str, ...]  # columns whose levels are no sources

    def see(self, table: pa.Table, cells: pa.Table, first_row: int) -> Seen:
        positions = cells["position"].combine_chunks()
        at_fault = cells["column"].take(pc.index_in(first_row + np.arange(table.num_rows), positions))
        flagged = np.intersect1d(positions.to_numpy(), self.positions)
        tallies = (
            FlagTally.of(table[rows], at_fault[rows], file, self.ignore)
            for file, rows in self._by_file(first_row, table.num_rows)
        )
        return Seen(flagged.tolist(), sum(tallies, FlagTally()))

    def _by_file(self, first_row: int, n_rows: int) -> list[tuple[str, slice]]:
        edges = np.clip(np.cumsum([0, *self.files.values()]) - first_row, 0, n_rows).tolist()
        pairs = zip(self.files, edges, edges[1:], strict=False)
        rows = [(file, slice(start, stop)) for file, start, stop in pairs if start < stop]
        return rows if 0 < len(rows) <= _MOST_FILES else [("", slice(n_rows))]
