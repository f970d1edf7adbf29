"""Counts a label's levels for each key, and tells a rule's errors from its true exceptions."""

import numpy as np

from outlier_core.columns.features import UNSEEN
from outlier_core.models.table.inputs.partitions import Partition
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.labels.keys import Key
from outlier_core.models.table.labels.lookups import NOVELTY_PER_LEVEL, Label, Lookup, key_codes

_RULE_EXPLAINED = 0.6  # from which the exceptions may be errors, rather than the way things are
_MOST_ERRORS, _MOST_ERRORS_IF_MIXED = 0.1, 0.015  # of the rows
_MOST_ERRORS_IF_REPEATED, _SAME_SHARE = 0.002, 0.7  # a column is kept twice because the two can differ
_RUN_SHARE, _LEAST_RUNS = 0.25, 4  # of the exceptions, and rows, have company beyond chance
_MOST_RECURRING = 0.01  # of the rows that chance would make exceptions
# In rows: the weight of the levels that a key has not had yet.
_NOVELTIES, _PURE_NOVELTY, _MIXED_NOVELTY = 10.0 ** np.arange(-1, 2.1, 0.5), 1e-7, 0.02
_ROUNDS, _SIGMAS = 4, 4  # to settle the rate of errors; and how far a good pair's count lies above theirs
_STRAY_SHARE = 0.01  # of a key's rows
_MINOR_SHARE = 0.2  # of a key's rows: where keys have such levels, others will turn up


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
    is_pure &= not _come_in_runs(counts - good, rate * shares * (sizes[of_key] - 1))
    is_rule = bool(key.explained > _RULE_EXPLAINED and rate < _most_errors(label, key, sample, is_pure))
    good = good if is_rule else counts
    by_levels = NOVELTY_PER_LEVEL * (np.bincount(of_key, good > 0) - 1)
    if not is_rule:
        novelty = _likeliest_novelty(counts, shares, sizes[of_key], by_levels[of_key])
    elif is_pure and not any(each.is_rough for each in key.partitions):
        novelty = _PURE_NOVELTY
    else:
        n_minor = np.count_nonzero((good > 0) & (good < _MINOR_SHARE * sizes[of_key]))
        novelty = max(_MIXED_NOVELTY, n_minor / len(sizes))
    return Lookup(
        target=label.partition.column,
        backup=False,
        exact=is_rule,
        label=label,
        key=key.partitions,
        keys=keys,
        totals=np.r_[np.bincount(of_key, good), 0],
        novelty=np.r_[novelty + by_levels, 1],
        usual=np.r_[level[commonest], UNSEEN],
        usual_counts=np.r_[counts[commonest], 0.0],
        pairs=pairs,
        counts=good * 1.0,
    )


def _most_errors(label: Label, key: Key, sample: Rows, is_pure: bool) -> float:
    """The rate of exceptions up to which they are taken for errors."""
    if any(_repeats_label(label, partition, sample) for partition in key.partitions):
        return _MOST_ERRORS_IF_REPEATED
    if is_pure:
        return _MOST_ERRORS
    # Where levels share a number's bins, the exceptions are the tails of each level's spread.
    return 0.0 if any(partition.binned for partition in key.partitions) else _MOST_ERRORS_IF_MIXED


def _likeliest_novelty(
    counts: np.ndarray, shares: np.ndarray, sizes: np.ndarray, by_levels: np.ndarray
) -> float:
    """By each row's chance under the others with its key. The arrays have an entry for each pair."""
    new = _NOVELTIES[:, None] + np.maximum(by_levels - NOVELTY_PER_LEVEL * (counts == 1), 0)
    return float(_NOVELTIES[(np.log((counts - 1 + new * shares) / (sizes - 1 + new)) @ counts).argmax()])


def _come_in_runs(exceptions: np.ndarray, by_chance: np.ndarray) -> bool:
    """Whether exceptions share a key and a level far oftener than errors would, as when people change jobs.

    Both have an entry for each pair. `by_chance` is how many of a row's peers errors would give that level.
    """
    excess = exceptions @ ((exceptions > 1) + np.expm1(-by_chance))
    return bool(excess > max(_RUN_SHARE * exceptions.sum(), _LEAST_RUNS))


def _repeats_label(label: Label, partition: Partition, sample: Rows) -> bool:
    """Whether a key mostly holds the label's own value, as a billing country does a shipping country's."""
    name = label.partition.column
    theirs = sample.exchanged(name, partition.column).get(name)
    return theirs is not None and bool(np.mean(theirs == sample.values((name, ""))) > _SAME_SHARE)


def _without_errors(
    of_key: np.ndarray, counts: np.ndarray, shares: np.ndarray, commonest: np.ndarray
) -> tuple[np.ndarray, float]:
    """Each pair's count, or 0 if levels drawn at random would account for it; and the rate of such draws."""
    sizes, rate = np.bincount(of_key, counts), _MOST_ERRORS / 2
    # Errors need not be random. A level that is at home elsewhere is a stray in a key that hardly has it.
    is_stray = (counts < _STRAY_SHARE * sizes[of_key]) & (counts < _MINOR_SHARE * shares * counts.sum())
    for _ in range(_ROUNDS):
        by_error = rate * shares * sizes[of_key]
        good = counts > by_error + _SIGMAS * np.sqrt(by_error) + 1
        good &= ~is_stray
        good[commonest] = True
        room = (sizes - 1) @ (1 - np.bincount(of_key, shares * good))
        rate = min(counts[~good].sum() / max(room, 1), 1)
    return counts * good, float(rate)
