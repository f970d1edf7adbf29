"""Run every method on one table, and judge each by the model that its cleaning leads to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from outlier_core.settings import METHODS, Settings

NO_CLEANING = "no cleaning"


@dataclass(frozen=True)
class Comparison:
    """One method's line. A method that cannot suit the table has a `refusal` and no figures."""

    method: str
    flagged: int | None = None
    agreement: float | None = None  # rows that it and the default both flag / rows that either flags
    seconds: float | None = None
    held_out_mae: float | None = None  # in the target's units, on rows that nothing cleaned
    held_out_rmse: float | None = None
    refusal: str | None = None


def compare_methods(
    sample: pa.Table, settings: Settings, methods: Sequence[str] = METHODS
) -> Iterator[Comparison]:
    """Yield a line for NO_CLEANING, then one for each method as it finishes.

    `sample` holds the table's rows and columns that `pipeline.rows_to_sample` and `columns_to_sample` name.
    """
    raise NotImplementedError
