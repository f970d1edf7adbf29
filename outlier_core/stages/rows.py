"""Rows in an order that depends on their values alone, and without the copies that a second load left."""

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.hashing import GOLDEN

_BY_CHANCE = 0.01  # rows repeat by nature if more than this share would have a twin in independent columns
_REGULAR = 0.9  # a load repeats rows a fixed number of times, so that nearly all have one of two counts


def sorted_rows(features: Features, y: np.ndarray) -> np.ndarray:
    """By the target, and then by a hash: the same sequence of rows, whatever order they came in."""
    order = np.argsort(y)
    equal = np.diff(y[order]) == 0
    tied = np.flatnonzero(np.r_[equal, False] | np.r_[False, equal])
    if len(tied):
        rows = order[tied][np.argsort(_hashes(features, order[tied]))]
        order[tied] = rows[np.argsort(y[rows], kind="stable")]
    return order


def first_copies(features: Features, y: np.ndarray, order: np.ndarray) -> np.ndarray:
    """For each row, its own position, or that of the row that it merely copies. `order` sorts the targets.

    A copy would vouch for its original from another fold. Where rows with the same features disagree on the
    target, they are kept in proportion, since the majority shows which is wrong.
    """
    everyone = np.arange(len(y))
    if np.diff(y[order]).all():
        return everyone
    hashes = _hashes(features, everyone)
    if np.diff(np.sort(hashes)).all():
        return everyone
    _, first, same, counts = np.unique(_mixed(hashes, y), True, True, True)
    _, one_of_each, alike = np.unique(hashes[first], True, True)
    if len(first) == len(y) or _repeat_by_nature(features.take(first[one_of_each]), counts):
        return everyone
    loads = np.zeros(len(one_of_each), int)
    np.gcd.at(loads, alike, counts)
    rank = np.empty(len(y), int)
    rank[np.argsort(same, kind="stable")] = everyone - np.repeat(np.cumsum(counts) - counts, counts)
    return np.where(rank < (counts // loads[alike])[same], everyone, first[same])


def _repeat_by_nature(distinct: Features, counts: np.ndarray) -> bool:
    """As the sales of a few products in a few quantities do. Each such row is evidence of its own."""
    twins = float(distinct.n_rows)
    for values in (*distinct.numbers.values(), *distinct.codes.values()):
        twins *= np.sum((np.unique(values, return_counts=True)[1] / distinct.n_rows) ** 2)
        if twins <= _BY_CHANCE:
            break
    # The other columns may merely describe a key, and then they are far from independent.
    has_key = any(len(np.unique(codes)) > distinct.n_rows / 2 for codes in distinct.codes.values())
    regular = np.sort(np.bincount(counts))[-2:].sum() >= _REGULAR * len(counts)
    return twins > _BY_CHANCE or (has_key and not regular)


def _hashes(features: Features, rows: np.ndarray) -> np.ndarray:
    hashes = np.zeros(len(rows), np.uint64)
    for values in (*features.numbers.values(), *features.codes.values()):
        hashes = _mixed(hashes, values[rows])
    return hashes


def _mixed(hashes: np.ndarray, values: np.ndarray) -> np.ndarray:
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)  # one NaN and one zero
    hashes = (hashes ^ bits ^ bits >> np.uint64(32)) * GOLDEN
    return hashes ^ hashes >> np.uint64(29)
