"""Which columns are usable as features, and as what."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.copies import is_copy
from outlier_core.columns.encoder import CALENDAR, Category, Encoder, Moment, Number
from outlier_core.columns.sentinels import number_of
from outlier_core.columns.values import as_numbers, as_text, kind_of, parse_numbers, parse_times
from outlier_core.errors import InputError
from outlier_core.settings import Settings

MAX_LEVELS = 50_000

_CONSTANT_SHARE = 0.9  # with more gaps than the rest of this, whether the one value is there may matter
_IDENTIFIER_SHARE = 0.9  # of distinct values: next to no level has a second row to learn from
_FEW_LEVELS = 5  # so few are a category, even in a table so short that each has one row
_TIME_PROBE_ROWS = 200
_NUMBER_PROBE_ROWS, _PROBE_STRAYS = 50, 5  # words give themselves away at once
_STRAY_SHARE = 0.02  # of words that a column of numbers may hold

_KEY_NAME = re.compile(r"(?i:(^|[\W_])(id|key|uuid|guid|zip|zipcode|postcode|sku))$|[a-z](Id|ID|Key)$")
_COUNTER_NAME = re.compile(r"(?i)^(index|idx|row|row_?(names?|number|num|no)|unnamed: \d+)$")

Column = Number | Moment | Category


def survey(
    sample: pa.Table, names: Sequence[str], y: np.ndarray, settings: Settings
) -> tuple[Encoder, dict[str, str]]:
    """The encoder of the usable columns among `names`, and why each of the others is left out."""
    asked = {*settings.features, *settings.group_by}
    found = {
        name: _category(name, sample[name], asked=True)
        if name in settings.group_by
        else _column(name, sample[name], name in asked)
        for name in sorted(names)
    }
    usable = [column for column in found.values() if not isinstance(column, str)]
    if len(usable) > 1:  # alone, a column in step with the target is the rule to check, not a leak
        order = np.argsort(y)[: np.count_nonzero(~np.isnan(y))]
        for column in usable:
            if isinstance(column, Number) and is_copy(as_numbers(sample[column.name]), y, order):
                found[column.name] = "a copy of the target, which would hide every error"
    left_out = {name: why for name, why in found.items() if isinstance(why, str)}
    return Encoder(tuple(column for column in found.values() if not isinstance(column, str))), left_out


def _column(name: str, column: pa.ChunkedArray, asked: bool) -> Column | str:
    kind = kind_of(column.type)
    if column.null_count == len(column):
        return "empty"
    if kind == "time" or (kind == "text" and _holds_times(column)):
        return _moment(name, column)
    if kind == "text" and (_KEY_NAME.search(name) or not _holds_numbers(column)):
        return _category(name, column, asked)
    values = as_numbers(column)
    if _KEY_NAME.search(name) and not (values % 1 > 0).any():
        return _category(name, column, asked)
    values = np.sort(values[np.isfinite(values)])
    if _COUNTER_NAME.search(name) and not asked and not (values % 1).any() and np.diff(values).all():
        return "an identifier"
    return _number(name, values, len(column))


def _holds_times(column: pa.ChunkedArray) -> bool:
    text = as_text(column).drop_null().slice(0, _TIME_PROBE_ROWS)
    return (
        pc.all(pc.match_substring_regex(text, r"^\d{4}-\d\d-\d\d($|[ T])")).as_py()
        and not parse_times(text).null_count
    )


def _holds_numbers(column: pa.ChunkedArray) -> bool:
    """Numbers stored as text. Leading zeros mark codes, such as 007, which are not."""
    if parse_numbers(column.slice(0, _NUMBER_PROBE_ROWS))[1] > _PROBE_STRAYS:
        return False
    values, strays = parse_numbers(column)
    is_code = pc.any(pc.match_substring_regex(as_text(column), r"^0\d")).as_py()
    return not is_code and bool(strays < _STRAY_SHARE * np.count_nonzero(~np.isnan(values)))


def _number(name: str, ordered: np.ndarray, n_rows: int) -> Number | str:
    if not len(ordered):
        return "empty"
    if ordered[0] == ordered[-1] and len(ordered) > _CONSTANT_SHARE * n_rows:
        return "constant"
    return number_of(name, ordered)


def _moment(name: str, column: pa.ChunkedArray) -> Moment | str:
    varies = [
        part
        for (_, part), values in Moment(name, tuple(CALENDAR)).encode(column).items()
        if np.nanmin(values) < np.nanmax(values)
    ]
    return Moment(name, tuple(varies[1:])) if varies else "constant"


def _category(name: str, column: pa.ChunkedArray, asked: bool) -> Category | str:
    levels = pc.unique(as_text(column))
    present = len(column) - column.null_count
    if not asked and len(levels) - levels.null_count > max(_IDENTIFIER_SHARE * present, _FEW_LEVELS):
        return "an identifier"
    if len(levels) > MAX_LEVELS:
        if asked:
            raise InputError(
                f"Column {name!r} has more than {MAX_LEVELS:,} different values, which is the limit."
            )
        return f"more than {MAX_LEVELS:,} different values"
    return Category(name, levels.sort()) if len(levels) > 1 or asked else "constant"
