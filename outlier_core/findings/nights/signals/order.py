"""A series, such as a sensor's readings: a fault breaks it, where the weather only bends it."""

from collections.abc import Iterator

import numpy as np

from outlier_core.findings.nights.expected.views import View
from outlier_core.findings.nights.parts.groups import ordering
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.parts.stack import LEAST_ROWS
from outlier_core.findings.nights.parts.steps import Limits
from outlier_core.findings.nights.signals.signal import Signal

_SMOOTH = 0.75  # the correlation of each value in a series with the next
_BREAK = 0.7  # of a fault's move, which shows between two readings
_ROUGHER = Limits(z=3, least=np.log(2.5), sign=1)  # of its larger jumps, in logs


def is_smooth(values: np.ndarray, least: float = _SMOOTH) -> bool:
    values = values[np.isfinite(values)]
    return len(values) > LEAST_ROWS and bool(1 - np.mean(np.diff(values) ** 2) / (2 * values.var()) > least)


def has_drifted(scope: Scope, signal: Signal) -> bool:
    """Whether a column runs on in each source from reading to reading, and has moved by small steps."""
    stack, onset = scope.stack, signal.step.onset
    assert signal.view is not None
    order = scope.orderings[-1].rows
    for sources in scope.groupings(signal.column):
        source = np.where(sources.index < sources.size, sources.index % sources.shape[1], -1)
        rows = order[np.argsort(source[order], kind="stable")]
        values, night = signal.view.values[rows], stack.night[rows]
        if is_smooth(np.where(night < onset, values, np.nan)):
            jumps = np.abs(np.diff(values))[(np.diff(source[rows]) == 0) & (night[1:] >= onset - 1)]
            if len(jumps) and np.nanmax(jumps) < _BREAK * abs(signal.step.change):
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
