"""Which of several columns has upset the others."""

import numpy as np

from outlier_core.findings.nights.expected.figures import Figures, correlation_angles, fit_moments
from outlier_core.findings.nights.expected.views import View, Views
from outlier_core.findings.nights.faults.mends import Mend, best_mend
from outlier_core.findings.nights.parts.groups import Groups, moments_of
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.signals.signal import Signal

_LEAST_NOISE = 0.25  # of the least change that counts, by which a steady column may honestly move


def likeliest(scope: Scope, signals: list[Signal], views: Views, strongest: Signal) -> str:
    """The column that the most of the upset ones rest on; and of several, the oddest by itself."""
    if key := _badly_joined_key(scope, signals):
        return key
    predictors = {name for one in signals for name in one.predictors if name in scope.stack.numbers}
    suspects = (
        _moved_by_themselves(scope, signals, views, strongest) or {one.column for one in signals} | predictors
    )
    most = max(_resting_on(name, signals) for name in suspects)
    tied = sorted(name for name in suspects if _resting_on(name, signals) == most)
    if len(tied) == 1:
        return tied[0]
    if categories := [name for name in tied if not views.get(name)]:  # at odds with their look-ups
        return categories[0]
    mends = {name: best_mend(scope, views[name], strongest) for name in tied}
    slight = {name: mend.view for name, mend in mends.items() if mend and mend.is_slight}
    if all(one.is_related for one in signals):  # as under a new tariff, with nothing else odd
        for name, view in slight.items():
            if view.is_rule and strongest.column in view.predictors:
                return name
    tied = [name for name in tied if name not in slight] or tied

    def oddness(name: str) -> float:
        others = [views[other][0] for other in tied if other != name]
        return _oddness(scope, views[name][0], others, strongest, mends[name])

    return max(tied, key=oddness)


def _resting_on(name: str, signals: list[Signal]) -> int:
    """How many columns' signals a fault of this one would raise."""
    return len({one.column for one in signals if name == one.column or name in one.predictors})


def _badly_joined_key(scope: Scope, signals: list[Signal]) -> str:
    """A bad join upsets all the look-ups by its key, where a bad column upsets only its own."""
    if any((one.figure, one.where.by) == ("level", "night") for one in signals):
        return ""
    looked_up = [one for one in signals if one.figure != "level" and not one.is_related]
    keys = sorted({name for one in signals for name in one.predictors if name in scope.stack.categories})
    key = max(keys, key=lambda name: _resting_on(name, looked_up), default="")
    return key if _resting_on(key, looked_up) > 1 else ""


def _moved_by_themselves(scope: Scope, signals: list[Signal], views: Views, strongest: Signal) -> set[str]:
    """No other number can have moved a column from what its categories alone would have it."""
    tonight = scope.stack.tonight
    moved = (one for one in signals if one.figure == "level" and not one.is_related)
    large = {one.column for one in moved if 2 * one.rows[tonight].sum() > strongest.rows[tonight].sum()}
    return {name for name in large if best_mend(scope, views[name], strongest)}  # or else it is the season


def _oddness(scope: Scope, view: View, others: list[View], signal: Signal, mend: Mend | None) -> float:
    """How unusual a column is in the signal's part, less how unusual its mend would leave it."""
    groups, onset = Groups.of_rows(scope.stack, signal.rows), signal.step.onset
    part, rest = Figures(view, groups), Figures(view, Groups.of_rows(scope.stack, ~signal.rows))
    noise = np.maximum(part.noise, _LEAST_NOISE * view.least_change)
    moved = float(np.diff(view.scaled(np.array([mend.usual, mend.typical])))[0]) if mend else None
    squares = []
    for levels, errors in (part.levels, noise), (part.levels - rest.levels, np.hypot(noise, rest.noise)):
        if step := scope.beside(levels, errors, 0, onset):
            squares.append(step.z**2 - (0 if moved is None else ((step.change - moved) / step.scale) ** 2))
    if step := scope.beside(part.log_spreads, part.spread_noise, 0, onset):
        squares.append(step.z**2)
    # The values' correlations with what is expected, with the reading before, and with each other suspect.
    values = view.bounded
    pairs = [fit_moments(view), moments_of(values, np.roll(values, 1))]
    for pair in [*pairs, *(moments_of(values, other.bounded) for other in others)]:
        step = scope.beside(*correlation_angles(groups, pair), 0, onset)
        if step and step.change * step.usual < 0:
            squares.append(step.z**2)
    return float(np.nansum(squares))
