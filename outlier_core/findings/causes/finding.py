"""Causes, found one after another, each among the flags that the ones before it left."""

from collections.abc import Collection
from math import log

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.identifiers import MOST_LOADS
from outlier_core.columns.numbers import PLAIN
from outlier_core.columns.values import as_numbers
from outlier_core.findings.causes.cause import Cause, Causes
from outlier_core.findings.causes.conditions import Condition, Rows, is_missing
from outlier_core.findings.causes.dimensions import Dimension, dimensions
from outlier_core.findings.causes.effects import Effect, effect_of
from outlier_core.findings.causes.sample import Sample
from outlier_core.findings.causes.search import Rule, Search
from outlier_core.findings.nights.repeats import row_hashes
from outlier_core.sources.pieces import FilesOf

MOST_CAUSES = 5

_COLUMNS_SEARCHED = 8  # those with most flags; the others count in the search over all columns
_CHANCE = 0.001  # that flags scattered at random give a cause
_LEAST_FLAGS = 5
# Errors are easier to see in some rows than in others, and real tables have small odd corners.
# Neither is a cause: that explains a good part of the flags, and its rows are far likelier to be flagged.
_LEAST_SHARE = 0.1  # of all flags; a cause that comes with such a one needs half of that
_LEAST_ODDS_RATIO = 10
# Flags that only just miss show the model's own misfit, if they are a minority or lie in a corner of numbers.
_MINORITY = 0.25
_SLIGHT = 0.05  # of the column's interquartile range
_ONE_COLUMN = 0.8  # with this share of a segment's flags in one column, the cause is that column's


def find_causes(
    sample: Sample,
    files_of: FilesOf | None = None,
    ignored: Collection[str] = (),
) -> Causes:
    """`files_of` gives the file of each position; no rule is about an `ignored` column."""
    causes: list[Cause] = []
    if sample.cells.num_rows >= _LEAST_FLAGS:
        finder = _Finder(sample, files_of(sample.position) if files_of else None, ignored)
        while len(causes) < MOST_CAUSES and (cause := finder.next()):
            causes.append(cause)
    if all(cause.flags < _LEAST_SHARE * sample.n_cells.total() for cause in causes):
        causes = []
    left_over = max(sample.n_cells.total() - sum(cause.flags for cause in causes), 0)
    return Causes(tuple(sorted(causes, key=lambda cause: -cause.flags)), left_over)


class _Finder:
    def __init__(self, sample: Sample, file: pa.Array | None, ignored: Collection[str]) -> None:
        self._sample, self._rows = sample, Rows(sample.table, sample.position, file)
        self._row_of_cell, self._weights = sample.row_of_cell, sample.weights
        self._dimensions = [d for d in dimensions(self._rows, sample.flagged) if d.column not in ignored]
        self._copies = _copies(sample.table)
        self._unexplained = np.ones(sample.cells.num_rows, bool)
        worst = sorted(sample.n_cells, key=lambda name: (-sample.n_cells[name], name))[:_COLUMNS_SEARCHED]
        self._cells: dict[str | None, np.ndarray] = {
            name: pc.equal(sample.cells["column"], name).to_numpy() for name in worst
        }
        if len(worst) > 1:
            self._cells[None] = self._unexplained.copy()
        self._offers: dict[str | None, tuple[float, Cause | None]] = {}

    def next(self) -> Cause | None:
        """Only the columns whose flags the last cause took are searched again."""
        self._offers |= {name: self._offer(name) for name in self._cells if name not in self._offers}
        _, cause = max(self._offers.values(), key=lambda offer: offer[0])
        if cause:
            taken = self._cells[cause.column] & cause.covers(self._rows)[self._row_of_cell]
            self._unexplained &= ~taken
            self._offers = {
                name: offer for name, offer in self._offers.items() if not (self._cells[name] & taken).any()
            }
        return cause

    def _offer(self, column: str | None) -> tuple[float, Cause | None]:
        """The best cause of a column's unexplained flags, with its gain. None stands for all columns."""
        cells = self._cells[column] & self._unexplained
        least = max(_LEAST_FLAGS, _LEAST_SHARE / 2 * len(cells))
        if cells.sum() < least:
            return 0, None
        flagged = self._rows_of(cells)
        among = self._could_be_flagged(column, flagged)
        rule = Search(self._dimensions_for(cells), flagged, among).best()
        if rule is None or rule.gain < log(len(self._cells) / _CHANCE):
            return 0, None
        conditions = _conditions(rule, among)
        inside = np.all([condition.covers(self._rows) for condition in conditions], axis=0)
        cells &= inside[self._row_of_cell]
        is_cause = (
            cells.sum() >= least
            and _odds_ratio(flagged[among], inside[among]) >= _LEAST_ODDS_RATIO
            and not any(self._is_flagged_in(each.column, flagged & inside) for each in conditions)
            and not (self._is_misfit(column, cells, conditions) if column else self._is_one_columns(cells))
        )
        return (rule.gain, self._cause(column, conditions, cells, inside)) if is_cause else (0, None)

    def _could_be_flagged(self, column: str | None, flagged: np.ndarray) -> np.ndarray:
        """Not the rows that an earlier cause took, nor a gap, which is never flagged."""
        among, table = ~self._rows_of(self._cells[column]), self._sample.table
        if column in table.column_names:
            among &= ~is_missing(table[column])
        return (among | flagged) & ~self._copies

    def _dimensions_for(self, cells: np.ndarray) -> list[Dimension]:
        """A wrong value is no cause of its own flag."""
        at_fault = {name for name, own in self._named() if 2 * (own & cells).sum() >= cells.sum()}
        return [each for each in self._dimensions if each.column not in at_fault]

    def _cause(
        self, column: str | None, conditions: tuple[Condition, ...], cells: np.ndarray, inside: np.ndarray
    ) -> Cause:
        sample, flagged = self._sample, self._rows_of(cells)
        effect = Effect("mixed")
        if column is not None:
            effect = effect_of(sample.cells.filter(cells), sample.notation(column))
        return Cause(
            column,
            conditions,
            effect,
            flags=round(self._weights[self._row_of_cell[cells]].sum()),
            rows=round(self._weights[flagged].sum()),
            segment=round(self._weights[inside].sum()),
            exact=sample.is_whole,
            positions=tuple(sample.position[flagged].tolist()),
        )

    def _is_flagged_in(self, column: str | None, rows: np.ndarray) -> bool:
        """Whether the column is itself at fault in most of these rows."""
        if column is None:
            return False
        own = self._rows_of(pc.equal(self._sample.cells["column"], column).to_numpy())
        return 2 * (own & rows).sum() > rows.sum()

    def _is_misfit(self, column: str, cells: np.ndarray, conditions: tuple[Condition, ...]) -> bool:
        table, is_corner = self._sample.table, all(each.kind == "range" for each in conditions)
        if not (is_corner or cells.mean() < _MINORITY) or column not in table.column_names:
            return False
        values, found = as_numbers(table[column]), self._sample.cells.filter(cells)
        observed = as_numbers(found["observed"], self._sample.notation(column))
        misses = np.abs(observed - as_numbers(found["suggested"], PLAIN))
        values = values[np.isfinite(values)]
        return bool(len(values) and np.median(misses) < _SLIGHT * np.ptp(np.percentile(values, [25, 75])))

    def _is_one_columns(self, cells: np.ndarray) -> bool:
        return any((own & cells).sum() > _ONE_COLUMN * cells.sum() for _, own in self._named())

    def _named(self) -> list[tuple[str, np.ndarray]]:
        return [(name, cells) for name, cells in self._cells.items() if name is not None]

    def _rows_of(self, cells: np.ndarray) -> np.ndarray:
        return np.bincount(self._row_of_cell[cells], minlength=len(self._weights)) > 0


def _copies(table: pa.Table) -> np.ndarray:
    """Rows that were loaded again. Each is flagged with its original, which is no sign of a common cause."""
    _, first, row, count = np.unique(row_hashes(table), True, True, True)
    return (count[row] <= MOST_LOADS) & (first[row] != np.arange(table.num_rows))


def _conditions(rule: Rule, among: np.ndarray) -> tuple[Condition, ...]:
    """Levels before ranges, as people say it."""
    cuts = sorted(rule.cuts, key=lambda cut: (not cut.dimension.most_levels, cut.dimension.column or ""))
    others = [cut.mask() for cut in reversed(cuts)] if len(cuts) > 1 else [among]
    return tuple(
        cut.dimension.condition(cut.chosen, among & other) for cut, other in zip(cuts, others, strict=True)
    )


def _odds_ratio(flagged: np.ndarray, inside: np.ndarray) -> float:
    """The same in a case-control sample as in the table. Half a row more in each count keeps it finite."""
    neither, only_inside, only_flagged, both = np.bincount(2 * flagged + inside, minlength=4) + 0.5
    return both * neither / (only_inside * only_flagged)
