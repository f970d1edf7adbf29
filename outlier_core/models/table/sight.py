"""Counts the new rows that a table's model cannot see in full, and those that lean one way."""

from collections.abc import Collection

import numpy as np

from outlier_core.columns.encoder import Category
from outlier_core.columns.features import UNSEEN
from outlier_core.models.safeguards import Tally
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.network import Network
from outlier_core.models.table.numbers.relation import NumberRelation
from outlier_core.numerics.drift import SHOULDER_SIGMAS
from outlier_core.numerics.robust import thinned

_LEANING_ROWS = 4000  # of a batch: enough to tell a share to within 1%
# Of a column's own spread. One that the others explain less well may move with the season, and be right.
_TIGHT = 1 / 3


def tally(rows: Rows, scored: np.ndarray) -> Tally:
    """A column in another unit needs no count here: it is checked itself, so its cells are flagged."""
    found = Tally()
    for column in rows.encoder.columns:
        values = rows.values((column.name, ""))
        if isinstance(column, Category):
            missing = rows.table[column.name].is_null().to_numpy()[rows.positions()]
            if column.levels.null_count:  # then null is the last level, and empty text has it too
                missing |= values == len(column.levels) - 1
            found[column.name, "unseen"] = int(np.count_nonzero((values == UNSEEN) & ~missing & scored))
        else:
            missing = np.isnan(values)
        found[column.name, "missing"] = int(np.count_nonzero(missing & scored))
    return found


def leaning(network: Network, targets: Collection[str], rows: Rows, suspects: np.ndarray) -> Tally:
    """For each number, how many more rows lie well above their expected value than well below it.

    A row that is blamed on another column does not count: one wrong cell upsets all that read it.
    """
    places, found = thinned(np.arange(rows.n), _LEANING_ROWS), Tally()
    some, blamed = rows.take(places), np.full(rows.n, -1)
    blamed[suspects["row"]] = suspects["column"]
    for relation in network.relations:
        if not isinstance(relation, NumberRelation) or relation.backup or relation.target not in targets:
            continue
        _, blind, center, spread = relation.read(some)
        y = some.observed(relation.target)
        miss = relation.scale.nearest(y * relation.sign(some), center) - center
        telling = ~blind & (spread < _TIGHT * relation.width) & ~np.isin(y, list(relation.accepted))
        telling &= np.isin(blamed[places], [-1, network.checked.index(relation.target)])
        well_off = telling & (np.abs(miss) > np.maximum(SHOULDER_SIGMAS * spread, relation.leeway))
        lean = round(np.sign(miss[well_off]).sum() * rows.n / max(some.n, 1))
        found[relation.target, "above"] = max(lean, found[relation.target, "above"], key=abs)
    return found


def usual_gaps(sample: Rows) -> dict[tuple[str, str], float]:
    counts = tally(sample, np.ones(sample.n, bool))
    for name, gap in counts:
        if gap == "unseen":  # Good and Turing: new rows bring new levels as often as these brought lone ones
            counts[name, gap] = int(np.count_nonzero(np.bincount(sample.values((name, "")) + 1) == 1))
    return {key: count / sample.n for key, count in counts.items()}
