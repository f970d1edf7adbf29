"""A cause, in words and as JSON."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from outlier_core.findings.causes.conditions import Condition, Rows
from outlier_core.findings.causes.effects import Effect

ROWS_LISTED = 1000  # of one cause, in causes.json


@dataclass(frozen=True)
class Cause:
    column: str | None  # at fault; None if the segment's flags are in several
    conditions: tuple[Condition, ...]
    effect: Effect
    flags: int  # cells that it explains
    rows: int  # flagged rows of the segment
    segment: int  # all rows of the segment
    exact: bool  # or else the three counts are estimated from a sample
    positions: tuple[int, ...]  # of its flagged rows in the sample, from 0

    def covers(self, rows: Rows) -> np.ndarray:
        """Which rows are in the segment, flagged or not."""
        return np.all([condition.covers(rows) for condition in self.conditions], axis=0)

    @property
    def where(self) -> str:
        return " and ".join(map(str, self.conditions))

    @property
    def counts(self) -> str:
        return f"{'' if self.exact else 'about '}{self.rows:,} of {self.segment:,} rows"

    @property
    def what(self) -> str:
        return "several columns do not fit" if self.column is None else f"{self.column} {self.effect}"

    @property
    def message(self) -> str:
        return f"{self.what} in {self.counts} where {self.where}"

    def digest(self) -> dict[str, Any]:
        """With no cell values: no level, no end of a range and no amount but a factor."""
        return {
            "column": self.column,
            "conditions": [{"kind": each.kind, "column": each.column} for each in self.conditions],
            "effect": self.effect.kind,
            "factor": self.effect.amount if self.effect.kind == "factor" else None,
            "flags": self.flags,
            "rows": self.rows,
            "segment_rows": self.segment,
            "share": self.rows / self.segment,
            "exact": self.exact,
        }

    def to_json(self) -> dict[str, Any]:
        amounts = {
            kind: self.effect.amount if self.effect.kind == kind else None for kind in ("offset", "value")
        }
        return {
            "message": self.message,
            **self.digest(),
            **amounts,
            "conditions": [condition.to_json() for condition in self.conditions],
            "positions": self.positions[:ROWS_LISTED],
        }


@dataclass(frozen=True)
class Causes:
    causes: tuple[Cause, ...] = ()  # the one that explains most flags first
    left_over: int = 0  # flagged cells that neither a cause nor an incident explains

    def document(self) -> dict[str, Any]:
        return {"causes": [cause.to_json() for cause in self.causes], "left_over": self.left_over}

    def digest(self) -> dict[str, Any]:
        return {"causes": [cause.digest() for cause in self.causes], "left_over": self.left_over}
