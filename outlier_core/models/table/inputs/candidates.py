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
from outlier_core.models.table.inputs.days import local_days
from outlier_core.models.table.inputs.partitions import Partition, at_masses, of_number
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.inputs.terms import Term, plain_term, scales_of
from outlier_core.numerics.robust import thinned
from outlier_core.numerics.transform import Transform

SEARCH_ROWS = 4000  # enough to tell which columns are related, and how
_MOST_NEIGHBOURS = 80  # in a wider table, a column is compared with this many others
_SCALE_ROWS = 16_000  # show a number's rounding and its common values
_GROUP_PRICE = (
    0.01  # a share of the variance, for a group to each row: of two equal partitions, the coarser wins
)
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
                scales[key] = scales_of(thinned(present, _SCALE_ROWS), is_time)
                terms += [plain_term(key, scale, present, is_time) for scale in scales[key]]
                partitions += of_number(key, present, is_time, SEARCH_ROWS)
                partitions += [] if is_time else at_masses(key, scales[key][0])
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
        is_rough = np.array([each.is_rough for each in self.partitions], bool)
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
        return 1 - (1 - between / total + _GROUP_PRICE * used) * (1 + used) / (1 - used)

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
