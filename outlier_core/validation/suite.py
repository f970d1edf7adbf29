"""The default suite, as a plain list. Standard library only, so that `check_table` can evaluate it too."""

from collections.abc import Iterable
from typing import NamedTuple

from outlier_core.validation.checks import Checks, Counts


class Check(NamedTuple):
    """A figure and its bounds, which count as inside."""

    name: str  # no two checks of a run have the same
    observed: float
    low: float | None
    high: float | None
    message: str  # a sentence with no cell values, true whether or not the check passes

    @property
    def passed(self) -> bool:
        too_low = self.low is not None and self.observed < self.low
        too_high = self.high is not None and self.observed > self.high
        return not (too_low or too_high)


def default_checks(limits: Checks, counts: Counts, found: Iterable[Check] = ()) -> list[Check]:
    """The checks of a run's totals, then those `found` on the way."""
    rows = f"The table has {counts.rows:,} rows; at least one is required."
    scored = (
        f"{counts.scored:,} of {counts.rows:,} rows ({counts.scored_share:.2%}) could be scored; "
        f"at least {100 * limits.min_scored_share:g}% is required."
    )
    outliers = (
        f"{counts.outliers:,} of {counts.scored:,} scored rows ({counts.outlier_rate:.2%}) are outliers; "
        f"the limit is {100 * limits.max_outlier_rate:g}%."
    )
    return [
        Check("rows", counts.rows, 1, None, rows),
        Check("scored_share", counts.scored_share, limits.min_scored_share, None, scored),
        Check("outlier_rate", counts.outlier_rate, None, limits.max_outlier_rate, outliers),
        *found,
    ]
