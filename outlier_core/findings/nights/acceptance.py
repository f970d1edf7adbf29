"""Incidents that a person has accepted as the new normal."""

from collections.abc import Sequence

import numpy as np

from outlier_core.findings.nights.incident import Incident

_ALIKE = np.log(1.35)  # two sizes of a fault within this ratio are one fault, measured on two nights


def continued_by(incident: Incident, accepted: Sequence[Incident]) -> list[Incident]:
    """The accepted incidents that this one goes on from: of its column and place, on one of its nights."""
    return [
        one
        for one in accepted
        if incident.is_like(one)
        and (incident.where == incident.where.lasting) == (one.where == one.where.lasting)
        and (not (incident.since and one.date) or incident.since <= one.date)
    ]


def acceptance_of(incident: Incident, accepted: Sequence[Incident]) -> Incident | None:
    """The one of those that is of its size too, if they are of a kind."""
    for one in continued_by(incident, accepted):
        if one.kind != incident.kind or _is_alike(_size(incident), _size(one)):
            return one
    return None


def is_return(incident: Incident, accepted: Sequence[Incident]) -> bool:
    """Whether it only undoes an accepted unit or shift, as the night after a one-day sale does."""
    for one in filter(incident.is_like, accepted):
        if incident.factor and one.factor and _is_alike(incident.factor, 1 / one.factor):
            return True
        if incident.offset and one.offset and _is_alike(incident.offset, -one.offset):
            return True
    return False


def _size(incident: Incident) -> float:
    if incident.kind == "too_few_rows" and incident.usual:
        return ((incident.observed or 0) / incident.usual + 0.01) ** 0.5  # counts swing more than values do
    return incident.factor or incident.offset or 1


def _is_alike(one: float, other: float) -> bool:
    return one * other > 0 and bool(abs(np.log(one / other)) <= _ALIKE)
