"""A model of either kind, with its verdict on the rows that it learned from."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa

from outlier_core.models.protocol import AnyModel
from outlier_core.numerics.threads import in_threads, one_blas_thread

_ROWS_PER_THREAD = 131_072
_FEW_SEEN = 0.1  # of a batch: then judging those rows twice is cheaper than copying the others

Model = TypeVar("Model", bound=AnyModel, covariant=True)


@dataclass(frozen=True)
class Fit(Generic[Model]):
    model: Model
    rows: np.ndarray  # their positions in the fitted table, ascending
    verdict: Any  # the model's assessment of each, made without that row

    def assess(self, table: pa.Table, first_row: int) -> Any:
        """Judge the rows of the fitted table that start at position `first_row`."""
        start, stop = np.searchsorted(self.rows, [first_row, first_row + table.num_rows]).tolist()
        seen, verdict = self.rows[start:stop] - first_row, self.verdict.take(slice(start, stop))
        if len(seen) == table.num_rows:
            return verdict
        if len(seen) < _FEW_SEEN * table.num_rows:
            return self.model.assess(table).put(seen, verdict)
        others = np.delete(np.arange(table.num_rows), seen)
        rest = self.model.assess(table.select(self.model.columns).take(others))
        return verdict.joined([verdict, rest]).take(np.argsort(np.r_[seen, others], kind="stable"))

    def assess_whole(self, table: pa.Table) -> Any:
        """Judge all of the fitted table, on every core."""
        starts = range(0, table.num_rows, _ROWS_PER_THREAD)
        with one_blas_thread():
            pieces = in_threads(lambda at: self.assess(table.slice(at, _ROWS_PER_THREAD), at), starts)
        return self.verdict.joined(pieces)


AnyFit = Fit[AnyModel]


def outliers_of(fit: AnyFit | None, table: pa.Table) -> np.ndarray:
    """Which rows of the fitted table are flagged."""
    assert fit is not None
    assessment = fit.assess_whole(table)
    return assessment.score > fit.model.cutoff_of(assessment)
