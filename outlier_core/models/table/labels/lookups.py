"""A label as the rows with the same key have it: the city of a store, the grade of an interest rate."""

from dataclasses import dataclass

import numpy as np

from outlier_core.columns.features import UNSEEN
from outlier_core.models.table.inputs.partitions import Partition
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.relation import Reading, Relation

_TENDENCY = np.log(10)  # taken off the evidence of a key that is no rule: rare pairs are part of life
NOVELTY_PER_LEVEL = 0.5  # a key that has several levels, as a city has stores, will get more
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
    keys: np.ndarray  # sorted: the keys that were seen, as by `key_codes`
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

    def read(self, rows: Rows) -> Reading:
        return self.verdict(rows, held_out=False)

    def screen(self, rows: Rows) -> np.ndarray:
        usual = self.usual[_places(self.keys, key_codes(self.key, rows))]
        is_odd = self.label.partition.codes(rows) != usual
        if len(odd := np.flatnonzero(is_odd)):
            is_odd[odd] = self.read(rows.take(odd)).evidence > 0
        return is_odd

    def verdict(self, rows: Rows, held_out: bool) -> Reading:
        levels, place = self.label.partition.codes(rows), _places(self.keys, key_codes(self.key, rows))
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
        evidence[is_new & (counts == 0) & ((novelty >= NOVELTY_PER_LEVEL) | (not self.exact))] = 0
        evidence[levels == self.label.gap] = np.nan
        center = np.where(usual == UNSEEN, np.nan, usual)
        otherwise = 1 - self.usual_counts[place] / (self.totals[place] + np.maximum(novelty, 0.1))
        return Reading(evidence, totals < 1, center, otherwise)


def key_codes(key: tuple[Partition, ...], rows: Rows) -> np.ndarray:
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
