"""Whether a column at fault holds another's values, and the other its own."""

from typing import NamedTuple

import numpy as np

from outlier_core.findings.nights.expected.figures import expected_tonight
from outlier_core.findings.nights.expected.views import MOST_EVIDENCE, View, Views, log_density
from outlier_core.findings.nights.faults.extent import best_extent
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.parts.stack import Levels
from outlier_core.findings.nights.signals.signal import Signal
from outlier_core.findings.nights.where import Where

_FITTING = 1.5  # scales, within which half of a column's own values surely lie
_NEARER = 0.2  # of its own values' misses, which will do as well, since levels stray from their means
_FAR = 100  # scales
_LEAST_EVIDENCE = 8  # nats, from each of the two columns
_EVEN, _OVERWHELMING = 0.25, 2.5  # nats a row: enough from each in a small part, and from one alone
_EXPLAINED = 0.5  # a column that its row explains so well, and that fits it still, holds its own values
_KNOWN_LEVELS = 0.8  # the share of a column's rows whose level the other column had


class Swap(NamedTuple):
    other: str
    where: Where


class _Place(NamedTuple):
    """What a column should hold tonight, by its categories alone."""

    view: View
    expected: np.ndarray
    scale: float

    @classmethod
    def of(cls, scope: Scope, view: View, signal: Signal) -> "_Place":
        expected, error = expected_tonight(scope, view, signal)
        return cls(view, expected, float(np.hypot(view.least_scale, error)))

    def misses(self, values: np.ndarray) -> np.ndarray:
        """In scales. In logs, a value below zero is as far out as any."""
        misses = np.abs(self.view.scaled(values) - self.expected) / self.scale
        return np.where((values < 0) & self.view.logs, _FAR, misses)

    def is_near(self, theirs: np.ndarray, own: np.ndarray, inside: np.ndarray) -> bool:
        swapped, as_it_is = (np.nanmedian(self.misses(values)[inside]) for values in (theirs, own))
        return bool(swapped < max(_FITTING, _NEARER * as_it_is))

    def evidence(self, theirs: np.ndarray, own: np.ndarray) -> np.ndarray:
        """For each row, that another column's value belongs here rather than its own."""
        gains = log_density(self.misses(theirs), 1) - log_density(self.misses(own), 1)
        return np.nan_to_num(np.clip(gains, -MOST_EVIDENCE, MOST_EVIDENCE))


def swap_of(scope: Scope, name: str, signal: Signal, views: Views) -> Swap | None:
    stack = scope.stack
    inside = signal.rows[stack.tonight]
    rows = np.flatnonzero(inside) + stack.tonight.start
    if name in stack.categories:
        other = _swapped_levels(stack.categories, name, rows, slice(0, stack.starts[signal.step.onset]))
        return Swap(other, signal.where) if other else None
    if not views.get(name):
        return None
    here, own = _Place.of(scope, views[name][0], signal), stack.numbers[name][stack.tonight]
    evidence = {}
    for other in (other for other in views if other != name and views[other]):
        theirs = stack.numbers[other][stack.tonight]
        if not here.is_near(theirs, own, inside) or any(
            _is_intact(view, name, rows) for view in views[other]
        ):
            continue
        there = _Place.of(scope, views[other][0], signal)
        sides = here.evidence(theirs, own), there.evidence(own, theirs)
        if there.is_near(own, theirs, inside) and _is_convincing(*(side[inside] for side in sides)):
            evidence[other] = sides[0] + sides[1]
    if not evidence:
        return None
    other = max(evidence, key=lambda one: evidence[one][inside].sum())
    # One side may have shown only some of the rows.
    both = best_extent(scope, (name, other), evidence[other])
    return Swap(other, both.where if both.rows[stack.tonight].sum() > len(rows) else signal.where)


def _is_convincing(*sides: np.ndarray) -> bool:
    """A narrow column's values can pass for a wide one's, but not the other way round."""
    weaker, stronger = sorted(sides, key=np.mean)
    is_even = weaker.sum() > _LEAST_EVIDENCE or weaker.mean() > _EVEN
    return bool(is_even or (weaker.mean() > -_EVEN and stronger.mean() > _OVERWHELMING))


def _is_intact(view: View, swapped: str, rows: np.ndarray) -> bool:
    """A sum is as it was, when two of its terms are swapped."""
    is_telling = view.unexplained < _EXPLAINED and swapped not in view.predictors
    return bool(is_telling and np.nanmedian(np.abs(view.residuals[rows])) < _FITTING * view.least_scale)


def _swapped_levels(categories: dict[str, Levels], name: str, rows: np.ndarray, before: slice) -> str | None:
    def names(column: str, rows: np.ndarray | slice) -> list[str]:
        codes = categories[column].codes[rows]
        return categories[column].names.take(codes[codes >= 0]).to_pylist()

    def holds_levels_of(column: str, other: str) -> bool:
        usual, now = set(names(other, before)), names(column, rows)
        return sum(level in usual for level in now) > _KNOWN_LEVELS * len(now)

    if holds_levels_of(name, name):
        return None
    others = (other for other in categories if other != name)
    return next((one for one in others if holds_levels_of(name, one) and holds_levels_of(one, name)), None)
