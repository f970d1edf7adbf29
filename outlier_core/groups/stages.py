"""Any method's stages, run on the pooled rows and on each large group."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from outlier_core.errors import InputError
from outlier_core.groups.index import GroupIndex, rows_by_label
from outlier_core.groups.judges import FIRST_OWN, LINES, POOLED, Grouped, Lines
from outlier_core.robust import thinned
from outlier_core.stages.regression import Regression
from outlier_core.study import Spread, Stage, Study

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
    studies: list[tuple[int, Study]]  # the pooled one first, then by group; `rows` count within the parent


def run_grouped(stage: Stage, study: Study, spread: Spread) -> Study:
    split = study.work or _split(study)
    pooled, own = split.studies[0], split.studies[1:]
    batches = [[pooled], *filter(None, (own[start::_BATCHES] for start in range(_BATCHES)))]
    done = [result for batch in spread(partial(_run_batch, stage), batches) for result in batch]
    split = replace(split, studies=sorted(done, key=lambda result: result[0]))
    study = replace(study, work=split, notes=study.notes | done[0][1].notes)
    return study if done[0][1].judge is None else _concluded(study, split)


def _split(study: Study) -> Split:
    index = GroupIndex.learn(study.settings.group_by, study.features)
    groups = index.of(study.features)
    members = [(group, rows) for group, rows in rows_by_label(groups) if len(rows) >= _LEAST_OWN_ROWS]
    if len(index.hashes) == 1:
        members = []
    elif study.settings.method == "auto" and len(members) > _MOST_OWN:
        members = [(group, rows) for group, rows in members[:_MOST_OWN] if len(rows) >= _LEAST_CURVED_ROWS]
    plain = replace(study, settings=replace(study.settings, group_by=()))
    within = replace(plain, features=study.features.only(study.features.columns() - set(index.names)))
    studies: list[tuple[int, Study]] = [(_ALL, _some(plain, thinned(np.arange(len(groups)), _POOLED_ROWS)))]
    return Split(
        index,
        groups,
        studies + [(group, _some(within, thinned(rows, _POOLED_ROWS))) for group, rows in members],
    )


def _some(study: Study, rows: np.ndarray) -> Study:
    return replace(study, rows=rows, features=study.features.take(rows), y=study.y[rows])


def _run_batch(stage: Stage, batch: list[tuple[int, Study]]) -> list[tuple[int, Study]]:
    done = []
    for group, study in batch:
        try:
            done.append((group, stage(study)))
        except InputError:  # a group that the method cannot suit falls back on the pooled model
            if group == _ALL:
                raise
    return done


def _concluded(study: Study, split: Split) -> Study:
    pooled, own, groups = split.studies[0][1], split.studies[1:], split.groups
    assert pooled.judge is not None
    parts = np.full(groups.max() + 2, POOLED, np.int32)
    parts[[group for group, _ in own]] = FIRST_OWN + np.arange(len(own))
    judges = tuple(done.judge for _, done in own if done.judge)
    judge = Grouped(split.index, parts, np.zeros(len(parts), int), pooled.judge, None, judges)

    verdict = judge.assess_in_pieces(study.features, study.y)
    for part, (_, done) in zip([POOLED, *range(FIRST_OWN, FIRST_OWN + len(own))], split.studies, strict=True):
        assert done.verdict is not None
        mine = parts[groups[done.rows]] == part
        verdict.put(done.rows[mine], done.verdict.take(mine))

    if isinstance(pooled.judge, Regression):
        modelled = ~np.isin(study.y, pooled.judge.target.atoms)
        has_line = (parts == POOLED) & (
            np.bincount(groups[modelled], minlength=len(parts)) >= _LEAST_LINE_ROWS
        )
        if has_line.sum() > 1:
            numbers, rows = np.cumsum(has_line) - 1, np.flatnonzero(has_line[groups] & modelled)
            within = _some(
                replace(
                    study, features=study.features.only(study.features.columns() - set(split.index.names))
                ),
                rows,
            )
            lines, center, spread = Lines.fit(pooled.judge, within, verdict.take(rows), numbers[groups[rows]])
            parts[has_line] = LINES
            judge = replace(judge, line_numbers=numbers, lines=lines)
            verdict.put(rows, replace(pooled.judge, null=lines.null).verdict(study.y[rows], center, spread))
    return study.after(None).concluded(judge, verdict._replace(part=parts[groups]))
