"""Everything that could explain a column, worked out once for the whole table."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from outlier_core.columns.encoder import Category
from outlier_core.columns.features import Key
from outlier_core.columns.moments import Moment
from outlier_core.columns.times import DAY
from outlier_core.models.table.inputs.clocks import Clock
from outlier_core.models.table.inputs.days import local_days, usual_dates
from outlier_core.models.table.inputs.magnitudes import STRAY_NEGATIVES, Magnitude
from outlier_core.models.table.inputs.rows import Partition, Rows, Term
from outlier_core.numerics.robust import thinned
from outlier_core.numerics.transform import Transform

SEARCH_ROWS = 4000  # enough to tell which columns are related, and how
_BINS = 16
_ROWS_PER_BIN = 25
_TIME_BINS = (128, 1024)  # what changes with the days and the hours has no shape that few bins could follow
_ROWS_PER_GROUP = 2.5  # with fewer, next to no row has the two peers that a verdict takes
_FEW_VALUES = 32  # as of a day of the month, a rating or a small count
_FENCE_SHARE = 0.01  # of the values may be wrong at either end, and must not move the fences
_FENCE_MARGIN = 0.25  # of the range, by which the fences stand outside it
_MOST_NEIGHBOURS = 80  # in a wider table, a column is compared with this many others
_ROUGH_CREDIT = 0.8  # a number's bins or values only approximate the category that they go with
_CHANCE_MARGIN = 0.7  # standard errors of a correlation
_CYCLES = {"": np.inf, "day of year": 365, "day of month": 30}  # in days


@dataclass(frozen=True)
class Candidates:
    rows: Rows  # a few thousand of the sample
    within: np.ndarray  # their places in the sample
    scales: dict[Key, tuple[Transform, ...]]  # each number's own and, if it is positive, its log
    terms: list[Term]
    matrix: np.ndarray  # (terms, rows), held within their fences so that wrong cells have no leverage
    gaps: np.ndarray  # (terms, rows) bool: missing, or beyond the fences
    partitions: list[Partition]
    codes: np.ndarray  # (partitions, rows)
    groups: sparse.csr_array  # (all the partitions' groups, rows): 1 where a row is in a group
    starts: np.ndarray  # (partitions + 1,): where each one's groups start

    @classmethod
    def of(cls, sample: Rows) -> "Candidates":
        within = thinned(np.arange(sample.n), SEARCH_ROWS)
        rows = sample.take(within)
        scales: dict[Key, tuple[Transform, ...]] = {}
        terms, partitions = [], []
        for column in sample.encoder.columns:
            if isinstance(column, Category):
                partitions.append(
                    Partition((column.name, ""), len(column.levels), has_gaps=column.levels.null_count > 0)
                )
                continue
            is_time = isinstance(column, Moment)
            for key in [(column.name, part) for part in ("", *getattr(column, "parts", ()))]:
                values = sample.values(key)
                present = np.sort(values[np.isfinite(values)])
                if not len(present):
                    continue
                scales[key] = _scales(thinned(present, 4 * SEARCH_ROWS), is_time)
                terms += [_term(key, scale, present, is_time) for scale in scales[key]]
                partitions += _partitions(key, present, is_time)
                partitions += [] if is_time else _at_masses(key, scales[key][0])
        partitions += local_days(rows, sample, partitions)
        matrix = np.array([term.plain(rows) for term in terms]).reshape(len(terms), rows.n)
        low, high = np.array([(term.low, term.high) for term in terms]).reshape(-1, 2).T[:, :, None]
        gaps, matrix = ~((matrix >= low) & (matrix <= high)), np.nan_to_num(np.clip(matrix, low, high))
        codes = np.array([partition.codes(rows) for partition in partitions], np.intp)
        return cls._grouped(rows, within, scales, terms, matrix, gaps, partitions, codes)

    @classmethod
    def _grouped(
        cls,
        rows: Rows,
        within: np.ndarray,
        scales: dict[Key, tuple[Transform, ...]],
        terms: list[Term],
        matrix: np.ndarray,
        gaps: np.ndarray,
        partitions: list[Partition],
        codes: np.ndarray,
    ) -> "Candidates":
        codes = codes.reshape(len(partitions), rows.n)
        starts = np.r_[0, np.cumsum([partition.size for partition in partitions], dtype=int)]
        places = (np.maximum(codes, 0) + starts[:-1, None]).T.ravel()
        steps = np.arange(rows.n + 1) * len(partitions)
        groups = sparse.csc_array((np.ones(len(places)), places, steps), (starts[-1], rows.n))
        return cls(rows, within, scales, terms, matrix, gaps, partitions, codes, groups, starts)

    @property
    def dates(self) -> list[Term]:
        """The instants, without their calendars."""
        return [term for term in self.terms if term.held and not term.key[1]]

    def is_of_stretches(self, partition: Partition) -> bool:
        """Whether its groups are stretches of time: a date's, or those of a cycle that never came round."""
        if not any(term.key[0] == partition.column for term in self.dates):
            return False
        instants = self.rows.values((partition.column, ""))
        days = (np.nanmax(instants) - np.nanmin(instants)) / DAY
        return bool(days < 2 * _CYCLES.get(partition.key[1], 0))

    def near(self, name: str) -> "Candidates":
        """Those that may explain one column: all of them, unless the table is wide."""
        if self._neighbours is None:
            return self
        places = [self._places[other] for other in sorted(self._neighbours[name] | {name})]
        terms, partitions = ([j for both in places for j in both[kind]] for kind in (0, 1))
        return self._grouped(
            self.rows,
            self.within,
            self.scales,
            [self.terms[j] for j in terms],
            self.matrix[terms],
            self.gaps[terms],
            [self.partitions[j] for j in partitions],
            self.codes[partitions],
        )

    def best_partition(
        self, values: np.ndarray, weights: np.ndarray, without: str, in_time: bool = True
    ) -> tuple[Partition | None, float]:
        """The one whose means explain most of the values, and that share. It is not of the column `without`,
        nor of stretches of time unless `in_time`."""
        shares = self.explained_by_groups(values * 1.0, weights * 1.0)
        is_rough = np.array([each.binned or each.is_of_measurements for each in self.partitions], bool)
        for place in np.argsort(-shares * np.where(is_rough, _ROUGH_CREDIT, 1), kind="stable"):
            partition = self.partitions[place]
            if partition.column != without and (in_time or not self.is_of_stretches(partition)):
                return partition, float(shares[place])
        return None, 0.0

    def explained_by_groups(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For each partition, about the share of the weighted variance that its means explain, held out."""
        if not self.partitions:
            return np.empty(0)
        values = values - weights @ values / weights.sum()
        mass, sums = (self.groups @ np.column_stack([weights, weights * values])).T
        total, n = max(weights @ values**2, 1e-300), np.count_nonzero(weights)
        between = np.add.reduceat(sums**2 / np.maximum(mass, 1e-300), self.starts[:-1])
        used = np.minimum(np.add.reduceat(mass > 0, self.starts[:-1], dtype=int) / n, 0.999)
        return 1 - (1 - between / total + 0.01 * used) * (1 + used) / (1 - used)

    @cached_property
    def _places(self) -> dict[str, tuple[list[int], list[int]]]:
        """Of each column's terms, and of its partitions."""
        places: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for j, term in enumerate(self.terms):
            places[term.key[0]][0].append(j)
        for j, partition in enumerate(self.partitions):
            places[partition.column][1].append(j)
        return {column.name: places[column.name] for column in self.rows.encoder.columns}

    @cached_property
    def _neighbours(self) -> dict[str, set[str]] | None:
        """For a wide table, the columns most related to each, so that work grows only with the width."""
        names = [column.name for column in self.rows.encoder.columns]
        if len(names) <= _MOST_NEIGHBOURS:
            return None
        # A number stands for itself, and a category for random numbers given to its levels.
        rng, probes = np.random.default_rng(0), np.zeros((len(names), self.rows.n), np.float32)
        place, categories = {name: j for j, name in enumerate(names)}, np.zeros(len(names), bool)
        for term, values in zip(self.terms, self.matrix, strict=True):
            probes[place[term.key[0]]] = values
        for partition, codes in zip(self.partitions, self.codes, strict=True):
            if partition.points is None:
                probes[place[partition.column]] = rng.standard_normal(partition.size)[codes]
                categories[place[partition.column]] = True
        probes -= probes.mean(axis=1, keepdims=True)
        probes /= np.maximum(np.linalg.norm(probes, axis=1, keepdims=True), 1e-20)
        likeness = np.abs(probes @ probes.T)
        closest = np.argsort(-likeness, axis=1)[:, : _MOST_NEIGHBOURS // 3]
        # The likest of so many unrelated columns comes this close. A category's probe may miss by luck.
        by_chance = (np.sqrt(2 * np.log(len(names))) + _CHANCE_MARGIN) / np.sqrt(self.rows.n)
        is_related = (
            (np.take_along_axis(likeness, closest, 1) > by_chance) | categories[closest] | categories[:, None]
        )
        related = [some[kept] for some, kept in zip(closest, is_related, strict=True)]
        # The parts of a sum are unrelated to each other, and meet as the neighbours of their total.
        return {
            name: {names[k] for near in related[j][:2] for k in related[near]} for name, j in place.items()
        }


def _scales(values: np.ndarray, is_time: bool) -> tuple[Transform, ...]:
    if not is_time and (clock := Clock.learn_if_any(values)):
        return (clock,)
    plain, *powers = Transform.learn(values).rescalings(values)
    if is_time:
        return (plain,)
    if magnitude := Magnitude.learn_if_any(values, plain):
        return plain, magnitude
    if not powers and 0 in plain.point_masses:  # amounts that are mostly zero have a scale where they are not
        powers = plain.rescalings(values[values != 0])[1:]
    return (plain, powers[-1]) if powers and np.mean(values < 0) <= STRAY_NEGATIVES else (plain,)


def _term(key: Key, scale: Transform, ordered: np.ndarray, is_time: bool) -> Term:
    if is_time:
        low, high = scale.modelled(np.array(usual_dates(ordered)))
        return Term(key, scale, float(low), float(high), held=True)
    if isinstance(scale, Magnitude):
        ordered = np.sort(np.abs(ordered))
    # In a column that is mostly one value, the few others are what matters.
    middle = ordered[len(ordered) // 2]
    others = ordered[ordered != middle] if ordered[0] < ordered[-1] else ordered
    edge = int(_FENCE_SHARE * len(others))
    low, high = scale.modelled(np.array([min(others[edge], middle), max(others[-1 - edge], middle)]))
    margin = _FENCE_MARGIN * (high - low)
    return Term(key, scale, float(low - margin), float(high + margin))


def _at_masses(key: Key, scale: Transform) -> list[Partition]:
    """A zero or a floor often marks a kind of row: untaxed, idle, free of charge."""
    if not scale.point_masses or scale.coarse:
        return []
    masses = np.array(scale.point_masses)
    edges = np.unique(np.r_[-np.inf, masses, np.nextafter(masses, np.inf), np.inf])
    return [Partition(key, len(edges), edges, binned=True)]


def _partitions(key: Key, ordered: np.ndarray, is_time: bool) -> list[Partition]:
    distinct = ordered[np.r_[True, np.diff(ordered) > 0]]
    found = []
    if len(distinct) <= max(2, min(len(ordered), SEARCH_ROWS) / _ROWS_PER_GROUP):
        found.append(
            Partition(
                key,
                len(distinct) + 1,
                distinct,
                is_of_measurements=not is_time and len(distinct) > _FEW_VALUES,
            )
        )
    finer = _TIME_BINS if is_time and not key[1] else ()
    for bins in (min(_BINS, len(ordered) // _ROWS_PER_BIN), *finer):
        if 2 <= bins < len(distinct) / 2 and bins <= len(ordered) / 10:
            inner = np.unique(ordered[np.arange(1, bins) * len(ordered) // bins])
            if ordered[0] < 0 < ordered[-1] and not is_time:  # no bin mixes the signs
                inner = np.r_[inner, 0]
            ends = (ordered[0], np.nextafter(ordered[-1], np.inf)) if bins in finer else (-np.inf, np.inf)
            edges = np.unique(np.r_[ends[0], inner, ends[1]])
            found.append(Partition(key, len(edges), edges, binned=True))
    return found
