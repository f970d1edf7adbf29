"""What the report needs of a table: gathered batch by batch, bounded, the same however rows are split."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.values import as_numbers, decoded, kind_of
from outlier_core.report import histogram

WORST_ROWS = 50
NORMAL_POINTS = 2500
OUTLIER_POINTS = 800
MOST_GROUPS = 100_000  # of the grouping columns; past it, no rates are shown
MOST_LEVELS = 500  # of a category that the report breaks down unasked
MOST_CATEGORIES = 3

POINT = np.dtype([("position", "i8"), ("observed", "f8"), ("expected", "f8")])


@dataclass(frozen=True)
class Evidence:
    """Holds cell values: it stays out of Prefect, which gets `digest()`. Positions count from 0."""

    rows: int
    scores: histogram.Tally
    reasons: dict[str, int]  # of outliers
    unscored_reasons: dict[str, int]
    normal_points: np.ndarray  # POINT: an even sample
    outlier_points: np.ndarray
    worst_flags: pa.Table  # the flag columns and "position" of the worst outliers, worst first
    worst_values: pa.Table  # the input columns of the same rows
    groups: dict[tuple[str, ...], pa.Table | None]  # columns -> keys, "scored" and "outliers" of each group
    group_limit: int  # with more groups than this, the counts are None

    @property
    def outliers(self) -> int:
        return sum(self.reasons.values())

    @property
    def scored(self) -> int:
        return self.rows - sum(self.unscored_reasons.values())

    def outliers_to_plot(self, target: str) -> np.ndarray:
        """The sample and the worst: thinning must not hide the rows that the page goes on to list."""
        worst = np.empty(self.worst_flags.num_rows, POINT)
        worst["position"] = self.worst_flags["position"].to_numpy()
        worst["observed"] = as_numbers(self.worst_values[target])
        worst["expected"] = self.worst_flags["outlier_expected"].to_numpy()
        return np.r_[self.outlier_points[~np.isin(self.outlier_points["position"], worst["position"])], worst]

    def digest(self, cutoff: float) -> dict[str, Any]:
        """JSON-safe and free of cell values, for the summary and Prefect's artifacts. Rows count from 1."""
        worst = [
            {
                "row": row["position"] + 1,
                "score": float(np.nan_to_num(row["outlier_score"])),
                "reason": row["outlier_reason"],
            }
            for row in self.worst_flags.to_pylist()
        ]
        return {
            "reasons": self.reasons,
            "unscored_reasons": self.unscored_reasons,
            "worst_rows": worst,
            "histogram": histogram.bars(self.scores, cutoff),
        }


def gather(
    table: pa.Table,
    flags: pa.Table,
    first_row: int,
    *,
    target: str,
    features: Sequence[str] = (),
    group_by: Sequence[str] = (),
) -> Evidence:
    """The evidence of one batch, which starts at global position `first_row`.

    `table` holds input columns, the model's among them, in the types of `plain_table`, and with one schema
    in every batch. With no `group_by`, rates are broken down by the first few text columns among `features`.
    """
    verdict = flags["is_outlier"]
    scored = verdict.is_valid().to_numpy()
    flagged = verdict.fill_null(False).to_numpy()
    score = flags["outlier_score"].to_numpy()
    outliers = np.flatnonzero(flagged)
    worst = outliers[_worst_first(score[outliers], outliers)]

    def points(rows: np.ndarray, most: int) -> np.ndarray:
        rows = rows[_thin(rows + first_row, most)]
        found = np.empty(len(rows), POINT)
        found["position"] = rows + first_row
        found["observed"] = as_numbers(table[target].take(rows))
        found["expected"] = flags["outlier_expected"].take(rows).to_numpy()
        return found

    def reasons(rows: np.ndarray) -> dict[str, int]:
        tally = decoded(flags["outlier_reason"].take(rows)).value_counts().to_pylist()
        return _add_up({each["values"]: each["counts"]} for each in tally)

    categories = [(name,) for name in features if kind_of(table[name].type) == "text"]
    groupings = [tuple(group_by)] if group_by else categories[:MOST_CATEGORIES]
    limit = MOST_GROUPS if group_by else MOST_LEVELS
    return Evidence(
        rows=table.num_rows,
        scores=histogram.tally(score[scored], flagged[scored]),
        reasons=reasons(outliers),
        unscored_reasons=reasons(np.flatnonzero(~scored)),
        normal_points=points(np.flatnonzero(scored & ~flagged), NORMAL_POINTS),
        outlier_points=points(outliers, OUTLIER_POINTS),
        worst_flags=_rows(flags, worst).append_column("position", pa.array(worst + first_row)),
        worst_values=_rows(table, worst),
        groups={names: _count_groups(table.select(names), verdict, limit) for names in groupings},
        group_limit=limit,
    )


def merge(parts: Iterable[Evidence]) -> Evidence:
    """One or more batches' evidence, in any order, as one. A generator is consumed in bounded memory."""
    parts = iter(parts)
    total = next(parts)
    while more := list(islice(parts, 32)):
        total = _merge([total, *more])
    return total


def _merge(parts: list[Evidence]) -> Evidence:
    def points(arrays: list[np.ndarray], most: int) -> np.ndarray:
        joined = np.concatenate(arrays)
        return joined[_thin(joined["position"], most)]

    flags = pa.concat_tables(part.worst_flags for part in parts)
    worst = _worst_first(flags["outlier_score"].to_numpy(), flags["position"].to_numpy())
    limit = parts[0].group_limit
    return Evidence(
        rows=sum(part.rows for part in parts),
        scores=histogram.add([part.scores for part in parts]),
        reasons=_add_up(part.reasons for part in parts),
        unscored_reasons=_add_up(part.unscored_reasons for part in parts),
        normal_points=points([part.normal_points for part in parts], NORMAL_POINTS),
        outlier_points=points([part.outlier_points for part in parts], OUTLIER_POINTS),
        worst_flags=flags.take(worst),
        worst_values=pa.concat_tables(part.worst_values for part in parts).take(worst),
        groups={name: _add_groups([part.groups[name] for part in parts], limit) for name in parts[0].groups},
        group_limit=limit,
    )


def _worst_first(score: np.ndarray, position: np.ndarray) -> np.ndarray:
    return np.lexsort((position, -score))[:WORST_ROWS]


def _thin(position: np.ndarray, most: int) -> np.ndarray:
    """Which rows to keep: those whose positions hash lowest, so the choice does not depend on batches."""
    rank = position.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing: one to one
    kept = np.argpartition(rank, most)[:most] if len(rank) > most else np.arange(len(rank))
    return kept[np.argsort(position[kept])]


def _rows(table: pa.Table, rows: np.ndarray) -> pa.Table:
    """Nested columns are left out, and dictionaries decoded: either could make a few rows very large."""
    flat = [i for i, kind in enumerate(table.schema.types) if not pa.types.is_nested(kind)]
    taken = table.select(flat).take(rows)
    return pa.table([decoded(column) for column in taken.columns], taken.column_names)


def _add_up(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for each in counts:
        total.update(each)
    return dict(sorted(total.items(), key=lambda item: (-item[1], item[0])))


def _count_groups(keys: pa.Table, verdict: pa.ChunkedArray, limit: int) -> pa.Table | None:
    names = [f"key{i}" for i in range(keys.num_columns)]
    rows = pa.table([*map(decoded, keys.columns), verdict], [*names, "flag"])
    totals = [("flag", "count"), ("flag", "sum", pc.ScalarAggregateOptions(min_count=0))]
    counts = rows.group_by(names, use_threads=False).aggregate(totals)
    return _add_groups([counts.rename_columns([*names, "scored", "outliers"])], limit)


def _add_groups(parts: list[pa.Table | None], limit: int) -> pa.Table | None:
    if any(part is None for part in parts):
        return None
    counts = pa.concat_tables(parts)
    if len(parts) > 1:
        by_key = counts.group_by(counts.column_names[:-2], use_threads=False)
        counts = by_key.aggregate([("scored", "sum"), ("outliers", "sum")]).rename_columns(
            counts.column_names
        )
    return counts if counts.num_rows <= limit else None
