"""Folders that hold more than a table's current rows. Read file by file, they would give some rows twice."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from outlier_core.errors import InputError
from outlier_core.sources.location import Location
from outlier_core.sources.walking import is_side_file

RUN_MARKER = ".prefect-outliers.json"  # at the top of every folder that a run published
DELTA_LOG = "_delta_log"

_ICEBERG = "metadata"
_REFUSED = {
    ".hoodie": "a Hudi table",
    "_spark_metadata": "a Spark stream's output",
    _ICEBERG: "an Iceberg table",
}
_MARKERS = (DELTA_LOG, *_REFUSED)


def delta_tables(base: Location, seen: Collection[str], files: Collection[str]) -> list[Location]:
    """The Delta tables that `base` lies in, or that hold any of `files`. Other such folders are refused.

    `seen` names all that was listed on the way to the files; both are relative to `base`.
    """
    folders = {name[:end] for name in files for end in _ends_of_folders(name)}
    marks = set(_marks_above(base))
    for name in seen:
        for end in _ends_of_folders(name):
            step = name[end:].lstrip("/").partition("/")[0]
            if step in (*_MARKERS, RUN_MARKER) and (name[:end] in folders or not end):
                marks.add(((base / name[:end]).path, step))
    tables = []
    for path, marker in sorted(marks):
        folder = base.at(path)
        if marker == DELTA_LOG:
            tables.append(folder)
        elif marker == RUN_MARKER:
            _refuse_a_run(folder, base, files)
        elif marker != _ICEBERG or _is_iceberg(folder):
            raise InputError(
                f"{folder} is {_REFUSED[marker]}, whose folder also holds rows that were replaced, "
                "deleted or never committed. Export its current rows to Parquet or Delta."
            )
    return tables


def refuse_links_into_tables(base: Location, links: Mapping[str, str], tables: list[Location]) -> None:
    """`links` are files and their real paths. Reached past its log, a table would give its old rows too."""
    by_folder = {real.rpartition("/")[0]: name for name, real in links.items()}
    for name in by_folder.values():
        if all((base / name).below(table) is None for table in tables):
            for table in delta_tables(base.at(links[name]), [], []):
                raise InputError(
                    f"{base / name} is reached by a link into the Delta table {table}. Give that."
                )


def _ends_of_folders(name: str) -> list[int]:
    return [0, *(place for place, character in enumerate(name) if character == "/")]


def _marks_above(base: Location) -> Iterator[tuple[str, str]]:
    folder = base
    while folder.parent.path not in (folder.path, "."):
        if is_side_file(folder.last) and folder.last not in _MARKERS:  # no table above counts it as its own
            return
        folder = folder.parent
        for marker in _MARKERS:
            with suppress(OSError):  # a role may be limited to the source's own prefix
                if (folder / marker).is_folder():
                    yield folder.path, marker


def _is_iceberg(folder: Location) -> bool:
    with suppress(OSError, UnicodeDecodeError):
        return any(".metadata.json" in name for name in (folder / _ICEBERG).entries())
    return False


def _refuse_a_run(run: Location, base: Location, files: Collection[str]) -> None:
    """A glob may pick one of a run's folders, such as */clean, but not several: they repeat each other."""
    paths = ((base / name).below(run) for name in files)
    outputs = {path[0] for path in paths if path and not is_side_file(path[0])}
    if len(outputs) > 1:
        raise InputError(f"{run} is the output of an earlier run. To read its rows, give {run / 'flags'}.")
