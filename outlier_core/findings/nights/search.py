"""One search of the stacked nights for all that is wrong with the last."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from outlier_core.findings.nights.blame import Fault, first_fault
from outlier_core.findings.nights.diagnosis import Finding, diagnose, typical_values
from outlier_core.findings.nights.relations import Relations
from outlier_core.findings.nights.residuals import residual_signals
from outlier_core.findings.nights.series import Series
from outlier_core.findings.nights.shares import Shares
from outlier_core.findings.nights.signals import Scope, Signal
from outlier_core.findings.nights.stack import Stack
from outlier_core.findings.nights.views import View
from outlier_core.findings.nights.volume import gone_columns, row_counts, volume_findings
from outlier_core.findings.nights.where import Where
from outlier_core.settings import Settings

_BLURRING = ("null", "stuck", "zeroed", "column_gone")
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
        shares = Shares(scope)
        by_share = {name: list(shares.signals(name)) for name in stack.columns}
        watched, views = _watched(Relations(stack, scope.dead), stack, settings)
        signals = [signal for name in watched for signal in by_share[name]]
        signals += [signal for some in views.values() for signal in residual_signals(scope, some)]
        findings = _of_columns(scope, signals, views)
        faulty = {name for finding in findings for name in finding.incident.columns}
        findings += gone_columns(stack.nights, settings.exclude)
        # Rows that have lost what told them apart repeat one another, with no second load.
        blurred = {one.onset for one in findings if one.incident.kind in _BLURRING}
        of_volume = volume_findings(scope, faulty)
        findings += [
            one for one in of_volume if one.incident.kind != "loaded_twice" or one.onset not in blurred
        ]
        series = _quiet_series(
            scope, findings, [some[0] for name, some in views.items() if some and name not in faulty]
        )
    odd = np.zeros(len(stack.night), bool)
    for name in scope.odd.keys() - faulty:
        odd |= scope.odd[name]
    return Search([_dated(stack, finding) for finding in findings], series, odd)


def _watched(
    relations: Relations, stack: Stack, settings: Settings
) -> tuple[list[str], dict[str, list[View]]]:
    """Every column; or the named targets and those that they depend on, whose faults would upset them."""
    every = stack.columns
    targets = settings.target
    views = {name: relations.views(name) for name in targets or every if name in stack.numbers}
    wanted = {*(targets or every), *settings.features, *settings.group_by}
    wanted |= {name for some in views.values() for view in some for name in view.predictors}
    for target in targets:
        wanted |= relations.associates(target) if views.get(target) else set(every)
    views |= {name: relations.views(name) for name in stack.numbers if name in wanted and name not in views}
    return [name for name in every if name in wanted], views


def _of_columns(scope: Scope, signals: list[Signal], views: dict[str, list[View]]) -> list[Finding]:
    found: list[tuple[Fault, Finding]] = []
    while signals:
        fault = first_fault(scope, signals, views)
        finding = diagnose(scope, fault, views, upset={one.column for one in signals})
        other = finding.incident.other
        signals = [one for one in signals if one not in fault.signals and not (other and one.rests_on(other))]
        # A fault that was taken for part of a column may turn out to hold more of it.
        found = [(one, its) for one, its in found if not fault.holds(one, scope)]
        found.append((fault, finding))
    return [finding for _, finding in found]


def _quiet_series(scope: Scope, findings: Sequence[Finding], views: Sequence[View]) -> list[Series]:
    everything = np.ones(len(scope.stack.night), bool)
    measured = sorted(views, key=lambda view: (view.column in scope.stack.codes, view.scale / view.spread))
    series = [typical_values(scope, view, Where(), everything, None) for view in measured[:_PLOTTED_COLUMNS]]
    if any(one.incident.kind == "too_few_rows" and one.incident.where == Where() for one in findings):
        return series
    return [row_counts(scope, None), *series]


def _dated(stack: Stack, finding: Finding) -> Finding:
    """An incident began with its step, or when the like one did that the night before has stored."""
    incident, onset, dates = finding.incident, finding.onset, stack.dates
    since, nights = dates[onset], len(dates) - onset
    for earlier in stack.nights[onset - 1].incidents:
        if incident.is_like(earlier):
            since, nights = earlier.since, nights + earlier.nights
    series = finding.series
    if series:
        series = replace(series, faulty=tuple(at >= len(dates) - nights for at in range(len(dates))))
    return Finding(replace(incident, date=dates[-1], since=since, nights=nights), onset, series)
