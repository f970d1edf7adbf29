"""Whether a column at fault holds another's values, and the other its own."""

from collections.abc import Collection

import numpy as np

from outlier_core.findings.nights.expected.figures import expected_tonight
from outlier_core.findings.nights.expected.views import View, Views
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.parts.stack import Levels
from outlier_core.findings.nights.signals.signal import Signal
from outlier_core.numerics.robust import median

_FITTING = 2.5  # usual residuals, within which values fit a column
_BETTER = 0.7  # of their own misfit, which both columns' values must get below by changing places
_EXPLAINED = 0.5  # a column that its row explains so well, and that fits it still, holds its own values
_TRADED = 0.3  # of the gap between two columns
_KNOWN_LEVELS = 0.8  # the share of a column's rows whose level the other column had


def swapped_with(scope: Scope, name: str, signal: Signal, views: Views, upset: Collection[str]) -> str | None:
    """`upset` are the columns that have signals."""
    stack = scope.stack
    rows = np.flatnonzero(signal.rows[stack.tonight]) + stack.tonight.start
    if name in stack.categories:
        return _swapped_levels(stack.categories, name, rows, slice(0, stack.starts[signal.step.onset]))
    if not views.get(name):
        return None
    own = {column: views[column][0] for column in views if views[column]}
    expected = {column: expected_tonight(scope, view, signal) for column, view in own.items()}

    def misfit(column: str, source: str) -> float:
        view = own[column]
        distance = np.abs(view.scaled(stack.numbers[source][rows]) - expected[column])
        distance = distance[np.isfinite(distance)]
        return median(distance) / max(view.scale, view.spread / 4) if len(distance) else np.inf

    def have_traded_places(other: str) -> bool:
        """For columns whose values overlap: each is typically where the other should be."""
        now = np.array([np.nanmedian(stack.numbers[column][rows]) for column in (name, other)])
        usual = np.array([np.nanmedian(own[column].natural(expected[column])) for column in (name, other)])
        return bool(np.abs(now - usual[::-1]).max() < _TRADED * np.ptp(usual))

    def is_swap(other: str) -> bool:
        if other in upset and have_traded_places(other):
            return True
        swapped = np.array([misfit(name, other), misfit(other, name)])
        as_they_are = np.array([misfit(name, name), misfit(other, other)])
        is_better = swapped < _BETTER * as_they_are
        if other in upset and is_better.all():
            return bool(swapped.max() < _FITTING)
        if any(view.unexplained < _EXPLAINED and _is_intact(view, rows) for view in views[other]):
            return False
        # A narrow column's values can pass for a wide one's, but not the other way round.
        return bool(swapped.max() < _FITTING / 2 and as_they_are.max() > _FITTING)

    others = [other for other in own if other != name and is_swap(other)]
    return min(others, key=lambda other: misfit(name, other) + misfit(other, name), default=None)


def _is_intact(view: View, rows: np.ndarray) -> bool:
    return bool(np.nanmedian(np.abs(view.residuals[rows])) < _FITTING * view.scale)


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
