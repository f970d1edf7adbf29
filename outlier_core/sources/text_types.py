"""The type of a CSV column. It stays text unless every cell is written plainly: see columns/ for the rest."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

_TYPES = (pa.int64(), pa.float64(), pa.bool_(), pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC"))
_WIDER = {pa.int64(): pa.float64(), pa.date32(): pa.timestamp("us")}
COULD_BE_THOUSANDS = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"
_PROBE_ROWS = 256  # a cast that fails is slow, so most types are ruled out on a few cells


def typed(text: pa.ChunkedArray, at_least: pa.DataType) -> pa.ChunkedArray:
    """In the first type that holds every cell, and also the earlier cells, which `at_least` held."""
    if text.null_count == len(text):
        return pa.chunked_array([pa.nulls(len(text))])
    probe = (text.drop_null() if text.null_count else text)[:_PROBE_ROWS]
    for kind in _TYPES:
        if common_type(at_least, kind) == kind:
            with suppress(pa.ArrowInvalid):
                probe.cast(kind)
                values = text.cast(kind)
                if kind == at_least == pa.float64() or _loses_nothing(text, values):
                    return values
    return text


def common_type(a: pa.DataType, b: pa.DataType) -> pa.DataType:
    if a == b or pa.types.is_null(b) or _WIDER.get(b) == a:
        return a
    return b if pa.types.is_null(a) or _WIDER.get(a) == b else pa.string()


def _loses_nothing(text: pa.ChunkedArray, values: pa.ChunkedArray) -> bool:
    if pa.types.is_integer(values.type):  # 007 is a code
        return values.cast(text.type).equals(text)
    if pa.types.is_boolean(values.type):  # Arrow takes 0 and 1 too
        return pc.min(pc.binary_length(text)).as_py() > 1
    if pa.types.is_floating(values.type):
        pointed = text.filter(pc.match_substring(text, "."))
        if not len(pointed):  # codes again, or keys too long for an integer
            return False
        if len(pointed) < len(text) - text.null_count:  # beside 987, the point in 1.234 may mark thousands
            return not pc.all(pc.match_substring_regex(pointed[:_PROBE_ROWS], COULD_BE_THOUSANDS)).as_py()
    return True
