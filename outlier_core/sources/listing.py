"""Which files a source names, and in what order."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from outlier_core.errors import InputError, MissingDataError
from outlier_core.sources.layouts import delta_tables, refuse_links_into_tables
from outlier_core.sources.location import Location
from outlier_core.sources.walking import Entry, Stamp, entry_of, is_side_file, walk

# What editors, uploaders and careful people call a copy, or a file that is not yet complete.
_WORD = r"(?:bak|backup|old|orig|tmp|temp|swp|(?:file)?part|partial|inprogress|(?:cr)?download|_copying_)"
_LEFTOVER = re.compile(rf"(?i)(\.{_WORD}|~)$|\.parquet[._-]{_WORD}|^~\$")
_COPY = re.compile(rf"(?i)\.{_WORD}(?=\.\w+$)")  # a.old.parquet is one only beside a.parquet
_NO_DATA = {".md", ".txt", ".json", ".log", ".html", ".yaml", ".yml", ".crc"}


class Listing(NamedTuple):
    files: dict[str, Stamp]  # by relative path ("" if the source is one file), in row order
    leftovers: list[str]  # backups and unfinished files
    delta_tables: list[Location]  # that hold any of the files, or all of the source


@dataclass(frozen=True)
class Pattern:
    """A source: a file or a folder, and a glob's remaining steps below it."""

    base: Location
    steps: tuple[str, ...]

    @classmethod
    def parse(cls, source: str) -> Pattern:
        """What exists is taken literally, so `sales [2024]` is a name and not a character class."""
        given = base = Location.parse(source)
        steps: list[str] = []
        try:
            while not base.exists() and base.parent.path not in (base.path, "."):
                steps.insert(0, base.last)
                base = base.parent
        except PermissionError as error:
            raise InputError(f"Cannot read {given}: permission is denied.") from error
        if not base.exists() or (steps and not (base.is_folder() and re.search(r"[*?[]", "".join(steps)))):
            raise MissingDataError(f"There is no file or folder {given}.")
        return cls(base, tuple(steps))

    def __str__(self) -> str:
        return str(self.base / "/".join(self.steps))

    def reaches(self, folder: Location) -> bool:
        """Whether files put in `folder` could be read as part of this source."""
        path = folder.below(self.base)
        if path is None:
            return False
        for name, step in zip(path, self.steps, strict=False):
            if step == "**":
                return True
            if not fnmatchcase(name, step):
                return False
        return True

    def matches(self, path: Sequence[str]) -> bool:
        """Whether a file at these steps below the base would be part of this source."""
        return _matches(tuple(path), self.steps)

    def listing(self) -> Listing:
        seen: list[str] = []
        try:
            found = (
                dict(self._match("", self.steps, seen))
                if self.base.is_folder()
                else {"": entry_of(self.base)}
            )
        except PermissionError as error:
            raise InputError(f"Cannot list {self}: {error}") from error
        tables = delta_tables(self.base, seen, found)
        links = {name: entry.real for name, entry in found.items() if entry.real != (self.base / name).path}
        refuse_links_into_tables(self.base, links, tables)
        leftovers = {name for name in found if self._is_leftover(name, found)}
        names = sorted(found.keys() - leftovers, key=natural_order)
        for name in names:
            if found[name].stamp is None and PurePosixPath(name).suffix.lower() not in _NO_DATA:
                raise InputError(
                    f"{self.base / name} is a link to nothing. Restore what it led to, or delete it."
                )
        # A file that links lead to is read once: under its own name if that is in the source.
        by_place = {found[name].real: name for name in reversed(names)}
        by_place |= {found[name].real: name for name in names if name not in links}
        once = (name for name in names if by_place[found[name].real] == name)
        return Listing(
            {name: stamp for name in once if (stamp := found[name].stamp)}, sorted(leftovers), tables
        )

    def _match(self, prefix: str, steps: tuple[str, ...], seen: list[str]) -> Iterator[tuple[str, Entry]]:
        is_deep = not steps or steps[0] == "**"
        entries = walk(self.base / prefix.rstrip("/"), recursive=is_deep)
        seen.extend(prefix + name for name in entries)
        for name, entry in entries.items():
            if is_deep:
                if not entry.is_folder and _matches(tuple(name.split("/")), steps):
                    yield prefix + name, entry
            elif not _fits(name, steps[0]):
                continue
            elif entry.is_folder:
                yield from self._match(f"{prefix}{name}/", steps[1:], seen)
            elif len(steps) == 1 or entry.stamp is None:
                yield prefix + name, entry

    def _is_leftover(self, name: str, found: dict[str, Entry]) -> bool:
        if self.steps and _LEFTOVER.search(self.steps[-1]):  # asked for by name
            return False
        if (plain := _COPY.sub("", name)) != name and plain in found:
            return True
        original = name.rpartition(".")[0]
        if original in found and "." in original.rpartition("/")[2]:  # a.parquet.2027
            return True
        return any(_LEFTOVER.search(step) for step in name.split("/") if "=" not in step)

    def overlaps(self, folder: Location, names: list[str]) -> bool:
        """Whether any of the named files lies in `folder`, or is a link into it."""
        places = [self.base / name for name in names]
        if self.base.is_local:
            # Resolving is slow, and a file that is no link lies where its folder does.
            paths = {at.path if Path(at.path).is_symlink() else at.path.rpartition("/")[0] for at in places}
            places = [replace(self.base, path=os.path.realpath(path or "/")) for path in paths]
        return any(place.below(folder) is not None for place in places)


def _fits(name: str, step: str) -> bool:
    return name == step or (fnmatchcase(name, step) and not is_side_file(name))


def _matches(path: tuple[str, ...], steps: tuple[str, ...]) -> bool:
    if not steps or steps == ("**",):
        return not any(map(is_side_file, path))
    if not path:
        return False
    if steps[0] == "**":
        return _matches(path, steps[1:]) or (not is_side_file(path[0]) and _matches(path[1:], steps))
    return _fits(path[0], steps[0]) and _matches(path[1:], steps[1:])


def natural_order(name: str) -> list[tuple[list[str | int], str]]:
    """part-2 comes before part-10."""
    return [
        ([int(run) if odd % 2 else run for odd, run in enumerate(re.split(r"([0-9]+)", step))], step)
        for step in name.split("/")
    ]
