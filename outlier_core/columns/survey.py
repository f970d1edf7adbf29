"""Which columns are usable as features, and as what."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from outlier_core.columns.copies import is_copy
from outlier_core.columns.encoder import Category, Encoder, Number
from outlier_core.columns.identifiers import is_identifier
from outlier_core.columns.moments import Moment
from outlier_core.columns.numbers import AMBIGUOUS_NUMBERS, Notation, parse_numbers
from outlier_core.columns.sentinels import number_of
from outlier_core.columns.times import AMBIGUOUS_DATES, parse_times
from outlier_core.columns.values import as_numbers, has_decimals, holds_numbers, holds_times, kind_of
from outlier_core.errors import InputError
from outlier_core.settings import Settings

MAX_LEVELS = 120_000  # an ordinary sample has as many rows, so it can reach this and never pass it

_CONSTANT_SHARE = 0.9  # with more gaps than the rest of this, whether the one value is there may matter
IDENTIFIER_SHARE = 0.9  # of distinct values: next to no level has a second row to learn from
_FEW_LEVELS = 5  # so few are a category, even in a table so short that each has one row

_KEY_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|uuid|guid|zip|zipcode|postcode|code|sku)|[\W_](no|nbr))$|[a-z](Id|ID|Key|Code)$"
)
_COUNTER_NAME = re.compile(r"(?i)^(index|idx|row|row_?(names?|number|num|no)|unnamed: \d+)$")

# Reasons for leaving a column out that other code acts on.
IDENTIFIER = "an identifier"
COPY = "a copy of the target, which would hide every error"

_TOO_MANY_WORDS = "numbers, but too many of its cells have words or another unit"

Encoding = Number | Moment | Category


def survey(
    sample: pa.Table, names: Sequence[str], y: np.ndarray, settings: Settings
) -> tuple[Encoder, dict[str, str]]:
    """The encoder of the usable columns among `names`, and why each of the others is left out."""
    asked = {*settings.features, *settings.group_by}
    found = {
        name: _category(name, sample, asked=True)
        if name in settings.group_by
        else column_of(name, sample, name in asked)
        for name in sorted(names)
    }
    usable = [column for column in found.values() if not isinstance(column, str)]
    if len(usable) > 1:  # alone, a column in step with the target is the rule to check, not a leak
        order = np.argsort(y)[: np.count_nonzero(~np.isnan(y))]
        for column in usable:
            if isinstance(column, Number) and is_copy(as_numbers(sample[column.name]), y, order):
                found[column.name] = COPY
    left_out = {name: why for name, why in found.items() if isinstance(why, str)}
    return Encoder(tuple(column for column in found.values() if not isinstance(column, str))), left_out


def column_of(name: str, sample: pa.Table, asked: bool = False) -> Encoding | str:
    """How to encode one of the sample's columns, or why not to. One that is `asked` for is no identifier."""
    column = sample[name]
    kind, is_key = kind_of(column.type), bool(_KEY_NAME.search(name.strip()))
    if column.null_count == len(column):
        return "empty"
    if holds_times(column):
        if kind == "text" and parse_times(column).ambiguous:
            return _unreadable(name, AMBIGUOUS_DATES, asked)
        return _moment(name, column)
    if kind == "number":
        values = as_numbers(column)
        notation = Notation.of(values)
    elif holds_numbers(column):
        values, notation, ambiguous, *_ = parse_numbers(column)
        if ambiguous and not is_key:
            return _unreadable(name, AMBIGUOUS_NUMBERS, asked)
    else:
        category = _category(name, sample, asked)
        return _TOO_MANY_WORDS if category == IDENTIFIER and has_decimals(column) else category
    if is_key and (kind == "text" or not (values % 1 > 0).any()):
        return _category(name, sample, asked)
    if _COUNTER_NAME.search(name.strip()) and not asked and _counts_rows(name, values, sample):
        return IDENTIFIER
    return _number(name, values, notation)


def _unreadable(name: str, why: str, asked: bool) -> str:
    if asked:
        raise InputError(f"Column {name!r} holds {why}. Write them like 1234.5 and 2027-01-31.")
    return why


def _counts_rows(name: str, values: np.ndarray, sample: pa.Table) -> bool:
    finite = np.isfinite(values)
    if not finite.any() or (values[finite] % 1).any():
        return False
    codes = np.where(finite, np.unique(values, return_inverse=True)[1], -1)
    return is_identifier(name, codes, sample, share=1)


def _number(name: str, values: np.ndarray, notation: Notation) -> Number | str:
    ordered = np.sort(values[np.isfinite(values)])
    if not len(ordered):
        return "empty"
    if ordered[0] == ordered[-1] and len(ordered) > _CONSTANT_SHARE * len(values):
        return "constant"
    return replace(number_of(name, ordered), notation=notation)


def _moment(name: str, column: pa.ChunkedArray) -> Moment | str:
    moment = Moment.learn(name, column)
    encoded = {part: values for (_, part), values in moment.encode(column).items()}
    if np.isnan(encoded[""]).all():
        return "empty"
    varies = [part for part, values in encoded.items() if np.nanmin(values) < np.nanmax(values)]
    return replace(moment, parts=tuple(varies[1:])) if varies else "constant"


def _category(name: str, sample: pa.Table, asked: bool) -> Category | str:
    category = Category.learn(name, sample[name])
    n_levels = len(category.levels)
    n_values = n_levels - category.levels.null_count
    if not asked and n_values > _FEW_LEVELS:
        codes = category.encode(sample[name])[name, ""]
        if is_identifier(name, np.where(codes < n_values, codes, -1), sample, IDENTIFIER_SHARE):
            return IDENTIFIER
    if n_levels >= MAX_LEVELS:
        if asked:
            raise InputError(
                f"Column {name!r} has at least {MAX_LEVELS:,} different values, and the limit is below that."
            )
        return f"at least {MAX_LEVELS:,} different values"
    return category if n_levels > 1 or asked else "constant"
