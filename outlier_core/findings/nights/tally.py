"""A level or a file in which most rows are flagged: an incident, whatever the night's total."""

import datetime as dt
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.text import as_text, distinct
from outlier_core.columns.values import kind_of
from outlier_core.findings.nights.incident import Incident
from outlier_core.findings.nights.where import Where

LEAST_FLAGS = 10  # fewer are the wrong lines of one order, say
_MOST_ROWS = 0.7  # a fault that is near the cut-off leaves some of its rows under it
_REST_SHARE = 0.25  # of the other rows: with more flagged, the fault is the whole night's
_MOST_LEVELS = 1000  # in a batch; more are keys, not sources
_PROBE_ROWS = 4000

Source = tuple[str, str]  # a column and one of its levels, or "" and a file


@dataclass(frozen=True)
class FlagTally:
    """Exact counts, which add up over batches."""

    rows: Counter[Source] = field(default_factory=Counter)
    flags: Counter[tuple[Source, str]] = field(default_factory=Counter)  # by the column at fault

    @classmethod
    def of(
        cls, batch: pa.Table, at_fault: pa.ChunkedArray, file: str = "", ignore: Collection[str] = ()
    ) -> "FlagTally":
        """`at_fault` names the column of each flagged row, and is null in the others."""
        tally = cls()
        flagged = np.flatnonzero(at_fault.is_valid().to_numpy(zero_copy_only=False))
        blamed, blames = distinct(at_fault.take(flagged))
        tally._count("", [file], np.zeros(batch.num_rows, np.int8), flagged, blamed.to_pylist(), blames)
        for name, column in zip(batch.column_names, batch.columns, strict=True):
            if name not in ignore and could_be_source(column):
                levels, codes = distinct(column)
                if len(levels) <= _MOST_LEVELS:
                    tally._count(
                        name, as_text(levels).to_pylist(), codes, flagged, blamed.to_pylist(), blames
                    )
        return tally

    def _count(
        self,
        name: str,
        levels: list[str],
        codes: np.ndarray,
        flagged: np.ndarray,
        blamed: list[str],
        blames: np.ndarray,
    ) -> None:
        for level, count in zip(levels, np.bincount(codes).tolist(), strict=False):
            self.rows[name, level] += count
        pairs, counts = np.unique(codes[flagged].astype(np.int64) * len(blamed) + blames, return_counts=True)
        for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
            self.flags[(name, levels[pair // len(blamed)]), blamed[pair % len(blamed)]] += count

    def __add__(self, other: "FlagTally") -> "FlagTally":
        return FlagTally(self.rows + other.rows, self.flags + other.flags)

    def incidents(
        self,
        known: Sequence[Incident] = (),
        date: dt.date | None = None,
        is_source: Callable[[str], bool] = bool,
    ) -> list[Incident]:
        """One for each column at fault that has none in `known`, by the category with the most flags."""
        n_rows = sum(count for (name, _), count in self.rows.items() if not name)
        pooled = self._pooled({name for incident in known for name in incident.columns})
        n_flags = sum(count for ((name, _), _), count in pooled.items() if not name)
        found: dict[str, dict[str, list[str]]] = {}
        for ((name, level), column), count in pooled.items():
            if (
                level
                and count >= max(LEAST_FLAGS, _MOST_ROWS * self.rows[name, level])
                and (not name or is_source(name))
            ):
                found.setdefault(column, {}).setdefault(name, []).append(level)
        incidents = []
        for column in sorted(found):
            flags = {
                name: sum(pooled[(name, level), column] for level in levels)
                for name, levels in found[column].items()
            }
            name = max(sorted(flags), key=lambda name: (flags[name], -len(found[column][name])))
            levels = tuple(sorted(found[column][name]))
            rows = sum(self.rows[name, level] for level in levels)
            usual = (n_flags - flags[name]) / max(n_rows - rows, 1)
            if usual < _REST_SHARE and rows < n_rows:
                where = Where("level" if name else "file", name, levels)
                incidents.append(
                    Incident(
                        "flagged",
                        column,
                        where,
                        flags[name],
                        flags[name] / rows,
                        usual,
                        date=date,
                        since=date,
                    )
                )
        return incidents

    def _pooled(self, explained: set[str]) -> dict[tuple[Source, str], int]:
        """Each source's flags, under the column with most of them: one fault's blame may fall on several."""
        blames: dict[Source, Counter[str]] = {}
        for (source, column), count in sorted(self.flags.items(), key=str):  # a level may be None
            if column not in explained and column != source[0]:
                blames.setdefault(source, Counter())[column] = count
        return {(source, counts.most_common(1)[0][0]): counts.total() for source, counts in blames.items()}


def could_be_source(column: pa.ChunkedArray) -> bool:
    if kind_of(column.type) != "text" and not pa.types.is_integer(column.type):
        return False
    probe = column.slice(0, _PROBE_ROWS)
    return len(pc.unique(as_text(probe))) <= _MOST_LEVELS
