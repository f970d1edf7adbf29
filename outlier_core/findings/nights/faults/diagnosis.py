"""What kind of incident a fault is, with its figures and its plot."""

from dataclasses import dataclass, replace

import numpy as np

from outlier_core.columns.text import as_text
from outlier_core.findings.nights.expected.figures import correlation_angles, fit_moments
from outlier_core.findings.nights.expected.views import View, Views
from outlier_core.findings.nights.faults.blame import Fault
from outlier_core.findings.nights.faults.mends import Mend, best_mend, shown_view
from outlier_core.findings.nights.faults.swaps import swap_of
from outlier_core.findings.nights.incident import Incident
from outlier_core.findings.nights.parts.angles import angle, angle_noise, share_of
from outlier_core.findings.nights.parts.groups import Groups
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.series import Series, band, typical_values
from outlier_core.findings.nights.signals.signal import Signal

_STUCK_SHARE = 0.7  # of a part that does not fit, whose ends are set less surely than those of a run
_TITLES = {
    "null": "share missing",
    "stuck": "share with one value",
    "sign": "share negative",
    "match": "share that does not fit",
}


@dataclass(frozen=True)
class Finding:
    incident: Incident
    onset: int  # its first night, of those that were searched
    series: Series | None = None


def diagnose(scope: Scope, fault: Fault, views: Views) -> Finding | None:
    """None if it is too slight."""
    name, signal = fault.column, fault.signal
    incident, mend = Incident("unrelated", name, signal.where, numeric=name in scope.stack.numbers), None
    if signal.view is None:
        incident, series = _by_share(scope, signal, incident)
    elif not views.get(name) or signal.figure == "order":
        incident, series = _unrelated(scope, signal, signal.view, incident)
    elif mend := best_mend(scope, views[name], signal):
        incident = _mended(incident, mend)
        series = typical_values(
            scope, shown_view(views[name], signal), signal.where, signal.rows, signal.step.onset
        )
    elif stuck := _as_stuck(scope, name, signal):
        incident, series = _by_share(scope, stuck, incident)
    else:
        incident, series = _unrelated(scope, signal, shown_view(views[name], signal), incident)
    if incident.kind != "null" and (swap := swap_of(scope, name, signal, views)):
        incident = Incident(
            "swapped",
            name,
            swap.where,
            0,
            incident.observed,
            incident.usual,
            other=swap.other,
            numeric=incident.numeric,
        )
    incident = replace(incident, rows=_rows(scope, incident))
    is_slight = incident.rows < scope.stack.least_rows or (
        mend and mend.is_slight and incident.kind != "swapped"
    )
    if is_slight and not (signal.column == name and signal.is_gross and incident.rows):
        return None
    return Finding(incident, signal.step.onset, series)


def _rows(scope: Scope, incident: Incident) -> int:
    """Exact if the sample is the night, or the incident holds every row of a stretch or of the night."""
    night, where = scope.stack.nights[-1], incident.where
    inside = where.covers(night.sample, night.positions)
    wrong = np.count_nonzero(inside & incident.shows_in(night.sample))
    if where.by in ("rows", "file"):
        return round((where.end - where.start + 1) * wrong / max(inside.sum(), 1))
    return round(wrong * night.n_rows / len(night.positions))


def _as_stuck(scope: Scope, name: str, signal: Signal) -> Signal | None:
    """A run that is too short to be seen as one may be seen not to fit."""
    values, tonight = scope.stack.numbers[name], scope.stack.tonight
    inside = values[tonight][signal.rows[tonight]]
    marked = values == np.nanmedian(inside)
    is_stuck = marked[tonight][signal.rows[tonight]].mean() > _STUCK_SHARE
    return replace(signal, column=name, figure="stuck", view=None, marked=marked) if is_stuck else None


def _by_share(scope: Scope, signal: Signal, incident: Incident) -> tuple[Incident, Series]:
    stack, name, marked = scope.stack, signal.column, signal.marks
    groups = Groups.of_rows(stack, signal.rows)
    shares, counts = groups.shares(marked, stack.usable(name))
    step = scope.beside(angle(shares), angle_noise(counts), 0, signal.step.onset) or signal.step
    shares = groups.shares(marked, signal.rows)[0][:, 0]
    incident = replace(incident, observed=float(shares[-1]), usual=float(share_of(step.usual)))
    if signal.figure == "null":
        incident = replace(incident, kind="null")
    elif signal.figure == "sign":
        incident = replace(incident, kind="unit", factor=-1.0, exact=True)
    elif signal.figure == "stuck":
        value = _stuck_value(scope, signal)
        incident = replace(incident, kind="zeroed" if value == 0 else "stuck", value=value)
    title = f"{name}: {_TITLES[signal.figure]}"
    return incident, Series.of(scope, title, name, signal.where, shares, band(step, share_of))


def _stuck_value(scope: Scope, signal: Signal) -> float | str | None:
    """None if each of several levels is stuck at its own."""
    stack = scope.stack
    rows = np.flatnonzero((signal.rows & signal.marked)[stack.tonight]) + stack.tonight.start
    if signal.column in stack.times:
        values = (
            as_text(stack.nights[-1].sample[signal.column].take(rows - stack.tonight.start))
            .unique()
            .to_pylist()
        )
    elif levels := stack.categories.get(signal.column):
        values = levels.names.take(np.unique(levels.codes[rows])).to_pylist()
    else:
        values = np.unique(stack.numbers[signal.column][rows]).tolist()
    return values[0] if len(values) == 1 else None


def _mended(incident: Incident, mend: Mend) -> Incident:
    return replace(
        incident,
        kind="unit" if mend.factor else "shift",
        factor=mend.factor,
        offset=mend.offset,
        exact=mend.is_exact,
        observed=mend.typical,
        usual=mend.usual,
    )


def _unrelated(scope: Scope, signal: Signal, view: View, incident: Incident) -> tuple[Incident, Series]:
    angles, noise = correlation_angles(Groups.of_rows(scope.stack, signal.rows), fit_moments(view))
    step = scope.beside(angles, noise, 0, signal.step.onset)
    if step:
        incident = replace(incident, observed=float(np.sin(step.observed)), usual=float(np.sin(step.usual)))
    usual = band(step, lambda ends: np.sin(np.clip(ends, -np.pi / 2, np.pi / 2)))
    title = f"{view.column}: correlation with its expected value"
    return incident, Series.of(scope, title, view.column, signal.where, np.sin(angles[:, 0]), usual)
