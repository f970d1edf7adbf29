"""What the report needs of a table: gathered batch by batch, bounded, the same however rows are split."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from outlier_core.columns.survey import COPY
from outlier_core.columns.text import value_counts
from outlier_core.findings.causes import Causes, Sample, find_causes
from outlier_core.findings.causes.sample import drawn
from outlier_core.report import histogram
from outlier_core.report.listing import Listing, flat_rows
from outlier_core.report.rates import GroupCounts
from outlier_core.sources.names import aligned
from outlier_core.sources.pieces import FilesOf

if TYPE_CHECKING:
    from outlier_core.models.protocol import AnyModel

NORMAL_POINTS = 2500
_NORMAL_CELLS = 500_000  # so a very wide table has fewer points

_MERGED_AT_ONCE = 16  # batches: fewer take longer, and more take more memory


@dataclass(frozen=True)
class Evidence:
    """Holds cell values: it stays out of Prefect, which gets `digest()`. Positions count from 0."""

    rows: int
    scores: histogram.ScoreCounts
    reasons: dict[str, int]  # of outliers
    unscored_reasons: dict[str, int]
    faults: Counter[tuple[str | None, str]]  # flagged cells, by column and reason
    repairs: Counter[str]  # changed cells, by the ground for the change
    normal_rows: pa.Table  # an even sample, to plot: the model's columns
    normal_positions: np.ndarray
    sample: Sample  # in which causes are sought
    listing: Listing
    groups: GroupCounts
    causes: Causes = Causes()  # noqa: RUF009  (frozen)

    @property
    def outliers(self) -> int:
        return sum(self.reasons.values())

    @property
    def scored(self) -> int:
        return self.rows - sum(self.unscored_reasons.values())

    @property
    def columns(self) -> dict[str, dict[str, int]]:
        """The columns at fault, worst first, each with its flagged cells by reason."""
        found: dict[str, Counter[str]] = {}
        for (column, reason), count in self.faults.items():
            if column is not None:
                found.setdefault(column, Counter())[reason] = count
        totals = _commonest_first(Counter({column: each.total() for column, each in found.items()}))
        return {column: _commonest_first(found[column]) for column in totals}

    def concluded(self, model: AnyModel, files_of: FilesOf | None = None) -> Self:
        """With what takes the whole table to find: the causes, and the file that each row came from."""
        # A column that is computed from the target goes wrong with it, and would seem to be the cause.
        about = model.describe()
        copies = [name for name, why in about["left_out"].items() if why == COPY]
        copies += about.get("also_judged_without", [])
        listing = self.listing.with_files(files_of) if files_of else self.listing
        return replace(self, causes=find_causes(self.sample, files_of, copies), listing=listing)

    def digest(self, cutoff: float) -> dict[str, Any]:
        """JSON-safe and free of cell values, for the summary and Prefect's artifacts. Rows count from 1."""
        worst = [
            {
                "row": cell["position"] + 1,
                **({"column": cell["column"]} if len(self.columns) > 1 else {}),
                "score": float(np.nan_to_num(cell["score"] or 0)),
                "reason": cell["reason"],
            }
            for cell in self.listing.worst_cells
        ]
        return {
            "reasons": self.reasons,
            "unscored_reasons": self.unscored_reasons,
            "columns": {column: sum(reasons.values()) for column, reasons in self.columns.items()},
            **self.causes.digest(),
            **({"repairs": _commonest_first(self.repairs)} if self.repairs else {}),
            "worst_rows": worst,
            "histogram": histogram.bars(self.scores, cutoff),
        }


def gather(
    table: pa.Table,
    flags: pa.Table,
    cells: pa.Table,
    first_row: int,
    model: AnyModel,
    *,
    n_rows: int,
    key: Sequence[str] = (),
    group_by: Sequence[str] = (),
) -> Evidence:
    """The evidence of one batch of a table of `n_rows`, from the batch's verdicts.

    `table` holds input columns, the model's among them, in the types of `plain_table`, and with one schema
    in every batch.
    """
    table, verdict = aligned(table, model.columns), flags["is_outlier"]
    scored, flagged = verdict.is_valid().to_numpy(), verdict.fill_null(False).to_numpy()
    score = flags["outlier_score"].to_numpy()
    has_score = ~np.isnan(score)

    def reasons(rows: np.ndarray) -> dict[str, int]:
        return _commonest_first(value_counts(flags["outlier_reason"].take(np.flatnonzero(rows))))

    n_points = min(NORMAL_POINTS, _NORMAL_CELLS // len(model.columns))
    normal = np.flatnonzero(drawn(first_row, table.num_rows, n_points / max(n_rows, 1)) & scored & ~flagged)
    read = table.select(model.columns)
    faults = cells.group_by(["column", "reason"], use_threads=False).aggregate([([], "count_all")])
    return Evidence(
        rows=table.num_rows,
        scores=histogram.tally(score[has_score], flagged[has_score]),
        reasons=reasons(flagged),
        unscored_reasons=reasons(~scored),
        faults=Counter({(each["column"], each["reason"]): each["count_all"] for each in faults.to_pylist()}),
        repairs=value_counts(cells["repair"].drop_null()) if "repair" in cells.column_names else Counter(),
        normal_rows=flat_rows(read, normal),
        normal_positions=normal + first_row,
        sample=Sample.of(table, cells, first_row, n_rows),
        listing=Listing.of(table, cells, first_row, key),
        groups=GroupCounts.of(table if group_by else read, verdict, group_by),
    )


def merge(parts: Iterable[Evidence]) -> Evidence:
    """One or more batches' evidence, in any order, as one. A generator is consumed in bounded memory."""
    parts = iter(parts)
    total = next(parts)
    while more := list(islice(parts, _MERGED_AT_ONCE)):
        total = _merge([total, *more])
    return total


def _merge(parts: list[Evidence]) -> Evidence:
    positions = np.concatenate([part.normal_positions for part in parts])
    order = np.argsort(positions)
    return Evidence(
        rows=sum(part.rows for part in parts),
        scores=histogram.add([part.scores for part in parts]),
        reasons=_commonest_first(sum((Counter(part.reasons) for part in parts), Counter())),
        unscored_reasons=_commonest_first(sum((Counter(part.unscored_reasons) for part in parts), Counter())),
        faults=sum((part.faults for part in parts), Counter()),
        repairs=sum((part.repairs for part in parts), Counter()),
        normal_rows=pa.concat_tables(part.normal_rows for part in parts).take(order),
        normal_positions=positions[order],
        sample=Sample.merged([part.sample for part in parts]),
        listing=Listing.merged([part.listing for part in parts]),
        groups=GroupCounts.merged([part.groups for part in parts]),
    )


def _commonest_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
