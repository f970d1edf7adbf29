"""Column names as people type them."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING

from outlier_core.errors import InputError
from outlier_core.settings import split_names

if TYPE_CHECKING:  # the command line imports this module, and must start at once
    import pyarrow as pa

# Spaces and marks of no width, and the quotes that a spreadsheet curls as one types.
_UNSEEN = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"", "\u00ad\u200b\u200e\u200f\u2060\ufeff")


def folded(text: str) -> str:
    """Without the differences that people do not see or mean: letter case, stray spaces, forms of accents."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_UNSEEN).casefold().split())


def spellings(names: Sequence[str], available: Sequence[str]) -> dict[str, str]:
    """Each of `names` that is available -> its spelling there. A name that two columns could mean is not."""
    exact = set(available)
    if exact.issuperset(names):
        return {name: name for name in names}
    alike: dict[str, list[str]] = {}
    for other in exact.difference(names):
        alike.setdefault(folded(other), []).append(other)
    found = {name: [name] if name in exact else alike.get(folded(name), []) for name in names}
    return {name: others[0] for name, others in found.items() if len(others) == 1}


def aligned(table: pa.Table, names: Sequence[str]) -> pa.Table:
    """The table, with the columns that are spelled otherwise than in `names` renamed to match."""
    renamed = {old: new for new, old in spellings(names, table.column_names).items() if old != new}
    return (
        table.rename_columns([renamed.get(name, name) for name in table.column_names]) if renamed else table
    )


def resolve(name: str, available: Sequence[str]) -> str:
    """The column called `name`, or the only one that differs from it in letter case or stray spaces."""
    if name in available:
        return name
    alike = [other for other in available if folded(other) == folded(name)]
    if len(alike) == 1:
        return alike[0]
    if alike:
        raise InputError(f"Column {name!r} could mean any of {listed(alike)}. Give its exact name.")
    others = {folded(other): other for other in available}
    nearest = get_close_matches(folded(name), others, n=1, cutoff=0.5)
    hint = f"Did you mean {others[nearest[0]]!r}?" if nearest else f"The columns are {listed(available)}."
    raise InputError(f"There is no column {name!r}. {hint}")


def resolve_all(typed: Sequence[str], available: Sequence[str]) -> tuple[str, ...]:
    """Each column once. An item such as "a,b" is two names, unless a column is called so."""
    known = set(map(folded, available)) if typed else set()
    names = (name for item in typed for name in ([item] if folded(item) in known else split_names(item)))
    return tuple(dict.fromkeys(resolve(name, available) for name in names))


def listed(names: Sequence[str], most: int = 12) -> str:
    shown = ", ".join(map(repr, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
