"""From the many signals that one fault raises to the one column at fault."""

from dataclasses import dataclass, replace

import numpy as np

from outlier_core.findings.nights.expected.figures import Figures, correlation_angles, fit_moments
from outlier_core.findings.nights.expected.views import View
from outlier_core.findings.nights.faults.extent import extent_of_marks, extent_of_residuals
from outlier_core.findings.nights.faults.mends import best_mend
from outlier_core.findings.nights.parts.groups import Groups, moments_of
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.parts.steps import latest
from outlier_core.findings.nights.signals.signal import Signal

_DIRECT = ("null", "stuck", "sign")  # figures that no other column's values can upset
_SAME_ROWS = 0.5  # of the smaller of two parts, when they are taken for one
_UPSETTING_ROWS = 0.1  # a fault that holds this share of a part can upset its figures


@dataclass(frozen=True)
class Fault:
    column: str
    signal: Signal  # the one that describes it best, with the fault's own part
    signals: tuple[Signal, ...]  # all that it explains


def first_fault(scope: Scope, signals: list[Signal], views: dict[str, list[View]]) -> Fault:
    """The plainest of the faults behind some signals."""
    if direct := [signal for signal in signals if signal.figure in _DIRECT]:
        sound = [one for one in direct if not any(one.where.column == other.column for other in direct)]
        signal = max(
            sound or direct, key=lambda one: (one.figure != "sign", _strength(one))
        )  # -999 is no sign
        signal = _with_other_levels(signal, direct)
        column, extent = signal.column, extent_of_marks(scope, signal)
    else:
        signal = max(signals, key=_strength)
        near = [one for one in signals if _overlap(scope, one.rows, signal.rows) >= _SAME_ROWS]
        if signal.figure == "order":
            return Fault(signal.column, signal, (signal,))
        if signal.view is None:
            extent = extent_of_marks(scope, signal)
        else:
            extent = extent_of_residuals(
                scope, signal.view, [one for one in near if one.column == signal.column]
            )
        column = _likeliest(scope, near, views, replace(signal, rows=extent.rows))
        own = [one for one in near if one.column == column and one.view]
        if own:
            closest = min((one.view for one in own if one.view), key=lambda view: view.unexplained)
            extent = extent_of_residuals(scope, closest, own)
            signal = max(own, key=lambda one: (one.where == extent.where, _strength(one)))
    explained = [one for one in signals if one is signal or _is_upset(scope, one, column, extent.rows)]
    alike = [
        one for one in explained if one.column == signal.column and one.where.lasting == extent.where.lasting
    ]
    step = replace(
        signal.step, onset=min(one.step.onset for one in (signal, *alike) if one.figure == signal.figure)
    )
    return Fault(column, replace(signal, where=extent.where, rows=extent.rows, step=step), tuple(explained))


def _with_other_levels(signal: Signal, signals: list[Signal]) -> Signal:
    """Levels that are each stuck at a value of their own, as when a logger hangs, are one fault."""
    if signal.figure != "stuck" or signal.where.by != "level":
        return signal
    place = (signal.column, signal.figure, signal.where.column)
    alike = [one for one in signals if (one.column, one.figure, one.where.column) == place]
    if all(np.array_equal(one.marked, signal.marked) for one in alike):  # type: ignore[arg-type]
        return signal
    marked = np.any([one.rows & one.marked for one in alike], axis=0)
    return replace(signal, rows=np.any([one.rows for one in alike], axis=0), marked=marked)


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


def _likeliest(scope: Scope, signals: list[Signal], views: dict[str, list[View]], strongest: Signal) -> str:
    """The column that the most of the upset ones rest on; and of several, the oddest by itself."""

    def explained(name: str, some: list[Signal]) -> int:
        return len({one.column for one in some if name == one.column or name in one.predictors})

    predictors = {name for one in signals for name in one.predictors}
    suspects = {one.column for one in signals} | (predictors & scope.stack.numbers.keys())
    counts = {name: explained(name, signals) for name in sorted(suspects)}
    # A bad join upsets all the look-ups by its key, where a bad column upsets only its own.
    looked_up = [one for one in signals if one.figure != "level" and not (one.view and one.view.related)]
    keys = sorted(predictors & scope.stack.categories.keys())
    key = max(keys, key=lambda name: explained(name, looked_up), default="")
    has_moved = any((one.figure, one.where.by) == ("level", "night") for one in signals)
    if explained(key, looked_up) > 1 and not has_moved:
        return key
    # No other number can have moved a column from what its categories alone would have it.
    size = np.count_nonzero(strongest.rows[scope.stack.tonight])
    by_itself = {
        one.column
        for one in signals
        if one.figure == "level" and one.view and not one.view.related
        if 2 * np.count_nonzero(one.rows[scope.stack.tonight]) > size
    }
    counts = {name: count for name, count in counts.items() if name in by_itself} or counts
    most = max(counts.values())
    tied = [name for name, count in counts.items() if count == most]
    if len(tied) == 1 or not any(views.get(name) for name in tied):
        return tied[0]
    mends = {name: best_mend(scope, views[name], strongest) for name in tied if views.get(name)}
    slight = {name: mend.view for name, mend in mends.items() if mend and mend.is_slight}
    if all(one.view and one.view.related for one in signals):  # as under a new tariff, with nothing else odd
        for name, view in slight.items():
            if view.is_rule and strongest.column in view.predictors:
                return name
    tied = [name for name in tied if name not in slight] or tied
    tied = [name for name in tied if (mend := mends.get(name)) and mend.is_exact] or tied
    rows, onset = strongest.rows, strongest.step.onset
    own = {name: views[name][0] for name in tied if views.get(name)}
    # A category that is at odds with its look-up has no view, and comes first.
    return max(tied, key=lambda name: _oddness(scope, name, own, rows, onset) if name in own else np.inf)


def _oddness(scope: Scope, name: str, views: dict[str, View], rows: np.ndarray, onset: int) -> float:
    """How unusual a column is in a part of the night: by itself, and beside each of the other suspects."""
    view = views[name]
    groups = Groups.of_rows(scope.stack, rows)
    part, rest = Figures(view, groups), Figures(view, Groups.of_rows(scope.stack, ~rows))
    values, noise = view.bounded, np.maximum(part.noise, view.least_change / 4)
    # Its expected values, its neighbours in a series, and the other suspects, each with the values.
    pairs = [fit_moments(view), moments_of(values, np.roll(values, 1))]
    pairs += [moments_of(values, other.bounded) for other in views.values() if other is not view]
    tried = [
        (part.levels, noise, False),
        (part.levels - rest.levels, np.hypot(noise, rest.noise), False),
        (part.log_spreads, part.spread_noise, False),
        *((*correlation_angles(groups, pair), True) for pair in pairs),
    ]
    oddness = 0.0
    for figure, errors, is_correlation in tried:
        step = latest(figure[:, 0], errors[:, 0], scope.phase, onset)
        if step and np.isfinite(step.z) and not (is_correlation and step.change * step.usual > 0):
            oddness += step.z**2
    return oddness
