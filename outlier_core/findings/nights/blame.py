"""From the many signals that one fault raises to the one column, and the one part of the night, at fault."""

from dataclasses import dataclass, replace

import numpy as np

from outlier_core.findings.nights.groups import Groups, moments_of
from outlier_core.findings.nights.relations import View
from outlier_core.findings.nights.residuals import Figures, fisher, fit_moments
from outlier_core.findings.nights.signals import Scope, Signal
from outlier_core.findings.nights.steps import latest
from outlier_core.findings.nights.where import Where

_DIRECT = ("null", "stuck", "sign")  # figures that no other column can upset
# A narrower part must explain this much more than a plainer one, to be named in its place.
_PLAINNESS = {"night": 1.1, "level": 1.0, "file": 0.97, "rows": 0.9, "time": 0.89}
_SPREAD_SHARE = 0.5  # if the rows outside a part are this wrong beside those in it, the whole night is
_SHARED_ROWS = 0.5  # of the smaller of two parts, when they are taken for the same rows
_EXPLAINED_SHARE = 0.1  # of a part's rows that another fault may hold before it can upset the part's figures


@dataclass(frozen=True)
class Fault:
    column: str
    signal: Signal  # the one that describes it best; its part is the fault's
    signals: tuple[Signal, ...]  # all that it explains


def first_fault(scope: Scope, signals: list[Signal], views: dict[str, list[View]]) -> Fault:
    """The plainest of the faults behind some signals."""
    direct = [signal for signal in signals if signal.figure in _DIRECT]
    if direct:
        sound = [one for one in direct if not any(one.where.column == other.column for other in direct)]
        column = max(sound or direct, key=lambda signal: signal.step.z).column
    else:
        column = _likeliest(scope, signals, views)
    resting = [signal for signal in signals if signal.rests_on(column)]
    best = _best_part(scope, [signal for signal in direct or signals if signal.column == column] or resting)
    tonight = scope.stack.tonight
    explained = [one for one in resting if _overlap(one.rows[tonight], best.rows[tonight]) > _EXPLAINED_SHARE]
    return Fault(column, best, tuple(explained or resting))


def _overlap(one: np.ndarray, other: np.ndarray) -> float:
    return np.count_nonzero(one & other) / max(min(one.sum(), other.sum()), 1)


def _likeliest(scope: Scope, signals: list[Signal], views: dict[str, list[View]]) -> str:
    """The column that explains the most of the models that are upset, and else is the oddest by itself."""
    strongest = max(signals, key=lambda signal: signal.step.z)
    tonight = scope.stack.tonight
    near = [one for one in signals if _overlap(one.rows[tonight], strongest.rows[tonight]) >= _SHARED_ROWS]

    def explained(name: str, figures: tuple[str, ...] = ("level", "fit", "match")) -> int:
        upset = [
            one for one in near if one.figure in figures and (name == one.column or name in one.predictors)
        ]
        return len({(one.column, one.view and one.view.related) for one in upset})

    counts = {one.column: explained(one.column) for one in near}
    most = max(counts.values())
    keys = sorted(
        {name for one in near for name in one.predictors if name in scope.stack.categories} - set(counts)
    )
    key = max(keys, key=lambda name: explained(name, ("fit", "match")), default="")
    if key and explained(key, ("fit", "match")) > most:  # a bad join, which upsets all that the key gives
        return key
    tied = [name for name, count in counts.items() if count == most]
    if len(tied) == 1:
        return tied[0]
    part = _best_part(scope, [one for one in near if one.column == strongest.column])
    return max(tied, key=lambda name: _oddness(scope, views.get(name, []), part))


def _oddness(scope: Scope, views: list[View], part: Signal) -> float:
    """How unusual a column is in a part of the night, without help from the other numbers."""
    if not views:
        return 0
    view, stack = views[0], scope.stack
    groups = Groups.of(stack, part.rows.astype(int) - 1)
    figures = Figures(view, groups)
    neighbours = np.clip(view.values - view.centre, -5 * view.spread, 5 * view.spread)
    tried = [
        (figures.slices[1], figures.noise, 0),
        (figures.log_spreads, figures.spread_noise, 0),
        (*fisher(groups, fit_moments(view)), -1),
        (*fisher(groups, moments_of(neighbours, np.roll(neighbours, 1))), -1),  # as in a sensor's readings
    ]
    rest = Figures(view, Groups.of(stack, -part.rows.astype(int)))
    tried.append((figures.slices[1] - rest.slices[1], np.hypot(figures.noise, rest.noise), 0))
    oddness = 0.0
    for figure, noise, sign in tried:
        step = latest(figure[:, 0], noise[:, 0], scope.phase, part.step.onset)
        if step and sign * step.change >= 0 and np.isfinite(step.z):
            oddness += step.z**2
    return oddness


def _best_part(scope: Scope, signals: list[Signal]) -> Signal:
    """The signal whose part best sets the wrong rows apart. Levels that are wrong alike count as one part."""
    tonight = scope.stack.tonight
    moved = [signal for signal in signals if signal.figure == "level"]
    strongest = max(moved or signals, key=lambda signal: signal.step.z)
    wrong = _wrongness(scope, strongest)

    def explained(signal: Signal) -> float:
        inside = wrong[signal.rows[tonight] & np.isfinite(wrong)]
        return _PLAINNESS[signal.where.by] * max(inside.sum(), 0) ** 2 / max(len(inside), 1)

    alike = [signal for signal in signals if _is_alike(signal, strongest, tonight)]
    merged = [
        _merged([one for one in alike if one.where.by == "level" and one.where.column == column])
        for column in sorted({one.where.column for one in alike if one.where.by == "level"})
    ]
    candidates = [*alike, *merged, *(one for one in signals if one.figure == "fit")]
    best = max(candidates, key=lambda one: (round(explained(one), 6), -len(one.where.levels), one.step.z))
    inside = best.rows[tonight]
    if inside.all() or np.nanmean(wrong[~inside]) > _SPREAD_SHARE * np.nanmean(wrong[inside]):
        return replace(best, where=Where(), rows=np.ones(len(best.rows), bool))
    return best


def _wrongness(scope: Scope, signal: Signal) -> np.ndarray:
    """For each of tonight's rows, a figure that is about 0 if it is sound and positive if it is wrong."""
    stack, view = scope.stack, signal.view
    if view is None:
        assert signal.marked is not None
        before = slice(0, stack.starts[signal.step.onset])
        return signal.marked[stack.tonight] - signal.marked[before].mean()
    recent = view.residuals[stack.starts[max(signal.step.onset - 3, 0)] : stack.starts[signal.step.onset]]
    moves = view.residuals[stack.tonight] - np.nan_to_num(np.nanmedian(recent))
    inside = moves[signal.rows[stack.tonight]]
    if signal.figure == "level":
        return np.clip(moves / np.nanmedian(inside), -2, 2)
    return np.minimum(np.abs(moves) / view.scale, 4) - 0.8


def _is_alike(signal: Signal, other: Signal, tonight: slice) -> bool:
    if signal.figure != other.figure:
        return False
    if signal.figure == "stuck":
        return np.array_equal(signal.marked, other.marked)  # type: ignore[arg-type]
    if (
        signal.figure == "level"
        and signal.view is other.view
        and signal.where.by == other.where.by == "level"
    ):
        return 0.5 < signal.step.change / other.step.change < 2
    return True


def _merged(signals: list[Signal]) -> Signal:
    first = max(signals, key=lambda signal: signal.step.z)
    levels = tuple(sorted({level for signal in signals for level in signal.where.levels}))
    rows = np.logical_or.reduce([signal.rows for signal in signals])
    return replace(first, where=replace(first.where, levels=levels), rows=rows)
