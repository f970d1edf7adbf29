"""The list of the files that a run wrote. Only files on such a list are ever deleted."""

import json
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from outlier_core.errors import InputError
from outlier_core.sources.layouts import RUN_MARKER
from outlier_core.sources.location import Location

FORMAT = 1  # of the folder's layout and of summary.json
WORK = ".prefect-outliers-work"
REVIEWS, REVIEW_LIST = "_reviews", "review.json"  # `accept` writes these, and a rerun keeps them

# Left by file browsers and version control. They neither stop a run nor are lost to one.
_BYSTANDERS = {".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep", ".gitignore"}


def write(folder: Location) -> None:
    (folder / RUN_MARKER).write(json.dumps({"format": FORMAT, "files": sorted(folder.files())}).encode())


def read(folder: Location) -> set[str]:
    marker = folder / RUN_MARKER
    if not marker.exists():
        return set()
    try:
        document = json.loads(marker.read())
        version, files = int(document["format"]), set(document["files"])
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{marker} is damaged. Delete {folder}, or write to another folder.") from None
    if version > FORMAT:
        raise InputError(f"{folder} was written by a newer prefect-outliers. Upgrade, or use another folder.")
    return files


def inventory(folder: Location) -> tuple[list[str], list[str]]:
    """An earlier run's files in `folder`, and the bystanders. Any other file is refused."""
    ours, earlier, bystanders = read(folder), [], []
    for name in _walk(folder):
        if name in ours:
            earlier.append(name)
        elif PurePosixPath(name).name in _BYSTANDERS or name.split("/")[0] in (REVIEWS, REVIEW_LIST):
            bystanders.append(name)
        elif name.split("/")[0] not in (RUN_MARKER, WORK, f"{WORK}.lock"):
            raise InputError(
                f"{folder} holds {name!r}, which no run wrote. Move it, or write to a new folder."
            )
    return earlier, bystanders


def _walk(folder: Location) -> Iterator[str]:
    """On a disk, lazily and without following links: this may be somebody's home folder."""
    if not folder.is_local:
        yield from folder.files()
        return
    for parent, folders, files in os.walk(folder.path):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        yield from (Path(parent, name).relative_to(folder.path).as_posix() for name in files + links)
