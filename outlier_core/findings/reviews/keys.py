"""Find flagged rows by keys that a person typed, or that came back from a spreadsheet."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.columns.text import Column, as_levels, as_text, matches, tidied
from outlier_core.columns.times import DAY_FIRST, MONTH_FIRST, parse_times
from outlier_core.columns.values import kind_of

Key = tuple[str | None, ...]  # its text in each key column


def written(column: Column) -> list[str | None]:
    """A key column as text, in which 7.0 is 7 and empty is None."""
    text = as_levels(column) if kind_of(column.type) == "number" else as_text(column)
    return [cell or None for cell in text.to_pylist()]


def meanings(given: Sequence[Key], known: Sequence[Key]) -> list[set[Key]]:
    """The keys among `known` that each given one could mean: itself or else any that looks alike."""
    exact = set(known)
    found = [{key} if key in exact else set() for key in given]
    unmatched = [place for place, keys in enumerate(found) if not keys]
    if not (unmatched and exact):
        return found
    alike = defaultdict(set)
    for form, key in _forms(list(exact)):
        alike[form].add(key)
    places = defaultdict(set)
    for place in unmatched:
        places[given[place]].add(place)
    for form, key in _forms(list(places)):
        for place in places[key]:
            found[place] |= alike.get(form, set())
    return found


def _forms(keys: list[Key]) -> Iterator[tuple[Key, Key]]:
    """Each key without what a spreadsheet changes. 03/04/2027 has two such forms."""
    columns = [pa.array(cells, pa.string()) for cells in zip(*keys, strict=True)]
    for order in (DAY_FIRST, MONTH_FIRST):
        forms = zip(*(_loose(column, order) for column in columns), strict=True)
        yield from zip(forms, keys, strict=True)


def _loose(text: pa.Array, order: str) -> list[str | None]:
    """Without case, stray spaces, leading zeros, separators or marks that keep text; dates as instants."""
    bare = as_levels(tidied(text)).combine_chunks()
    bare = pc.replace_substring_regex(bare, r"^0+(\d+)$", r"\1")
    ungrouped = pc.replace_substring_regex(bare, r"\D", "")
    bare = pc.if_else(matches(bare, r"^\d{1,3}([,.' ]\d{3})+$"), ungrouped, bare)
    forms, times = bare.to_pylist(), parse_times(bare, order)
    instants = times.clock - np.nan_to_num(times.offset)
    for place in np.flatnonzero(~np.isnan(instants)):
        forms[place] = f"\0{instants[place]}"
    return forms
