"""The figures that the report plots for the recent nights."""

from dataclasses import dataclass

import numpy as np

from outlier_core.findings.nights.stack import Stack
from outlier_core.findings.nights.where import Where


@dataclass(frozen=True)
class Series:
    title: str  # what is measured; it holds no cell value
    column: str | None
    where: Where
    labels: tuple[str, ...]  # of the nights, oldest first and tonight last
    values: tuple[float, ...]  # NaN where a night has none
    faulty: tuple[bool, ...]  # the nights of the incident, if the series shows one
    low: float  # tonight's usual band
    high: float

    @classmethod
    def of(
        cls,
        stack: Stack,
        title: str,
        column: str | None,
        where: Where,
        values: np.ndarray,
        band: np.ndarray,
        onset: int | None,
    ) -> "Series":
        last = len(values) - 1
        labels = [date.isoformat() if date else str(at - last) for at, date in enumerate(stack.dates)]
        faulty = [onset is not None and at >= onset for at in range(len(values))]
        low, high = sorted(band.tolist())
        return cls(title, column, where, tuple(labels), tuple(values.tolist()), tuple(faulty), low, high)
