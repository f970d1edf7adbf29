"""Column names as people type them."""

from collections.abc import Sequence
from difflib import get_close_matches

from outlier_core.errors import InputError


def resolve(name: str, available: Sequence[str]) -> str:
    """The column called `name`, or the only one that differs from it in letter case."""
    if name in available:
        return name
    alike = [other for other in available if other.casefold() == name.casefold()]
    if len(alike) == 1:
        return alike[0]
    if alike:
        raise InputError(f"Column {name!r} could mean any of {listed(alike)}. Give its exact name.")
    folded = {other.casefold(): other for other in available}
    nearest = get_close_matches(name.casefold(), folded, n=1, cutoff=0.5)
    hint = f"Did you mean {folded[nearest[0]]!r}?" if nearest else f"The columns are {listed(available)}."
    raise InputError(f"There is no column {name!r}. {hint}")


def listed(names: Sequence[str], most: int = 12) -> str:
    shown = ", ".join(map(repr, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
