"""The rows that a user's own suite sees. Great Expectations needs them in memory, so there is a limit."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.errors import InputError
from outlier_core.settings import ALL_FLAG_COLUMNS
from outlier_core.sources.plain import filter_rows

MOST_ROWS = 20_000_000
MOST_BYTES = 2 << 30  # as Arrow; pandas and Great Expectations need a few times that
# pandas 2 crashes on an earlier time in a zone, and the zone's offset must not lead past year 9999.
_ZONED_ENDS = [datetime(1678, 1, 1), datetime(9999, 12, 31)]


def check_row_count(which: str, n_rows: int) -> None:
    if n_rows > MOST_ROWS:
        raise _too_large(which, f"{MOST_ROWS:,} rows")


def select(flags: Iterable[pa.Table], which: str) -> tuple[pa.Table, np.ndarray]:
    """The rows, and their positions in the input. Unscored rows count as clean, as they do in clean/."""
    pieces, positions, n_read, n_rows, n_bytes = [], [], 0, 0, 0
    for piece in flags:
        flagged = piece["is_outlier"].fill_null(False).to_numpy()
        wanted = {"clean": ~flagged, "flagged": flagged, "all": np.ones_like(flagged)}[which]
        if which == "clean":
            piece = piece.drop_columns([name for name in piece.column_names if name in ALL_FLAG_COLUMNS])
        pieces.append(piece if which == "all" else filter_rows(piece, pa.array(wanted)))
        positions.append(n_read + np.flatnonzero(wanted))
        n_read += len(wanted)
        n_rows, n_bytes = n_rows + pieces[-1].num_rows, n_bytes + pieces[-1].nbytes
        check_row_count(which, n_rows)
        if n_bytes > MOST_BYTES:
            raise _too_large(which, f"{MOST_BYTES / 2**30:g} GiB")
    return pa.concat_tables(pieces), np.concatenate(positions)


def as_frame(table: pa.Table, positions: np.ndarray) -> pd.DataFrame:
    """Indexed by position, which is what Great Expectations reports of an unexpected row."""
    table = pa.table([_within_calendar(column) for column in table.columns], table.column_names)
    # As floats, 64-bit keys beside a null would merge, and fail a check of uniqueness.
    return table.to_pandas(integer_object_nulls=True).set_axis(positions)


def _within_calendar(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Python has no date outside years 1 to 9999. One such as SQL's infinity becomes the nearest it has."""
    kind = column.type
    if pa.types.is_date(kind):
        ends: Sequence[date] = [date.min, date.max]
    elif pa.types.is_timestamp(kind) and kind.unit != "ns":  # nanoseconds span only 1677 to 2262
        ends = _ZONED_ENDS if kind.tz else [datetime.min, datetime.max]
    else:
        return column
    ticks = pa.int32() if kind.bit_width == 32 else pa.int64()
    first, last = pa.array(ends, kind).cast(ticks)
    raised = pc.max_element_wise(column.cast(ticks), first, skip_nulls=False)
    return pc.min_element_wise(raised, last, skip_nulls=False).cast(kind)


def _too_large(which: str, limit: str) -> InputError:
    return InputError(
        f"Your own suite can check at most {limit}, and gx_rows={which!r} selects more. "
        "Check the flagged rows only, keep fewer columns, or run the suite on the written output."
    )
