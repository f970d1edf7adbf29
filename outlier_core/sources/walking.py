"""What lies in a folder. On a disk Arrow's listing will not do: it hides links, and fails on Latin-1."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from outlier_core.sources.location import Location


class Stamp(NamedTuple):
    """Changes whenever the file does."""

    size: int
    modified: int
    changed: int  # on a disk: the inode's time, which no tool can set back


class Entry(NamedTuple):
    is_folder: bool
    stamp: Stamp | None  # None for a link that leads nowhere
    real: str  # its path, with links resolved


def is_side_file(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith("_$folder$")


def entry_of(file: Location) -> Entry:
    if file.is_local:
        return _local_entry(os.path.realpath(file.path))
    info = file.info()
    return Entry(not info.is_file, Stamp(info.size, info.mtime_ns, 0) if info.is_file else None, file.path)


def walk(folder: Location, recursive: bool) -> dict[str, Entry]:
    """By relative path. What lies in a side folder, such as _temporary/, may be left out."""
    if folder.is_local:
        return dict(_walk_disk(os.path.realpath(folder.path), recursive, ()))
    return {
        name: Entry(not info.is_file, Stamp(info.size, info.mtime_ns, 0), info.path)
        for name, info in folder.entries(recursive).items()
    }


def _walk_disk(real: str, recursive: bool, above: tuple[str, ...]) -> Iterator[tuple[str, Entry]]:
    with os.scandir(real) as listing:
        children = list(listing)
    for child in children:
        entry = _local_entry(os.path.realpath(child.path) if child.is_symlink() else child.path)
        if entry.stamp is None and not child.is_symlink():  # deleted since it was listed
            continue
        yield child.name, entry
        if not (recursive and entry.is_folder) or is_side_file(child.name):
            continue
        if not any(Path(folder).is_relative_to(entry.real) for folder in (*above, real)):  # no loop
            for name, inner in _walk_disk(entry.real, True, (*above, real)):
                yield f"{child.name}/{name}", inner


def _local_entry(real: str) -> Entry:
    try:
        status = Path(real).stat()
    except PermissionError:
        raise
    except OSError:
        return Entry(False, None, real)
    stamp = Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return Entry(stat.S_ISDIR(status.st_mode), stamp, real)
