"""Tonight beside the nights before it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.text import as_levels
from outlier_core.findings.nights import baseline
from outlier_core.findings.nights.acceptance import acceptance_of, continued_by, is_return
from outlier_core.findings.nights.faults.diagnosis import Finding
from outlier_core.findings.nights.incident import Incident
from outlier_core.findings.nights.night import Night
from outlier_core.findings.nights.parts.stack import Stack
from outlier_core.findings.nights.parts.stacking import joined, stacked
from outlier_core.findings.nights.parts.steps import LEAST_NIGHTS
from outlier_core.findings.nights.rows import blanked
from outlier_core.findings.nights.search import search
from outlier_core.findings.nights.series import Series
from outlier_core.findings.nights.tally import FlagTally
from outlier_core.findings.nights.window import Window
from outlier_core.numerics.threads import one_blas_thread
from outlier_core.settings import Settings

_LASTING = 0.2  # of tonight's rows, whose level must have come before
_RARELY = 0.01  # of the rows


@dataclass(frozen=True)
class Comparison:
    night: Night  # tonight, as its output must store it
    incidents: tuple[Incident, ...] = ()
    normal_history: pa.Table | None = None  # the earlier rows that are fit to teach, in tonight's columns
    notes: tuple[str, ...] = ()  # without cell values
    nights: int = 0  # the earlier nights that were used
    series: tuple[Series, ...] = ()  # those of the incidents come first
    before: tuple[Incident, ...] = ()  # those of the night before
    unlearnable: tuple[Incident, ...] = ()  # accepted in a level of the key, which no model may go by

    def with_flags(self, tally: FlagTally) -> "Comparison":
        """With the levels and files in which most rows were flagged."""
        incidents = self.incidents
        for found in tally.incidents(self.incidents, self.night.date, self._has_lasting_levels):
            earlier = next(filter(found.is_like, self.before), None)
            incidents += (
                replace(found, since=earlier.since, nights=earlier.nights + 1) if earlier else found,
            )
        return replace(self, incidents=incidents, night=replace(self.night, incidents=incidents))

    def _has_lasting_levels(self, name: str) -> bool:
        """As carriers are, and invoices are not: one odd order is no incident."""
        if not self.normal_history or name not in self.night.kinds:
            return True
        tonight, earlier = (as_levels(table[name]) for table in (self.night.sample, self.normal_history))
        return pc.mean(pc.is_in(tonight, earlier.combine_chunks())).as_py() > _LASTING


def compare_night(
    tonight: Night, earlier: Sequence[Night], settings: Settings, accepted: Sequence[Incident] = ()
) -> Comparison:
    """`earlier` is oldest first. Of those with a date, any that is not before tonight's is ignored."""
    accepted = [one for one in accepted if not (one.since and tonight.date) or one.since <= tonight.date]
    window = Window.of(tonight, earlier, accepted)
    n_nights = len(window.nights)
    if n_nights < LEAST_NIGHTS:
        note = f"Too little history ({n_nights} of {LEAST_NIGHTS} nights needed): this night is judged alone."
        return Comparison(tonight, notes=(*window.notes, note))
    nights = (*window.nights, tonight)
    table: pa.Table | None = joined(nights)
    series: tuple[Series, ...] = ()
    if tonight.n_rows:
        with np.errstate(all="ignore"), one_blas_thread():
            incidents, table, series = _searched(stacked(nights, table, settings), settings, accepted)
    else:
        usual = round(np.median([night.n_rows for night in window.nights]))
        incidents = (
            Incident("too_few_rows", None, observed=0, usual=usual, date=tonight.date, since=tonight.date),
        )
    night = replace(tonight, incidents=incidents, kept=window.to_keep(incidents))
    unlearnable = tuple(
        one for one in accepted if one.where.by == "level" and one.where.column in settings.key
    )
    table = table and blanked(table, unlearnable, np.arange(table.num_rows))
    before = window.nights[-1].incidents
    return Comparison(night, incidents, table, window.notes, n_nights, series, before, unlearnable)


def _searched(
    stack: Stack, settings: Settings, accepted: Sequence[Incident]
) -> tuple[tuple[Incident, ...], pa.Table | None, tuple[Series, ...]]:
    stack = baseline.without_repeats(baseline.without_stored_incidents(stack))
    found = search(stack, settings)
    continued = [
        (one, finding) for finding in found.findings for one in continued_by(finding.incident, accepted)[-1:]
    ]
    if continued:
        stack = baseline.at_accepted_levels(stack, continued, settings)
        found = search(stack, settings)
    findings = [one for one in found.findings if not acceptance_of(one.incident, accepted)]
    findings = _without_remnants([one for one in findings if not is_return(one.incident, accepted)])
    began = min((one.onset for one in findings), default=len(stack.nights) - 1)
    series = (*(one.series for one in findings if one.series), *found.series)
    return tuple(one.incident for one in findings), baseline.normal_rows(stack, began, found.odd), series


def _without_remnants(findings: list[Finding]) -> list[Finding]:
    """What is left of a load that was cut short is no fair sample, and its odd mix is no second incident."""
    cuts = [one.onset for one in findings if one.incident.is_short_night]
    return [
        one
        for one in findings
        if not cuts or one.onset < cuts[0] or not one.incident.columns or _is_plain(one.incident)
    ]


def _is_plain(incident: Incident) -> bool:
    """Whether no mix of sound rows could look like it."""
    is_never_zero = incident.kind == "zeroed" and (incident.usual or 0) < _RARELY
    return (
        incident.kind in ("null", "swapped") or (incident.kind == "unit" and incident.exact) or is_never_zero
    )
