"""Finds the one or two columns whose groups say most of a label."""

from typing import NamedTuple

import numpy as np

from outlier_core.models.table.inputs.candidates import Candidates
from outlier_core.models.table.inputs.partitions import Partition
from outlier_core.models.table.labels.lookups import Label

_LEAST_EXPLAINED = 0.3  # of a label's entropy, for a key to be kept
_PAIR_GAIN = 0.08  # of the entropy, that a second column in the key must explain
_MOST_KEYS, _MOST_PAIRED = 3, 20
_SPARSEST_CODES = 50  # for each row: with more, the codes are numbered anew before they are counted


class Key(NamedTuple):
    partitions: tuple[Partition, ...]
    explained: float  # the share of the label's entropy, held out

    def columns(self) -> frozenset[str]:
        return frozenset(partition.column for partition in self.partitions)


def find_keys(label: Label, candidates: Candidates) -> list[Key]:
    """The keys that say most of a label, on different columns, the best first."""
    levels = label.partition.codes(candidates.rows)
    rows = np.flatnonzero(levels != label.gap)
    kinds, levels = np.unique(levels[rows], return_inverse=True)
    if len(kinds) < 2:
        return []
    shares = np.bincount(levels) / len(rows)
    entropy = -shares @ np.log(shares)

    def key_of(*partitions: Partition) -> Key:
        """By each row's chance under the others with its key, and half a row more with the usual shares."""
        codes = np.ravel_multi_index(
            [each.codes(candidates.rows)[rows] for each in partitions], [each.size for each in partitions]
        )
        together, alike = _repeats(codes * len(kinds) + levels), _repeats(codes)
        chances = (together - 1 + shares[levels] / 2) / (alike - 0.5)
        return Key(partitions, float(1 + np.log(chances).mean() / entropy))

    others = (each for each in candidates.partitions if each.column != label.partition.column)
    keys = sorted((key_of(each) for each in others if not each.is_of_masses), key=lambda key: -key.explained)
    if keys and _LEAST_EXPLAINED / 2 < keys[0].explained < 1 - _PAIR_GAIN:
        pairs = (key_of(*keys[0].partitions, *second.partitions) for second in keys[:_MOST_PAIRED])
        both = max(pairs, key=lambda key: key.explained)
        if both.explained > keys[0].explained + _PAIR_GAIN:
            keys.insert(0, both)
    instants = {term.key for term in candidates.dates}
    if keys and keys[0].explained > 1 - _PAIR_GAIN and keys[0].partitions[0].key in instants:
        return keys[
            :1
        ]  # a part of the date, such as a month: whatever else goes with it does so only for now
    chosen: dict[frozenset[str], Key] = {}
    for key in keys:
        if key.explained > _LEAST_EXPLAINED:
            chosen.setdefault(key.columns(), key)
    return list(chosen.values())[:_MOST_KEYS]


def _repeats(codes: np.ndarray) -> np.ndarray:
    """For each row, the rows with its code."""
    if codes.max() > _SPARSEST_CODES * len(codes):
        codes = np.unique(codes, return_inverse=True)[1]
    return np.bincount(codes)[codes]
