"""A small table with planted errors, and ways to run the job on it and to read what came out."""

import hashlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from outlier_core import job
from outlier_core.settings import FLAG_COLUMNS, Settings
from outlier_core.sources.listing import Pattern
from outlier_core.sources.location import Location
from outlier_core.sources.source import open_source
from outlier_core.validation import Checks

N_ROWS = 300
PLANTED = [7, 120, 121, 263]


def make_table(n_rows=N_ROWS, seed=0):
    rng = np.random.default_rng(seed)
    size, count = rng.normal(10, 2, n_rows), rng.integers(0, 20, n_rows)
    kind = rng.integers(0, 3, n_rows)
    y = 40 + 3 * size - count + 5 * kind + rng.uniform(-1, 1, n_rows)
    y[[row for row in PLANTED if row < n_rows]] += 25
    return pa.table({"size": size, "count": count, "kind": np.array(["a", "b", "c"])[kind], "y": y.round(2)})


def with_column(table, name, values):
    values = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
    if name in table.column_names:
        return table.set_column(table.schema.get_field_index(name), name, values)
    return table.append_column(name, values)


def write(table, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, **options)
    return path


def thirds(table):
    return [table.slice(start, N_ROWS // 3) for start in range(0, N_ROWS, N_ROWS // 3)]


def write_parts(parts, folder):
    for number, part in enumerate(parts):
        write(part, folder / f"part-{number}.parquet")
    return folder


def request(
    source, out, *, target="y", keep=(), split=False, dask="", checks=None, replace=False, **settings
):
    settings = Settings(target, **{"learner": "linear", **settings})
    return job.Request(
        str(source), str(out), settings, "", keep, split, dask, checks or Checks(), replace=replace
    )


def detect(source, out, *, hook=None, **options):
    hooks = {"hook": hook} if hook else {}
    return job.run(request(source, out, **options), **hooks).summary


def score(source, model, out, **options):
    return job.run(job.Request(str(source), str(out), model=str(model), **options)).summary


def before(step, action):
    """A hook that does `action` just before the named step."""

    def hook(name, work):
        if name == step:
            action()
        return work()

    return hook


def read(folder):
    """The files' own columns, in input order; no library's guess at the folders' keys."""
    files = sorted(Path(folder).rglob("*.parquet"), key=lambda file: file.name)
    return pa.concat_tables(pq.ParquetFile(file).read() for file in files)


def rows_of(path):
    source = open_source(Pattern.parse(str(path)))
    return pa.concat_tables(
        batch.table for piece in source.pieces for batch in piece.batches(source.schema.names)
    )


def inputs_of(flags):
    return flags.drop_columns(list(FLAG_COLUMNS))


def flagged(flags):
    return np.flatnonzero(flags["is_outlier"].fill_null(False).to_numpy()).tolist()


def assert_same_flags(flags, expected, tolerance=1e-9):
    for name in ("is_outlier", "outlier_reason"):
        assert flags[name].to_pylist() == expected[name].to_pylist()
    for name in FLAG_COLUMNS[1:-1]:
        np.testing.assert_allclose(flags[name].to_numpy(), expected[name].to_numpy(), tolerance, tolerance)


def assert_same_values(table, expected):
    """Types and bits: Arrow's own `equals` holds that NaN differs from NaN."""
    assert table.schema.equals(expected.schema)
    for ours, theirs in zip(table.columns, expected.columns, strict=True):
        assert ours.equals(theirs) or repr(ours.to_pylist()) == repr(theirs.to_pylist())


def snapshot(folder):
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return {str(file.relative_to(folder)): hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


def in_child(code, *arguments, under=()):
    """Run Python code in a process of its own, with this module's names and `args` at hand."""
    start = f"import os, sys; sys.path[:0] = [{str(Path(__file__).parents[1])!r}]; args = sys.argv[1:]"
    command = [sys.executable, "-c", f"{start}\nfrom tables.support import *\n{code}", *map(str, arguments)]
    return subprocess.run([*under, *command], capture_output=True, text=True, timeout=300)


def peak_bytes():
    """Of this process since it started: getrusage would count its parent's too."""
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def failing(monkeypatch, method, error, times, when=lambda place: True):
    """Make a method of Location raise on its first few calls, and give the list of those calls."""
    original, calls = getattr(Location, method), []

    def replacement(self, *arguments):
        if when(self) and len(calls) < times:
            calls.append(self)
            raise error
        return original(self, *arguments)

    monkeypatch.setattr(Location, method, replacement)
    return calls
