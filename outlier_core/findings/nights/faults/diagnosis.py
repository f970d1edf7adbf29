"""What kind of incident a fault is, with its figures and its plot."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from outlier_core.findings.nights.expected.figures import correlation_angles, expected_tonight, fit_moments
from outlier_core.findings.nights.expected.views import View
from outlier_core.findings.nights.faults.blame import Fault
from outlier_core.findings.nights.faults.swaps import swapped_with
from outlier_core.findings.nights.incident import Incident
from outlier_core.findings.nights.parts.groups import Groups
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.series import Series, band, typical_values
from outlier_core.findings.nights.signals.shares import angle, angle_noise, share_of
from outlier_core.findings.nights.signals.signal import Signal
from outlier_core.numerics.factors import round_factor
from outlier_core.numerics.robust import MAD_TO_SIGMA, median

_NIGHTLY_ERROR = 0.3  # of the residuals' scale, by which all of a night's rows may be off together
_EXACT, _ROUNDING = 0.015, 0.04  # a factor is taken for a round one within this, plus this share of its log
_MENDED = 2.5  # times the usual residual, within which a mend has brought the values back
_EXACT_FIT = 1.2  # scales: the median residual of sound rows is two thirds of one
_LOOSE = 0.5  # the share of a column's spread that its model leaves
_LEAST_FACTOR = 0.1  # from 1: a nearer one, as of a latitude, says less than the offset
_FACTOR_ODDS = 0.75  # a factor is the commoner fault, and is named unless an offset leaves less than this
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


def diagnose(scope: Scope, fault: Fault, views: dict[str, list[View]], upset: Collection[str]) -> Finding:
    """`upset` are the columns that have signals, of which one may be swapped with the fault's."""
    name, signal = fault.column, fault.signal
    incident = Incident("unrelated", name, signal.where, numeric=name in scope.stack.numbers)
    if signal.view is None:
        incident, series = _by_share(scope, signal, incident)
    elif views.get(name) and signal.figure != "order":
        incident, series = _by_residuals(scope, signal, views[name], incident)
    else:
        incident, series = _unrelated(scope, signal, signal.view, incident)
    if incident.kind != "null" and (other := swapped_with(scope, name, signal, views, upset)):
        incident = replace(incident, kind="swapped", other=other, factor=None, offset=None, value=None)
    return Finding(replace(incident, rows=_rows(scope, incident)), signal.step.onset, series)


def _rows(scope: Scope, incident: Incident) -> int:
    """Exact if the sample is the night, or the incident holds every row of a stretch or of the night."""
    night, where = scope.stack.nights[-1], incident.where
    inside = where.covers(night.sample, night.positions)
    wrong = np.count_nonzero(inside & incident.shows_in(night.sample))
    if where.by in ("rows", "file"):
        return round((where.end - where.start + 1) * wrong / max(inside.sum(), 1))
    return round(wrong * night.n_rows / len(night.positions))


def _by_share(scope: Scope, signal: Signal, incident: Incident) -> tuple[Incident, Series]:
    stack, name, marked = scope.stack, signal.column, signal.marked
    assert marked is not None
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
    """None for a time, or if each of several levels is stuck at its own."""
    stack = scope.stack
    if signal.column in stack.times:
        return None
    rows = np.flatnonzero((signal.rows & signal.marked)[stack.tonight]) + stack.tonight.start
    if levels := stack.categories.get(signal.column):
        values = levels.names.take(np.unique(levels.codes[rows])).to_pylist()
    else:
        values = np.unique(stack.numbers[signal.column][rows]).tolist()
    return values[0] if len(values) == 1 else None


def _by_residuals(
    scope: Scope, signal: Signal, views: list[View], incident: Incident
) -> tuple[Incident, Series]:
    """A unit or a shift, if dividing by one number or taking one off mends the rows."""
    tonight = scope.stack.tonight
    shown = signal.view if signal.view in views else min(views, key=lambda one: one.unexplained)
    assert shown is not None
    view = min((one for one in views if one.logs == shown.logs), key=lambda one: one.scale)
    if np.isfinite(view.residuals[tonight][signal.rows[tonight]]).mean() < 0.5:
        view = shown
    observed = scope.stack.numbers[view.column][tonight][signal.rows[tonight]]
    expected = expected_tonight(scope, view, signal)
    both = np.isfinite(expected + view.scaled(observed)) & (view.natural(expected) != 0)
    mend = _mend(view, observed[both], expected[both], signal.figure == "level") if both.any() else None
    if mend is None:
        return _unrelated(scope, signal, shown, incident)
    (factor, offset, is_exact), typical = mend, median(observed[both])
    usual = (typical - (offset or 0)) / (factor or 1)
    incident = replace(
        incident,
        kind="unit" if factor else "shift",
        factor=factor,
        offset=offset,
        exact=is_exact,
        observed=typical,
        usual=usual,
    )
    return incident, typical_values(scope, shown, signal.where, signal.rows, signal.step.onset)


def _mend(
    view: View, observed: np.ndarray, expected: np.ndarray, has_moved: bool
) -> tuple[float | None, float | None, bool] | None:
    """The factor or the offset that best mends the values, if either does; and whether it does fully."""
    observed = np.abs(observed) if view.logs else observed
    factor, offset = median(observed / view.natural(expected)), median(observed - view.natural(expected))
    by_factor, by_offset, as_it_is = (
        median(np.nan_to_num(np.abs(view.scaled(mended) - expected), nan=np.inf))
        for mended in (observed / factor, observed - offset, observed)
    )
    if view.unexplained > _LOOSE:  # squeezing the values together leaves small residuals, and mends nothing
        by_factor, by_offset = (
            max(one, (view.scale / MAD_TO_SIGMA) ** 2 / (one or 1e-300)) for one in (by_factor, by_offset)
        )
    left = min(by_factor, by_offset)
    is_mended = left < min(_MENDED * view.scale, as_it_is / 2)
    is_eased = left < max(2 * _MENDED * view.scale, as_it_is / 2)
    is_far = abs(median(view.scaled(observed) - expected)) > view.least_change / 2
    if not (is_mended or (has_moved and is_far and is_eased)):
        return None
    enough = max(_EXACT_FIT * view.scale, view.least_change / 20)
    error = view.scale * (1 / np.sqrt(len(observed)) + _NIGHTLY_ERROR)
    tolerance = 2 * error / (1 if view.logs else np.abs(np.median(expected)))
    known = round_factor(factor, np.clip(tolerance, _EXACT, _EXACT + _ROUNDING * abs(np.log(abs(factor)))))
    if (
        factor
        and abs(factor - 1) > _LEAST_FACTOR
        and by_factor * (_FACTOR_ODDS if view.logs or known else 1) <= by_offset
    ):
        return known or factor, None, by_factor < enough
    return None, offset, by_offset < enough


def _unrelated(scope: Scope, signal: Signal, view: View, incident: Incident) -> tuple[Incident, Series]:
    angles, noise = correlation_angles(Groups.of_rows(scope.stack, signal.rows), fit_moments(view))
    step = scope.beside(angles, noise, 0, signal.step.onset)
    if step:
        incident = replace(incident, observed=float(np.sin(step.observed)), usual=float(np.sin(step.usual)))
    usual = band(step, lambda ends: np.sin(np.clip(ends, -np.pi / 2, np.pi / 2)))
    title = f"{view.column}: correlation with its expected value"
    return incident, Series.of(scope, title, view.column, signal.where, np.sin(angles[:, 0]), usual)
