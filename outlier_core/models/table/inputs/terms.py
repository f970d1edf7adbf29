"""A number as a regression reads it: on a scale, within fences, and perhaps bent or multiplied."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outlier_core.columns.features import Key
from outlier_core.models.table.inputs.clocks import MINUTES_A_DAY, Clock
from outlier_core.models.table.inputs.days import usual_dates
from outlier_core.models.table.inputs.magnitudes import STRAY_NEGATIVES, Magnitude
from outlier_core.models.table.inputs.partitions import Partition
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.numerics.broken_line import broken_line
from outlier_core.numerics.transform import Transform

_SLOPE_SLACK = 0.02  # a column that follows a time of day so nearly minute for minute is a span of minutes
_FENCE_SHARE = 0.01  # of the values may be wrong at either end, and must not move the fences
_FENCE_MARGIN = 0.25  # of the range, by which the fences stand outside it


@dataclass(frozen=True, eq=False)
class Term:
    """A number on a standardised scale; or its excess over a knot, its product with another, or a curve."""

    key: Key
    scale: Transform
    low: float  # on that scale, hardly any fitted row lies outside low..high
    high: float
    held: bool = False  # a date is not extrapolated: outside, it is the nearest end, and as unsure as a gap
    knot: float | None = None
    times: "Term | None" = None
    curve: np.ndarray | None = None  # (2, points)
    segment: tuple[Partition, int] | None = None  # if given, the term is the number in this group, else 0

    @property
    def is_plain(self) -> bool:
        return self.knot is None and self.times is None and self.curve is None and self.segment is None

    @property
    def keys(self) -> list[Key]:
        """Of all that it reads."""
        return [factor.key for factor in self.factors] + ([self.segment[0].key] if self.segment else [])

    @property
    def zero(self) -> float:
        """Where the number's own zero lies on its scale; for a log, where its median does."""
        return -self.scale.origin / self.scale.unit if self.scale.power == 1 and not self.held else 0.0

    @property
    def factors(self) -> tuple["Term", ...]:
        return (self, self.times) if self.times else (self,)

    def plain(self, rows: Rows) -> np.ndarray:
        """NaN where the number is missing."""
        return rows.derived((self._identity,), self.key[:1], self._plain)

    def _plain(self, rows: Rows) -> np.ndarray:
        return self.scale.modelled(rows.values(self.key))

    def filled(self, rows: Rows) -> np.ndarray:
        """`plain`, with the median for gaps."""
        return rows.derived(self._identity, self.key[:1], self._filled)

    def _filled(self, rows: Rows) -> np.ndarray:
        values = self.plain(rows)
        if np.isnan(values.sum()):
            values = np.where(np.isnan(values), 0, values)
        return np.clip(values, self.low, self.high) if self.held else values

    def values(self, rows: Rows) -> np.ndarray:
        values = self.filled(rows)
        if self.times:
            return values * self.times.filled(rows)
        if self.segment:
            return (values - self.zero) * (self.segment[0].codes(rows) == self.segment[1])
        if self.curve is not None:
            return broken_line(values, self.curve[0], self.curve[1])
        return values if self.knot is None else np.maximum(values - self.knot, 0)

    def unusual(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The rows that lie outside low..high or have a gap, and how far outside (NaN for a gap)."""
        return rows.kept((self._identity, "unusual"), self._unusual)

    @cached_property
    def _identity(self) -> str:
        return repr((self.key, self.scale.power))

    def _unusual(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        values = self.plain(rows)
        outside = np.flatnonzero(~((values >= self.low) & (values <= self.high)))
        excess = np.maximum(self.low - values[outside], values[outside] - self.high)
        return outside, np.full(len(outside), np.nan) if self.held else excess


def scales_of(values: np.ndarray, is_time: bool) -> tuple[Transform, ...]:
    """A number's own scale and, if it has one, its log."""
    if not is_time and (clock := Clock.learn_if_any(values)):
        return (clock,)
    plain, *powers = Transform.learn(values).rescalings(values)
    if is_time:
        return (plain,)
    if magnitude := Magnitude.learn_if_any(values, plain):
        return plain, magnitude
    if not powers and 0 in plain.point_masses:  # amounts that are mostly zero have a scale where they are not
        powers = plain.rescalings(values[values != 0])[1:]
    return (plain, powers[-1]) if powers and np.mean(values < 0) <= STRAY_NEGATIVES else (plain,)


def plain_term(key: Key, scale: Transform, ordered: np.ndarray, is_time: bool) -> Term:
    """With its fences set by these sorted values."""
    if is_time:
        low, high = scale.modelled(np.array(usual_dates(ordered)))
        return Term(key, scale, float(low), float(high), held=True)
    if isinstance(scale, Magnitude):
        ordered = np.sort(np.abs(ordered))
    # In a column that is mostly one value, the few others are what matters.
    middle = ordered[len(ordered) // 2]
    others = ordered[ordered != middle] if ordered[0] < ordered[-1] else ordered
    edge = int(_FENCE_SHARE * len(others))
    low, high = scale.modelled(np.array([min(others[edge], middle), max(others[-1 - edge], middle)]))
    margin = _FENCE_MARGIN * (high - low)
    return Term(key, scale, float(low - margin), float(high + margin))


def period_of(scale: Transform, terms: Sequence[Term], slopes: np.ndarray) -> float:
    """A day on a relation's scale, if it gives a time of day or the span between two; else 0."""
    if isinstance(scale, Clock):
        return MINUTES_A_DAY / scale.unit
    for term, slope in zip(terms, slopes, strict=True):
        is_time = isinstance(term.scale, Clock) and term.is_plain
        if is_time and scale.power == 1 and abs(abs(slope) * scale.unit / term.scale.unit - 1) < _SLOPE_SLACK:
            return MINUTES_A_DAY / scale.unit
    return 0.0
