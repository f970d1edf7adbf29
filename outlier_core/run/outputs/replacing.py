"""A night's output is a record, which a run on another table must not replace by accident."""

import json
import re
from typing import Any

from outlier_core.errors import InputError
from outlier_core.run.outputs.folder import SUMMARY
from outlier_core.sources.location import Location
from outlier_core.sources.names import listed

_DATED = re.compile(r"\{date|\d{4}-\d\d-\d\d")


def names_a_night(out: str) -> bool:
    """By {date}, or by a date that is written out."""
    return bool(_DATED.search(out))


def refuse_another_runs(
    out: Location, source: str, targets: tuple[str, ...] | None, fingerprint: str | None
) -> None:
    """Refuse an `out` that holds the result for another source, targets or rows. None stands for any."""
    try:
        earlier = json.loads((out / SUMMARY).read())
        their_source, their_targets = earlier["source"], named_targets(earlier)
        their_fingerprint = earlier["input"]["fingerprint"]
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return
    if their_source != source:
        difference = f"the source {their_source}"
    elif targets is not None and their_targets is not None and set(their_targets) != set(targets):
        difference = f"the target {listed(their_targets)}" if their_targets else "every column"
    elif fingerprint not in (None, their_fingerprint):
        difference = f"an earlier night's rows, which {source} no longer has"
    else:
        return
    raise InputError(
        f"{out} is dated, and holds the result for {difference}. "
        "Give this run another out, or replace that result with the option replace (--replace)."
    )


def named_targets(summary: dict[str, Any]) -> list[str] | None:
    """The columns that a run was asked to check: none for every column, and None if a saved model chose."""
    named = summary["settings"].get("target", summary["model"].get("target"))
    return [named] if isinstance(named, str) else named
