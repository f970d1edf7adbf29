"""A Delta table's current files, by its log. The `deltalake` package reads the log, and we read the files."""

from __future__ import annotations

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import pyarrow as pa

from outlier_core.errors import InputError
from outlier_core.sources.footers import Part
from outlier_core.sources.layouts import DELTA_LOG
from outlier_core.sources.listing import Pattern
from outlier_core.sources.location import STORE_THREADS, Location
from outlier_core.sources.partitions import keys_of, partition_of, partition_with

_PHYSICAL_NAME = "delta.columnMapping.physicalName"


class LoggedFile(NamedTuple):
    partition: str
    columns: dict[str, str]  # as the file calls them -> as the table does; it may hold others, since dropped
    keep: pa.BooleanArray | None  # False for its deleted rows, if it has any

    def applied_to(self, part: Part) -> Part:
        fields = [field for field in part.schema if field.name in self.columns]
        part = replace(part, schema=pa.schema(fields))
        part = part.renamed({stored: name for stored, name in self.columns.items() if stored != name})
        if self.keep is None:
            return part
        keep = pa.concat_arrays([self.keep, pa.repeat(True, part.n_rows - len(self.keep))])
        return part.only(keep.to_numpy(zero_copy_only=False))


def current_files(root: Location, pattern: Pattern) -> dict[str, LoggedFile]:
    """Those that the pattern names, by their path from its base."""
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    try:
        with _log_on_disk(root) as folder:
            table = DeltaTable(folder)
            actions = pa.table(table.get_add_actions(flatten=True))
            has_deletions = "deletionVectors" in (table.protocol().reader_features or ())
            if has_deletions and not hasattr(table, "deletion_vectors"):
                raise InputError(f"The Delta table {root} has deletion vectors. Install deltalake>=1.4.2.")
            deletions = pa.table(table.deletion_vectors()) if has_deletions and len(actions) else None
            fields, keys = json.loads(table.schema().to_json())["fields"], table.metadata().partition_columns
    except DeltaError as error:
        raise InputError(
            f"The log of the Delta table {root} is damaged or incomplete, or needs a newer deltalake package "
            f"({type(error).__name__})."
        ) from None
    masks = {} if deletions is None else _masks(deletions)
    columns = _columns(root, fields, keys)
    values = {key: actions[f"partition.{key}"].cast(pa.string()).to_pylist() for key in keys if len(actions)}
    # As in a Hive tree, a key whose folder is the source, or above it, is no column.
    fixed = keys_of(partition_of("/".join([*(pattern.base.below(root) or ()), ""])))
    above = partition_of("/".join([*(root.below(pattern.base) or ()), ""]))
    files = {}
    for row, path in enumerate(actions["path"].to_pylist() if len(actions) else ()):
        if urlsplit(path).scheme or path.startswith("/"):
            raise InputError(
                f"The Delta table {root} is a shallow clone, whose files lie elsewhere. Copy it in full."
            )
        file = root / unquote(path)
        steps = file.below(pattern.base)
        if steps is not None and pattern.matches(steps):
            own = partition_with({key: values[key][row] for key in keys if key not in fixed})
            files["/".join(steps)] = LoggedFile(
                "/".join(filter(None, [above, own])), columns, masks.get(file.last)
            )
    return files


def _masks(deletions: pa.Table) -> dict[str, pa.BooleanArray]:
    """By file name, which is unique: it holds a UUID."""
    pairs = zip(deletions["filepath"].to_pylist(), deletions["selection_vector"], strict=True)
    return {unquote(uri.rpartition("/")[2]): mask.values for uri, mask in pairs}


def _columns(root: Location, fields: list[dict], keys: list[str]) -> dict[str, str]:
    for field in fields:
        if _PHYSICAL_NAME in json.dumps(field["type"]):
            raise InputError(
                f"The Delta table {root} maps the names inside its nested column {field['name']!r}, "
                "which cannot be read. Export its current rows to Parquet."
            )
    return {
        field["metadata"].get(_PHYSICAL_NAME, field["name"]): field["name"]
        for field in fields
        if field["name"] not in keys
    }


@contextmanager
def _log_on_disk(root: Location) -> Iterator[str]:
    """A store's log is copied, from its last checkpoint on: deltalake would need credentials of its own."""
    if root.is_local:
        yield root.path
        return
    files, checkpoint = root.files(), f"{DELTA_LOG}/_last_checkpoint"
    version = json.loads((root / checkpoint).read())["version"] if checkpoint in files else 0
    first = f"{DELTA_LOG}/{version:020}"  # what is not a version starts with _, which sorts later
    names = [
        name
        for name in files
        if (name.startswith(f"{DELTA_LOG}/") and name >= first) or "deletion_vector_" in name
    ]
    with TemporaryDirectory() as folder:
        with ThreadPoolExecutor(STORE_THREADS) as pool:
            list(pool.map(lambda name: (root / name).copy_to(Path(folder, name)), names))
        yield folder
