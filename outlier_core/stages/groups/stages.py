"""Any method's stages, run on the pooled rows and on each large group."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from outlier_core.errors import InputError
from outlier_core.numerics.robust import thinned
from outlier_core.numerics.threads import Spread
from outlier_core.stages.assessment import Assessment
from outlier_core.stages.groups.contest import does_better, does_worse
from outlier_core.stages.groups.index import GroupIndex, rows_by_label
from outlier_core.stages.groups.scorers import FIRST_OWN, LINES, POOLED, Grouped, GroupLines
from outlier_core.stages.regression import Regression
from outlier_core.stages.scorer import Scorer
from outlier_core.stages.state import FitState, Stage

_POOLED_ROWS = 120_000
_LEAST_OWN_ROWS = 30
_MOST_OWN = 48  # with more groups than this, the default method's smaller ones share a faster fit
_LEAST_LARGE_ROWS = 2000  # but for those so large that a line and a few curves may not do them justice
_LEAST_LINE_ROWS = 8
_BATCHES = 16
_ALL = -1  # in place of a group's number, for the pooled rows


@dataclass(frozen=True)
class Split:
    index: GroupIndex
    groups: np.ndarray  # of each row
    states: list[tuple[int, FitState]]  # the pooled one first, then by group; `rows` count within the parent


def run_grouped(stage: Stage, state: FitState, spread: Spread) -> FitState:
    if state.work is None:
        state = state.shuffled(keep_copies=state.settings.method != "auto")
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
        large = [(group, rows) for group, rows in large[:_MOST_OWN] if len(rows) >= _LEAST_LARGE_ROWS]
    plain = replace(state, settings=replace(state.settings, group_by=()), origin=None, thorough=False)
    within = replace(plain, features=state.features.only(state.features.columns() - set(index.names)))
    pooled = replace(plain, thorough=state.thorough, grouped_by=index.names)
    states: list[tuple[int, FitState]] = [
        (_ALL, _some(pooled, thinned(np.arange(len(groups)), _POOLED_ROWS)))
    ]
    return Split(
        index,
        groups,
        states + [(group, _some(within, thinned(rows, _POOLED_ROWS))) for group, rows in large],
    )


def _some(state: FitState, rows: np.ndarray) -> FitState:
    return replace(state.take(rows), rows=rows)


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
    pooled, groups = split.states[0][1], split.groups
    assert pooled.scorer is not None
    verdict = _verdict(pooled, state, np.arange(len(groups)))
    is_default = isinstance(pooled.scorer.main(), Regression)
    parts = np.full(groups.max() + 2, POOLED, np.int32)
    own: list[tuple[Scorer, np.ndarray, Assessment]] = []
    for group, done in split.states[1:]:
        assert done.scorer is not None
        rows = np.flatnonzero(groups == group)
        its_verdict = _verdict(done, state, rows)
        # A published method is run on each group as it is; its scores are no likelihoods.
        if not is_default or does_better(done.scorer, its_verdict, pooled.scorer, verdict.take(rows)):
            parts[group] = FIRST_OWN + len(own)
            own.append((done.scorer, rows, its_verdict))
    scorers = tuple(scorer for scorer, *_ in own)
    scorer = Grouped(split.index, parts, np.zeros(len(parts), int), pooled.scorer, None, scorers)
    if is_default:
        scorer, verdict = _with_lines(scorer, state, groups, verdict)
    else:
        verdict = scorer.marked(POOLED, verdict)
    for number, (_, rows, its_verdict) in enumerate(own, FIRST_OWN):
        verdict.put(rows, scorer.marked(number, its_verdict))
    return state.after(None).concluded(scorer, verdict).restored()


def _verdict(done: FitState, parent: FitState, rows: np.ndarray) -> Assessment:
    """On the parent's `rows`: held out for those that were fitted, and as new ones for the others."""
    assert done.scorer is not None and done.verdict is not None
    verdict = done.verdict.take(np.minimum(np.searchsorted(done.rows, rows), len(done.rows) - 1))
    if len(others := np.flatnonzero(~np.isin(rows, done.rows))):
        verdict.put(
            others, done.scorer.assess_in_pieces(parent.features.take(rows[others]), parent.y[rows[others]])
        )
    return verdict


def _with_lines(
    scorer: Grouped, state: FitState, groups: np.ndarray, pooled: Assessment
) -> tuple[Grouped, Assessment]:
    """Lines for the groups that have no model of their own, where they do no worse than the pooled one."""
    main, verdict = scorer.main(), scorer.marked(POOLED, pooled)
    assert isinstance(main, Regression)
    modelled = (pooled.part == 0) & ~np.isin(state.y, main.target.point_masses)
    sizes = np.bincount(groups[modelled], minlength=len(scorer.parts))
    has_line = (scorer.parts == POOLED) & (sizes >= _LEAST_LINE_ROWS)
    if has_line.sum() < 2:
        return scorer, verdict
    numbers, rows = np.cumsum(has_line) - 1, np.flatnonzero(has_line[groups] & modelled)
    features = state.features.only(state.features.columns() - set(scorer.index.names))
    within, pooled, labels = (
        replace(state, features=features).take(rows),
        pooled.take(rows),
        numbers[groups[rows]],
    )
    lines, center, spread = GroupLines.fit(main, within, pooled, labels)
    with_lines = replace(main, null=lines.null)
    by_lines = with_lines.verdict(state.features.take(rows), within.y, center, spread)
    has_line[has_line] = ~does_worse(with_lines, by_lines, main, pooled, labels)
    kept = has_line[groups[rows]]
    verdict.put(rows[kept], scorer.marked(LINES, by_lines.take(kept)))
    parts = np.where(has_line, LINES, scorer.parts).astype(np.int32)
    return replace(scorer, parts=parts, line_numbers=numbers, lines=lines), verdict
