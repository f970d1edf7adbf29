"""Rows whose level of a category is unlike the earlier nights': new, or not the one that a key gives."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.parts.stack import Levels, Stack
from outlier_core.findings.nights.signals.shares import ALL, MOST, SOME, Rise, Shares
from outlier_core.findings.nights.signals.signal import Signal
from outlier_core.numerics.robust import thinned

_NEW_NIGHTS = 7  # for which a level is new
_LOOKUP_SHARE = 0.9  # of rows in which a key must give the level
_DOMINANT_SHARE = 0.85  # a level that holds more is given by any key
_KNOWN_SHARE = 0.5  # of a night's rows, whose key must have come before
_PROBE_ROWS = 2000
_LASTING_LEVELS = 0.35  # with more rows in new levels on a usual night, levels come and go
_EXACT_LOOKUP = 0.01  # of rows may usually be at odds with it
_ALL_NEW = Rise(1.1, None, ALL)  # from a fifth of the rows


def lookup_signals(scope: Scope, name: str) -> Iterator[Signal]:
    stack, shares = scope.stack, Shares(scope, name)
    if not (levels := stack.categories.get(name)):
        return
    present = stack.usable(name) & (levels.codes >= 0)
    new, judged = _new_levels(stack, levels, present)
    if new[judged & (stack.night < stack.night[-1])].mean() < _LASTING_LEVELS:
        yield from shares.of_marks("match", new & judged, judged, _ALL_NEW)
    if found := _mismatches(stack, levels):
        judged = present & found.judged
        rise = SOME if found.usual <= _EXACT_LOOKUP else SOME._replace(stretch=MOST.stretch)
        for signal in shares.of_marks("match", found.marked & judged, judged, rise):
            yield replace(signal, predictors=frozenset([found.key]))


class Mismatches(NamedTuple):
    key: str
    marked: np.ndarray
    judged: np.ndarray  # the rows whose key is known
    usual: float  # the share that is marked on a sound night


def _new_levels(stack: Stack, levels: Levels, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose level came only lately, and those of nights late enough to tell."""
    lately = min(_NEW_NIGHTS, len(stack.nights) // 3)
    first = np.full(levels.size + 1, len(stack.nights))
    np.minimum.at(first, levels.codes[present], stack.night[present])
    return first[levels.codes] > stack.night - lately, present & (stack.night >= lately)


def _mismatches(stack: Stack, levels: Levels) -> Mismatches | None:
    """By the category that best gives this one's level, as a store gives its city.

    It is learned on the older nights, which a fault that has lasted is the least likely to have reached.
    """
    third, half = (stack.starts[len(stack.starts) // parts] for parts in (3, 2))
    teach, test = thinned(np.arange(third), _PROBE_ROWS), thinned(np.arange(third, half), _PROBE_ROWS)
    if not len(test) or np.bincount(levels.codes[test] + 1).max() > _DOMINANT_SHARE * len(test):
        return None
    tried = []
    for key in (*stack.categories.values(), *stack.codes.values(), *stack.keys.values()):
        if key is not levels and key.size >= levels.size:
            given = _commonest_by(key, levels, teach)[key.codes[test]]
            known, right = np.mean(given >= 0), np.mean((given >= 0) & (given == levels.codes[test]))
            if known > _KNOWN_SHARE and right >= _LOOKUP_SHARE * known:
                tried.append((right, 1 - right / known, key))
    if not tried:
        return None
    _, usual, key = max(tried, key=lambda one: one[0])
    given = _commonest_by(key, levels, np.concatenate([teach, test]))[key.codes]
    return Mismatches(key.column, given != levels.codes, given >= 0, float(usual))


def _commonest_by(key: Levels, levels: Levels, rows: np.ndarray) -> np.ndarray:
    """The commonest level for each of the key's; -1 for those unseen and, last, for a missing one."""
    rows = rows[(key.codes[rows] >= 0) & (levels.codes[rows] >= 0)]
    pairs, counts = np.unique(key.codes[rows] * levels.size + levels.codes[rows], return_counts=True)
    ranked = np.full(key.size + 1, -1)
    np.maximum.at(ranked, pairs // levels.size, counts * levels.size + pairs % levels.size)
    return np.where(ranked < 0, -1, ranked % levels.size)
