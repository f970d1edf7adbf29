"""Which groups have more than their share of outliers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns import words
from outlier_core.columns.text import decoded
from outlier_core.columns.values import kind_of

GROUPS_SHOWN = 10
MOST_GROUPS = 100_000  # of the grouping columns; past it, no rates are shown
MOST_LEVELS = 500  # of a category that the report breaks down unasked
MOST_CATEGORIES = 3
_CHANCE = 0.05  # that some group is called high although all have the same rate


class Rate(NamedTuple):
    label: str
    scored: int
    outliers: int
    high: bool = False  # above the table's rate by more than chance explains

    @property
    def rate(self) -> float:
        return self.outliers / self.scored


class Breakdown(NamedTuple):
    shown: list[Rate]  # highest rate first
    others: Rate | None  # the remaining groups together


@dataclass(frozen=True)
class GroupCounts:
    counts: dict[tuple[str, ...], pa.Table | None]  # columns -> keys, "scored" and "outliers" of each group
    limit: int  # with more groups than this, the counts are None

    @classmethod
    def of(cls, table: pa.Table, verdict: pa.ChunkedArray, group_by: Sequence[str]) -> Self:
        """With no `group_by`, by each of the first few text columns."""
        categories = [(field.name,) for field in table.schema if kind_of(field.type) == "text"]
        groupings = [tuple(group_by)] if group_by else categories[:MOST_CATEGORIES]
        limit = MOST_GROUPS if group_by else MOST_LEVELS
        return cls(
            {names: _added([_count(table.select(names), verdict)], limit) for names in groupings}, limit
        )

    @classmethod
    def merged(cls, parts: Sequence["GroupCounts"]) -> Self:
        limit = parts[0].limit
        return cls(
            {names: _added([part.counts[names] for part in parts], limit) for names in parts[0].counts}, limit
        )

    def breakdowns(self) -> dict[str, Breakdown]:
        return {
            " / ".join(names): breakdown(counts)
            for names, counts in self.counts.items()
            if counts is not None and counts.num_rows > 1
        }


def _count(keys: pa.Table, verdict: pa.ChunkedArray) -> pa.Table:
    names = [f"key{i}" for i in range(keys.num_columns)]
    rows = pa.table([*map(decoded, keys.columns), verdict], [*names, "flag"])
    totals = [("flag", "count"), ("flag", "sum", pc.ScalarAggregateOptions(min_count=0))]
    counts = rows.group_by(names, use_threads=False).aggregate(totals)
    return counts.rename_columns([*names, "scored", "outliers"])


def _added(parts: list[pa.Table | None], limit: int) -> pa.Table | None:
    if any(part is None for part in parts):
        return None
    counts = pa.concat_tables(parts)
    if len(parts) > 1:
        by_key = counts.group_by(counts.column_names[:-2], use_threads=False)
        counts = by_key.aggregate([("scored", "sum"), ("outliers", "sum")]).rename_columns(
            counts.column_names
        )
    return counts if counts.num_rows <= limit else None


def breakdown(counts: pa.Table) -> Breakdown:
    """Of many groups, show those most surely high: one outlier in a group of two says little."""
    keys = counts.column_names[:-2]
    counts = counts.filter(counts["scored"].to_numpy() > 0).sort_by([(key, "ascending") for key in keys])
    n, k = counts["scored"].to_numpy(), counts["outliers"].to_numpy()
    # Chernoff: P(so many outliers at the table's rate) <= exp(-surprise), where surprise = n KL(k/n, rate).
    rate = k.sum() / n.sum()
    with np.errstate(all="ignore"):
        terms = [k * np.log(k / (n * rate)), (n - k) * np.log((n - k) / (n * (1 - rate)))]
    surprise = np.nansum(terms, axis=0) * np.sign(k - n * rate)
    order = np.argsort(-surprise, kind="stable")
    most = GROUPS_SHOWN + (len(order) == GROUPS_SHOWN + 1)
    top, rest = order[:most], order[most:]
    labels = zip(*(words.cells(counts[key].take(top), words.LONGEST_NAME) for key in keys), strict=True)
    high = surprise > np.log(len(n) / _CHANCE)
    shown = [
        Rate(" / ".join(label), int(n[i]), int(k[i]), bool(high[i]))
        for label, i in zip(labels, top, strict=True)
    ]
    others = Rate(f"{len(rest):,} others", int(n[rest].sum()), int(k[rest].sum())) if len(rest) else None
    return Breakdown(sorted(shown, key=lambda group: -group.rate), others)
