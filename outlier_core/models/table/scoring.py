"""From the relations' readings of some rows to each row's score and its suspect cells.

Nearly all cells are plainly fine, so the work narrows in three steps: a cheap screen of every row, a reading
of each column in the rows where it stands out, and blame in the few rows that upset a relation.
"""

from collections.abc import Callable

import numpy as np

from outlier_core.models.table.assessment import SUSPECT, TableAssessment
from outlier_core.models.table.blame.choice import blame
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.network import LOG_10, LOWEST_SCORE, Network
from outlier_core.models.table.relation import Reading

_ROWS_AT_ONCE = 32_768  # keeps a screen's arrays in the processor's cache

Read = Callable[[int, Rows, np.ndarray], Reading]  # a relation's place, some rows, and their places


def assess_new(network: Network, targets: tuple[str, ...], rows: Rows) -> TableAssessment:
    marked: list[list[np.ndarray]] = [[] for _ in network.checked]
    for start in range(0, rows.n, _ROWS_AT_ONCE):
        some = rows.take(slice(start, min(start + _ROWS_AT_ONCE, rows.n)))
        for places, own in zip(marked, network.own, strict=True):
            stands_out = np.zeros(some.n, bool)
            for j in own:
                stands_out |= network.relations[j].screen(some)
            places.append(start + np.flatnonzero(stands_out))

    def read(j: int, some: Rows, _: np.ndarray) -> Reading:
        return network.relations[j].read(some)

    return _assess(network, targets, rows, [np.concatenate(places) for places in marked], read, read)


def assess_fitted(
    network: Network, targets: tuple[str, ...], sample: Rows, readings: list[Reading], places: np.ndarray
) -> TableAssessment:
    """The rows at some `places` of the sample, by what the fit said of each without that row."""

    def screened(j: int, _: Rows, within: np.ndarray) -> Reading:
        return readings[j].take(places[within])

    def completed(j: int, some: Rows, within: np.ndarray) -> Reading:
        return network.relations[j].completed(some, screened(j, some, within))

    marked = [
        np.flatnonzero(sum((readings[j].evidence[places] > 0 for j in own), np.zeros(len(places), bool)))
        for own in network.own
    ]
    return _assess(network, targets, sample.take(places), marked, screened, completed)


def _assess(
    network: Network, targets: tuple[str, ...], rows: Rows, marked: list[np.ndarray], glance: Read, read: Read
) -> TableAssessment:
    """`marked` are the rows in which each column stands out. Only cells of `targets` are reported."""
    is_target = np.isin(network.checked, targets)
    score, worst = np.zeros((2, rows.n))
    for column, places in enumerate(marked):
        if not len(places):
            continue
        own, some = network.own[column], rows.take(places)
        for j, alarm in zip(own, network.alarms({j: glance(j, some, places) for j in own}), strict=True):
            worst[places] = np.fmax(worst[places], alarm + network.heaviest[j])
            if is_target[column]:
                score[places] = np.fmax(score[places], alarm + network.log_weights[column])
    score = np.minimum(score / LOG_10, LOWEST_SCORE)
    score[_unjudged(network, is_target, rows)] = np.nan
    places = np.flatnonzero(worst > LOWEST_SCORE * LOG_10)
    if not len(places):
        return TableAssessment(score, np.empty(0, SUSPECT))
    some = rows.take(places)
    suspects = blame(network, some, [read(j, some, places) for j in range(len(network.relations))])
    suspects = suspects[is_target[suspects["column"]]]
    suspects["row"] = places[suspects["row"]]
    np.fmax.at(score, suspects["row"], suspects["score"])
    return TableAssessment.of(score, suspects)


def _unjudged(network: Network, is_target: np.ndarray, rows: Rows) -> np.ndarray:
    """Marks the rows that have no value in any target."""
    is_empty = np.ones(rows.n, bool)
    for name, own, wanted in zip(network.checked, network.own, is_target, strict=True):
        if wanted and own and is_empty.any():
            label = network.labels.get(name)
            is_empty &= label.partition.codes(rows) == label.gap if label else np.isnan(rows.observed(name))
    return is_empty
