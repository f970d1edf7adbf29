"""Axes, and the layout of the score histogram, which is drawn both as SVG and as PNG."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from outlier_core.report import words

NORMAL_COLOUR = "#5b84b1"
OUTLIER_COLOUR = "#d1401f"


@dataclass(frozen=True)
class Axis:
    """Maps values to 0..1: linearly, or with a knee as asinh(value / knee), which is logarithmic beyond it."""

    low: float
    high: float
    knee: float | None = None

    def _warp(self, value: Any) -> Any:
        return np.arcsinh(value / self.knee) if self.knee else value

    def place(self, value: Any) -> Any:
        """Values beyond either end, infinite ones too, are put at that end."""
        start, end = self._warp(self.low), self._warp(self.high)
        return (self._warp(np.clip(value, self.low, self.high)) - start) / (end - start)

    def ticks(self) -> list[tuple[float, str]]:
        """Round values, as (place, label), far enough apart for their labels."""
        values = self._decades() if self.knee else self._steps()
        kept: list[tuple[float, str]] = []
        for value in values:
            place, label = float(self.place(value)), self._label(value)
            clear = all(abs(place - at) > 0.04 + 0.011 * (len(label) + len(other)) for at, other in kept)
            if self.low <= value <= self.high and clear:
                kept.append((place, label))
        return sorted(kept)

    def _steps(self) -> list[float]:
        rough = (self.high - self.low) / 6
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * m for m in (1, 2, 5, 10) if power * m >= rough)
        return [step * i for i in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]

    def _decades(self) -> list[float]:
        """Most wanted first."""
        assert self.knee
        powers = range(
            math.floor(math.log10(self.knee)), math.ceil(math.log10(max(-self.low, self.high))) + 1
        )
        return [0.0, *(sign * m * 10.0**power for m in (1, 5, 2) for power in powers for sign in (1, -1))]

    def _label(self, value: float) -> str:
        for size, letter in ((1e15, None), (1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
            if abs(value) >= size:
                if letter and (self.knee or self.high - self.low >= 5 * size):
                    return words.number(value / size, 10) + letter
                break
        return words.number(value, 12)


class Bar(NamedTuple):
    """In a unit square whose y runs upwards."""

    left: float
    right: float
    height: float
    colour: str
    count: int


class ScoreChart(NamedTuple):
    bars: list[Bar]  # in drawing order
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    cutoff: tuple[float, str] | None


def score_chart(histogram: dict[str, Any]) -> ScoreChart:
    """Lay out `histogram.bars`. Counts are on a log scale, on which a single row still shows."""
    edges, cutoff = histogram["edges"], histogram["cutoff"]
    across = Axis(edges[0], edges[-1], histogram["knee"])
    tallest = max(*histogram["normal"], *histogram["outliers"], 10)
    up = Axis(0, 2 * tallest, knee=1)
    sides = across.place(np.array(edges))
    bars = [
        Bar(sides[i], sides[i + 1], up.place(count), colour, count)
        for kind, colour in (("normal", NORMAL_COLOUR), ("outliers", OUTLIER_COLOUR))
        for i, count in enumerate(histogram[kind])
        if count
    ]
    bars.sort(key=lambda bar: -bar.count)  # where both kinds share a bar, the shorter is in front
    mark = None if cutoff is None else (float(across.place(cutoff)), f"cut-off {words.number(cutoff, 3)}")
    return ScoreChart(bars, across.ticks(), up.ticks(), mark)
