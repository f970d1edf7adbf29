"""One finding for each fault, until no signal is left."""

from dataclasses import replace

from outlier_core.findings.nights.expected.views import Views
from outlier_core.findings.nights.faults.blame import Fault, first_fault
from outlier_core.findings.nights.faults.diagnosis import Finding, diagnose
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.signals.signal import Signal


def explained(scope: Scope, signals: list[Signal], views: Views) -> list[Finding]:
    found: list[tuple[Fault, Finding]] = []
    while signals:
        firm = [one for one in signals if not one.is_shared]
        fault = first_fault(scope, firm or signals, views)
        finding = diagnose(scope, fault, views)
        signals = [one for one in signals if one not in fault.signals]
        if finding is None or not (firm or finding.incident.kind == "swapped"):
            continue
        signals = [one for one in signals if not _is_symptom(one, finding, views)]
        if not any(_takes_in(scope, *earlier, fault, finding) for earlier in found):
            found = [earlier for earlier in found if not _takes_in(scope, fault, finding, *earlier)]
            found.append((fault, finding))
    return [finding for _, finding in found]


def _is_symptom(signal: Signal, finding: Finding, views: Views) -> bool:
    """Of a swap's other side; or of a column that has lost the check of its honest moves with this one."""
    incident = finding.incident
    if incident.other and signal.rests_on(incident.other):
        return True
    has_lost_check = any(incident.column in view.predictors for view in views.get(signal.column, []))
    return bool(has_lost_check and signal.figure == "level" and not (signal.is_related or signal.is_gross))


def _takes_in(scope: Scope, fault: Fault, finding: Finding, part: Fault, its: Finding) -> bool:
    """Whether `part` is only some of a fault: fewer of its rows, or one side of a swap."""
    incident, tonight = finding.incident, scope.stack.tonight
    if incident.kind == "swapped":
        return any(map(part.signal.rests_on, incident.columns)) and its.incident.kind != "null"
    if not fault.signal.rows[tonight][part.signal.rows[tonight]].all():
        return False
    return incident.is_like(replace(its.incident, where=incident.where))
