"""Incidents of a night's size: too few rows, or rows loaded twice."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from outlier_core.findings.nights.faults.absences import absent_source
from outlier_core.findings.nights.faults.diagnosis import Finding
from outlier_core.findings.nights.incident import Incident, packed
from outlier_core.findings.nights.night import free_of
from outlier_core.findings.nights.parts.angles import angle, angle_noise, share_of
from outlier_core.findings.nights.parts.forecasts import WEEK
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.parts.steps import Limits, find_step, latest
from outlier_core.findings.nights.series import Series, band
from outlier_core.findings.nights.where import Where

# A public holiday takes a third off most trades.
_TOO_FEW = Limits(z=4.5, least=np.log(1 / 0.62), sign=-1, gross=np.log(3))
_UNSEEN_WEEKDAY = Limits(z=3.5, least=np.log(4), sign=-1)  # it may be the week's quiet day
_TWICE = Limits(z=4.5, least=0.17, sign=1, nights=3, gross=0.32)  # as an angle: from none to 3%, or 10%
_LEAST_BAND = _TOO_FEW.least / 4  # so that a count that never changes is plotted with one
_ROSTER_NOISE = 0.05  # as when one store in twenty is shut
_LEAST_REPEATS = 3  # one or two wrong rows fail no night
# A load that was cut short leaves the sources that did arrive short too, or lacks many of them.
_LOST_SHARE, _MOST_LOST = 0.85, 3


def row_counts(scope: Scope, onset: int) -> Series:
    counts = np.array([night.n_rows for night in scope.stack.nights], float)
    usual = band(latest(*_log_counts(scope), scope.phase, onset), np.exp, _LEAST_BAND)
    return Series.of(scope, "rows", None, Where(), counts, usual)


def volume_findings(scope: Scope, faulty: Collection[str]) -> list[Finding]:
    """A night that is short only by its missing sources is told as those."""
    too_few, absent = _too_few(scope), absent_source(scope, faulty)
    if too_few and absent:
        shortfall, lost = ((one.incident.usual or 0) - one.incident.rows for one in (too_few, absent))
        is_explained = lost > _LOST_SHARE * shortfall and len(absent.incident.where.levels) <= _MOST_LOST
        too_few, absent = (None, absent) if is_explained else (too_few, None)
    return list(filter(None, (too_few, absent, _sent_again(scope) or _loaded_twice(scope))))


def _log_counts(scope: Scope) -> tuple[np.ndarray, np.ndarray]:
    nights = scope.stack.nights
    known = free_of(nights, "too_few_rows", "loaded_twice")
    counts = np.where(known, [night.n_rows for night in nights], np.nan)
    logs, by_chance = np.log(counts), 1 / np.sqrt(np.nanmedian(counts[:-1]))
    # A row for each store varies by no chance.
    is_roster = 2 * np.sum(np.diff(counts[:-1]) == 0) > len(counts)
    return logs, np.full(len(counts), min(by_chance, _ROSTER_NOISE) if is_roster else by_chance)


def _too_few(scope: Scope) -> Finding | None:
    logs, noise = _log_counts(scope)
    known = np.isfinite(logs)
    whole_week = replace(_TOO_FEW, nights=int(np.clip(known[:-1].sum(), _TOO_FEW.nights, WEEK)))
    step = find_step(logs, noise, scope.phase, whole_week if scope.knows_weekday(known) else _UNSEEN_WEEKDAY)
    if step is None:
        return None
    n_rows = scope.stack.nights[-1].n_rows
    incident = Incident("too_few_rows", None, rows=n_rows, observed=n_rows, usual=round(np.exp(step.usual)))
    return Finding(incident, step.onset, row_counts(scope, step.onset))


def _sent_again(scope: Scope) -> Finding | None:
    """All the rows of an earlier night, in a feed whose nights had differed until then."""
    digests, n_rows = [night.digest for night in scope.stack.nights], scope.stack.nights[-1].n_rows
    after = digests.index(digests[-1]) + 1
    if after == len(digests) or after < _TWICE.nights or len(set(digests[:after])) < after:
        return None
    every = packed(np.arange(n_rows), n_rows)
    incident = Incident("loaded_twice", None, rows=n_rows, observed=1, usual=0, repeats=every)
    return Finding(incident, digests.index(digests[-1], after))


def _loaded_twice(scope: Scope) -> Finding | None:
    nights = scope.stack.nights
    tonight, shares = nights[-1], np.array([night.repeated for night in nights])
    angles = np.where(free_of(nights, "loaded_twice"), angle(shares), np.nan)
    step = find_step(angles, angle_noise(np.array([night.n_rows for night in nights])), scope.phase, _TWICE)
    if step is None or len(tonight.repeats) < _LEAST_REPEATS:
        return None
    incident = Incident(
        "loaded_twice",
        None,
        rows=len(tonight.repeats),
        observed=tonight.repeated,
        usual=float(share_of(step.usual)),
        repeats=packed(tonight.repeats, tonight.n_rows),
    )
    series = Series.of(scope, "share of rows that are repeated", None, Where(), shares, band(step, share_of))
    return Finding(incident, step.onset, series)
