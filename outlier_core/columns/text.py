"""Columns as text: as written, and in the one spelling by which levels and keys are matched."""

from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.sources.names import folded
from outlier_core.sources.plain import plain_type

Column: TypeAlias = pa.Array | pa.ChunkedArray

EXACT_INTEGERS = 2**53  # a float holds every whole number below this
MIXED_SHARE = 0.1  # when this share of a column's telling cells disagree, it is written in two ways

# Arrow compiles a pattern anew on every call, and takes milliseconds over Unicode's own class of letters.
LETTER = r"[A-Za-z\x{c0}-\x{1fff}\x{3040}-\x{d7ff}]"

# What people, spreadsheets and databases write in a column of numbers or dates that has no value.
_GAPS = r"(?i)^([\s\pZ\p{Pd}\x{2212}\p{Sc}.?%]*|n/?a|n\.a\.|nan|nat|null|none|nil|<na>|\\n|#[a-z/0]+[!?]?)$"


def decoded(column: Column) -> Column:
    """Without dictionary encoding or string views, for which Arrow lacks many kernels."""
    if pa.types.is_primitive(column.type):  # most are, and this is asked of every column of every batch
        return column
    column = column.cast(plain_type(column.type))
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def as_text(column: Column) -> Column:
    """The values as they are written, to show to people."""
    if column.type == pa.uuid():
        return pa.chunked_array([[each and str(each) for each in column.to_pylist()]], pa.large_string())
    return decoded(column).cast(pa.large_string())


def distinct(column: Column) -> tuple[pa.Array, np.ndarray]:
    """The different values, null among them, and each row's place in those. Text is slow, and repeats."""
    column = column.cast(plain_type(column.type))
    if pa.types.is_null(column.type) or pa.types.is_float16(column.type):
        column = column.cast(pa.float64())
    encoded = column if pa.types.is_dictionary(column.type) else pc.dictionary_encode(column)
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    values = pa.concat_arrays([encoded.dictionary, pa.nulls(1, encoded.dictionary.type)])
    return values, encoded.indices.fill_null(len(values) - 1).to_numpy()


def value_counts(column: Column) -> Counter[Any]:
    return Counter({each["values"]: each["counts"] for each in decoded(column).value_counts().to_pylist()})


def as_levels(column: Column) -> pa.ChunkedArray:
    """Text that is equal wherever people would call the values equal. Empty text and NaN are null.

    Letter case, stray spaces and the form of accents do not count, nor does a whole number's being a float.
    """
    values, places = distinct(column)
    return pa.chunked_array([canonical(values).take(places)])


def canonical(values: pa.Array) -> pa.Array:
    """`as_levels`, for values that do not repeat."""
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values.cast(pa.float64()))
    text = as_text(values)
    if pa.types.is_integer(values.type):
        return text
    text = _replace(text, ~_mask(pc.string_is_ascii(text)), _fold)
    text = pc.ascii_lower(pc.ascii_trim_whitespace(text))
    text = _replace(text, matches(text, r"\s\s|[\t\r\n]|^-?\d.*(\.0+|e\+\d\d?)$"), _tidy)
    return pc.if_else(pc.equal(text, ""), None, text)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return _mask(pc.match_substring_regex(text, pattern))


def is_gap(text: pa.Array) -> np.ndarray:
    return _mask(pc.match_substring_regex(pc.utf8_trim_whitespace(text), _GAPS).fill_null(True))


def tidied(text: pa.Array) -> pa.Array:
    """With plain digits and spaces, and without invisible marks or those that keep a sheet's cell text."""
    text = _replace(text, ~_mask(pc.string_is_ascii(text)), lambda some: pc.utf8_normalize(some, "NFKC"))
    text = rewritten(text, r"""[\x{200b}-\x{200f}\x{202a}-\x{202e}\x{feff}]|^\s*(?:'|=?")|"\s*$""", "")
    return pc.utf8_trim_whitespace(rewritten(text, r"\s\s+|[\t\r\n]", " "))


def rewritten(text: pa.Array, pattern: str, replacement: str) -> pa.Array:
    """To find a pattern is much quicker than to replace it, and most cells do not have it."""
    replace = partial(pc.replace_substring_regex, pattern=pattern, replacement=replacement)
    return _replace(text, matches(text, pattern), replace)


def count_words(cells: pa.Array, counts: np.ndarray, unread: np.ndarray) -> tuple[int, int]:
    """Of the `unread` cells that are not gaps, how many hold the commonest word, and how many another."""
    words = counts[unread][~is_gap(cells.filter(unread))]
    commonest = int(words.max(initial=0))
    return commonest, int(words.sum()) - commonest


def are_mixed(one_way: int, other_way: int) -> bool:
    return min(one_way, other_way) > MIXED_SHARE * (one_way + other_way)


def _mask(booleans: pa.Array) -> np.ndarray:
    return booleans.fill_null(False).to_numpy(zero_copy_only=False)


def _replace(text: pa.Array, rows: np.ndarray, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    return pc.replace_with_mask(text, rows, change(text.filter(rows))) if rows.any() else text


def _fold(text: pa.Array) -> pa.Array:
    return pa.array([each and folded(each) for each in text.to_pylist()], text.type)


def _tidy(text: pa.Array) -> pa.Array:
    text = pc.replace_substring_regex(text, r"\s+", " ")
    text = _replace(text, matches(text, r"^-?\d(\.\d+)?e\+\d\d?$"), _without_exponent)
    return pc.replace_substring_regex(text, r"^(-?\d+)\.0+$", r"\1")


def _without_exponent(text: pa.Array) -> pa.Array:
    return pa.array([f"{Decimal(each):f}" for each in text.to_pylist()], text.type)
