"""Signals from rows that hold one value, or one sign."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from outlier_core.findings.nights.parts.angles import share_of
from outlier_core.findings.nights.parts.groups import Groups, ordering
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.parts.stack import LEAST_ROWS
from outlier_core.findings.nights.parts.stretches import UNMARKED
from outlier_core.findings.nights.signals.shares import ALL, MOST, SOME, Rise, Shares
from outlier_core.findings.nights.signals.signal import Signal

_NEARLY_CONSTANT = 0.85  # a part whose commonest value usually holds more cannot be seen to stick
_DISCRETE = 0.25  # a column whose commonest value usually holds more has honest runs of it
_VARIED = 0.5  # a part whose commonest value holds less is far from stuck
_QUIET_NIGHTS = 0.2  # the quantile of the nights that tells what is usual, if most have been stuck
_RARE = 0.1  # zeros and negative values must be rarer than this, for a rise in them to be a fault
_FIRST_NIGHTS = 3  # which a fault is the least likely to have reached
_CREEP = 0.25  # of the rows: a level that had gained so much before is being rolled out, as a release is
_ALL_OF_FEW = Rise(SOME.anywhere, 0.3, ALL)  # in a stretch, from 1% of the night to 15%
_ALL_OF_RARE = Rise(MOST.anywhere, None, ALL)  # from a third of the rows, or fewer
_ALL_NEGATIVE = MOST._replace(to=ALL)
_LEAST_LEVEL = 5 * LEAST_ROWS  # fewer rows of one kind may be one customer's
_SIZE_Z = 2  # errors, by which a part must have changed in size for that to explain its mix


def stuck_signals(scope: Scope, name: str) -> Iterator[Signal]:
    stack = scope.stack
    if name in stack.numbers:
        yield from _of_numbers(Shares(scope, name))
    elif name in stack.categories:
        yield from _of_levels(Shares(scope, name))
    elif name in stack.times:
        yield from _of_times(Shares(scope, name))


def _of_numbers(shares: Shares) -> Iterator[Signal]:
    scope, name, stack = shares.scope, shares.column, shares.scope.stack
    values = np.where(scope.comparable(name), stack.numbers[name], np.nan)
    order = ordering(values)
    commonest, _ = scope.nights.commonest(values, order)
    is_discrete = name in stack.codes or np.nanquantile(commonest[:-1], _QUIET_NIGHTS) > _DISCRETE
    rise = _ALL_OF_FEW if is_discrete else SOME
    signals = [
        *_at_any_value(shares, values, order, scope.groupings(name), rise),
        *_in_a_run(shares, values, rise),
    ]
    yield from (one for one in signals if not is_discrete or _is_sudden(scope, one, values))
    oldest = values[: stack.starts[_FIRST_NIGHTS]]
    if np.mean(oldest == 0) < _RARE:
        rise = MOST if name in stack.codes else SOME
        yield from shares.of_marks("stuck", stack.numbers[name] == 0, np.isfinite(values), rise)
    if np.mean(oldest < 0) < _RARE:
        yield from shares.of_marks("sign", stack.numbers[name] < 0, np.abs(values) > 0, _ALL_NEGATIVE)


def _of_levels(shares: Shares) -> Iterator[Signal]:
    scope, name, stack = shares.scope, shares.column, shares.scope.stack
    levels = stack.categories[name]
    present = stack.usable(name) & (levels.codes >= 0)
    if not present[stack.tonight].any():
        return
    codes = np.where(present, levels.codes, np.nan)
    # A level that was rare may have taken the place of one that was nearly as common as it now is.
    tonight, earlier = (
        np.bincount(levels.codes[rows][present[rows]], minlength=levels.size) / max(present[rows].sum(), 1)
        for rows in (stack.tonight, slice(stack.starts[_FIRST_NIGHTS]))
    )
    signals = [
        *_at_any_value(shares, codes, ordering(codes), scope.groupings(name), _ALL_OF_FEW),
        *_in_a_run(shares, codes, _ALL_OF_FEW),
        *shares.of_marks("stuck", codes == np.argmax(tonight - earlier), present, _ALL_OF_RARE),
    ]
    yield from (one for one in signals if _is_sudden(scope, one, codes) and _has_displaced(scope, one))


def _of_times(shares: Shares) -> Iterator[Signal]:
    """A date that stands in for none, as 1970 does, has been read as NaN."""
    scope, name, stack = shares.scope, shares.column, shares.scope.stack
    present = stack.usable(name) & ~stack.gaps.get(name, np.False_)
    times = np.where(present, stack.times[name], np.nan)
    yield from _at_any_value(shares, times, ordering(times), [scope.nights], MOST._replace(to=ALL))
    yield from shares.of_marks("stuck", np.isnan(times) & present, present, SOME)


def _at_any_value(
    shares: Shares, values: np.ndarray, order: np.ndarray, groupings: list[Groups], rise: Rise
) -> Iterator[Signal]:
    scope = shares.scope
    for groups in groupings:
        commonest, counts = groups.commonest(values, order)
        scope.note_dead(shares.column, groups, _recovered(groups, commonest, counts))
        for at, step in shares.steps(groups, commonest, counts, rise):
            where, rows = scope.part(groups, at)
            if share_of(step.usual) < _NEARLY_CONSTANT:
                yield Signal(shares.column, "stuck", where, rows, step, marked=_holding(shares, values, rows))


def _recovered(groups: Groups, commonest: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The earlier groups that were stuck. A product's price is always so, and visibility often."""
    is_large = counts >= LEAST_ROWS
    is_constant = is_large & (commonest >= ALL)
    is_looked_up = groups.column and 2 * is_constant.sum() > is_large.sum()
    is_varied = is_constant.any() and np.median(commonest[is_large & ~is_constant]) < _VARIED
    return is_constant & (commonest[-1] < _VARIED) & bool(is_varied and not is_looked_up)


def _in_a_run(shares: Shares, values: np.ndarray, rise: Rise) -> Iterator[Signal]:
    for order in shares.scope.orderings:
        same = order.repeating(values)
        for step in shares.stretch_steps(order.runs(same), rise):
            _, run = order.stretch(np.where(same, 1, -len(same)))
            marked = _holding(shares, values, run)
            # Where the value is common, only an unbroken run of it stands out.
            where, rows = order.stretch(np.where(marked, 1, -len(same) if rise.to else -UNMARKED))
            signal = Signal(shares.column, "stuck", where, rows, step, marked=marked)
            if shares.has_more(signal, np.isfinite(values)):
                yield signal


def _holding(shares: Shares, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The rows that hold the commonest value of some of tonight's, with those that `values` leaves out."""
    scope = shares.scope
    tonight = values[scope.stack.tonight][rows[scope.stack.tonight]]
    seen, counts = np.unique(tonight[np.isfinite(tonight)], return_counts=True)
    return scope.stack.numbers.get(shares.column, values) == seen[np.argmax(counts)]


def _is_sudden(scope: Scope, signal: Signal, codes: np.ndarray) -> bool:
    """Whether a mix of values has given way at once. A store's manager may change, and a release spread."""
    stack, onset = scope.stack, signal.step.onset
    first, last = scope.nights.shares(signal.marks, np.isfinite(codes))[0][[0, onset - 1], 0]
    if last - first > _CREEP or (signal.where.by != "level" and last > _NEARLY_CONSTANT):
        return False
    present = codes[: stack.starts[onset]][np.isfinite(codes[: stack.starts[onset]])]
    if signal.where.by != "night" and np.mean(np.diff(present) == 0) > _NEARLY_CONSTANT:
        return False  # the values come in runs, as customers do, and one may be long
    if signal.where.by != "level":
        return True
    commonest, counts = Groups.of_rows(stack, signal.rows).commonest(codes, ordering(codes))
    return bool(counts[-1, 0] >= _LEAST_LEVEL and np.nanmedian(commonest[:onset]) < ALL)


def _has_displaced(scope: Scope, signal: Signal) -> bool:
    """Whether the level has taken the others' rows. Or else they are missing, or it is a batch on top."""
    stack, onset = scope.stack, signal.step.onset
    groups = Groups.of_rows(stack, signal.rows) if signal.where.by == "level" else scope.nights
    shares, counts = groups.shares(signal.marks, stack.usable(signal.column))
    rows = groups.sums() * stack.weights[:, None]
    size = scope.beside(np.log(np.where(counts > 0, rows, np.nan)), 1 / np.sqrt(rows), 0, onset)
    usual, share = np.nanmedian(shares[:onset]), shares[-1, 0]
    if size is None or (signal.where.by != "night" and size.z < _SIZE_Z):
        return True
    if_missing, if_added = np.log([usual / share, (1 - usual) / (1 - share)])
    is_source = not pa.types.is_boolean(stack.table[signal.column].type)
    return not (is_source and size.change < if_missing / 2) and not size.change > if_added / 2
