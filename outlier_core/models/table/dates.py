"""A date lies among its column's others, and at a usual distance from its row's other dates."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from outlier_core.columns.times import DAY, HOUR
from outlier_core.models.table.inputs.days import DATE_GAP, without_strays
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.relation import PLAIN_EVIDENCE, Reading, Relation
from outlier_core.numerics.robust import median, median_and_scale

# As `without_strays` takes them: delays have long tails, and a wrong year is further.
_SPAN_GAP = (6, 100 * DAY)
_NEVER = 129 * 365 * DAY  # from 2099 on, a stand-in means "no end"
_USUAL_STAND_IN = 0.03  # of the rows: then it is how the column writes "unknown"
_LEAST_PAIRS = 30  # rows, to learn a span from
_MOST_PARTNERS = 4  # the nearest other dates of a row
_MOST_REVERSED = 0.1  # of the rows, if two dates have an order
_CLIFF = 5  # times as many spans lie just above zero as just below it, if they have
_NARROWER = 0.5  # than the column's own spread, for a span with no order to say anything


@dataclass(frozen=True)
class Span(Relation):
    """In seconds, from another date of the row or else from 1970."""

    target: str
    backup: bool
    exact: bool
    since: str | None
    usual: float
    spread: float
    step: float  # a day if the column holds whole days, else a second
    low: float
    high: float
    accepted: np.ndarray  # stand-ins for an unknown date

    def predictors(self) -> set[str]:
        return {self.since} if self.since else set()

    def describe(self) -> str:
        return "other dates" if self.since else "its own range"

    def read(self, rows: Rows) -> Reading:
        dates, start = rows.values((self.target, "")), np.zeros(rows.n)
        if self.since:
            start = rows.values((self.since, ""))
        elif np.isnan(dates).any():
            written = rows.observed(self.target)
            dates = np.where((written < _NEVER) & ~np.isin(written, self.accepted), written, dates)
        evidence = np.where(
            (dates < start + self.low) | (dates > start + self.high), PLAIN_EVIDENCE, dates * 0
        )
        center = start + self.usual
        center += np.nan_to_num((dates - center + self.step / 2) % self.step - self.step / 2)
        return Reading(evidence, np.isnan(start), center, np.full(rows.n, self.spread))


def fit_spans(name: str, dates: list[str], sample: Rows) -> Iterator[Span]:
    """A date's spans from the nearest of the other `dates`, and last its own range."""
    own, written = sample.values((name, "")), sample.observed(name)
    ordered, found = np.sort(own[~np.isnan(own)]), []
    (middle, own_spread), step = median_and_scale(ordered), _step(own)
    for other in dates:
        starts = sample.values((other, ""))
        spans = np.sort((own - starts)[~np.isnan(own - starts)])
        if other == name or len(spans) < _LEAST_PAIRS:
            continue
        low, high = _range(spans, *_SPAN_GAP)
        slack = max(step, _step(starts)) - 1  # a whole day may seem to come before a time on that day
        is_later, is_earlier = (_is_ordered(sign * spans + slack) for sign in (1, -1))
        low, high = max(low, -slack) if is_later else low, min(high, slack) if is_earlier else high
        usual, spread = median_and_scale(spans)
        if is_later or is_earlier or spread < _NARROWER * own_spread:
            found.append(
                (spread, Span(name, False, False, other, usual, spread, step, low, high, np.empty(0)))
            )
    yield from (span for _, span in sorted(found, key=lambda pair: pair[0])[:_MOST_PARTNERS])
    stand_ins, counts = np.unique(written[np.isnan(own) & ~np.isnan(written)], return_counts=True)
    accepted = stand_ins[counts >= _USUAL_STAND_IN * sample.n]
    yield Span(
        name, False, False, None, middle, own_spread or step, step, *_range(ordered, *DATE_GAP), accepted
    )


def _range(ordered: np.ndarray, reaches: float, least_gap: float) -> tuple[float, float]:
    """Within which a new value would be no stray."""
    (low, high), middle = without_strays(ordered, reaches, least_gap), ordered[len(ordered) // 2]
    return low - max(reaches * (middle - low), least_gap), high + max(reaches * (high - middle), least_gap)


def _step(dates: np.ndarray) -> float:
    times = (dates[~np.isnan(dates)] + HOUR) % DAY  # summer time moves a zone's midnight by an hour
    return DAY if np.mean(np.abs(times - median(times)) <= HOUR) > 1 - _MOST_REVERSED else 1.0


def _is_ordered(spans: np.ndarray) -> bool:
    """Whether the spans stop at zero as at a wall, rather than thin out across it."""
    reversed_, ahead = -spans[spans < 0], spans[spans >= 0]
    if len(reversed_) > _MOST_REVERSED * len(spans) or median(spans) <= min(ahead.min(), 0):
        return False
    if not len(reversed_):
        return True
    near = max(median(reversed_), float(np.quantile(ahead, 0.01)))
    return bool(np.count_nonzero(ahead <= near) >= _CLIFF * np.count_nonzero(reversed_ <= near))
