"""An incident as a sentence, with its cell values or without."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING

from outlier_core.columns.words import counted, number, roughly

if TYPE_CHECKING:
    from outlier_core.findings.nights.incident import Incident

_DIGITS = 3  # of a factor or an offset that was measured
_MIDNIGHT = re.compile(r"(?<=\d{4}-\d\d-\d\d) 00:00:00(\.0+)?Z?$")


def sentence(incident: Incident, safe: bool) -> str:
    if incident.kind == "column_gone":
        return f"{incident.column} is gone{_since(incident)}"
    if incident.kind == "source_missing":
        return f"No rows{_place(incident, safe)}: about {incident.usual:,.0f} are usual{_since(incident)}"
    if incident.kind == "too_few_rows":
        counts = f"{incident.observed:,.0f}, against about {incident.usual:,.0f}"
        return f"Too few rows{_place(incident, safe)}: {counts}{_since(incident)}"
    rows = counted(incident.rows, "row")
    return f"{_fault(incident, safe)}{_place(incident, safe)}: {rows}{_since(incident)}"


def _fault(incident: Incident, safe: bool) -> str:
    column = incident.column
    if incident.factor is not None:
        return f"{column} {_scaled(incident.factor)}"
    if incident.offset is not None:
        amount = "" if safe else f" {roughly(abs(incident.offset), _DIGITS)}"
        return f"{column} is{amount} {'above' if incident.offset > 0 else 'below'} its usual value"
    if incident.kind == "stuck" and incident.value is not None:
        value = incident.value if isinstance(incident.value, str) else f"{incident.value:.10g}"
        return f"{column} is stuck at {'one value' if safe else _MIDNIGHT.sub('', value)}"
    return {
        "stuck": f"{column} is stuck",
        "zeroed": f"{column} is zero",
        "null": f"{column} is missing",
        "swapped": f"{column} and {incident.other} are swapped",
        "unrelated": f"{column} no longer fits the rest of its row",
        "flagged": f"{column} is flagged in most rows",
        "loaded_twice": "Rows are loaded twice",
    }[incident.kind]


def _scaled(factor: float) -> str:
    if factor == -1:
        return "has the opposite of its usual sign"
    if 0 < factor < 0.5:
        return f"is 1/{_times(1 / factor)} of its usual value"
    return f"is {_times(factor)} times its usual value"


def _times(factor: float) -> str:
    """A whole factor is that of a unit, such as 1,024, and has no digits to spare."""
    return number(factor) if math.isclose(factor, round(factor)) else roughly(factor, _DIGITS)


def _place(incident: Incident, safe: bool) -> str:
    where = incident.where
    if where.by == "night":
        return ""
    if safe or where.by in ("file", "rows"):
        return f" in {where.safe if safe else where}"
    return f" where {where}"


def _since(incident: Incident) -> str:
    since, date = incident.since, incident.date
    if since is None:
        return ", since tonight" if incident.nights == 1 else f", for {incident.nights} nights"
    year = "" if date and date.year == since.year else f" {since.year}"
    return f", since {since.day} {since:%B}{year}"
