"""The rows that a user's own suite sees. Great Expectations needs them in memory, so there is a limit."""

from collections.abc import Iterable

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.errors import InputError
from outlier_core.settings import FLAG_COLUMNS
from outlier_core.sources.plain import filter_rows

MOST_ROWS = 20_000_000
MOST_BYTES = 2 << 30  # as Arrow; pandas and Great Expectations need a few times that


def check_row_count(which: str, n_rows: int) -> None:
    if n_rows > MOST_ROWS:
        raise _too_large(which, f"{MOST_ROWS:,} rows")


def select(flags: Iterable[pa.Table], which: str) -> pd.DataFrame:
    """Unscored rows count as clean, as they do in clean/."""
    pieces, n_rows, n_bytes = [], 0, 0
    for piece in flags:
        flagged = piece["is_outlier"].fill_null(False)
        if which == "clean":
            piece = filter_rows(piece.drop_columns(list(FLAG_COLUMNS)), pc.invert(flagged))
        elif which == "flagged":
            piece = filter_rows(piece, flagged)
        pieces.append(piece)
        n_rows, n_bytes = n_rows + piece.num_rows, n_bytes + piece.nbytes
        check_row_count(which, n_rows)
        if n_bytes > MOST_BYTES:
            raise _too_large(which, f"{MOST_BYTES / 2**30:g} GiB")
    # As floats, 64-bit keys beside a null would merge, and fail a check of uniqueness.
    return pa.concat_tables(pieces).to_pandas(ignore_metadata=True, integer_object_nulls=True)


def _too_large(which: str, limit: str) -> InputError:
    return InputError(
        f"Your own suite can check at most {limit}, and gx_rows={which!r} selects more. "
        "Check the flagged rows only, keep fewer columns, or run the suite on the written output."
    )
