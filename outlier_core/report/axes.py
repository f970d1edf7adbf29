"""Axes, and the layout of the score histogram, which is drawn both as SVG and as PNG."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from outlier_core.report import words

NORMAL_COLOUR = "#5b84b1"
OUTLIER_COLOUR = "#d1401f"
_LARGEST = 1e290


@dataclass(frozen=True)
class Axis:
    """Maps values to 0..1: linearly, or as asinh(value / knee), which is logarithmic beyond the knee."""

    low: float
    high: float
    knee: float | None = None

    @classmethod
    def around(cls, usual: np.ndarray, every: np.ndarray, reach: float) -> Self:
        """Takes in `every` value, up to `reach` spans (or decades) beyond the `usual` ones."""
        usual, every = (values[np.isfinite(values)].clip(-_LARGEST, _LARGEST) for values in (usual, every))
        usual = usual if len(usual) > 1 else every
        if not len(usual):
            return cls(0, 1)
        low, middle, high = np.quantile(usual, [0.005, 0.5, 0.995], method="nearest").tolist()
        if low > 1 / _LARGEST and high > 8 * low and middle - low < (high - low) / 4:  # positive and skewed
            low, high = max(every.min(), low / 10**reach), min(every.max(), high * 10**reach)
            return cls(low / 1.15, high * 1.15, knee=low / 10)
        span = high - low or np.ptp(every)
        low, high = max(every.min(), low - reach * span), min(every.max(), high + reach * span)
        margin = (
            max(0.03 * (high - low), 1e-11 * abs(high), 1 / _LARGEST) if high > low else abs(high) / 10 or 1
        )
        return cls(low - margin, high + margin)

    def beyond(self, value: np.ndarray) -> np.ndarray:
        return (value < self.low) | (value > self.high)

    def _warp(self, value: Any) -> Any:
        return np.arcsinh(value / self.knee) if self.knee else value

    def place(self, value: Any) -> Any:
        """Values beyond either end, infinite ones too, are put at that end."""
        start, end = self._warp(self.low), self._warp(self.high)
        return (self._warp(np.clip(value, self.low, self.high)) - start) / (end - start)

    def ticks(self, upright: bool = False) -> list[tuple[float, str]]:
        """Round values, as (place, label), far enough apart for their labels."""
        values = self._decades() if self.knee else self._steps()
        kept: list[tuple[float, str]] = []
        for value in values:
            place, label = float(self.place(value)), self._label(value)
            letter = 0 if upright else 0.008
            clear = all(abs(place - at) > 0.075 + letter * len(label + other) for at, other in kept)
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
    rows: int


class ScoreChart(NamedTuple):
    bars: list[Bar]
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
    mark = None if cutoff is None else (float(across.place(cutoff)), f"cut-off {words.number(cutoff, 3)}")
    return ScoreChart(bars, across.ticks(), up.ticks(upright=True), mark)
