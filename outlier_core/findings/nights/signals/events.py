"""Whether a move of a column's values is a fault's, or an honest event such as a storm, a rush or a sale."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from outlier_core.findings.nights.expected.figures import Figures
from outlier_core.findings.nights.expected.views import View
from outlier_core.findings.nights.parts.groups import Groups
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.signals.order import has_drifted
from outlier_core.findings.nights.signals.signal import Signal
from outlier_core.numerics.robust import median, thinned

_TOGETHER = 0.5, 2.0  # the low and high values move by such a multiple of the middle ones in a fault
_CLOSELY_TOGETHER = 0.65, 1.5  # the same, where a long tail is not drawn in by logs or other columns
_ALL_FAR = 6  # scales: if even the values that moved the least went so far, it matters not how evenly
_SIGN_SHARE = 0.12  # by which the share of negative values may differ from the usual one under a factor
# A residual's move over the expected value's, in an event. A predictor's fault makes it -1.
_WITH_PREDICTORS = -0.75, 1.5
_MINORITY, _USUAL_MINORITY = 0.25, 0.004  # of tonight's rows, and of a usual night's, for a known kind of row
_DRIFT_REACH = 3  # least changes: further, even a gradual move is a fault, as of a fouled sensor
_SOURCE_ROWS = 40  # of one level, which are not all of that kind by chance
_APART = 4  # scales from the others, for rows to be a kind of their own
_ALIKE = 0.25  # of their move, within which other rows are of the same kind
_TAIL, _ONE_SIGMA = 0.99, [0.16, 0.5, 0.84]  # quantiles
_LONG_TAIL = 4.5  # scales, beyond which a long tail has 1% of the residuals; a normal's lie beyond 2.6
_TAIL_REACH = 2.5  # times as far as that, an event may take a whole part
_DIFFUSE = 2  # times their usual spread, in the residuals of an event
_UNIT_CHANGE, _UNIT_SPREADS = np.log(1.8), 3  # of a move that related columns share, in logs or outside
_PART_UNIT = 2  # times that in a part, since one shop may well treble its trade
_LOOKED_UP = 0.35  # of a column's scale, which its key leaves at most
_ORDER_SHARE, _ORDER_ROWS = 0.15, 0.8  # of the night in one order at most, and of a stretch that it must hold
_SELDOM = 0.3  # of the nights, on which a customer comes that is no source
_PROBE_ROWS = 5000


def moves_together(view: View, moves: Sequence[float] | np.ndarray) -> bool:
    """A fault moves low, middle and high values alike, where an event stretches one tail.

    Outside logs, a factor moves each in proportion to its size.
    """
    least, most = _TOGETHER if view.related or (view.logs and not view.signed) else _CLOSELY_TOGETHER
    tried = [np.array(moves)]
    if not view.logs and view.quartiles[0] > 0:
        tried.append(tried[0] / view.quartiles)
    is_alike = any(least <= min(one / one[1]) and max(one / one[1]) <= most for one in tried)
    return is_alike or bool(min(tried[0] * np.sign(moves[1])) > max(_ALL_FAR * view.scale, view.least_change))


def is_event(scope: Scope, signal: Signal) -> bool:
    """For a signal of a view's residuals."""
    view, stack = signal.view, scope.stack
    assert view is not None
    judged = np.isfinite(view.residuals)
    earlier = judged & (stack.night < signal.step.onset)
    before, now = earlier & signal.rows, judged & signal.rows & (stack.night == stack.night[-1])
    if not before.any():
        return True
    is_bad_join = signal.figure == "fit" and signal.where.by != "level"
    if (
        not is_bad_join
        and not (view.logs and signal.figure == "level")
        and _is_in_the_tail(view, view.residuals[now], view.residuals[earlier])
    ):
        return True
    if signal.figure != "level":
        return False
    if (
        not view.is_tight
        and abs(signal.step.change) < _DRIFT_REACH * view.least_change
        and has_drifted(scope, view, signal.step)
    ):
        return True
    is_source = signal.where.by == "level" and now.sum() >= _SOURCE_ROWS
    is_minority = now.sum() < _MINORITY * judged[stack.tonight].sum() and not is_source
    if is_minority and _is_usual_kind(scope, signal, view, now):
        return True
    if view.signed:  # a factor leaves as many values below zero as there were, and delays that grow do not
        negative = stack.numbers[view.column] < 0
        return bool(abs(negative[now].mean() - negative[before].mean()) > _SIGN_SHARE)
    if not view.related or view.is_rule:
        return False
    # A light model errs where its predictors have gone beyond what it knows.
    moved = median(view.expected[now]) - median(view.expected[before])
    least, most = _WITH_PREDICTORS
    return bool(least < np.divide(signal.step.change, moved) < most)


def _is_in_the_tail(view: View, now: np.ndarray, earlier: np.ndarray) -> bool:
    """Whether the column is given to events, and these rows are spread over where such events go."""
    reach = np.quantile(np.abs(thinned(earlier, _PROBE_ROWS)), _TAIL)
    low, middle, high = np.quantile(now, _ONE_SIGMA)
    is_within = max(abs(middle), (high - low) / 2) < _TAIL_REACH * reach and max(low, -high) < reach
    if not view.predictors and not np.diff(view.quartiles).all():  # mostly one value, as visibility is
        return bool(np.mean(now == middle) < 0.5)  # a unit or a shift would leave it so
    return bool(reach > _LONG_TAIL * view.scale and is_within and (high - low) / 2 > _DIFFUSE * view.scale)


def _is_usual_kind(scope: Scope, signal: Signal, view: View, now: np.ndarray) -> bool:
    """Whether rows have moved to where some lie on most nights, as discounted ones do."""
    change = abs(signal.step.change)
    alike = np.abs(view.residuals - median(view.residuals[now])) < _ALIKE * change
    shares, _ = scope.nights.shares(alike, np.isfinite(view.residuals))
    return bool(change > _APART * view.scale and np.nanmedian(shares[: signal.step.onset]) > _USUAL_MINORITY)


def is_one_order(scope: Scope, signal: Signal) -> bool:
    """Whether a short stretch is all of one level that seldom comes, as a wholesaler's invoice is."""
    stack = scope.stack
    rows = np.flatnonzero(signal.rows[stack.tonight]) + stack.tonight.start
    if signal.where.by not in ("rows", "time") or len(rows) > _ORDER_SHARE * stack.sizes[-1]:
        return False
    for name in set(stack.table.column_names) - {signal.column, *stack.numbers, *stack.times}:
        column = stack.table[name]
        if column.null_count == len(column):
            continue
        is_alike = pc.equal(column, column[rows[len(rows) // 2]]).fill_null(False).to_numpy()
        is_stretch = is_alike[rows].sum() > _ORDER_ROWS * max(len(rows), is_alike[stack.tonight].sum())
        if is_stretch and np.mean(scope.nights.sums(is_alike) > 0) < _SELDOM:
            return True
    return False


def is_shared_event(scope: Scope, signal: Signal, related: View) -> bool:
    """Whether the column still fits the other numbers, which have moved with it as trade does.

    Columns go wrong together only by a unit, as all amounts in cents, or by a bad join.
    """
    view, step = signal.view, signal.step
    if view is None or view.related:
        return False
    if signal.figure != "level":
        # A day that is unlike others is no bad join, and nor is a change in what only loosely follows a key.
        by_key = view.predictors.isdisjoint(scope.stack.times) and view.unexplained < _LOOKED_UP
        could_be_join = by_key and not view.signed and signal.where == signal.where.lasting
        return related.scale < view.scale / 2 and not could_be_join
    part = Figures(related, Groups.of_rows(scope.stack, signal.rows))
    beside_others = scope.beside(part.levels, part.noise, 0, step.onset)
    moved = abs(step.change) if view.logs == related.logs else related.least_change
    if beside_others is None or abs(beside_others.change) > moved / 2:
        return False
    least = _UNIT_CHANGE * (1 + view.signed) * (1 if signal.where.by == "night" else _PART_UNIT)
    if view.logs:
        return bool(abs(step.change) < least)
    ratio = (view.centre + step.observed) / (view.centre + step.usual)
    return bool(abs(np.log(np.abs(ratio))) < least or abs(step.change) < _UNIT_SPREADS * view.spread)
