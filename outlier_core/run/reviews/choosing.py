"""Which of an output's flagged rows a person means. Messages give the place in their list, never the key."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from outlier_core.columns.text import as_text
from outlier_core.columns.values import as_numbers
from outlier_core.errors import InputError, MissingDataError
from outlier_core.findings.nights import Incident
from outlier_core.findings.reviews import Review
from outlier_core.findings.reviews.keys import Key, meanings, written
from outlier_core.findings.verdicts import key_name
from outlier_core.run.outputs import read_back
from outlier_core.run.reviews.request import Acceptance, numbers
from outlier_core.settings import split_names
from outlier_core.sources.listing import Pattern
from outlier_core.sources.location import Location
from outlier_core.sources.names import listed, spellings

_MOST_NAMED = 10
_FIRST_LINE = 2  # of a file's rows, as a spreadsheet numbers them below the header


class FlaggedRows:
    """Rows that were accepted earlier may be named again, although a rerun no longer flags them."""

    def __init__(self, out: Location, key: Sequence[str], accepted: list[Review], own: list[Review]) -> None:
        self.out, self.key = out, list(key)
        cells = _cells(out / "cells")
        self.cells = cells.take(np.unique(cells["position"].to_numpy(), return_index=True)[1])
        self.numbers = self.cells["position"].to_numpy() + 1
        self.keys = {name: written(self.cells[key_name(name)]) for name in key}
        self._accepted_numbers = [number for review in own for number in review.rows]
        self._accepted_keys = [key for review in accepted for key in _zipped(review.keys.values())]

    def chosen(self, asked: Acceptance) -> np.ndarray:
        """A mask of the rows."""
        listed_rows = numbers(asked.rows)
        if listed_rows is None:
            return np.ones(len(self.numbers), bool)
        chosen = self._by_number(np.array(listed_rows, float), "rows", np.arange(len(listed_rows)) + 1)
        if asked.keys:
            typed = self._typed(asked.keys)
            chosen |= self._by_key(typed, "keys", np.arange(len(typed)) + 1)
        if asked.from_file:
            chosen |= self._by_file(asked.from_file)
        return chosen

    def under(self, incident: Incident) -> np.ndarray:
        """A mask of the rows whose flags make up an incident of the kind `flagged`."""
        where = incident.where
        chosen = pc.not_equal(as_text(self.cells["reason"]), "incident").to_numpy()  # not another one's
        if where.by == "file":
            return chosen & np.isin(as_text(self.cells["file"]).to_numpy(), where.levels)
        levels = read_back.table(Pattern(self.out / "flags", ()), [where.column])
        if not levels.num_columns:
            if chosen.sum() > incident.rows:
                raise InputError(
                    f"flags/ does not keep {where.column!r}, so that incident's rows cannot be told from the "
                    "other flagged ones. Accept them by their keys or numbers, or add that column to keep."
                )
            return chosen
        return chosen & where.covers(levels.take(self.numbers - 1), self.numbers - 1)

    def _typed(self, keys: Sequence[str]) -> list[Key]:
        if not self.key:
            raise InputError(
                "That run had no key (--key). Give its rows by their numbers, with rows (--rows)."
            )
        # One item of the form's list may be a,b or a pasted column, unless a key itself has that comma.
        commas = {cell for column in self.keys.values() for cell in column if cell and "," in cell}
        lists = [[text] if commas & {text, *text.split("|")} else split_names(text) for text in keys]
        parts = [text.split("|", len(self.key) - 1) for each in lists for text in each]
        if any(len(each) < len(self.key) for each in parts):
            raise InputError(f"Each key needs {listed(self.key)}, joined with |.")
        return [tuple(part.strip() or None for part in each) for each in parts]

    def _by_file(self, path: str) -> np.ndarray:
        pattern = Pattern.parse(path)
        table = read_back.table(pattern)
        is_filled = np.any([column.is_valid().to_numpy() for column in table.columns], axis=0)
        table, lines = table.take(np.flatnonzero(is_filled)), np.flatnonzero(is_filled) + _FIRST_LINE
        for names in ([key_name(name) for name in self.key], self.key):
            present = spellings(names, table.column_names)
            if names and len(present) == len(names):
                return self._by_key(_zipped(written(table[present[n]]) for n in names), str(pattern), lines)
        for name, first in (("row", 1), ("position", 0)):
            if present := spellings([name], table.column_names):
                return self._by_number(as_numbers(table[present[name]]) + 1 - first, str(pattern), lines)
        wanted = f"the key {listed(self.key)}, or " if self.key else ""
        raise InputError(f"The first line of {pattern} must name {wanted}a column 'row'.")

    def _by_number(self, given: np.ndarray, origin: str, places: np.ndarray) -> np.ndarray:
        is_known = np.isin(given, self.numbers) | np.isin(given, self._accepted_numbers)
        _refuse(origin, places[~is_known], "no flagged row")
        return np.isin(self.numbers, given)

    def _by_key(self, given: list[Key], origin: str, places: np.ndarray) -> np.ndarray:
        flagged = _zipped(self.keys.values())
        found = meanings(given, flagged + [key for key in self._accepted_keys if len(key) == len(self.key)])
        counts = np.array([len(keys) for keys in found], int)
        advice = " A spreadsheet rounds long numbers, unless their column is text."
        _refuse(origin, places[counts == 0], "no flagged row", advice * (origin != "keys"))
        _refuse(origin, places[counts > 1], "several keys", " Write each as it is in cells/.")
        meant = set().union(*found)
        return np.array([key in meant for key in flagged], bool)


def _cells(folder: Location) -> pa.Table:
    try:
        return read_back.table(Pattern(folder, ()))
    except MissingDataError:  # with no flags it holds one file, of no rows
        for name in folder.files():
            return pq.read_table(pa.BufferReader((folder / name).read()))
        raise


def _zipped(columns: Iterable[list[str | None]]) -> list[Key]:
    return list(zip(*columns, strict=True))


def _refuse(origin: str, places: np.ndarray, what: str, advice: str = "") -> None:
    if len(places):
        unit = "item" if origin in ("keys", "rows") else "line"
        named = ", ".join(map(str, places[:_MOST_NAMED]))
        more = f" and {len(places) - _MOST_NAMED:,} more" if len(places) > _MOST_NAMED else ""
        subject = f"{unit} {named} matches" if len(places) == 1 else f"{unit}s {named}{more} match"
        raise InputError(f"In {origin}, {subject} {what}, so nothing was accepted.{advice}")
