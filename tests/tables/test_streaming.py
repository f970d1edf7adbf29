"""Memory does not grow with the table, and work is not done twice."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tables.support import (
    PLANTED,
    assert_same_flags,
    detect,
    flagged,
    in_child,
    make_table,
    read,
    with_column,
    write,
    write_parts,
)

from outlier_core.models.column import Model

PEAK = "pa.set_cpu_count(2); detect(*args); print(peak_bytes())"


def test_memory_does_not_grow_with_one_huge_row_group(tmp_path, out):
    rng, peaks = np.random.default_rng(0), []
    chunk = pa.table({f"x{i}": rng.normal(size=100_000) for i in range(7)} | {"y": rng.normal(size=100_000)})
    for repeats in (10, 40):
        table = pa.concat_tables([chunk] * repeats)
        source = write(table, tmp_path / "in.parquet", row_group_size=len(table), use_dictionary=False)
        peaks.append(int(in_child(PEAK, source, out).stdout))
    assert pq.read_metadata(source).num_row_groups == 1
    assert peaks[1] - peaks[0] < 30 * chunk.nbytes / 3
    source.unlink()


def test_long_text_is_carried_in_small_batches_and_not_sampled(tmp_path, out):
    """A gigabyte of text, which the file's dictionary makes look like a few kilobytes."""
    text = pa.chunked_array([pa.array(["a" * 10_000, "b" * 10_000] * 500)] * 100)
    source = write(with_column(make_table(100_000), "body", text), tmp_path / "in.parquet")
    assert int(in_child(PEAK, source, out).stdout) < 900 << 20
    assert '"body": "long text"' in (out / "summary.json").read_text()
    flags = pq.read_table(out / "flags", read_dictionary=["body"])
    assert flagged(flags) == PLANTED
    assert flags["body"][-1].as_py() == "b" * 10_000


def test_small_files_are_joined_and_each_row_is_predicted_once(tmp_path, out, monkeypatch):
    table, sizes, assess = make_table(100_000), [], Model.assess
    detect(write(table, tmp_path / "one.parquet"), tmp_path / "one")
    monkeypatch.setattr(Model, "assess", lambda self, rows: sizes.append(len(rows)) or assess(self, rows))
    detect(write_parts([table.slice(row, 250) for row in range(0, 100_000, 250)], tmp_path / "in"), out)
    assert len(sizes) == len(list((out / "flags").iterdir())) == 1
    assert sum(sizes) <= 100_000
    assert_same_flags(read(out / "flags"), read(tmp_path / "one" / "flags"))


def test_the_means_of_many_levels_are_streamed_from_every_part(tmp_path, out):
    rng = np.random.default_rng(0)
    product, wrong = rng.integers(8000, size=90_000), np.arange(0, 90_000, 900)
    y = rng.uniform(10, 500, 8000)[product] + rng.normal(size=90_000)
    y[wrong] += 20
    table = pa.table({"sku": np.char.add("p", product.astype(str)), "y": y})
    detect(write_parts([table[:40_000], table[40_000:]], tmp_path / "in"), out)
    assert len(set(flagged(read(out / "flags"))) ^ set(wrong)) <= 3
