"""Rows that occur twice, found by a hash of each row."""

import numpy as np
import pyarrow as pa

from outlier_core.columns.text import as_text, decoded
from outlier_core.columns.values import as_numbers, kind_of
from outlier_core.numerics.hashing import GOLDEN

_WORD = 8  # bytes of text hashed at a time
_FIRST_BYTES = np.array([256**length - 1 for length in range(_WORD + 1)], np.uint64)  # masks, by length


def row_hashes(table: pa.Table) -> np.ndarray:
    """64 bits for each row, equal for equal rows. Nested and binary columns take no part."""
    hashes = np.zeros(table.num_rows, np.uint64)
    for column in table.columns:
        kind = kind_of(column.type)
        if kind == "text":
            _mix(hashes, _text_hashes(as_text(column).combine_chunks()))
        elif kind in ("number", "time"):
            _mix(hashes, _bits(decoded(column)))
    return hashes


def repeated_rows(hashes: np.ndarray) -> tuple[np.ndarray, float]:
    """The positions of rows that repeat an earlier one, and the share of different rows that are repeated.

    The share counts a row once however often it recurs: one order of twenty equal lines is no second load.
    """
    ordered = np.sort(hashes)
    twice = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
    if not len(twice):
        return np.zeros(0, np.int64), 0.0
    rows = np.flatnonzero(np.isin(hashes, twice, kind="sort"))
    repeats = np.delete(rows, np.unique(hashes[rows], return_index=True)[1])
    return repeats, len(twice) / (len(hashes) - len(repeats))


def _mix(hashes: np.ndarray, words: np.ndarray) -> None:
    hashes ^= words
    hashes *= GOLDEN
    hashes ^= hashes >> np.uint64(32)


def _bits(column: pa.ChunkedArray) -> np.ndarray:
    if pa.types.is_int64(column.type) or pa.types.is_timestamp(column.type):  # a float would round these
        whole = column.cast(pa.int64())
        return (whole.fill_null(-(2**63)) if whole.null_count else whole).to_numpy().view(np.uint64)
    return as_numbers(column).view(np.uint64)


def _text_hashes(text: pa.LargeStringArray) -> np.ndarray:
    if text.null_count:
        text = text.fill_null("")
    _, offsets, data = text.buffers()
    ends = np.frombuffer(offsets, np.int64)[text.offset : text.offset + len(text) + 1]
    padded = np.zeros(ends[-1] - ends[0] + _WORD, np.uint8)
    padded[:-_WORD] = np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]]
    words = np.ndarray(len(padded) - _WORD + 1, "<u8", padded, strides=(1,))  # one starts at every byte
    starts, left = ends[:-1] - ends[0], np.diff(ends)
    hashes = left.astype(np.uint64) * GOLDEN
    _mix(hashes, words[starts] & _FIRST_BYTES[np.minimum(left, _WORD)])
    rows = np.flatnonzero(left > _WORD)
    for done in range(_WORD, left.max(initial=0), _WORD):
        rows = rows[left[rows] > done]
        part = hashes[rows]
        _mix(part, words[starts[rows] + done] & _FIRST_BYTES[np.minimum(left[rows] - done, _WORD)])
        hashes[rows] = part
    return hashes
