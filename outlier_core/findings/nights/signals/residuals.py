"""Signals from a numeric column's residuals: their level has moved, or the column has stopped fitting."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from outlier_core.findings.nights.expected.views import View
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.signals.events import is_event, is_shared_event
from outlier_core.findings.nights.signals.misfits import Misfits
from outlier_core.findings.nights.signals.moves import Moves
from outlier_core.findings.nights.signals.order import scrambled
from outlier_core.findings.nights.signals.signal import Signal
from outlier_core.findings.nights.signals.watch import Watch


def residual_signals(scope: Scope, views: Sequence[View]) -> list[Signal]:
    """Those of one column's views."""
    signals = [one for view in views for one in _of_view(Watch(scope, view)) if not is_event(scope, one)]
    if views and not signals:
        return list(scrambled(scope, views[0]))
    related = next((view for view in views if view.related), None)
    if related is None or any(one.view is related for one in signals if one.figure == "fit"):
        return signals
    return [replace(one, is_shared=is_shared_event(scope, one, related)) for one in signals]


def _of_view(watch: Watch) -> Iterator[Signal]:
    if watch.judged.sum() < watch.scope.stack.least_rows:
        return
    moves, misfits = Moves(watch), Misfits(watch)
    for figures in watch.figures:
        yield from moves.in_groups(figures)
        yield from misfits.in_groups(figures)
    if watch.view.signed and not watch.view.related:  # bare magnitudes are too loose to show a stretch
        return
    for order in watch.scope.orderings:
        yield from moves.in_a_stretch(order)
        yield from misfits.in_a_stretch(order)
