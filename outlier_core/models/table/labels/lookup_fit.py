"""Finds the keys that say most of a label, and tells a rule's errors from its true exceptions."""

from typing import NamedTuple

import numpy as np

from outlier_core.columns.features import UNSEEN
from outlier_core.models.table.inputs.candidates import Candidates
from outlier_core.models.table.inputs.rows import Partition, Rows
from outlier_core.models.table.labels.lookups import NOVELTY_PER_LEVEL, Label, Lookup, key_codes

_LEAST_EXPLAINED = 0.3  # of a label's entropy, for a key to be kept
_RULE_EXPLAINED = 0.6  # from which the exceptions may be errors, rather than the way things are
_PAIR_GAIN = 0.08  # of the entropy, that a second column in the key must explain
_MOST_KEYS, _MOST_PAIRED = 3, 20
_MOST_ERRORS, _MOST_ERRORS_IF_MIXED = 0.1, 0.015  # of the rows
_MOST_ERRORS_IF_REPEATED, _SAME_SHARE = 0.002, 0.7  # a column is kept twice because the two can differ
_RUNS, _RUN_SHARE, _LEAST_RUNS = (
    1.5,
    0.1,
    3,
)  # pairs of alike exceptions: times chance's; for each one; in all
_MOST_RECURRING = 0.01  # of the rows that chance would make exceptions
# In rows: the weight of the levels that a key has not had yet.
_NOVELTIES, _PURE_NOVELTY, _MIXED_NOVELTY = 10.0 ** np.arange(-1, 2.1, 0.5), 1e-7, 0.02
_NEIGHBOUR_SHARE = 0.1  # of a bin's rows count in the next one too
_STRAY_SHARE = 0.01  # of a key's rows
_MINOR_SHARE = 0.2  # of a key's rows: where keys have such levels, others will turn up


class Key(NamedTuple):
    partitions: tuple[Partition, ...]
    explained: float

    def columns(self) -> set[str]:
        return {partition.column for partition in self.partitions}


def find_keys(label: Label, candidates: Candidates) -> list[Key]:
    """The keys that say most of a label, on different columns, the best first."""
    levels = label.partition.codes(candidates.rows)
    rows = np.flatnonzero(levels != label.gap)
    kinds, levels = np.unique(levels[rows], return_inverse=True)
    shares = np.bincount(levels) / max(len(rows), 1)
    entropy = -shares @ np.log(shares)
    if len(kinds) < 2:
        return []
    share = shares[levels]

    def explained(codes: np.ndarray) -> float:
        """By each row's chance under the others with its key."""
        together, alike = _repeats(codes * len(kinds) + levels), _repeats(codes)
        return float(1 + np.log((together - 1 + share / 2) / (alike - 0.5)).mean() / entropy)

    usable = [
        j
        for j, other in enumerate(candidates.partitions)
        if other.column != label.partition.column and not other.is_of_masses
    ]
    singles = sorted(((explained(candidates.codes[j, rows]), j) for j in usable), key=lambda pair: -pair[0])
    keys = [Key((candidates.partitions[j],), share) for share, j in singles]
    if singles and _LEAST_EXPLAINED / 2 < singles[0][0] < 1 - _PAIR_GAIN:
        first = singles[0][1]
        both, second = max(
            (
                explained(
                    candidates.codes[first, rows] * candidates.partitions[j].size + candidates.codes[j, rows]
                ),
                j,
            )
            for _, j in singles[:_MOST_PAIRED]
        )
        if both > singles[0][0] + _PAIR_GAIN:
            keys.insert(0, Key((candidates.partitions[first], candidates.partitions[second]), both))
    if (
        keys
        and keys[0].explained > 1 - _PAIR_GAIN
        and any(t.key == keys[0].partitions[0].key for t in candidates.dates)
    ):
        return keys[
            :1
        ]  # a part of the date, such as a month: whatever else goes with it does so only for now
    chosen: dict[frozenset[str], Key] = {}
    for key in keys:
        if key.explained > _LEAST_EXPLAINED and len(chosen) < _MOST_KEYS:
            chosen.setdefault(frozenset(partition.column for partition in key.partitions), key)
    return list(chosen.values())


def _repeats(codes: np.ndarray) -> np.ndarray:
    """For each row, the rows with its code."""
    if codes.max() > 50 * len(codes):
        codes = np.unique(codes, return_inverse=True)[1]
    return np.bincount(codes)[codes]


def fit_lookup(label: Label, key: Key, sample: Rows) -> Lookup | None:
    levels, width = label.partition.codes(sample), len(label.shares)
    codes = key_codes(key.partitions, sample)
    present = (levels != label.gap) & (codes != UNSEEN)
    if np.count_nonzero(present) < 2:
        return None
    keys, place = np.unique(codes[present], return_inverse=True)
    pairs, counts = np.unique(place * width + levels[present], return_counts=True)
    of_key, level = np.divmod(pairs, width)
    shares, sizes = label.shares[level], np.bincount(of_key, counts)
    commonest = np.lexsort((shares, counts, of_key))[np.cumsum(np.bincount(of_key)) - 1]

    good, rate = _without_errors(of_key, counts, shares, commonest)
    # Exceptions that recur are the way things are. Where there are such, the others had better be rare.
    differing = counts.sum() * (1 - label.shares @ label.shares)
    is_pure = good.sum() - good[commonest].sum() <= _MOST_RECURRING * differing
    is_pure = is_pure and not _come_in_runs(
        counts - good, sizes, rate**2 * (label.shares @ label.shares - shares[commonest] ** 2)
    )
    most_errors = _MOST_ERRORS if is_pure else _MOST_ERRORS_IF_MIXED
    if any(_repeats_label(label, partition, sample) for partition in key.partitions):
        most_errors = _MOST_ERRORS_IF_REPEATED
    is_rule = key.explained > _RULE_EXPLAINED and rate <= most_errors
    good = good if is_rule else counts
    by_levels = NOVELTY_PER_LEVEL * (np.bincount(of_key, good > 0) - 1)
    if is_rule:
        by_measurement = any(partition.is_of_measurements for partition in key.partitions)
        minor = np.count_nonzero((good > 0) & (good < _MINOR_SHARE * sizes[of_key]))
        novelty = _PURE_NOVELTY if is_pure and not by_measurement else max(_MIXED_NOVELTY, minor / len(sizes))
    else:
        new = _NOVELTIES[:, None] + np.maximum(by_levels[of_key] - NOVELTY_PER_LEVEL * (counts == 1), 0)
        novelty = _NOVELTIES[
            (np.log((counts - 1 + new * shares) / (sizes[of_key] - 1 + new)) @ counts).argmax()
        ]
    totals, usual, usual_counts = np.bincount(of_key, good), level[commonest], counts[commonest]
    pairs, good = _with_neighbours(key.partitions, keys, pairs, good, width)
    return Lookup(
        label.partition.column,
        False,
        bool(is_rule),
        label,
        key.partitions,
        keys,
        np.r_[totals, 0],
        np.r_[novelty + by_levels, 1],
        np.r_[usual, UNSEEN],
        np.r_[usual_counts, 0.0],
        pairs,
        good,
    )


def _come_in_runs(exceptions: np.ndarray, sizes: np.ndarray, chance: np.ndarray) -> bool:
    """Whether exceptions share a key and a level far oftener than errors would, as when people change jobs.

    `chance` is each key's, that two of its rows are wrong alike.
    """
    by_chance = chance @ (sizes * (sizes - 1)) / 2
    return bool(
        exceptions @ (exceptions - 1) / 2
        > _RUNS * by_chance + max(_RUN_SHARE * exceptions.sum(), _LEAST_RUNS)
    )


def _repeats_label(label: Label, partition: Partition, sample: Rows) -> bool:
    """Whether a key mostly holds the label's own value, as a billing country does a shipping country's."""
    name = label.partition.column
    theirs = sample.exchanged(name, partition.column).get(name)
    return theirs is not None and bool(np.mean(theirs == sample.values((name, ""))) > _SAME_SHARE)


def _with_neighbours(
    key: tuple[Partition, ...], keys: np.ndarray, pairs: np.ndarray, counts: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs and counts, with a little of each in the bins beside its own: an edge is no rule."""
    found, weights, stride = [pairs], [counts * 1.0], 1
    for partition in reversed(key):
        for step in (-stride, stride) if partition.binned else ():
            beside = keys[pairs // width] + step
            is_seen = np.isin(beside, keys)
            found.append((np.searchsorted(keys, beside) * width + pairs % width)[is_seen])
            weights.append(_NEIGHBOUR_SHARE * counts[is_seen])
        stride *= partition.size
    pairs, places = np.unique(np.concatenate(found), return_inverse=True)
    return pairs, np.bincount(places, np.concatenate(weights))


def _without_errors(
    of_key: np.ndarray, counts: np.ndarray, shares: np.ndarray, commonest: np.ndarray
) -> tuple[np.ndarray, float]:
    """Each pair's count, or 0 if levels drawn at random would account for it; and the rate of such draws."""
    sizes, rate = np.bincount(of_key, counts), _MOST_ERRORS / 2
    # Errors need not be random. A level that is at home elsewhere is a stray in a key that hardly has it.
    is_stray = (counts < _STRAY_SHARE * sizes[of_key]) & (counts < _MINOR_SHARE * shares * counts.sum())
    for _ in range(4):
        by_error = rate * shares * sizes[of_key]
        good = counts > by_error + 4 * np.sqrt(by_error) + 1
        good &= ~is_stray
        good[commonest] = True
        room = (sizes - 1) @ (1 - np.bincount(of_key, shares * good))
        rate = min(counts[~good].sum() / max(room, 1), 1)
    return counts * good, float(rate)
