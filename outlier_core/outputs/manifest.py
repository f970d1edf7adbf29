"""The list of the files that a run wrote. Only files on such a list are ever deleted."""

import json
from pathlib import PurePosixPath

from outlier_core.data.listing import RUN_MARKER
from outlier_core.data.location import Location
from outlier_core.errors import InputError
from outlier_core.names import listed

FORMAT = 1  # of the folder's layout and of summary.json
WORK = ".prefect-outliers-work"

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


def survey(folder: Location) -> tuple[list[str], list[str]]:
    """An earlier run's files in `folder`, and the bystanders. Any other file is refused."""
    ours = read(folder)
    present: list[str] = []
    for name, info in folder.entries().items():
        if info.is_file:
            present.append(name)
        elif name not in (WORK, "lost+found"):
            present += [f"{name}/{inner}" for inner in (folder / name).files()]
    others = sorted(set(present) - ours - {RUN_MARKER, f"{WORK}.lock"})
    if foreign := [name for name in others if PurePosixPath(name).name not in _BYSTANDERS]:
        raise InputError(
            f"{folder} holds files that no run wrote: {listed(foreign, 3)}. "
            "Move them, or write to a new folder."
        )
    return [name for name in present if name in ours], others
