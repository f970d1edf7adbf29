"""A label as the rows with the same key have it: the city of a store, the grade of an interest rate."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from outlier_core.columns.features import UNSEEN
from outlier_core.models.table.candidates import Candidates
from outlier_core.models.table.relation import Reading, Relation
from outlier_core.models.table.rows import Partition, Rows

_LEAST_EXPLAINED = 0.3  # of a label's entropy, for a key to be kept
_RULE_EXPLAINED = 0.6  # from which the exceptions may be errors, rather than the way things are
_PAIR_GAIN = 0.08  # of the entropy, that a second column in the key must explain
_MOST_KEYS, _MOST_PAIRED = 3, 20
_MOST_ERRORS, _MOST_ERRORS_IF_MIXED = 0.1, 0.015  # of the rows
_MOST_RECURRING = 0.01  # of the rows that chance would make exceptions
# In rows: the weight of the levels that a key has not had yet.
_NOVELTIES, _PURE_NOVELTY, _MIXED_NOVELTY = 10.0 ** np.arange(-1, 2.1, 0.5), 1e-7, 0.02
_STRAY_SHARE = 0.01
_MINOR_SHARE = 0.2  # of a key's rows: where keys have such levels, others will turn up
_TENDENCY = np.log(10)  # taken off the evidence of a key that is no rule: rare pairs are part of life
_NOVELTY_PER_LEVEL = 0.5  # a key that has several levels, as a city has stores, will get more
_PEER_EVIDENCE = np.log(30)  # the most that each row with the same key can add


@dataclass(frozen=True)
class Label:
    """A column whose values are levels: a category, or a number with two values."""

    partition: Partition
    shares: np.ndarray  # (levels + 1,): of the fitted rows; 0 for gaps and, last, for unseen levels

    @classmethod
    def of(cls, partition: Partition, sample: Rows) -> "Label":
        counts = np.bincount(partition.codes(sample), minlength=partition.size + 1) * 1.0
        counts[partition.gap] = counts[UNSEEN] = 0
        return cls(partition, counts / counts.sum())

    @property
    def gap(self) -> int:
        return self.partition.gap

    def values(self, codes: np.ndarray) -> np.ndarray:
        """As `Rows` holds them."""
        return codes if self.partition.points is None else self.partition.points[codes]


@dataclass(frozen=True)
class Lookup(Relation):
    target: str
    backup: bool
    exact: bool
    label: Label
    key: tuple[Partition, ...]
    keys: np.ndarray  # sorted: the keys that were seen, as by `_key_codes`
    totals: np.ndarray  # (keys + 1,): the good rows of each
    novelty: np.ndarray  # (keys + 1,)
    usual: np.ndarray  # (keys + 1,): each one's commonest level
    usual_counts: np.ndarray
    pairs: np.ndarray  # sorted: place of the key x (levels + 1) + level
    counts: np.ndarray  # the good rows of each pair

    def predictors(self) -> set[str]:
        return {partition.column for partition in self.key}

    def describe(self) -> str:
        return "look-up"

    def read(self, rows: Rows, quick: bool = False) -> Reading:
        return self.verdict(rows, held_out=False)

    def verdict(self, rows: Rows, held_out: bool) -> Reading:
        levels, place = self.label.partition.codes(rows), _places(self.keys, _key_codes(self.key, rows))
        usual, totals, novelty = self.usual[place], self.totals[place], self.novelty[place]
        counts = self.usual_counts[place]
        others = np.flatnonzero(levels != usual)
        pairs = place[others] * len(self.label.shares) + levels[others] % len(self.label.shares)
        counts[others] = np.r_[self.counts, 0][_places(self.pairs, pairs)]
        if held_out:
            totals, counts = totals - (counts > 0), np.maximum(counts - 1, 0)
        shares = self.label.shares[levels]
        ratio = (totals + novelty) / (counts / np.maximum(shares, 1e-12) + novelty)
        evidence = np.minimum(np.log(ratio), _PEER_EVIDENCE * totals)
        if not self.exact:
            evidence = np.minimum(evidence, np.maximum(evidence - _TENDENCY, 0))
        # A level that is new altogether, such as a new store, is wrong only where the key allows just one.
        is_new = shares <= (self.label.shares[self.label.shares > 0].min() if held_out else 0)
        evidence[is_new & (counts == 0) & ((novelty >= _NOVELTY_PER_LEVEL) | (not self.exact))] = 0
        evidence[levels == self.label.gap] = np.nan
        center = np.where(usual == UNSEEN, np.nan, usual)
        otherwise = 1 - self.usual_counts[place] / (self.totals[place] + np.maximum(novelty, 0.1))
        return Reading(evidence, totals < 1, center, otherwise)


def _key_codes(key: tuple[Partition, ...], rows: Rows) -> np.ndarray:
    """UNSEEN where a part of the key is new or null."""
    codes, is_known = np.zeros(rows.n, np.intp), np.ones(rows.n, bool)
    for partition in key:
        part = partition.codes(rows)
        codes, is_known = codes * partition.size + part, is_known & (part != UNSEEN) & (part != partition.gap)
    return np.where(is_known, codes, UNSEEN)


def _places(known: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """In the sorted `known`, or UNSEEN."""
    if known[-1] < len(codes):  # then a table of them all is cheaper than a search
        table = np.full(known[-1] + 2, UNSEEN)
        table[known] = np.arange(len(known))
        return table[np.clip(codes, UNSEEN, known[-1] + 1)]
    places = np.minimum(np.searchsorted(known, codes), len(known) - 1)
    return np.where(known[places] == codes, places, UNSEEN)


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

    usable = [j for j, other in enumerate(candidates.partitions) if other.column != label.partition.column]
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
    codes = _key_codes(key.partitions, sample)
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
    is_rule = key.explained > _RULE_EXPLAINED and rate <= (_MOST_ERRORS if is_pure else _MOST_ERRORS_IF_MIXED)
    good = good if is_rule else counts
    by_levels = _NOVELTY_PER_LEVEL * (np.bincount(of_key, good > 0) - 1)
    if is_rule:
        by_measurement = any(partition.is_of_measurements for partition in key.partitions)
        minor = np.count_nonzero((good > 0) & (good < _MINOR_SHARE * sizes[of_key]))
        novelty = _PURE_NOVELTY if is_pure and not by_measurement else max(_MIXED_NOVELTY, minor / len(sizes))
    else:
        new = _NOVELTIES[:, None] + np.maximum(by_levels[of_key] - _NOVELTY_PER_LEVEL * (counts == 1), 0)
        novelty = _NOVELTIES[
            (np.log((counts - 1 + new * shares) / (sizes[of_key] - 1 + new)) @ counts).argmax()
        ]
    return Lookup(
        label.partition.column,
        False,
        bool(is_rule),
        label,
        key.partitions,
        keys,
        np.r_[np.bincount(of_key, good), 0],
        np.r_[novelty + by_levels, 1],
        np.r_[level[commonest], UNSEEN],
        np.r_[counts[commonest], 0.0],
        pairs,
        good * 1.0,
    )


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
