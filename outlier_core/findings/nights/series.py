"""The figures that the report plots for the recent nights, each with tonight's usual band."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from outlier_core.findings.nights.expected.figures import Figures
from outlier_core.findings.nights.expected.views import View
from outlier_core.findings.nights.parts.groups import Groups, ordering
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.parts.steps import Step
from outlier_core.findings.nights.where import Where

_BAND_Z = 3  # errors of the forecast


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
        cls, scope: Scope, title: str, column: str | None, where: Where, values: np.ndarray, band: np.ndarray
    ) -> "Series":
        last = len(values) - 1
        labels = [date.isoformat() if date else str(at - last) for at, date in enumerate(scope.stack.dates)]
        low, high = sorted(band.tolist())
        return cls(
            title, column, where, tuple(labels), tuple(values.tolist()), (False,) * len(values), low, high
        )


def band(step: Step | None, natural: Callable[[np.ndarray], np.ndarray], least: float = 0) -> np.ndarray:
    """Its two ends, turned by `natural` from the scale on which the figure is compared."""
    if step is None:
        return np.full(2, np.nan)
    return natural(step.usual + max(_BAND_Z * step.scale, least) * np.array([-1, 1]))


def typical_values(scope: Scope, view: View, where: Where, rows: np.ndarray, onset: int) -> Series:
    """Each night's level, with the night's own mix of rows allowed for."""
    groups = Groups.of_rows(scope.stack, rows)
    figures, typical = Figures(view, groups), np.nanmedian(view.expected[rows])
    step = scope.beside(figures.levels, figures.noise, 0, onset)
    levels = typical + figures.levels[:, 0]
    if np.isnan(levels).any():  # the nights under a stored incident are shown as they came
        raw = view.scaled(scope.stack.numbers[view.column])
        levels = np.where(np.isnan(levels), groups.slices(raw, ordering(raw))[0][1, :, 0], levels)
    usual = band(step, lambda ends: view.natural(typical + ends), view.least_change / 2)
    return Series.of(scope, f"{view.column}: typical value", view.column, where, view.natural(levels), usual)
