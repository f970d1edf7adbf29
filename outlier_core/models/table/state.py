"""What the stages work on when many columns are checked, and how it starts from a sample."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from outlier_core.columns.encoder import Encoder, Reader
from outlier_core.columns.survey import column_of
from outlier_core.columns.values import as_numbers, holds_numbers, kind_of
from outlier_core.errors import InputError
from outlier_core.models.fit import Fit
from outlier_core.models.scope import sorted_out
from outlier_core.models.table.inputs.candidates import Candidates
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.labels.keys import Key
from outlier_core.models.table.labels.lookups import Label
from outlier_core.models.table.model import TableModel
from outlier_core.models.table.numbers.draft import Draft
from outlier_core.numerics.hashing import GOLDEN
from outlier_core.settings import Settings

# With more copies or fewer distinct rows, repeats are by design, such as a row a day for each store.
_MOST_LOADS, _LEAST_REPEATED = 10, 50

Progress = Callable[[str, int, int], None]  # a column that is done, how many are, and of how many


@dataclass(frozen=True)
class TableState:
    """It can be pickled, and holds cell values."""

    settings: Settings
    reader: Reader  # it has no target
    rows: np.ndarray  # the positions of the sampled rows that are to be judged, ascending
    sample: Rows  # those and the earlier rows, in an order that their values alone decide
    places: np.ndarray  # of each of `rows` in the sample, which holds a row that was loaded twice once
    notes: dict[str, Any]  # JSON-safe, with no cell values
    candidates: Candidates | None = None
    drafts: tuple[Draft, ...] = ()
    labels: dict[str, Label] = field(default_factory=dict)
    keys: dict[str, list[Key]] = field(default_factory=dict)  # of each label that is modelled
    dates: list[str] = field(default_factory=list)  # those that are modelled
    unchecked: dict[str, str] = field(default_factory=dict)  # column -> why, though it may explain others
    essential: frozenset[str] = frozenset()  # the columns that some tight relation needs
    fit: Fit[TableModel] | None = None


def is_label(column: pa.ChunkedArray) -> bool:
    """Whether a lone target holds classes: words, or nothing but 0 and 1."""
    if kind_of(column.type) == "text" and not holds_numbers(column):
        return column.null_count < len(column)
    values = as_numbers(column)
    zeros, ones = np.count_nonzero(values == 0), np.count_nonzero(values == 1)
    return bool(zeros and ones and zeros + ones == np.count_nonzero(~np.isnan(values)))


def begin_many(table: pa.Table, rows: np.ndarray, settings: Settings, schema: pa.Schema) -> TableState:
    """`rows` are the positions of the table's, and negative for the earlier nights'."""
    found = {name: column_of(name, table, name in settings.features) for name in sorted(table.column_names)}
    for name in settings.target:
        if isinstance(why := found[name], str):
            raise InputError(f"The target {name!r} cannot be checked: it is {why}.")
    unusable = {name: why for name, why in found.items() if isinstance(why, str)}
    encoder = Encoder(tuple(column for column in found.values() if not isinstance(column, str)))
    kinds = {field.name: str(kind_of(field.type)) for field in schema}
    sample = Rows(table, encoder)
    notes = {"method": settings.method, "rows_fitted": table.num_rows, "group_by": []}
    reader = Reader("", encoder, kinds, sorted_out(settings, schema)[1] | unusable)
    order, places = _by_value(sample, settings.seed)
    return TableState(settings, reader, rows[rows >= 0], sample.take(order), places[rows >= 0], notes)


def _by_value(sample: Rows, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of one load, and each row's place among them.

    They are in the order of a hash of their values, so that nothing learned depends on their own order.
    """
    digest = np.full(sample.n, seed, np.uint64)
    for column in sample.encoder.columns:
        values = np.nan_to_num(sample.values((column.name, "")).astype(float), nan=np.pi)
        digest = (digest ^ values.view(np.uint64)) * GOLDEN
        digest ^= digest >> np.uint64(29)
    order = np.argsort(digest, kind="stable")
    starts = np.flatnonzero(np.r_[True, np.diff(digest[order]) > 0])
    copies = np.diff(np.r_[starts, sample.n])
    is_kept = (np.arange(sample.n) - np.repeat(starts, copies)) % _loads(copies) == 0
    places = np.empty(sample.n, np.intp)
    places[order] = np.cumsum(is_kept) - 1
    return order[is_kept], places


def _loads(copies: np.ndarray) -> int:
    """How often the table was loaded, given each distinct row's count. Chance repeats rows unevenly."""
    counts = np.bincount(copies)
    usual = int(counts.argmax())
    is_even = counts[usual] > max(len(copies) / 2, _LEAST_REPEATED)
    return usual if is_even and usual <= _MOST_LOADS else 1
