"""From the many signals that one fault raises to the one column at fault, and the part that it holds."""

from dataclasses import dataclass, replace

import numpy as np

from outlier_core.findings.nights.expected.views import Views
from outlier_core.findings.nights.faults.extent import Extent, extent_of_marks, extent_of_residuals
from outlier_core.findings.nights.faults.suspects import likeliest
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.signals.signal import Signal

_DIRECT = ("null", "stuck", "sign")  # figures that no other column's values can upset
_SAME_ROWS = 0.5  # of the smaller of two parts, when they are taken for one
_UPSETTING_ROWS = 0.1  # a fault that holds this share of a part can upset its figures


@dataclass(frozen=True)
class Fault:
    column: str
    signal: Signal  # the one that describes it best, with the fault's own part
    signals: tuple[Signal, ...]  # all that it explains


def first_fault(scope: Scope, signals: list[Signal], views: Views) -> Fault:
    """The plainest of the faults behind some signals."""
    if direct := [signal for signal in signals if signal.figure in _DIRECT]:
        signal = _with_other_levels(_plainest(direct), direct)
        column, extent = signal.column, extent_of_marks(scope, signal)
    elif (signal := max(signals, key=_strength)).figure == "order":
        return Fault(signal.column, signal, (signal,))
    else:
        column, signal, extent = _traced(scope, signal, signals, views)
    explained = [one for one in signals if one is signal or _is_upset(scope, one, column, extent.rows)]
    alike = [
        one
        for one in explained
        if (one.column, one.figure, one.where.lasting) == (signal.column, signal.figure, extent.where.lasting)
    ]
    step = replace(signal.step, onset=min(one.step.onset for one in (signal, *alike)))
    return Fault(column, replace(signal, where=extent.where, rows=extent.rows, step=step), tuple(explained))


def _plainest(direct: list[Signal]) -> Signal:
    """Not one in a level of a category that is itself at fault, nor the sign of a column stuck at -999."""
    sound = [one for one in direct if not any(one.where.column == other.column for other in direct)]
    return max(sound or direct, key=lambda one: (one.figure != "sign", _strength(one)))


def _with_other_levels(signal: Signal, signals: list[Signal]) -> Signal:
    """Levels that are each stuck at a value of their own, as when a logger hangs, are one fault."""
    if signal.figure != "stuck" or signal.where.by != "level":
        return signal
    place = (signal.column, signal.figure, signal.where.column)
    alike = [one for one in signals if (one.column, one.figure, one.where.column) == place]
    if all(np.array_equal(one.marks, signal.marks) for one in alike):
        return signal
    marked = np.any([one.rows & one.marks for one in alike], axis=0)
    return replace(signal, rows=np.any([one.rows for one in alike], axis=0), marked=marked)


def _traced(
    scope: Scope, strongest: Signal, signals: list[Signal], views: Views
) -> tuple[str, Signal, Extent]:
    """The column behind the strongest signal, its own best signal if it has one, and its part."""
    near = [one for one in signals if _overlap(scope, one.rows, strongest.rows) >= _SAME_ROWS]
    if strongest.view is None:
        extent = extent_of_marks(scope, strongest)
    else:
        alike = [one for one in near if one.column == strongest.column]
        extent = extent_of_residuals(scope, strongest.view, alike)
    column = likeliest(scope, near, views, replace(strongest, rows=extent.rows))
    own = [one for one in near if one.column == column and one.view]
    if not own:
        return column, strongest, extent
    # Other numbers must halve the scale to be trusted more, since their own honest changes move the view.
    closest = min(
        (one.view for one in own if one.view), key=lambda view: view.unexplained * (1 + view.related)
    )
    if closest is not strongest.view:
        extent = extent_of_residuals(scope, closest, own)
    return column, max(own, key=lambda one: (one.where == extent.where, _strength(one))), extent


def _is_upset(scope: Scope, signal: Signal, column: str, rows: np.ndarray) -> bool:
    """Whether a fault of `column` in `rows` would raise the signal."""
    if signal.column == column and (signal.figure in _DIRECT or signal.where.by != "night"):
        return _overlap(scope, signal.rows, rows) > _UPSETTING_ROWS
    tonight = scope.stack.tonight
    return signal.rests_on(column) and rows[tonight][signal.rows[tonight]].mean() > _UPSETTING_ROWS


def _strength(signal: Signal) -> float:
    return signal.step.z


def _overlap(scope: Scope, one: np.ndarray, other: np.ndarray) -> float:
    one, other = one[scope.stack.tonight], other[scope.stack.tonight]
    return np.count_nonzero(one & other) / max(min(one.sum(), other.sum()), 1)
