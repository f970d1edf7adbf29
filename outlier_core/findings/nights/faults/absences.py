"""A usual source, or a usual column, that tonight lacks."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from outlier_core.findings.nights.faults.diagnosis import Finding
from outlier_core.findings.nights.incident import Incident, Kind
from outlier_core.findings.nights.night import Night, free_of
from outlier_core.findings.nights.parts.angles import angle, angle_noise, share_of
from outlier_core.findings.nights.parts.forecasts import WEEK
from outlier_core.findings.nights.parts.groups import level_counts
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.parts.steps import Limits, Step, latest, steps
from outlier_core.findings.nights.series import Series, band
from outlier_core.findings.nights.where import Where
from outlier_core.sources.names import folded

_ABSENT = Limits(z=4.5, least=0.03, sign=-1)  # as an angle: one row in 1,000
_LEAST_USUAL_ROWS = 9  # plus the log of their count: by chance, some source then has none on a night in 8,000
_USUAL_NIGHTS = 0.7  # the share of nights on which it came; five a week will do
_REMNANT, _REMNANT_Z = 0.15, 7  # of its usual share, below which a source that came has too few rows
_FEW_LEVELS, _STEADY_SHARE = 100, 0.9  # among more, levels come and go, unless nearly all come every night
_LEAST_LEVEL_ROWS = 4  # on average, over all the nights
_SAME_ROWS = 0.8  # of the most that any category lacks: a city and its four stores are one loss
_REPLACED = 0.6  # of the lost rows, which new levels must hold to be their successors
_TURNOVER = 3  # nights on which other levels began or ended; and times as many as then, which may end at once
_ROOT_NOISE = 0.5  # the sampling error of a count's square root
_NUMBERED = re.compile(r"(^|/)(part|data|chunk)?[-_.]?\d[^/]*$")  # a writer's own numbering names no source


def absent_source(scope: Scope, faulty: Collection[str]) -> Finding | None:
    """`faulty` are the columns with an incident, whose levels cannot be trusted."""
    found = list(filter(None, (_absent(scope, *source) for source in _sources(scope, faulty))))
    most = max((finding.incident.usual or 0 for finding in found), default=0)
    large = [finding for finding in found if (finding.incident.usual or 0) >= _SAME_ROWS * most]
    return min(large, key=lambda finding: len(finding.incident.where.levels), default=None)


def _sources(scope: Scope, faulty: Collection[str]) -> Iterator[tuple[Where, np.ndarray]]:
    """Each category's levels, and the files, with their (nights, levels) counts."""
    stack = scope.stack
    for name, levels in (stack.categories | stack.codes).items():
        if name not in faulty and levels.size * _LEAST_LEVEL_ROWS < len(stack.night):
            counts = level_counts(stack, levels)
            is_steady = np.mean(np.median(counts[:-1] > 0, axis=0) == 1) >= _STEADY_SHARE
            if is_steady or (name in stack.categories and levels.size <= _FEW_LEVELS):
                yield Where("level", name, tuple(levels.names.to_pylist())), counts
    files = [{_undated(name, night): rows for name, rows in night.files.items()} for night in stack.nights]
    names = sorted({name for some in files for name in some if not _NUMBERED.search(name)})
    if names and files[-1]:
        counts = np.array([[some.get(name, 0) for name in names] for some in files], float)
        yield Where("file", "", tuple(names)), counts


def _undated(name: str, night: Night) -> str:
    return name.replace(f"{night.date}", "{date}").replace(f"{night.date}".replace("-", ""), "{date}")


def _absent(scope: Scope, every: Where, counts: np.ndarray) -> Finding | None:
    nights = scope.stack.nights
    known = free_of(nights, "source_missing", "too_few_rows")
    if not scope.knows_weekday(known):  # a shop may be shut on it
        return None
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / totals
    angles = np.where(known[:, None], angle(shares), np.nan)
    falls = steps(angles, np.broadcast_to(angle_noise(totals), counts.shape), scope.phase, _ABSENT)
    gone = {at: fall for at, fall in falls if _is_gone(counts, known, at, fall)}
    if not gone:
        return None
    onset = max(gone.values(), key=lambda fall: fall.usual).onset
    if _is_turnover(counts, known, gone):
        return None
    rows = shares[:, list(gone)].sum(axis=1) * [night.n_rows for night in nights]
    step = latest(np.where(known, np.sqrt(rows), np.nan), np.full(len(rows), _ROOT_NOISE), scope.phase, onset)
    if step is None:
        return None
    where, observed = replace(every, levels=tuple(sorted(every.levels[at] for at in gone))), round(rows[-1])
    kind: Kind = "too_few_rows" if observed else "source_missing"
    incident = Incident(kind, where.column or None, where, observed, observed, round(step.usual**2))
    usual = band(step, lambda ends: np.maximum(ends, 0) ** 2)
    return Finding(incident, onset, Series.of(scope, "rows", incident.column, where, rows, usual))


def _is_turnover(counts: np.ndarray, known: np.ndarray, gone: dict[int, Step]) -> bool:
    """Whether the levels have given way to new ones, as releases do; or come and go, as campaigns do."""
    came, onset = counts > 0, min(fall.onset for fall in gone.values())
    first, last = came.argmax(axis=0), len(came) - 1 - came[::-1].argmax(axis=0)
    lost = sum(share_of(fall.usual) for fall in gone.values())
    if counts[-1, first >= onset - 1].sum() > _REPLACED * lost * counts[-1].sum():
        return True
    is_regular = counts.sum(axis=0) >= _LEAST_USUAL_ROWS * came.sum(axis=0)
    is_regular &= came.sum(axis=0) > np.maximum(_USUAL_NIGHTS * (last - first), 1)
    changes = np.bincount(np.concatenate([first[is_regular], last[is_regular] + 1]), minlength=len(came) + 1)
    changes = changes[1:-1][known[1:]]
    at_once = np.bincount([fall.onset for fall in gone.values()]).max()
    return bool(np.count_nonzero(changes) > _TURNOVER and at_once <= _TURNOVER * np.sort(changes)[-2])


def _is_gone(counts: np.ndarray, known: np.ndarray, at: int, fall: Step) -> bool:
    expected, tonight = share_of(fall.usual) * counts[-1].sum(), counts[-1, at]
    came = counts[: fall.onset, at][known[: fall.onset]] > 0
    is_usual = came.mean() >= _USUAL_NIGHTS and expected >= _LEAST_USUAL_ROWS + np.log(counts.shape[1])
    return bool(is_usual and (not tonight or (tonight < _REMNANT * expected and fall.z > _REMNANT_Z)))


def gone_columns(nights: Sequence[Night], excluded: Collection[str]) -> Iterator[Finding]:
    """Those that came on most of the nights up to some night, and on none since."""
    tonight, known = nights[-1], free_of(nights, "column_gone")
    ever = dict.fromkeys(name for night in nights for name in night.columns)
    unwanted = set(map(folded, excluded))
    for name in sorted(name for name in ever.keys() - set(tonight.columns) if folded(name) not in unwanted):
        present = np.array([name in night.columns for night in nights])
        onset = int(np.flatnonzero(present)[-1]) + 1
        if present[:onset][known[:onset]][-WEEK:].sum() > WEEK / 2:
            yield Finding(Incident("column_gone", name, rows=tonight.n_rows), onset)
