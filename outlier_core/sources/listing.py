"""Which files a source names, in what order, and what their folders say about their rows."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from pyarrow import fs

from outlier_core.errors import InputError, MissingDataError
from outlier_core.sources.location import Location

RUN_MARKER = ".prefect-outliers.json"  # at the top of every folder that a run published
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Stamp(NamedTuple):
    """Changes whenever the file does."""

    size: int
    modified: int
    changed: int  # on a disk: the inode's time, which no tool can set back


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

    def files(self) -> dict[str, Stamp]:
        """Relative path ("" if the source is one file) -> stamp, in row order: part-2 before part-10."""
        info = self.base.info()
        try:
            found = {"": info} if info.is_file else dict(self._match("", self.steps))
        except PermissionError as error:
            raise InputError(f"Cannot list {self}: {error}") from error
        return {name: self._stamp(found[name]) for name in sorted(found, key=_natural_order)}

    def _match(self, prefix: str, steps: tuple[str, ...]) -> Iterator[tuple[str, fs.FileInfo]]:
        folder = self.base / prefix.rstrip("/")
        if not steps or steps == ("**",):
            files = folder.files()
            _refuse_other_layouts(folder, list(files))
            for name, info in files.items():
                if not any(map(_is_side_file, name.split("/"))):
                    yield prefix + name, info
            return
        step, rest = steps[0], steps[1:]
        if step == "**":
            yield from self._match(prefix, rest)
            rest = steps
        for name, info in folder.entries().items():
            if name != step and (_is_side_file(name) or not fnmatchcase(name, step)):
                continue
            if info.type == fs.FileType.Directory:
                yield from self._match(f"{prefix}{name}/", rest)
            elif info.is_file and not rest:
                yield prefix + name, info

    def _stamp(self, info: fs.FileInfo) -> Stamp:
        changed = os.stat(info.path).st_ctime_ns if self.base.is_local else 0  # noqa: PTH116
        return Stamp(info.size, info.mtime_ns, changed)

    def overlaps(self, folder: Location, names: list[str]) -> bool:
        """Whether any of the named files lies in `folder`, or is a link into it."""
        places = [self.base / name for name in names]
        if self.base.is_local:
            # Resolving is slow, and a file that is no link lies where its folder does.
            paths = {at.path if Path(at.path).is_symlink() else at.path.rpartition("/")[0] for at in places}
            places = [replace(self.base, path=os.path.realpath(path or "/")) for path in paths]
        return any(place.below(folder) is not None for place in places)


def partition_of(name: str) -> str:
    """The key=value folders of a relative path, spelled as they are there."""
    return "/".join(step for step in name.split("/")[:-1] if "=" in step[1:])


def keys_of(partition: str) -> dict[str, str | None]:
    """Keys stay text: as numbers, 007 and 7 would be one."""
    pairs = (step.split("=", 1) for step in partition.split("/") if step)
    return {unquote(key): None if value == HIVE_NULL else unquote(value) for key, value in pairs}


def _is_side_file(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith("_$folder$")


def _natural_order(name: str) -> list[tuple[list[str | int], str]]:
    return [
        ([int(run) if odd % 2 else run for odd, run in enumerate(re.split(r"([0-9]+)", step))], step)
        for step in name.split("/")
    ]


def _refuse_other_layouts(folder: Location, names: list[str]) -> None:
    """Read file by file, these would give some rows twice."""
    for name in names:
        if name == RUN_MARKER or (name.endswith("/" + RUN_MARKER) and not _is_side_file(name)):
            run = (folder / name).parent
            raise InputError(
                f"{run} is the output of an earlier run. To read its rows, give {run / 'flags'}."
            )
        if name.startswith(("_delta_log/", ".hoodie/")) or re.fullmatch(r"metadata/.*\.metadata\.json", name):
            raise InputError(
                f"{folder} is a Delta, Hudi or Iceberg table, whose folder also holds rows that were "
                "replaced or deleted. Export its current rows to plain Parquet."
            )
