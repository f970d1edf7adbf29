"""A rare level that is a slip of the keyboard away from a common one."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist

from outlier_core.columns.features import UNSEEN
from outlier_core.columns.text import as_text
from outlier_core.models.table.inputs.partitions import Partition
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.labels.lookups import Label
from outlier_core.models.table.relation import PLAIN_EVIDENCE, Reading, Relation

_LEAST_COMMON_ROWS = 8
_RARITY = 8  # times as many rows must have the common spelling
_MOST_RARE_SHARE = 0.02  # of the rows: any more is a level in its own right
_LETTERS = (4, 11)  # from which a word may have one slip, and two. In a code such as NY, every letter counts
_MOST_CLOSE_SHARE = 0.25  # if more of the common levels are this close to each other, closeness says nothing
_MOST_LONE_SHARE, _LONE_ROWS = 0.005, 5  # the same, unless the column is typed by hand
_BY_HAND_SHARE, _LEAST_SLIPS = 0.8, 2
_LEAST_CONSISTENT = 2  # rows
_MOST_EDITS = 20  # in the longest text
_MOST_COMMON = 2000
_LEAST_COVERED = 0.7  # of the rows must have a common spelling, or the column is one of names or free text


@dataclass(frozen=True)
class Spelling(Relation):
    """Each digit or lone capital counts as 0: p12 and p13 are two levels, but 9x% is a slip."""

    target: str
    backup: bool
    exact: bool
    label: Label
    by_hand: bool  # slips are so many that they are seen even in words of two letters
    common: pa.Array  # spellings
    levels: pa.Array  # those that are not misspelt, or null
    meant: np.ndarray  # (levels + 1,): the level that each stands for; -1 if it is fine, NaN if unknown

    @classmethod
    def learn(
        cls, label: Label, levels: pa.Array, sample: Rows, others: Iterable[Partition]
    ) -> "Spelling | None":
        codes = label.partition.codes(sample)
        n_rows = np.count_nonzero(codes != label.gap)
        shapes = pc.dictionary_encode(_shapes(levels.fill_null("")))
        of_level, names = shapes.indices.to_numpy(), np.array(shapes.dictionary.to_pylist(), object)
        counts = np.bincount(of_level, label.shares[: len(levels)] * n_rows).round()
        frequent = np.argsort(-counts, kind="stable")[:_MOST_COMMON]
        frequent = frequent[counts[frequent] >= _LEAST_COMMON_ROWS]
        if counts[frequent].sum() < _LEAST_COVERED * n_rows:
            return None
        is_rare = (counts <= max(_MOST_RARE_SHARE * n_rows, 1)) & (counts > 0)
        outnumbered = counts[frequent] >= _RARITY * counts[:, None]
        # Where nearly every rare spelling is a slip away from a common one, the column is typed by hand.
        close = _closeness(names.tolist(), names[frequent].tolist(), by_hand=True) > 0
        slips = (close & outnumbered).any(axis=1) & is_rare
        by_hand = bool(slips.sum() >= max(_LEAST_SLIPS, _BY_HAND_SHARE * is_rare.sum()))
        if not by_hand:
            close = _closeness(names.tolist(), names[frequent].tolist(), by_hand) > 0
            slips = (
                (close & outnumbered).any(axis=1)
                & (counts <= max(_MOST_LONE_SHARE * n_rows, _LONE_ROWS))
                & is_rare
            )
        slips &= ~_consistent(of_level[codes], slips, sample, others)
        common = frequent[~slips[frequent]]
        crowded = _closeness(names[common].tolist(), names[common].tolist(), by_hand).any(axis=1)
        if crowded.sum() > max(_MOST_CLOSE_SHARE * len(common), 2):
            return None
        wrong = slips[of_level] & (label.shares[: len(levels)] > 0)
        fine = pc.if_else(pa.array(wrong), None, levels)
        spelling = cls(
            label.partition.column,
            False,
            True,
            label,
            by_hand,
            pa.array(names[common], fine.type),
            fine,
            of_level,
        )
        meant = np.full(len(levels) + 1, -1.0)
        meant[np.flatnonzero(wrong)] = spelling._meant(levels.filter(wrong))
        return cls(spelling.target, False, True, label, by_hand, spelling.common, fine, meant)

    def predictors(self) -> set[str]:
        return set()

    def describe(self) -> str:
        return "spelling"

    def read(self, rows: Rows) -> Reading:
        codes = self.label.partition.codes(rows)
        meant, unseen = self.meant[codes], np.flatnonzero(codes == UNSEEN)
        if len(unseen):
            texts = as_text(rows.table[self.target].take(rows.positions()[unseen])).fill_null("")
            distinct = pc.unique(texts)
            meant[unseen] = self._meant(distinct)[pc.index_in(texts, distinct).to_numpy()]
        evidence = np.where(meant == -1, 0, PLAIN_EVIDENCE)
        evidence[codes == self.label.gap] = np.nan
        return Reading(
            evidence, np.zeros(rows.n, bool), np.where(meant == -1, np.nan, meant), np.zeros(rows.n)
        )

    @cached_property
    def _fine(self) -> tuple[np.ndarray, list[str]]:
        shares = self.label.shares[: len(self.levels)] * self.levels.is_valid().to_numpy(zero_copy_only=False)
        codes = np.argsort(-shares, kind="stable")[: min(np.count_nonzero(shares), _MOST_COMMON)]
        return codes, pc.utf8_lower(self.levels.take(codes)).to_pylist()

    def _meant(self, texts: pa.Array) -> np.ndarray:
        shapes, (codes, fine) = _shapes(texts), self._fine
        is_slip = (_closeness(shapes.to_pylist(), self.common.to_pylist(), self.by_hand) > 0).any(axis=1)
        is_slip &= ~pc.is_in(shapes, self.common).to_numpy(zero_copy_only=False)
        closeness = _closeness(pc.utf8_lower(texts.filter(is_slip)).to_pylist(), fine, self.by_hand)
        nearest = closeness == closeness.max(axis=1, keepdims=True, initial=1)
        meant = np.full(len(texts), -1.0)
        meant[is_slip] = np.where(nearest.sum(axis=1) == 1, codes[nearest.argmax(axis=1)], np.nan)
        return meant


def _consistent(
    shapes: np.ndarray, slips: np.ndarray, sample: Rows, others: Iterable[Partition]
) -> np.ndarray:
    """The spellings that are usual in some group of rows, such as those of one branch. Slips scatter."""
    rows, at_home = np.flatnonzero(slips[shapes]), np.zeros(sample.n, bool)
    for partition in others if len(rows) >= _LEAST_CONSISTENT else ():
        codes = partition.codes(sample)
        odd = np.bincount(codes[rows], minlength=partition.size)[codes[rows]]
        at_home[rows] |= (odd >= _LEAST_CONSISTENT) & (2 * odd > np.bincount(codes)[codes[rows]])
    return 2 * np.bincount(shapes, at_home, len(slips)) > np.bincount(shapes, minlength=len(slips))


def _shapes(texts: pa.Array) -> pa.Array:
    lone_capitals = pc.replace_substring_regex(texts, r"(\b|[a-z_])[A-Z](\b|_)", r"\10\2")
    return pc.replace_substring_regex(pc.utf8_lower(lone_capitals), r"\d", "0")


def _closeness(texts: list[str], common: list[str], by_hand: bool) -> np.ndarray:
    """(texts, common): above 0 where a few slips turn one into the other, and the higher the fewer."""
    edits = cdist(texts, common, scorer=OSA.distance, score_cutoff=_MOST_EDITS, dtype=np.int8)
    sizes = np.array([len(text) + ("0" in text) for text in common], int)
    allowed = np.minimum(
        sizes // _LETTERS[0] + (sizes > 1) if by_hand else np.searchsorted(_LETTERS, sizes, "right"),
        _MOST_EDITS,
    )
    lengths, digits = (
        np.array([[len(text), text.count("0")] for text in side], np.int16).reshape(-1, 2).T
        for side in (texts, common)
    )
    longer, more_digits = lengths[:, :, None] - digits[:, None, :]
    # Slips change letters rather than add several, and a number that is merely longer is another number.
    is_slip = (
        (edits > 0)
        & (edits <= allowed)
        & (np.abs(longer) <= 1)
        & ((edits != np.abs(more_digits)) | (longer != more_digits))
    )
    return np.where(is_slip, 100 - edits, 0)
