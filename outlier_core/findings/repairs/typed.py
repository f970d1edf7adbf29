"""Put new values in a column, and keep its type."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.numbers import PLAIN, Notation
from outlier_core.columns.values import PER_SECOND, as_numbers
from outlier_core.sources.plain import plain_type

_NUMERAL = re.compile(r"-?\d(.*\d)?")


def as_type(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """Numbers or text as values of a column of type `kind`; null where it cannot hold one."""
    kind = plain_type(kind.value_type if pa.types.is_dictionary(kind) else kind)
    if pa.types.is_duration(kind):  # read as seconds, and stored as ticks
        ticks = as_numbers(values, PLAIN) * PER_SECOND[kind.unit]
        return as_type(pa.array(ticks, from_pandas=True), pa.int64()).cast(kind)
    if pa.types.is_floating(values.type) and not pa.types.is_floating(kind):
        values = _written(values, kind)
    try:
        return values.cast(kind)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if len(values) == 1:
            return pa.nulls(1, kind)
        half = len(values) // 2
        return pa.concat_arrays([as_type(values[:half], kind), as_type(values[half:], kind)])


def _written(numbers: pa.Array, kind: pa.DataType) -> pa.Array:
    """As plain text, which Arrow reads exactly into integers and decimals."""
    numbers = pc.round(numbers, getattr(kind, "scale", 0))
    plain = [None if x is None else np.format_float_positional(x, trim="-") for x in numbers.to_pylist()]
    return pa.array(plain, pa.string())


def spelled_like(old: pa.ChunkedArray, numbers: np.ndarray, notation: Notation) -> pa.Array:
    """Numbers as text, with the column's decimal mark and each cell's signs, such as "$".

    Null where that would be read as another number.
    """
    mark = notation.decimal or "."
    numerals = [np.format_float_positional(number, trim="-").replace(".", mark) for number in numbers]
    texts = pa.array(
        [_NUMERAL.sub(new, text or "") for new, text in zip(numerals, old.to_pylist(), strict=True)]
    )
    return pc.if_else(as_numbers(texts, notation) == numbers, texts, None)


def replaced(column: pa.ChunkedArray, rows: np.ndarray, values: pa.Array) -> pa.ChunkedArray:
    """`values` come from `as_type`. A dictionary keeps its order."""
    plain = column.cast(plain_type(column.type))
    values = (values.dictionary_encode() if pa.types.is_dictionary(plain.type) else values).cast(plain.type)
    places = np.arange(len(column))
    places[rows] = len(column) + np.arange(len(rows))
    return pa.chunked_array([*plain.chunks, values]).take(places).cast(column.type)
