"""Figures of one column in each group of rows, where a group is a night or one level in a night."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outlier_core.columns.times import DAY, HOUR
from outlier_core.findings.nights.parts.stack import LEAST_ROWS, Levels, Stack
from outlier_core.findings.nights.parts.steps import LEAST_NIGHTS
from outlier_core.numerics.robust import thinned

_MOST_LEVELS = 500  # the largest of a category; the sample holds too few rows of any more
_MOST_PARTITIONS = 8  # each costs time, and a chance of a false alarm
_SOURCES_SHARE, _STEADY_SHARES = 0.8, 0.25  # of the rows that sources hold together, and their usual change
PROBE_ROWS = 4000  # enough to tell what a column is like
_USUAL_SHARE = (
    0.5  # of the nights that a level must appear in, unless it is new and has come on every one since
)
_ROUNDING = 1e-12  # of the sums of squares, which is all the spread that a constant has
_SLICES = np.array([[0.1, 0.4], [0.35, 0.65], [0.6, 0.9]])  # of the sorted values: low, middle and high
_SLICES_TO_SIGMA = 1.42  # a normal's high slice less its low one


@dataclass(frozen=True)
class Groups:
    """Figures come as (nights, parts) arrays, NaN for an empty group."""

    index: np.ndarray  # each row's group, or the count of groups if it is in none
    shape: tuple[int, int]
    column: str = ""  # the category whose levels are the parts
    levels: tuple[str, ...] = ()

    @classmethod
    def of(cls, stack: Stack, part: np.ndarray, n_parts: int = 1, **named: object) -> "Groups":
        """`part` is -1 for rows in no part."""
        size = len(stack.nights) * n_parts
        index = np.where(part < 0, size, stack.night * n_parts + part)
        return cls(index, (len(stack.nights), n_parts), **named)  # type: ignore[arg-type]

    @classmethod
    def of_rows(cls, stack: Stack, rows: np.ndarray) -> "Groups":
        return cls.of(stack, rows.astype(int) - 1)

    @classmethod
    def nights(cls, stack: Stack) -> "Groups":
        return cls(stack.night, (len(stack.nights), 1))

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @cached_property
    def _narrow(self) -> np.ndarray:
        return self.index.astype(np.min_scalar_type(self.size))  # up to 16 bits, NumPy sorts by radix

    def rows(self, parts: int | np.ndarray) -> np.ndarray:
        chosen = np.zeros(self.shape, bool)
        chosen[:, parts] = True
        return self.of_each_row(chosen)

    def of_each_row(self, chosen: np.ndarray) -> np.ndarray:
        """Whether each row's group is among the `chosen`, (nights, parts) booleans."""
        return np.append(chosen, False)[self.index]

    def sums(self, values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.index, values, self.size + 1)[:-1].reshape(self.shape)

    def shares(self, marked: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The share of the rows `among` that are `marked`, and their count."""
        counts = self.sums(among)
        return self.sums(marked & among) / counts, counts

    def regrouped(self, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of `order` group by group, each in that order still; and the count in each group."""
        index = self._narrow[order]
        counts = np.bincount(index, minlength=self.size + 1)[:-1]
        return order[np.argsort(index, kind="stable")[: counts.sum()]], counts

    def slices(self, values: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(3, nights, parts) means of the low, middle and high values, and the counts.

        Unlike quartiles, these move smoothly in a column of few values. `order` is by `ordering`.
        """
        rows, counts = self.regrouped(order)
        ordered = np.append(values[rows], 0)
        running = np.concatenate([[0], np.cumsum(ordered)])
        edges = np.cumsum(counts) - counts + _SLICES[..., None] * counts
        whole = edges.astype(int)
        below = running[whole] + (edges - whole) * ordered[whole]
        means = (below[:, 1] - below[:, 0]) / (edges[:, 1] - edges[:, 0])
        return means.reshape(3, *self.shape), counts.reshape(self.shape)

    def commonest(self, values: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The share of each group's commonest value, and the counts."""
        rows, counts = self.regrouped(order)
        ordered, index = values[rows], self._narrow[rows]
        starts = np.flatnonzero(
            np.r_[len(rows) > 0, (ordered[1:] != ordered[:-1]) | (index[1:] != index[:-1])]
        )
        most = np.zeros(self.size, np.intp)
        np.maximum.at(most, index[starts], np.diff(starts, append=len(rows)))
        return (most / counts).reshape(self.shape), counts.reshape(self.shape)

    def correlations(self, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pearson's, from `moments_of` two vectors; and the counts."""
        n, a, b, aa, bb, ab = map(self.sums, moments)
        spreads = (aa - a * a / n) * (bb - b * b / n)
        return np.where(spreads > _ROUNDING * aa * bb, (ab - a * b / n) / np.sqrt(spreads), np.nan), n


def ordering(values: np.ndarray) -> np.ndarray:
    """The rows that hold a number, from the least value to the greatest."""
    rows = np.flatnonzero(np.isfinite(values))
    return rows[np.argsort(values[rows])]


def spreads_of(slices: np.ndarray) -> np.ndarray:
    return (slices[2] - slices[0]) / _SLICES_TO_SIGMA


def moments_of(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    both = np.isfinite(a + b)
    a, b = np.where(both, a, 0), np.where(both, b, 0)
    return np.array([both, a, b, a * a, b * b, a * b])


def level_counts(stack: Stack, levels: Levels) -> np.ndarray:
    """(nights, levels) rows in the samples."""
    return Groups.of(stack, levels.codes, levels.size).sums()


def _is_source(stack: Stack, levels: Levels, counts: np.ndarray, chosen: np.ndarray) -> bool:
    """Whether a whole number is a code like a store's, and not a count or a time of day."""
    shares = counts[:-1, chosen] / counts[:-1].sum(axis=1, keepdims=True)
    usual = np.median(shares, axis=0)
    is_steady = usual.sum() > _SOURCES_SHARE and usual.max() < _SOURCES_SHARE
    is_steady &= np.median(np.abs(shares / usual - 1)) < _STEADY_SHARES
    numbers = thinned(stack.numbers[levels.column], PROBE_ROWS)
    for times in stack.times.values():
        hours = thinned(times, PROBE_ROWS) % DAY // HOUR
        _, pairs = np.unique(np.nan_to_num(numbers) * 24 + np.nan_to_num(hours), return_counts=True)
        is_steady &= len(pairs) > 2 * levels.size or len(np.unique(hours)) == 1
    return bool(is_steady)


def partitions(stack: Stack) -> list[Groups]:
    """The categories whose levels could each be a source: those that recur, with enough rows tonight."""
    found = []
    for levels in (*stack.categories.values(), *stack.codes.values()):
        counts = level_counts(stack, levels)
        came = counts[:-1] >= LEAST_ROWS / 2
        recurs = (came.mean(axis=0) >= _USUAL_SHARE) | came[-LEAST_NIGHTS:].all(axis=0)
        chosen = np.flatnonzero(recurs & (counts[-1] >= stack.least_rows))
        chosen = chosen[np.argsort(-counts[-1, chosen], kind="stable")[:_MOST_LEVELS]]
        shares = counts[-1, chosen] / counts[-1].sum()
        if (
            len(chosen)
            and shares[0] < 1
            and (levels.column not in stack.codes or _is_source(stack, levels, counts, chosen))
        ):
            part = np.full(levels.size + 1, -1)
            part[chosen] = np.arange(len(chosen))
            names = tuple(levels.names.take(chosen).to_pylist())
            groups = Groups.of(stack, part[levels.codes], len(chosen), column=levels.column, levels=names)
            # Text comes before numbers, and then whatever sets the most rows apart from its largest level.
            found.append(((levels.column in stack.codes, -shares[1:].sum()), groups))
    return [groups for _, groups in sorted(found, key=lambda pair: pair[0])[:_MOST_PARTITIONS]]
