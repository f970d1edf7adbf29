"""The charts, as PNG data URIs. No name or cell of the user's is drawn: those stay text on the page."""

from __future__ import annotations

import base64
import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from outlier_core.columns import words

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from outlier_core.findings.nights import Series

NORMAL, OUTLIER, INK = "#5b84b1", "#d1401f", "#1c2430"
_STYLE = {
    "font.size": 9,
    "axes.axisbelow": True,
    "axes.edgecolor": "#98a2b0",
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "#e2e6ec",
    "legend.frameon": False,
}
_GUIDE: dict[str, Any] = {"color": INK, "linestyle": "--", "linewidth": 0.8}
_LARGEST = 1e150  # matplotlib's transforms overflow on limits whose square does
_CROWD = 300  # points, past which they hide one another unless they are small and faint
# How far a plot reaches past its normal rows, in spans and in decades: up, far enough for a factor of 1,000.
_ACROSS, _UP = (0.3, 0.3), (1.3, 3.3)
_drawing = threading.Lock()  # a style is global to the process


class Points(NamedTuple):
    position: np.ndarray
    observed: np.ndarray
    expected: np.ndarray


def warm_up() -> None:
    """Import matplotlib in the background, while the caller waits for files or for validation."""
    threading.Thread(target=import_module, args=["matplotlib.figure"]).start()


@contextmanager
def canvas(width: float = 4.4, height: float = 3.2) -> Iterator[Axes]:
    """Axes in our style, whatever the user's matplotlibrc says."""
    from matplotlib import figure, style

    with _drawing, style.context(["default", _STYLE]):
        yield figure.Figure((width, height), layout="constrained").add_subplot()


def png(axes: Axes, dpi: int = 200) -> str:
    axes.minorticks_off()
    buffer = io.BytesIO()
    axes.figure.figure.savefig(buffer, format="png", dpi=dpi, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def score_plot(histogram: dict[str, Any], dpi: int = 130) -> str:
    """From `histogram.bars`: scores and counts, with no cell values. A single row still shows."""
    edges, cutoff = histogram["edges"], histogram["cutoff"]
    with canvas() as axes:
        axes.stairs(histogram["normal"], edges, fill=True, color=NORMAL, label="normal")
        axes.stairs(histogram["outliers"], edges, fill=True, color=OUTLIER, label="outliers")
        if cutoff is not None:
            axes.axvline(cutoff, label=f"cut-off {words.number(cutoff, 3)}", **_GUIDE)
        axes.set_xscale("asinh", linear_width=histogram["knee"])
        axes.set_xticks(_score_ticks(histogram["knee"]))
        axes.set_yscale("symlog", linthresh=1, linscale=0.4)
        tallest = max(*histogram["normal"], *histogram["outliers"], 10)
        axes.set(xlim=(edges[0], edges[-1]), ylim=(0, 2 * tallest), xlabel="Outlier score", ylabel="Rows")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(_label)
        axes.figure.legend(loc="outside upper right", ncols=3)
        return png(axes, dpi)


def _score_ticks(knee: float) -> list[float]:
    """Zero, and 1, 3, 10, 30 and so on from where the axis turns logarithmic."""
    decades = 10.0 ** (np.floor(np.log10(knee)) + np.arange(5))
    ticks = np.outer(decades, [1, 3, -1, -3]).ravel()
    return [0, *ticks[np.abs(ticks) > knee / 2]]


def draw_points(axes: Axes, normal: Points, outliers: Points, by_row: bool) -> None:
    position, y, expected = map(np.concatenate, zip(normal, outliers, strict=True))
    x, flagged = position + 1.0 if by_row else expected, np.arange(len(y)) >= len(normal.position)
    x_scale, x_limits = ("linear", (0, x.max(initial=5) + 1)) if by_row else _view(x[~flagged], x, *_ACROSS)
    y_scale, y_limits = _view(y[~flagged], y, *_UP)
    axes.set(xscale=x_scale, xlim=x_limits, xlabel="Row" if by_row else "Expected")
    axes.set(yscale=y_scale, ylim=y_limits, ylabel="Observed")
    for axis, scale in ((axes.xaxis, x_scale), (axes.yaxis, y_scale)):
        axis.set_major_locator(_round_ticks(scale, *axis.get_view_interval()))
        axis.set_major_formatter(_label)

    shown = np.c_[x.clip(*x_limits), y.clip(*y_limits)]
    beyond = (shown != np.c_[x, y]).any(axis=1)
    opacity = 0.35 if len(y) > _CROWD else 0.8
    size = 6 if flagged.sum() > _CROWD else 10
    axes.plot(*shown[~flagged].T, ".", color=NORMAL, alpha=opacity, mew=0)
    axes.plot(*shown[flagged & ~beyond].T, ".", color=OUTLIER, alpha=0.8, mew=0, markersize=size)
    axes.plot(*shown[flagged & beyond].T, "D", color=OUTLIER, fillstyle="none", markersize=4, clip_on=False)
    if not by_row:
        diagonal = np.geomspace(*x_limits) if x_scale == "log" else np.linspace(*x_limits)
        axes.plot(diagonal, diagonal, **_GUIDE)


def scatter_plot(normal: Points, outliers: Points, by_row: bool) -> str:
    with canvas() as axes:
        draw_points(axes, normal, outliers, by_row)
        return png(axes)


def nights_plot(series: Series) -> str:
    """A value for each night, tonight last, over its usual band."""
    values, band = np.array(series.values, float), np.array([series.low, series.high], float)
    nights, faulty = np.arange(len(values)), np.array(series.faulty, bool)
    every = np.append(values, band)
    scale, limits = _view(every, every, 0, 0)
    with canvas(height=2.2) as axes:
        axes.set(yscale=scale, ylim=limits)
        axes.yaxis.set(major_locator=_round_ticks(scale, *limits), major_formatter=_label)
        if not np.isnan(band).any():
            axes.axhspan(*band.clip(*limits), color=NORMAL, alpha=0.18, linewidth=0)
        axes.plot(values, color=NORMAL, linewidth=0.8)
        sizes = np.where(nights == nights[-1], 55, 9)
        axes.scatter(nights, values, sizes, np.where(faulty, OUTLIER, NORMAL), zorder=3, clip_on=False)
        labelled = nights[:: -1 - len(nights) // 4]
        axes.set_xticks(labelled, [series.labels[night] for night in labelled], parse_math=False)
        return png(axes)


def _label(value: float, _: object) -> str:
    """Four digits may be a year."""
    return (words.figure if abs(value) < 1e4 else words.number)(value, 12)


def _view(
    usual: np.ndarray, every: np.ndarray, spans: float, decades: float
) -> tuple[str, tuple[float, float]]:
    """A scale and limits that take in `every` value, up to some `spans` or `decades` past the `usual`."""
    usual, every = (values[np.isfinite(values)].clip(-_LARGEST, _LARGEST) for values in (usual, every))
    usual = usual if len(usual) > 1 else every
    if not len(usual):
        return "linear", (0, 1)
    low, middle, high = np.quantile(usual, [0.005, 0.5, 0.995], method="nearest").tolist()
    is_wide, is_skewed = high > 8 * low, middle - low < (high - low) / 4
    if low > 1 / _LARGEST and is_wide and is_skewed:
        return "log", (
            max(every[every > 0].min(), low / 10**decades) / 1.15,
            min(every.max(), high * 10**decades) * 1.15,
        )
    span = high - low or np.ptp(every)
    low, high = max(every.min(), low - spans * span), min(every.max(), high + spans * span)
    margin = max(0.03 * (high - low) or abs(high) / 10 or 1, 1e-11 * abs(high), 1 / _LARGEST)
    return "linear", (low - margin, high + margin)


def _round_ticks(scale: str, low: float, high: float) -> Any:
    """Few enough for long numbers, and more than one on a short log axis."""
    from matplotlib import ticker

    if scale == "log":
        return ticker.LogLocator(subs=(1, 3) if high < 1000 * low else (1,), numticks=7)
    return ticker.MaxNLocator(3 if max(-low, high) > 1e6 else 5, steps=[1, 2, 5, 10])
