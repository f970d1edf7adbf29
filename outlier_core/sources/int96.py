"""Spark's INT96 timestamps hold nanoseconds and the year 9999; Arrow's cannot hold both."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np
import pyarrow as pa
from pyarrow import types

from outlier_core.errors import InputError
from outlier_core.sources.footers import Part

_LAST_MICROSECOND = (2**63 - 1) // 1000  # that nanoseconds can reach, in 2262


def extent(part: Part) -> tuple[set[str], set[str]]:
    """The INT96 columns that go beyond the years 1677-2262, and those that use their nanoseconds."""
    far, fine = set(), set()
    with ExitStack() as files:
        micro, nano = (
            files.enter_context(part.file.open(coerce_int96_timestamp_unit=unit)).iter_batches(
                columns=list(part.int96), use_threads=False
            )
            for unit in ("us", "ns")
        )
        for coarse, exact in zip(micro, nano, strict=True):
            for name in part.int96:
                for us, ns in zip(_stamps(coarse[name]), _stamps(exact[name]), strict=True):
                    if us.type == ns.type:  # an ordinary timestamp in the same struct
                        continue
                    us, ns = (each.drop_null().cast(pa.int64()).to_numpy() for each in (us, ns))
                    if (np.abs(us) >= _LAST_MICROSECOND).any():
                        far.add(name)
                    if (us * 1000 != ns).any():  # both sides wrap around alike
                        fine.add(name)
    return far, fine


def choose_unit(parts: Sequence[Part], extents: Sequence[tuple[set[str], set[str]]]) -> str:
    far = [(name, part) for part, (names, _) in zip(parts, extents, strict=True) for name in sorted(names)]
    fine = [(name, part) for part, (_, names) in zip(parts, extents, strict=True) for name in sorted(names)]
    if far and fine:
        raise InputError(
            f"Column {far[0][0]!r} in {far[0][1].file} has INT96 dates outside the years 1677-2262, and "
            f"{fine[0][0]!r} in {fine[0][1].file} has nanoseconds; no timestamp type holds both. "
            "Write them in microseconds."
        )
    return "us" if far else "ns"


def _stamps(array: pa.Array) -> Iterator[pa.Array]:
    if types.is_timestamp(array.type):
        yield array
    elif types.is_struct(array.type):
        for member in array.flatten():
            yield from _stamps(member)
    elif types.is_nested(array.type):
        yield from _stamps(array.values)
