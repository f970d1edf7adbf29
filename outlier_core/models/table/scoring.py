"""From the relations' readings of some rows to each row's score and its suspect cells."""

from collections.abc import Iterable

import numpy as np

from outlier_core.models.table.assessment import TableAssessment
from outlier_core.models.table.blame.choice import blame
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.network import LOG_10, LOWEST_SCORE, Network
from outlier_core.models.table.relation import Reading


def first_look(
    network: Network, readings: Iterable[Reading], n: int, targets: tuple[str, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's score if no cell of it is blamed, and the rows in which one may be."""
    score, worst, judged = np.zeros(n), np.zeros(n), np.zeros(n, bool)
    weights, wanted = dict(zip(network.checked, network.log_weights, strict=True)), set(targets)
    for relation, heaviest, alarm in zip(
        network.relations, network.heaviest, network.alarms(readings), strict=True
    ):
        some = np.flatnonzero(alarm > 0)
        worst[some] = np.maximum(worst[some], alarm[some] + heaviest)
        if relation.target in wanted:
            score[some] = np.maximum(score[some], alarm[some] + weights[relation.target])
            if not judged.all():
                judged |= alarm == alarm
    score[~judged] = np.nan
    return np.clip(score / LOG_10, 0, LOWEST_SCORE), np.flatnonzero(worst > LOWEST_SCORE * LOG_10)


def concluded(
    network: Network,
    targets: tuple[str, ...],
    score: np.ndarray,
    rows: Rows,
    places: np.ndarray,
    readings: list[Reading],
) -> TableAssessment:
    """`rows` are the suspects, at these `places` among the scores. Only cells of `targets` are reported."""
    suspects = blame(network, rows, readings)
    suspects = suspects[np.isin(network.checked, targets)[suspects["column"]]]
    suspects["row"] = places[suspects["row"]]
    np.fmax.at(score, suspects["row"], suspects["score"])
    return TableAssessment.of(score, suspects)
