"""One search of the stacked nights for all that is wrong with the last."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from outlier_core.findings.nights.expected.relations import Relations
from outlier_core.findings.nights.expected.views import View, Views
from outlier_core.findings.nights.faults.absences import gone_columns
from outlier_core.findings.nights.faults.diagnosis import Finding
from outlier_core.findings.nights.faults.explaining import explained
from outlier_core.findings.nights.faults.volume import row_counts, volume_findings
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.parts.stack import Stack
from outlier_core.findings.nights.parts.steps import LEAST_NIGHTS
from outlier_core.findings.nights.series import Series, typical_values
from outlier_core.findings.nights.signals.events import is_one_order
from outlier_core.findings.nights.signals.gaps import gap_signals
from outlier_core.findings.nights.signals.lookups import lookup_signals
from outlier_core.findings.nights.signals.residuals import residual_signals
from outlier_core.findings.nights.signals.stuck import stuck_signals
from outlier_core.findings.nights.where import Where
from outlier_core.settings import Settings

_BLURRING = ("null", "stuck", "zeroed", "column_gone")  # rows then repeat one another, with no second load
_SPOILING_SHARE = 0.2  # of the earlier nights: a fault that has lasted longer bends the models
_PLOTTED_COLUMNS = 3  # besides those with an incident


@dataclass(frozen=True)
class Search:
    findings: list[Finding]
    series: list[Series]  # of figures that show no incident
    odd: np.ndarray  # earlier rows in a part that is grossly unlike tonight's, as under an incident now over


def search(stack: Stack, settings: Settings) -> Search:
    scope = Scope(stack)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "All-NaN|Mean of empty", RuntimeWarning)
        findings, views = _of_columns(scope, settings)
        faulty = {name for finding in findings for name in finding.incident.columns}
        findings += gone_columns(stack.nights, settings.exclude)
        blurred = {one.onset for one in findings if one.incident.kind in _BLURRING}
        for finding in volume_findings(scope, faulty):
            if finding.incident.kind != "loaded_twice" or finding.onset not in blurred:
                findings.append(finding)
        sound = [some[0] for name, some in views.items() if some and name not in faulty]
        series = _quiet_series(scope, findings, sound)
    odd = np.zeros(len(stack.night), bool)
    for name in scope.odd.keys() - faulty:
        odd |= scope.odd[name]
    return Search([_dated(stack, finding) for finding in findings], series, odd)


def _of_columns(scope: Scope, settings: Settings) -> tuple[list[Finding], Views]:
    by_share = {
        name: [*gap_signals(scope, name), *stuck_signals(scope, name), *lookup_signals(scope, name)]
        for name in scope.stack.columns
    }

    def by_models_of(n_nights: int) -> tuple[list[Finding], Views]:
        watched, views = _watched(Relations(scope, n_nights), scope.stack, settings)
        signals = [signal for name in watched for signal in by_share[name]]
        signals += [signal for some in views.values() for signal in residual_signals(scope, some)]
        return explained(scope, [one for one in signals if not is_one_order(scope, one)], views), views

    n_earlier = len(scope.stack.nights) - 1
    findings, views = by_models_of(n_earlier)
    onset = min((one.onset for one in findings), default=n_earlier)
    has_bent_models = n_earlier - onset > _SPOILING_SHARE * n_earlier and onset >= LEAST_NIGHTS
    return by_models_of(onset) if has_bent_models else (findings, views)


def _watched(relations: Relations, stack: Stack, settings: Settings) -> tuple[list[str], Views]:
    """Every column; or the named targets and those that they depend on, whose faults would upset them."""
    every, targets = stack.columns, settings.target
    views = {name: relations.views(name) for name in targets or every if name in stack.numbers}
    wanted = {*(targets or every), *settings.features, *settings.group_by}
    wanted |= {name for some in views.values() for view in some for name in view.predictors}
    for target in targets:
        wanted |= relations.associates(target) if views.get(target) else set(every)
    views |= {name: relations.views(name) for name in stack.numbers if name in wanted and name not in views}
    return [name for name in every if name in wanted], views


def _quiet_series(scope: Scope, findings: Sequence[Finding], views: Sequence[View]) -> list[Series]:
    """The count of rows, and the columns that their categories explain the best."""
    everything, tonight = np.ones(len(scope.stack.night), bool), len(scope.stack.nights) - 1
    chosen = sorted(views, key=lambda view: (view.coarse, view.unexplained))[:_PLOTTED_COLUMNS]
    series = [typical_values(scope, view, Where(), everything, tonight) for view in chosen]
    is_short = any(one.incident.is_short_night for one in findings)
    return series if is_short else [row_counts(scope, tonight), *series]


def _dated(stack: Stack, finding: Finding) -> Finding:
    """An incident began with its step, or when a like one did that a night since just before has stored."""
    incident, onset, dates = finding.incident, finding.onset, stack.dates
    since, nights = dates[onset], len(dates) - onset
    for at in range(onset - 1, len(dates) - 1):
        for earlier in filter(incident.is_like, stack.nights[at].incidents):
            if (lasted := earlier.nights + len(dates) - 1 - at) >= nights:
                since, nights = earlier.since, lasted
    faulty = tuple(since <= date if since and date else at >= onset for at, date in enumerate(dates))
    series = finding.series and replace(finding.series, faulty=faulty)
    return Finding(replace(incident, date=dates[-1], since=since, nights=nights), onset, series)
