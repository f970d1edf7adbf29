"""A series, such as a sensor's readings: a fault breaks it, where the weather only bends it."""

from collections.abc import Iterator

import numpy as np

from outlier_core.findings.nights.expected.views import View
from outlier_core.findings.nights.parts.groups import ordering
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.parts.stack import LEAST_ROWS
from outlier_core.findings.nights.parts.steps import Limits, Step
from outlier_core.findings.nights.signals.signal import Signal

_SMOOTH = 0.75  # the correlation of each value in a series with the next
_BREAK = 0.7  # of a fault's move, which shows between two readings
_ROUGHER = Limits(z=3, least=np.log(2.5), sign=1)  # of its larger jumps, in logs


def is_smooth(values: np.ndarray, least: float = _SMOOTH) -> bool:
    values = values[np.isfinite(values)]
    return len(values) > LEAST_ROWS and bool(1 - np.mean(np.diff(values) ** 2) / (2 * values.var()) > least)


def _by_source(scope: Scope, column: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each way to divide the rows into sources: the rows, source by source, and their sources."""
    order = scope.orderings[-1].rows
    for groups in scope.groupings(column):
        source = np.where(groups.index < groups.size, groups.index % groups.shape[1], -1)
        rows = order[np.argsort(source[order], kind="stable")]
        yield rows, source[rows]


def runs_on(scope: Scope, view: View, part: np.ndarray) -> bool:
    """Whether tonight's values in a part follow on from one another, which a bad join would not let them."""
    for rows, source in _by_source(scope, view.column):
        inside = part[rows] & (rows >= scope.stack.tonight.start) & np.isfinite(view.values[rows])
        values, source = view.bounded[rows[inside]], source[inside] + 1
        if is_smooth(values - (np.bincount(source, values) / np.bincount(source))[source]):
            return True
    return False


def has_drifted(scope: Scope, view: View, step: Step) -> bool:
    """Whether a column has always run on from reading to reading, and has made its move in small steps."""
    for rows, source in _by_source(scope, view.column):
        values, night = view.values[rows], scope.stack.night[rows]
        if is_smooth(np.where(night < step.onset, values, np.nan)):
            jumps = np.abs(np.diff(values))[(np.diff(source) == 0) & (night[1:] >= step.onset - 1)]
            if len(jumps) and np.nanmax(jumps) < _BREAK * abs(step.change):
                return True
    return False


def scrambled(scope: Scope, view: View) -> Iterator[Signal]:
    """Another column must have kept its order, or else the rows have only come in a new one."""
    stack, nights, values = scope.stack, scope.nights, view.bounded
    if not is_smooth(values[: stack.starts[3]]) or is_smooth(values[stack.tonight], _SMOOTH / 2):
        return
    others = (one for name, one in (stack.numbers | stack.times).items() if name != view.column)
    if not any(is_smooth(one[stack.tonight]) for one in others):
        return
    jumps = np.abs(np.diff(values, prepend=np.nan))
    slices, counts = nights.slices(jumps, ordering(jumps))
    for _, step in scope.steps(np.log(slices[2]), 1 / np.sqrt(counts), counts, _ROUGHER):
        yield Signal(view.column, "order", *scope.part(nights, 0), step, view)
