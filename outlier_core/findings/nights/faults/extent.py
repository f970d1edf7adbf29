"""Which part of the night a fault holds: the one whose rows are, together, the most surely wrong."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from outlier_core.findings.nights.expected.level_means import quartile_scale
from outlier_core.findings.nights.expected.views import MOST_EVIDENCE, View, log_density
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.parts.stack import LEAST_ROWS
from outlier_core.findings.nights.signals.signal import Signal
from outlier_core.findings.nights.where import Where
from outlier_core.numerics.robust import median

# A part must explain more than a plainer one: by a share of its evidence, and by so many nats.
_PLAINNESS = {"night": (0, 0), "level": (0.02, 3), "file": (0.02, 3), "rows": (0.03, 6), "time": (0.03, 7)}
_MOST_LEVELS = 40  # more that go wrong at once have something else in common
_USUAL_MARKS, _MOST_MARKS = (0.005, 0.9), 0.98  # bounds on shares, so that no one row settles a part
_RECENT_NIGHTS = 3  # before the fault, which give the level that tonight should have had
_FAR = 3  # scales: the rows that have moved further are one more guess
_MOST_TRIED = 4  # of the signals' parts, as first guesses


class Extent(NamedTuple):
    evidence: float  # a log-likelihood ratio
    where: Where
    rows: np.ndarray  # the part's, in every night


def extent_of_marks(scope: Scope, signal: Signal) -> Extent:
    """For a fault that shows row by row, as a null does."""
    stack, marked = scope.stack, signal.marks
    usual = np.clip(marked[: stack.starts[signal.step.onset]].mean(), *_USUAL_MARKS)

    def gains(rows: np.ndarray) -> np.ndarray:
        share = np.clip(marked[stack.tonight][rows[stack.tonight]].mean(), usual, _MOST_MARKS)
        return np.where(marked[stack.tonight], np.log(share / usual), np.log((1 - share) / (1 - usual)))

    guesses = [signal.rows, marked]
    return max(
        (best_extent(scope, [signal.column], gains(rows)) for rows in guesses), key=lambda one: one.evidence
    )


def extent_of_residuals(scope: Scope, view: View, signals: Sequence[Signal]) -> Extent:
    stack = scope.stack
    strongest = sorted(signals, key=lambda signal: -signal.step.z)[:_MOST_TRIED]
    onset = strongest[0].step.onset
    known = np.flatnonzero(np.isfinite(view.residuals[: stack.starts[onset]]))
    recent = view.residuals[known[stack.night[known] > stack.night[known[-1]] - _RECENT_NIGHTS]]
    moves = view.residuals[stack.tonight] - median(recent)
    values = view.values[stack.tonight]
    least, scale, present = view.least_change, view.least_scale, np.isfinite(moves)

    def refined(rows: np.ndarray) -> Extent:
        """From a guess, with the log-likelihood of the whole night as its evidence."""
        is_inside = rows[stack.tonight]
        inside, outside = moves[is_inside & present], moves[~is_inside & present]
        if not len(inside):
            return Extent(-np.inf, Where(), np.ones_like(rows))
        season = np.clip(median(outside), -least, least) if len(outside) >= LEAST_ROWS else 0
        if_sound = np.nan_to_num(log_density(moves - season, scale))
        if_wrong = max(
            _if_mended(view, values, moves, is_inside & present), key=lambda one: one[is_inside].sum()
        )
        best = best_extent(scope, [view.column], if_wrong - if_sound)
        return best._replace(evidence=best.evidence + if_sound.sum())

    far = np.concatenate([np.zeros(stack.tonight.start, bool), np.abs(moves) > max(least, _FAR * scale)])
    guesses = [np.ones(len(stack.night), bool), far, *(signal.rows for signal in strongest)]
    best = max(map(refined, guesses), key=lambda one: one.evidence)
    return max(best, refined(best.rows), key=lambda one: one.evidence)


def _if_mended(view: View, values: np.ndarray, moves: np.ndarray, inside: np.ndarray) -> Iterator[np.ndarray]:
    """Each row's log-density if it has gone as those inside have: by an offset, and by a factor."""
    observed, usual = view.natural(values), view.natural(values - moves)
    offset, factor = median((observed - usual)[inside]), median(np.nan_to_num(observed / usual)[inside]) or 1
    for mended, stretch in (observed - offset, 1), (observed / factor, factor):
        left = view.scaled(mended) - (values - moves)
        jacobian = (observed / mended if view.logs else 1) / stretch
        density = log_density(left, max(quartile_scale(left[inside]), view.least_scale))
        yield np.nan_to_num(density + np.log(np.abs(jacobian)), neginf=0, posinf=0)


def best_extent(scope: Scope, columns: Sequence[str], gains: np.ndarray) -> Extent:
    """`gains` is the evidence that each of tonight's rows is wrong."""
    extents = []
    for where, rows in _parts(scope, columns, gains):
        share, cost = _PLAINNESS[where.by]
        inside = gains[rows[scope.stack.tonight]]
        cost = cost * max(len(where.levels), 1) + share * np.clip(inside, 0, MOST_EVIDENCE).sum()
        extents.append(Extent(float(inside.sum() - cost), where, rows))
    return max(extents, key=lambda one: one.evidence)


def _parts(scope: Scope, columns: Sequence[str], gains: np.ndarray) -> Iterator[tuple[Where, np.ndarray]]:
    stack = scope.stack
    yield Where(), np.ones(len(stack.night), bool)
    everywhere = np.concatenate([np.zeros(stack.tonight.start), gains])
    for name, levels in (stack.categories | stack.codes).items():
        by_level = np.bincount(levels.codes[stack.tonight] + 1, gains, levels.size + 1)[1:]
        wrong = np.flatnonzero(by_level > _PLAINNESS["level"][1])
        if name not in columns and 0 < len(wrong) <= _MOST_LEVELS:
            names = tuple(sorted(levels.names.take(wrong).to_pylist()))
            yield Where("level", name, names), np.isin(levels.codes, wrong)
    for order in scope.orderings:
        yield order.stretch(everywhere)
