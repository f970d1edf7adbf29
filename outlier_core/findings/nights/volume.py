"""Incidents of a night's size and shape: too few rows, rows loaded twice, a source or a column absent."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from outlier_core.findings.nights.diagnosis import Finding
from outlier_core.findings.nights.groups import level_counts
from outlier_core.findings.nights.incident import Incident, packed
from outlier_core.findings.nights.night import Night
from outlier_core.findings.nights.series import Series, band
from outlier_core.findings.nights.shares import angle, angle_noise, share_of
from outlier_core.findings.nights.signals import Scope
from outlier_core.findings.nights.steps import Limits, Step, find_step, latest, steps
from outlier_core.findings.nights.where import Where

_TOO_FEW = Limits(
    z=4.5, least=np.log(1 / 0.62), sign=-1, gross=np.log(3)
)  # a public holiday takes a third off most trades
_UNSEEN_WEEKDAY = Limits(z=3.5, least=np.log(4), sign=-1)  # it may be the week's quiet day
_TWICE = Limits(z=4.5, least=0.17, sign=1, nights=3, gross=0.32)  # as an angle: from none to 3%, or 10%
_WEEK = 7
_LEAST_REPEATS = 5
_ABSENT = Limits(z=4.5, least=0.03, sign=-1)  # as an angle: one row in 1,000
_LEAST_USUAL_ROWS = 9  # plus the log of their count: by chance, some source then has none on a night in 8,000
_USUAL_NIGHTS = 0.7  # the share of nights on which it came; five a week will do
_REMNANT = 0.15  # of its usual share, below which a source has too few rows
_FEW_LEVELS, _STEADY_SHARE = 100, 0.9  # among more, levels come and go, unless nearly all come every night
_NUMBERED = re.compile(r"(^|/)(part|data|chunk)?[-_.]?\d[^/]*$")  # a writer's own numbering names no source


def row_counts(scope: Scope, onset: int) -> Series:
    counts = np.array([night.n_rows for night in scope.stack.nights], float)
    usual = band(latest(*_log_counts(scope), scope.phase, onset), np.exp, _TOO_FEW.least / 4)
    return Series.of(scope, "rows", None, Where(), counts, usual)


def volume_findings(scope: Scope, faulty: Collection[str]) -> list[Finding]:
    """`faulty` are the columns with an incident, whose levels cannot be trusted."""
    too_few, absent = _too_few(scope), _absent_source(scope, faulty)
    if too_few and absent:
        shortfall = (too_few.incident.usual or 0) - scope.stack.nights[-1].n_rows
        # A load that was cut short leaves the sources that did arrive short too, or lacks most of them.
        lost = (absent.incident.usual or 0) - (absent.incident.observed or 0)
        is_explained = lost > 0.85 * shortfall and len(absent.incident.where.levels) <= 3
        too_few, absent = (None, absent) if is_explained else (too_few, None)
    return [finding for finding in (too_few, absent, _loaded_twice(scope)) if finding]


def _without(nights: Sequence[Night], *kinds: str) -> np.ndarray:
    """1 for each night, or NaN if its stored verdict has an incident of one of the kinds."""
    return np.array([np.nan if any(one.kind in kinds for one in night.incidents) else 1 for night in nights])


def _log_counts(scope: Scope) -> tuple[np.ndarray, np.ndarray]:
    nights = scope.stack.nights
    counts = np.array([night.n_rows for night in nights]) * _without(nights, "too_few_rows", "loaded_twice")
    return np.log(counts), np.full(len(counts), 1 / np.sqrt(np.nanmedian(counts[:-1])))


def _too_few(scope: Scope) -> Finding | None:
    logs, noise = _log_counts(scope)
    is_seen = (np.isfinite(logs[:-1]) & (scope.phase[:-1] == scope.phase[-1])).any()
    whole_week = replace(_TOO_FEW, nights=int(np.clip(np.isfinite(logs[:-1]).sum(), _TOO_FEW.nights, _WEEK)))
    step = find_step(logs, noise, scope.phase, whole_week if is_seen else _UNSEEN_WEEKDAY)
    if step is None:
        return None
    n_rows = scope.stack.nights[-1].n_rows
    incident = Incident("too_few_rows", None, rows=n_rows, observed=n_rows, usual=round(np.exp(step.usual)))
    return Finding(incident, step.onset, row_counts(scope, step.onset))


def _loaded_twice(scope: Scope) -> Finding | None:
    nights = scope.stack.nights
    tonight, shares = nights[-1], np.array([night.repeated for night in nights])
    digests = [night.digest for night in nights]
    onset = digests.index(tonight.digest) + 1
    if (
        onset < len(nights) and len(set(digests[:onset])) == onset >= _TWICE.nights
    ):  # an earlier night, sent again
        every = packed(np.arange(tonight.n_rows), tonight.n_rows)
        onset = digests.index(tonight.digest, onset)
        return Finding(
            Incident("loaded_twice", None, rows=tonight.n_rows, observed=1, usual=0, repeats=every), onset
        )
    noise = angle_noise(np.array([night.n_rows for night in nights]))
    step = find_step(angle(shares) * _without(nights, "loaded_twice"), noise, scope.phase, _TWICE)
    if step is None or len(tonight.repeats) < _LEAST_REPEATS:
        return None
    incident = Incident(
        "loaded_twice",
        None,
        rows=len(tonight.repeats),
        observed=tonight.repeated,
        usual=float(share_of(step.usual)),
    )
    series = Series.of(scope, "share of rows that are repeated", None, Where(), shares, band(step, share_of))
    return Finding(replace(incident, repeats=packed(tonight.repeats, tonight.n_rows)), step.onset, series)


def _sources(scope: Scope, faulty: Collection[str]) -> Iterator[tuple[Where, np.ndarray]]:
    """Each category's levels and the files, with their (nights, levels) counts."""
    stack = scope.stack
    for name, levels in (stack.categories | stack.codes).items():
        if name not in faulty and levels.size * 4 < len(stack.night):
            counts = level_counts(stack, levels)
            is_steady = np.mean((counts[:-1] > 0).mean(axis=0) > 0.5) >= _STEADY_SHARE
            if name in stack.codes and not is_steady:
                continue
            if levels.size <= _FEW_LEVELS or is_steady:
                yield Where("level", name, tuple(levels.names.to_pylist())), counts
    files = [{_undated(name, night): rows for name, rows in night.files.items()} for night in stack.nights]
    names = sorted({name for some in files for name in some if not _NUMBERED.search(name)})
    if names and any(files[-1:]):
        yield (
            Where("file", "", tuple(names)),
            np.array([[some.get(name, 0) for name in names] for some in files], float),
        )


def _undated(name: str, night: Night) -> str:
    return name.replace(f"{night.date}", "{date}").replace(f"{night.date}".replace("-", ""), "{date}")


def _absent_source(scope: Scope, faulty: Collection[str]) -> Finding | None:
    found = [
        finding for where, counts in _sources(scope, faulty) if (finding := _absent(scope, where, counts))
    ]
    if not found:
        return None
    most = max(finding.incident.usual or 0 for finding in found)
    large = [finding for finding in found if (finding.incident.usual or 0) >= 0.8 * most]
    return min(large, key=lambda finding: len(finding.incident.where.levels))


def _absent(scope: Scope, every: Where, counts: np.ndarray) -> Finding | None:
    nights = scope.stack.nights
    totals = counts.sum(axis=1, keepdims=True)
    known = _without(nights, "source_missing", "too_few_rows")[:, None]
    shares, noise = counts / totals, np.broadcast_to(angle_noise(totals), counts.shape)
    gone: dict[int, Step] = {}
    for at, fall in steps(angle(shares) * known, noise, scope.phase, _ABSENT):
        usual = share_of(fall.usual)
        is_low = shares[-1, at] < _REMNANT * usual and (not counts[-1, at] or fall.z > 1.5 * _ABSENT.z)
        before = counts[: fall.onset, at][np.isfinite(known[: fall.onset, 0])]
        is_usual = np.mean(before > 0) >= _USUAL_NIGHTS and usual * totals[
            -1, 0
        ] >= _LEAST_USUAL_ROWS + np.log(counts.shape[1])
        if is_low and is_usual:
            gone[at] = fall
    if not gone:
        return None
    onset = max(gone.values(), key=lambda step: step.usual).onset
    sizes = np.array([night.n_rows for night in nights])
    rows = shares[:, list(gone)].sum(axis=1) * sizes
    step = latest(np.sqrt(rows) * known[:, 0], np.full(len(rows), 0.5), scope.phase, onset)
    if step is None:
        return None
    where = replace(every, levels=tuple(sorted(every.levels[at] for at in gone)))
    observed = round(rows[-1])
    kind = "too_few_rows" if observed else "source_missing"
    incident = Incident(kind, where.column or None, where, observed, observed, round(step.usual**2))  # type: ignore[arg-type]
    usual_rows = band(step, lambda ends: np.maximum(ends, 0) ** 2)
    return Finding(incident, onset, Series.of(scope, "rows", incident.column, where, rows, usual_rows))


def gone_columns(nights: Sequence[Night], excluded: Collection[str]) -> Iterator[Finding]:
    """Those that came on most of the nights up to some night, and on none since."""
    tonight = nights[-1]
    for name in dict.fromkeys(name for night in nights for name in night.columns):
        if name not in tonight.columns and name not in excluded:
            present = np.array([name in night.columns for night in nights])
            onset = int(np.flatnonzero(present)[-1]) + 1
            excused = np.isnan(_without(nights[:onset], "column_gone"))
            if present[:onset][~excused][-_WEEK:].sum() > _WEEK / 2:
                yield Finding(Incident("column_gone", name, rows=tonight.n_rows), onset)
