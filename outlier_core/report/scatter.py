"""The layout of the plot of observed against expected values."""

from typing import NamedTuple

import numpy as np

from outlier_core.columns.values import as_numbers
from outlier_core.report.axes import Axis
from outlier_core.report.evidence import POINT, Evidence

Points = list[tuple[float, float]]  # in a unit square whose y runs upwards


class Scatter(NamedTuple):
    by_row: bool  # the method gives no expected value, so x is the row's number
    normal: Points
    outliers: Points
    off_scale: Points  # outliers drawn at the edge
    diagonal: Points  # where observed equals expected
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    x_log: bool
    y_log: bool


def scatter(evidence: Evidence, target: str) -> Scatter:
    normal, outliers = evidence.normal_points, _with_the_worst(evidence, target)
    every = np.concatenate([normal, outliers])
    by_row = bool(np.isnan(every["expected"]).all())

    def x_of(points: np.ndarray) -> np.ndarray:
        return points["position"] + 1.0 if by_row else points["expected"]

    across = Axis(0, max(evidence.rows + 1, 6)) if by_row else Axis.around(x_of(normal), x_of(every), 0.3)
    up = Axis.around(normal["observed"], every["observed"], 1.3)

    def placed(x: np.ndarray, y: np.ndarray) -> Points:
        known = ~np.isnan(x) & ~np.isnan(y)
        return list(zip(across.place(x[known]).tolist(), up.place(y[known]).tolist(), strict=True))

    off_scale = across.beyond(x_of(outliers)) | up.beyond(outliers["observed"])
    within, beyond = outliers[~off_scale], outliers[off_scale]
    low, high = max(across.low, up.low), min(across.high, up.high)
    steps = np.geomspace if across.knee or up.knee else np.linspace
    diagonal = steps(low, high, 30) if low < high and not by_row else np.empty(0)
    return Scatter(
        by_row,
        placed(x_of(normal), normal["observed"]),
        placed(x_of(within), within["observed"]),
        placed(x_of(beyond), beyond["observed"]),
        placed(diagonal, diagonal),
        across.ticks(),
        up.ticks(upright=True),
        bool(across.knee),
        bool(up.knee),
    )


def _with_the_worst(evidence: Evidence, target: str) -> np.ndarray:
    """Thinning must not hide the rows that the page goes on to list."""
    worst = np.empty(evidence.worst_flags.num_rows, POINT)
    worst["position"] = evidence.worst_flags["position"].to_numpy()
    worst["observed"] = as_numbers(evidence.worst_values[target])
    worst["expected"] = evidence.worst_flags["outlier_expected"].to_numpy()
    sample = evidence.outlier_points
    return np.concatenate([sample[~np.isin(sample["position"], worst["position"])], worst])
