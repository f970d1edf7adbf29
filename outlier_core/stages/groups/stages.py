"""Any method's stages, run on the pooled rows and on each large group."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from outlier_core.errors import InputError
from outlier_core.numerics.robust import thinned
from outlier_core.numerics.threads import Spread
from outlier_core.stages.groups.index import GroupIndex, rows_by_label
from outlier_core.stages.groups.scorers import FIRST_OWN, LINES, POOLED, Grouped, GroupLines
from outlier_core.stages.regression import Regression
from outlier_core.stages.state import FitState, Stage

_POOLED_ROWS = 120_000
_LEAST_OWN_ROWS = 30
_MOST_OWN = 48  # with more groups than this, the default method's smaller ones share a faster fit
_LEAST_CURVED_ROWS = 500
_LEAST_LINE_ROWS = 8
_BATCHES = 16
_ALL = -1  # in place of a group's number, for the pooled rows


@dataclass(frozen=True)
class Split:
    index: GroupIndex
    groups: np.ndarray  # of each row
    states: list[tuple[int, FitState]]  # the pooled one first, then by group; `rows` count within the parent


def run_grouped(stage: Stage, state: FitState, spread: Spread) -> FitState:
    split = state.work or _split(state)
    pooled, own = split.states[0], split.states[1:]
    batches = [[pooled], *filter(None, (own[start::_BATCHES] for start in range(_BATCHES)))]
    done = [result for batch in spread(partial(_run_batch, stage), batches) for result in batch]
    split = replace(split, states=sorted(done, key=lambda result: result[0]))
    state = replace(state, work=split, notes=state.notes | done[0][1].notes)
    return state if done[0][1].scorer is None else _concluded(state, split)


def _split(state: FitState) -> Split:
    index = GroupIndex.learn(state.settings.group_by, state.features)
    groups = index.of(state.features)
    large = [(group, rows) for group, rows in rows_by_label(groups) if len(rows) >= _LEAST_OWN_ROWS]
    if len(index.hashes) == 1:
        large = []
    elif state.settings.method == "auto" and len(large) > _MOST_OWN:
        large = [(group, rows) for group, rows in large[:_MOST_OWN] if len(rows) >= _LEAST_CURVED_ROWS]
    plain = replace(state, settings=replace(state.settings, group_by=()))
    within = replace(plain, features=state.features.only(state.features.columns() - set(index.names)))
    states: list[tuple[int, FitState]] = [(_ALL, _some(plain, thinned(np.arange(len(groups)), _POOLED_ROWS)))]
    return Split(
        index,
        groups,
        states + [(group, _some(within, thinned(rows, _POOLED_ROWS))) for group, rows in large],
    )


def _some(state: FitState, rows: np.ndarray) -> FitState:
    return replace(state, rows=rows, features=state.features.take(rows), y=state.y[rows])


def _run_batch(stage: Stage, batch: list[tuple[int, FitState]]) -> list[tuple[int, FitState]]:
    done = []
    for group, state in batch:
        try:
            done.append((group, stage(state)))
        except InputError:  # a group that the method cannot suit falls back on the pooled model
            if group == _ALL:
                raise
    return done


def _concluded(state: FitState, split: Split) -> FitState:
    pooled, own, groups = split.states[0][1], split.states[1:], split.groups
    assert pooled.scorer is not None
    parts = np.full(groups.max() + 2, POOLED, np.int32)
    parts[[group for group, _ in own]] = FIRST_OWN + np.arange(len(own))
    scorers = tuple(done.scorer for _, done in own if done.scorer)
    scorer = Grouped(split.index, parts, np.zeros(len(parts), int), pooled.scorer, None, scorers)

    verdict = scorer.assess_in_pieces(state.features, state.y)
    for part, (_, done) in zip([POOLED, *range(FIRST_OWN, FIRST_OWN + len(own))], split.states, strict=True):
        assert done.verdict is not None
        mine = parts[groups[done.rows]] == part
        verdict.put(done.rows[mine], done.verdict.take(mine))

    if isinstance(pooled.scorer, Regression):
        modelled = ~np.isin(state.y, pooled.scorer.target.point_masses)
        has_line = (parts == POOLED) & (
            np.bincount(groups[modelled], minlength=len(parts)) >= _LEAST_LINE_ROWS
        )
        if has_line.sum() > 1:
            numbers, rows = np.cumsum(has_line) - 1, np.flatnonzero(has_line[groups] & modelled)
            within = _some(
                replace(
                    state, features=state.features.only(state.features.columns() - set(split.index.names))
                ),
                rows,
            )
            lines, center, spread = GroupLines.fit(
                pooled.scorer, within, verdict.take(rows), numbers[groups[rows]]
            )
            parts[has_line] = LINES
            scorer = replace(scorer, line_numbers=numbers, lines=lines)
            verdict.put(rows, replace(pooled.scorer, null=lines.null).verdict(state.y[rows], center, spread))
    return state.after(None).concluded(scorer, verdict._replace(part=parts[groups]))
