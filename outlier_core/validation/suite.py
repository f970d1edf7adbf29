"""The default suite, as a plain list. Standard library only, so that `check_table` can evaluate it too."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

from outlier_core.validation.checks import Checks, Counts

# In a night of 20 rows, one wrong row is already 5%. It is quarantined, and says nothing of the others.
FEW_OUTLIERS = 2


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


class Finding(Protocol):
    """What a check needs of an incident."""

    @property
    def kind(self) -> str: ...

    @property
    def safe_message(self) -> str: ...


def incident_checks(incidents: Iterable[Finding]) -> list[Check]:
    """A failed check for each: it is there once, and may not be there at all."""
    return [
        Check(
            f"incident_{number}_{one.kind}", 1, None, 0, f"Incident {number}: {one.safe_message.rstrip('.')}."
        )
        for number, one in enumerate(incidents, 1)
    ]


def default_checks(limits: Checks, counts: Counts, found: Iterable[Check] = ()) -> list[Check]:
    """The checks of a run's totals, and those `found` on the way, which come before the rate they explain."""
    rows = f"The table has {counts.rows:,} rows; at least one is required."
    scored = (
        f"{counts.scored:,} of {counts.rows:,} rows ({counts.scored_share:.2%}) could be scored; "
        f"at least {100 * limits.min_scored_share:g}% is required."
    )
    return [
        Check("rows", counts.rows, 1, None, rows),
        Check("scored_share", counts.scored_share, limits.min_scored_share, None, scored),
        *found,
        _outlier_rate(limits.max_outlier_rate, counts),
    ]


def _outlier_rate(limit: float, counts: Counts) -> Check:
    """A few outliers pass in a table of any size, unless the user has asked for less than the default."""
    allowed = f"{100 * limit:g}%"
    few = FEW_OUTLIERS / max(counts.scored, 1)
    if few > limit >= Checks.max_outlier_rate:
        limit, allowed = few, f"{allowed}, or {FEW_OUTLIERS} rows"
    found = f"{counts.outliers:,} of {counts.scored:,} scored rows ({counts.outlier_rate:.2%}) are outliers"
    return Check("outlier_rate", counts.outlier_rate, None, limit, f"{found}; the limit is {allowed}.")
