"""Two values of a row that are in each other's columns."""

from itertools import combinations

import numpy as np

from outlier_core.models.table.assessment import SUSPECT
from outlier_core.models.table.blame.mends import REASON_CODES
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.network import LOG_10, Network

_MOST_SUSPECTS = 4  # the most upset columns of a row, among which pairs are tried
_FITS = 2.0  # the most evidence that a relation may keep after the swap
_UPSET = np.log(30)  # evidence against a column, for it to be tried


def find_swaps(network: Network, rows: Rows, alarms: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Both cells of each swap, as SUSPECT. `among` are the rows that no single mend put right."""
    by_column = np.array([alarms[own].max(axis=0, initial=0) for own in network.own])[:, among]
    worst = np.argsort(-by_column, axis=0, kind="stable")[:_MOST_SUSPECTS]
    is_upset = np.take_along_axis(by_column, worst, axis=0) > _UPSET
    pairs: dict[tuple[int, int], list[int]] = {}
    for row, columns, upset in zip(among.tolist(), worst.T, is_upset.T, strict=True):
        for pair in combinations(sorted(columns[upset].tolist()), 2):
            pairs.setdefault(pair, []).append(row)
    found, is_open = [np.empty(0, SUSPECT)], np.ones(rows.n, bool)
    for pair, places in sorted(pairs.items()):
        some = np.array(places)[is_open[places]]
        found.append(_swapped(network, rows, some, pair, alarms))
        is_open[found[-1]["row"]] = False
    return np.concatenate(found)


def _swapped(
    network: Network, rows: Rows, some: np.ndarray, pair: tuple[int, int], alarms: np.ndarray
) -> np.ndarray:
    names = [network.checked[column] for column in pair]
    tried = rows.take(some).exchanged(*names)
    if tried and names[0] in network.labels:  # no relation objects to a level that it has never seen
        known = np.minimum(*tried.values()) >= 0
        some, tried = some[known], {name: values[known] for name, values in tried.items()}
    involved = list(
        dict.fromkeys(j for table in (network.own, network.involved) for c in pair for j in table[c])
    )
    for j in involved if tried else ():
        fits = ~(network.relations[j].read(rows.take(some, tried)).evidence > _FITS)
        some, tried = some[fits], {name: values[fits] for name, values in tried.items()}
        if not len(some):
            break
    if not tried or not len(some):
        return np.empty(0, SUSPECT)
    cells = np.zeros((2, len(some)), SUSPECT)
    evidence = alarms[involved][:, some].max(axis=0) + network.log_weights[list(pair)].max()
    cells["row"], cells["score"], cells["relation"] = some, evidence / LOG_10, -1
    cells["column"], cells["alternative"] = np.array(pair)[:, None], np.array(pair)[::-1, None]
    cells["suggested"], cells["center"], cells["spread"] = [tried[name] for name in names], np.nan, np.nan
    cells["reason"], cells["certain"] = REASON_CODES["swapped"], True
    return cells.ravel()
