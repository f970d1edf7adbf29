"""Which cell of a suspect row is the wrong one.

One wrong cell upsets every relation that reads it. Each column of an upset relation is given its expected
value in turn, and the blame goes to the one that leaves the likeliest row, until no relation is upset.
"""

from typing import NamedTuple

import numpy as np

from outlier_core.models.table.assessment import SUSPECT
from outlier_core.models.table.blame.mends import Mend, mends
from outlier_core.models.table.blame.swaps import find_swaps
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.network import LOG_10, LOWEST_SCORE, Network
from outlier_core.models.table.numbers.relation import NumberRelation
from outlier_core.models.table.relation import Reading

_MOST_CELLS, _MOST_TRIED = 6, 6  # in one row: blamed, and numbers tried at a time
_FULL_EVIDENCE = 8.0  # beyond this, evidence counts by its log: how far out in a tail is mostly chance
_LEAST_EVIDENCE = -2.0  # a relation is content by then, however tight it is
_OVERLAP = 0.6  # relations see one rule from several sides, so their evidence is partly the same
_CLOSE_CALL = np.log(10)  # a runner-up with a tenth of the odds is named
_LEAST_RELIEF = 0.5  # of a relation's evidence that a mend must remove, to account for it
_PLAINLY_OFF = 60.0  # evidence that only an error brings, however heavy the tail
_HARMLESS = 2.0  # evidence that a mend may leave in a relation that was content
_MOST_EVIDENCE = 700.0  # an infinite value still gets a score that sorts, plots and fits in JSON


def cost(evidence: np.ndarray, least: np.ndarray | float = 0.0) -> np.ndarray:
    evidence = np.clip(np.where(evidence == evidence, evidence, 0), least, _MOST_EVIDENCE)
    beyond = np.maximum(evidence - _FULL_EVIDENCE, 0)
    return evidence - beyond + 2 * np.log1p(beyond / 2)


class _Trial(NamedTuple):
    column: int
    rows: np.ndarray
    mend: Mend
    merit: np.ndarray  # the log of the posterior odds, but for a constant
    evidence: np.ndarray  # the most of any alarm that the mend accounts for
    after: list[Reading]  # of the column's `involved` relations


def blame(network: Network, rows: Rows, readings: list[Reading]) -> np.ndarray:
    """The suspect cells, as SUSPECT. `readings` are those of `rows`, and are used up."""
    found, places = [np.empty(0, SUSPECT)], np.arange(rows.n)
    blamed = np.zeros((len(network.checked), rows.n), bool)
    alarms = _alarms(network, readings)
    for turn in range(_MOST_CELLS):
        trials = [
            trial
            for column, is_tried in enumerate(_suspects(network, alarms, readings, blamed))
            if is_tried.any()
            and (trial := _best_mend(network, column, rows, np.flatnonzero(is_tried), readings, alarms))
        ]
        cells, tried = _choose(network, trials, rows, readings)
        left = np.minimum(alarms, _alarms(network, readings))
        if turn == 0 and len(swapped := find_swaps(network, rows, alarms, np.flatnonzero(left.any(axis=0)))):
            cells = cells[~np.isin(cells["row"], swapped["row"])]
            found.append(swapped)
        going_on = np.zeros(rows.n, bool)
        going_on[cells["row"]] = blamed[cells["column"], cells["row"]] = True
        for column in np.unique(cells["column"]).tolist():
            if network.checked[column] not in network.labels:  # a mended number is a guess, and no witness
                left[np.ix_(network.involved[column], np.flatnonzero(blamed[column]))] = 0
        cells["row"] = places[cells["row"]]
        found.append(cells)
        kept = np.flatnonzero(going_on & left.any(axis=0))
        if not len(kept):
            break
        rows = rows.take(kept, {name: values[kept] for name, values in tried.items()})
        readings = [reading.take(kept) for reading in readings]
        places, blamed, alarms = places[kept], blamed[:, kept], left[:, kept]
    cells = np.concatenate(found)
    return cells[cells["score"] > LOWEST_SCORE]


def _alarms(network: Network, readings: list[Reading]) -> np.ndarray:
    """(relations, rows): the evidence of the relations that are upset, and 0 for the others."""
    alarms = np.minimum(list(network.alarms(dict(enumerate(readings)))), _MOST_EVIDENCE)
    return np.where(alarms + network.heaviest[:, None] > LOWEST_SCORE * LOG_10, alarms, 0)


def _suspects(
    network: Network, alarms: np.ndarray, readings: list[Reading], blamed: np.ndarray
) -> np.ndarray:
    """(columns, rows): the cells to try. Of many numbers, those that their own relations most object to."""
    suspects = np.array([alarms[involved].any(axis=0) for involved in network.involved]) & ~blamed
    kinds = np.array(list(network.kinds.values()))
    # Some other date would suit any number that follows the calendar.
    for date in np.flatnonzero(kinds == "date"):
        suspects[date] &= alarms[network.own[date]].any(axis=0)
    numbers = np.flatnonzero(kinds == "number")
    if len(numbers) > _MOST_TRIED:
        own = np.array([np.fmax.reduce([readings[j].evidence for j in network.own[c]]) for c in numbers])
        own = np.where(suspects[numbers] & (own == own), own + network.log_weights[numbers, None], -np.inf)
        suspects[numbers] &= own >= np.partition(own, -_MOST_TRIED, axis=0)[-_MOST_TRIED]
    return suspects


def _best_mend(
    network: Network, column: int, rows: Rows, some: np.ndarray, readings: list[Reading], alarms: np.ndarray
) -> _Trial | None:
    name, involved = network.checked[column], network.involved[column]
    mend, within = mends(
        network, column, rows.take(some), [readings[j].take(some) for j in network.own[column]]
    )
    if not len(within):
        return None
    places = some[within]
    mended = rows.take(places, {name: mend.value})
    after = [network.relations[j].read(mended) for j in involved]
    before = np.array([readings[j].evidence[places] for j in involved])
    left = np.array([reading.evidence for reading in after])
    # A look-up is surest of rare levels, which makes them no likelier to be what was meant.
    of_numbers = np.array([isinstance(network.relations[j], NumberRelation) for j in involved])
    least = np.where(of_numbers, _LEAST_EVIDENCE, 0)[:, None]
    before, left = cost(before, least), cost(left, least)
    relief = before - left
    # A value that merely blinds a relation has not satisfied it.
    blinded = np.array(
        [new.blind & ~readings[j].blind[places] for j, new in zip(involved, after, strict=True)]
    )
    relief = np.where(blinded, np.minimum(relief, 0), relief)
    merit = _OVERLAP * relief.sum(axis=0) + mend.log_chance + network.log_weights[column]
    raised = alarms[involved][:, places]
    evidence = np.where(relief > _LEAST_RELIEF * cost(raised), raised, 0).max(axis=0)
    harm = np.maximum(left - np.maximum(before, _HARMLESS), 0).sum(axis=0)
    helps = harm < _LEAST_RELIEF * np.maximum(relief, 0).sum(axis=0)
    if name in network.labels:  # a level that the row's numbers bear out is right, whatever predicts another
        evidence -= np.maximum(-relief[of_numbers], 0).sum(axis=0) * (harm > 0)
    # Whatever a mend does to the others, a cell that is plainly off by its own relation remains a suspect.
    own = alarms[network.own[column]][:, places].max(axis=0, initial=0)
    evidence, helps = (
        np.where(own > _PLAINLY_OFF, np.maximum(evidence, own), evidence),
        helps | (own > _PLAINLY_OFF),
    )
    merit[~helps | (evidence + network.heaviest[involved].max() <= LOWEST_SCORE * LOG_10)] = -np.inf
    order = np.lexsort((-merit, within))
    best = order[np.r_[True, np.diff(within[order]) > 0]]  # of the values tried in each row
    after = [reading.take(best) for reading in after]
    return _Trial(column, places[best], mend.take(best), merit[best], evidence[best], after)


def _choose(
    network: Network, trials: list[_Trial], rows: Rows, readings: list[Reading]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each row's likeliest wrong cell, and the columns as mended. `readings` are mended to match."""
    merits = np.full((len(trials) + 2, rows.n), -np.inf)
    for place, trial in enumerate(trials):
        merits[place, trial.rows] = trial.merit
    everyone, first = np.arange(rows.n), merits.argmax(axis=0)
    best = merits[first, everyone]
    merits[first, everyone] = -np.inf
    second = merits.argmax(axis=0)
    columns = np.array([trial.column for trial in trials] + [-1, -1])
    alternative = np.where(merits[second, everyone] > best - _CLOSE_CALL, columns[second], -1)

    found, tried = [np.empty(0, SUSPECT)], {}
    for place, trial in enumerate(trials):
        won = np.flatnonzero((first[trial.rows] == place) & (trial.merit > -np.inf))
        if not len(won):
            continue
        name, where, mend = network.checked[trial.column], trial.rows[won], trial.mend.take(won)
        cells = np.empty(len(won), SUSPECT)
        cells["row"], cells["column"], cells["alternative"] = where, trial.column, alternative[where]
        score = (trial.evidence[won] + network.log_weights[trial.column]) / LOG_10
        cells["score"] = score
        for field in ("suggested", "relation", "center", "spread", "evidence"):
            cells[field] = getattr(mend, field)
        cells["certain"] = mend.certain & (alternative[where] < 0)
        cells["reason"] = mend.reason
        found.append(cells)
        tried[name] = rows.observed(name).copy()
        tried[name][where] = mend.value
        for j, after in zip(network.involved[trial.column], trial.after, strict=True):
            for old, new in zip(readings[j], after, strict=True):
                old[where] = new[won]
    return np.concatenate(found), tried
