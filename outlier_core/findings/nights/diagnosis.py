"""What kind of incident a fault is, with its figures and its plot."""

from dataclasses import dataclass, replace

import numpy as np

from outlier_core.findings.nights.blame import Fault
from outlier_core.findings.nights.figures import Figures, correlation_angles, fit_moments
from outlier_core.findings.nights.groups import Groups, ordering
from outlier_core.findings.nights.incident import Incident
from outlier_core.findings.nights.series import Series
from outlier_core.findings.nights.shares import angle, angle_noise, share_of
from outlier_core.findings.nights.signals import Scope, Signal
from outlier_core.findings.nights.steps import latest
from outlier_core.findings.nights.views import View
from outlier_core.findings.nights.where import Where
from outlier_core.numerics.factors import round_factor
from outlier_core.numerics.robust import median

BAND_Z = 3  # the plotted band, in errors of the forecast
_NIGHTLY_SHARE = 0.3  # of the residuals' scale, by which a whole night is off
_EXACT, _ROUNDING = 0.015, 0.04  # a factor is taken for a round one within this, plus this share of its log
_MENDED = 2.5  # times the usual residual, within which a mend has brought the values back
_TITLES = {"null": "share missing", "stuck": "share with one value", "sign": "share negative"}


@dataclass(frozen=True)
class Finding:
    incident: Incident
    onset: int
    series: Series | None = None


def diagnose(scope: Scope, fault: Fault, views: dict[str, list[View]], upset: set[str]) -> Finding:
    """`upset` are the columns that have signals, of which one may be swapped with the fault's."""
    stack, signal, name = scope.stack, fault.signal, fault.column
    own = [one.step.onset for one in fault.signals if one.where.lasting == signal.where.lasting]
    onset = min([signal.step.onset, *(own if signal.figure == "level" else ())])
    signal = replace(signal, step=replace(signal.step, onset=onset))
    incident = Incident("unrelated", name, signal.where, numeric=name in stack.numbers)
    if signal.view is None:
        incident, series = _by_share(scope, signal, incident)
    elif not views.get(name) or signal.figure == "order":
        incident, series = _unrelated(scope, signal, signal.view, incident)
    else:
        if signal.column != name:
            signal = replace(
                signal, column=name, view=min(views[name], key=lambda one: one.scale / one.spread)
            )
        incident, series = _by_residuals(scope, signal, views, incident)
    if incident.kind in ("unit", "shift", "unrelated") and (
        other := _swapped_with(
            scope, signal, {one: views[one] for one in views.keys() & {name, *upset}}, name
        )
    ):
        incident = replace(incident, kind="swapped", other=other, factor=None, offset=None)
    return Finding(replace(incident, rows=_rows(scope, incident)), onset, series)


def _rows(scope: Scope, incident: Incident) -> int:
    """Exact if the sample is the night, or the incident holds every row of a stretch or of the night."""
    night, where = scope.stack.nights[-1], incident.where
    inside = where.covers(night.sample, night.positions)
    wrong = np.count_nonzero(inside & incident.shows_in(night.sample))
    if where.by in ("rows", "file"):
        return round((where.end - where.start + 1) * wrong / max(inside.sum(), 1))
    return round(wrong * night.n_rows / len(night.positions))


def _groups(scope: Scope, signal: Signal) -> Groups:
    return Groups.of_rows(scope.stack, signal.rows)


def _by_share(scope: Scope, signal: Signal, incident: Incident) -> tuple[Incident, Series]:
    stack, name, marked = scope.stack, signal.column, signal.marked
    assert marked is not None
    shares, counts = (one[:, 0] for one in _groups(scope, signal).shares(marked, np.ones(len(marked), bool)))
    angles = np.where(_masked_nights(scope, signal), np.nan, angle(shares))
    step = latest(angles, angle_noise(counts), scope.phase, signal.step.onset) or signal.step
    incident = replace(incident, observed=float(shares[-1]), usual=share_of(step.usual))
    if signal.figure == "null":
        incident = replace(incident, kind="null")
    elif signal.figure == "sign":
        incident = replace(incident, kind="unit", factor=-1.0)
    elif signal.figure == "stuck":
        row = np.flatnonzero(marked)[-1]
        if incident.numeric:
            value = float(stack.numbers[name][row])
            incident = replace(incident, kind="stuck" if value else "zeroed", value=value)
        else:
            levels = stack.categories[name]
            incident = replace(incident, kind="stuck", value=levels.names[levels.codes[row]].as_py())
    band = np.array([share_of(step.usual + side * BAND_Z * step.scale) for side in (-1, 1)])
    title = f"{name}: {_TITLES.get(signal.figure, 'share that does not fit')}"
    return incident, Series.of(stack, title, name, signal.where, shares, band, signal.step.onset)


def _masked_nights(scope: Scope, signal: Signal) -> np.ndarray:
    """Those whose part was under an incident, by their stored verdicts."""
    return _groups(scope, signal).shares(scope.stack.usable(signal.column), signal.rows)[0][:, 0] < 0.5


def _expected(scope: Scope, signal: Signal, view: View) -> np.ndarray:
    """What tonight's rows in the part should hold, on the view's scale."""
    figures, tonight = Figures(view, _groups(scope, signal)), scope.stack.tonight
    step = scope.beside(figures.levels, figures.noise, 0, signal.step.onset)
    usual = step.usual if step else 0.0
    rest = Figures(view, Groups.of_rows(scope.stack, ~signal.rows))
    moved = scope.beside(rest.levels, rest.noise, 0, signal.step.onset)
    if moved and abs(moved.change) < 2 * view.least_change:  # the season, which the part has too
        usual += moved.change
    return view.expected[tonight][signal.rows[tonight]] + usual


def _by_residuals(
    scope: Scope, signal: Signal, views: dict[str, list[View]], incident: Incident
) -> tuple[Incident, Series]:
    """A unit or a shift if dividing or subtracting one number mends the rows."""
    tonight, assumed = scope.stack.tonight, signal.view
    assert assumed is not None
    view = min((one for one in views[signal.column] if one.logs == assumed.logs), key=lambda one: one.scale)
    observed, expected = (
        scope.stack.numbers[signal.column][tonight][signal.rows[tonight]],
        _expected(scope, signal, view),
    )
    if np.isfinite(expected).mean() < 0.5:
        view, expected = assumed, _expected(scope, signal, assumed)
    both = np.isfinite(expected + view.scaled(observed)) & (view.natural(expected) != 0)
    if not both.any():
        return _unrelated(scope, signal, assumed, incident)
    observed, expected = observed[both], expected[both]
    sized = np.abs(observed) if view.logs else observed
    factor, offset = median(sized / view.natural(expected)), median(sized - view.natural(expected))

    def left(mended: np.ndarray) -> float:
        return median(np.nan_to_num(np.abs(view.scaled(mended) - expected), nan=np.inf))

    by_factor, by_offset, as_it_is = left(sized / factor), left(sized - offset), left(sized)
    is_mended = min(by_factor, by_offset) < min(_MENDED * view.scale, as_it_is / 2)
    is_loose = min(by_factor, by_offset) > max(2 * _MENDED * view.scale, as_it_is / 2)
    is_slight = abs(median(view.scaled(observed) - expected)) < view.least_change / 2
    if ((signal.figure == "fit" or is_slight) and not is_mended) or is_loose:
        return _unrelated(scope, signal, assumed, incident)
    error = view.scale * (1 / np.sqrt(len(observed)) + _NIGHTLY_SHARE)
    tolerance = 2 * error / (1 if view.logs else abs(median(expected)) + 1e-300)
    known = round_factor(factor, np.clip(tolerance, _EXACT, _EXACT + _ROUNDING * abs(np.log(abs(factor)))))
    incident = replace(incident, observed=median(observed), usual=median(observed) / factor)
    if factor and by_factor * (0.75 if view.logs or known else 1) <= by_offset:
        incident = replace(incident, kind="unit", factor=known or factor)
    else:
        incident = replace(incident, kind="shift", offset=offset, usual=median(observed) - offset)
    return incident, typical_values(scope, assumed, signal.where, signal.rows, signal.step.onset)


def typical_values(scope: Scope, view: View, where: Where, rows: np.ndarray, onset: int | None) -> Series:
    """Each night's level, with the night's own mix of rows allowed for."""
    stack, groups = scope.stack, Groups.of_rows(scope.stack, rows)
    figures, fitted = Figures(view, groups), view.expected[rows]
    typical = np.nanmedian(fitted)
    step = scope.beside(figures.levels, figures.noise, 0, onset or len(stack.nights) - 1)
    reach = max(BAND_Z * step.scale, view.least_change / 2) if step else np.nan
    band = typical + (step.usual if step else np.nan) + np.array([-reach, reach])
    raw = view.scaled(stack.numbers[view.column])
    as_they_came = groups.slices(raw, ordering(raw))[0][1, :, 0]  # for nights under an earlier incident
    levels = np.where(np.isfinite(figures.levels[:, 0]), typical + figures.levels[:, 0], as_they_came)
    title = f"{view.column}: typical value"
    return Series.of(stack, title, view.column, where, view.natural(levels), view.natural(band), onset)


def _unrelated(scope: Scope, signal: Signal, view: View, incident: Incident) -> tuple[Incident, Series]:
    figure, noise = (one[:, 0] for one in correlation_angles(_groups(scope, signal), fit_moments(view)))
    step = latest(figure, noise, scope.phase, signal.step.onset)
    band = np.full(2, np.nan)
    if step:
        incident = replace(incident, observed=float(np.sin(step.observed)), usual=float(np.sin(step.usual)))
        band = np.sin(np.clip(step.usual + BAND_Z * step.scale * np.array([-1, 1]), -np.pi / 2, np.pi / 2))
    title = f"{view.column}: correlation with its expected value"
    return incident, Series.of(
        scope.stack, title, view.column, signal.where, np.sin(figure), band, signal.step.onset
    )


def _swapped_with(scope: Scope, signal: Signal, views: dict[str, list[View]], name: str) -> str | None:
    """The column that holds what this one should, and should hold what this one does."""
    stack = scope.stack
    rows = np.flatnonzero(signal.rows[stack.tonight]) + stack.tonight.start
    if name in stack.categories:
        return _swapped_levels(scope, name, rows, signal.step.onset)

    def misfit(column: str, source: str) -> float:
        view = views[column][0]
        distance = np.abs(view.scaled(stack.numbers[source][rows]) - expected[column])
        distance = distance[np.isfinite(distance)]
        return median(distance) / max(view.scale, view.spread / 4) if len(distance) else np.inf

    expected = {column: _expected(scope, signal, some[0]) for column, some in views.items() if some}
    if name not in expected:
        return None
    gains = {}
    for other in expected.keys() - {name}:
        swapped = misfit(name, other), misfit(other, name)
        as_they_are = misfit(name, name), misfit(other, other)
        if all(now < min(_MENDED, 0.7 * was) for now, was in zip(swapped, as_they_are, strict=True)):
            gains[other] = sum(swapped)
    return min(sorted(gains), key=gains.__getitem__, default=None)


def _swapped_levels(scope: Scope, name: str, rows: np.ndarray, onset: int) -> str | None:
    categories, before = scope.stack.categories, slice(0, scope.stack.starts[onset])

    def holds_levels_of(column: str, other: str) -> bool:
        usual = set(
            categories[other]
            .names.take(np.unique(np.maximum(categories[other].codes[before], 0)))
            .to_pylist()
        )
        now = categories[column].names.take(np.maximum(categories[column].codes[rows], 0)).to_pylist()
        return bool(np.mean([level in usual for level in now]) > 0.8)

    if holds_levels_of(name, name):
        return None
    others = (other for other in categories if other != name)
    return next((one for one in others if holds_levels_of(name, one) and holds_levels_of(one, name)), None)
