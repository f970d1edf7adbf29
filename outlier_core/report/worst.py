"""The worst rows, ready to show to a person."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

from outlier_core.columns import words
from outlier_core.models.column import Model
from outlier_core.report.evidence import Evidence
from outlier_core.report.listing import WORST_CELLS

if TYPE_CHECKING:
    from outlier_core.models.protocol import AnyModel

_LEAST_DIGITS, _DIGITS_WITHOUT_RANGE = 3, 6
_EXACT_RATIO = 1e8  # stands in where a range is one value, which is then shown in full


class WorstCell(NamedTuple):
    """What the method does not give is empty."""

    column: str | None  # None if the whole row is at fault, as when it was loaded twice
    observed: str
    expected: str
    accepted: str
    score: str
    reason: str  # a code of assessment.REASONS
    alternative: str | None  # the other column that could be the wrong one


class WorstRow(NamedTuple):
    """Holds cell values."""

    row: int  # counts from 1
    key: str
    file: str
    cells: list[WorstCell]
    drivers: list[tuple[str, float]]  # of one target: a column, and its signed effect on the expected value
    values: dict[str, str]  # every input column, as short text


def worst_rows(evidence: Evidence, model: AnyModel, most: int = WORST_CELLS) -> list[WorstRow]:
    """The rows of the `most` worst cells. The columns at fault take turns."""
    listing = evidence.listing
    table = listing.values.slice(0, most)
    if not table.num_rows:
        return []
    values = {name: words.cells(table[name]) for name in table.column_names}
    keys = [words.cells(column[:most], words.LONGEST_NAME) for column in listing.keys.values()]
    drivers = model.drivers(table) if isinstance(model, Model) else [[]] * table.num_rows
    rows, suggestions = dict[int, WorstRow](), listing.suggestions
    for i, cell in enumerate(listing.worst_cells[:most]):
        row = WorstRow(
            cell["position"] + 1,
            " | ".join(column[i] for column in keys),
            listing.files[i] if listing.files else "",
            [],
            drivers[i],
            {name: column[i] for name, column in values.items()},
        )
        rows.setdefault(row.row, row).cells.append(_worded(cell, suggestions[i], row.values))
    return list(rows.values())


def _worded(cell: dict[str, Any], suggested: float | str | None, values: dict[str, str]) -> WorstCell:
    ends = [] if cell["low"] is None or cell["high"] is None else [cell["low"], cell["high"]]
    digits = _digits(*ends) if ends else _DIGITS_WITHOUT_RANGE
    return WorstCell(
        cell["column"],
        values.get(cell["column"], words.shorten(cell["observed"] or "")),
        words.shorten(suggested) if isinstance(suggested, str) else words.figure(suggested, digits),
        " to ".join(dict.fromkeys(words.figure(end, digits) for end in ends)),
        words.figure(cell["score"], _LEAST_DIGITS),
        cell["reason"],
        cell["alternative"],
    )


def _digits(low: float, high: float) -> int:
    """Significant digits enough to tell the ends of the accepted range apart."""
    if not math.isfinite(high - low):
        return _LEAST_DIGITS
    ratio = max(abs(low), abs(high)) / (high - low) if high > low else _EXACT_RATIO
    return min(max(_LEAST_DIGITS, 2 + math.ceil(math.log10(ratio))), words.FLOAT_DIGITS)
