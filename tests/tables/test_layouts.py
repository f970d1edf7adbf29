"""Every current row is read, once: Delta by its log, links and backups passed over, other layouts refused."""

import json
import os
import shutil
import struct
import uuid
import zlib
from base64 import b85encode

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from tables.support import (
    PLANTED,
    before,
    detect,
    flagged,
    make_table,
    read,
    rows_of,
    thirds,
    with_column,
    write,
    write_parts,
)

from outlier_core.errors import InputError, MissingDataError
from outlier_core.sources.listing import Pattern
from outlier_core.sources.pieces import BATCH_BYTES
from outlier_core.sources.source import open_source


def same_rows(ours, theirs):
    return sorted(map(repr, ours.to_pylist())) == sorted(
        map(repr, theirs.select(ours.column_names).to_pylist())
    )


class TestDelta:
    @pytest.fixture
    def delta(self, table, tmp_path):
        for rows, mode in ((make_table(seed=1), "error"), (table, "overwrite")):
            write_deltalake(tmp_path / "lake" / "sales", rows, mode=mode, partition_by=["kind"])
        return tmp_path / "lake" / "sales"

    @pytest.mark.parametrize("form", ["{}", "{}/*/*.parquet", "{}/**", "{}/..", "{}/../*/kind=*"])
    def test_whole(self, form, delta, table):
        rows = rows_of(form.format(delta))
        assert rows.num_columns == 4 and same_rows(rows, table)

    @pytest.mark.parametrize("part", ["kind=b", "kind=b/*.parquet", "*=b"])
    def test_in_part(self, part, delta, table):
        assert same_rows(rows_of(delta / part), table.filter(pc.field("kind") == "b"))

    def test_a_run_keeps_the_version_that_it_began_with(self, delta, table, out):
        append = before("write", lambda: write_deltalake(delta, table, mode="append"))
        assert detect(delta, out, hook=append)["outliers"] == len(PLANTED)
        assert {folder.name for folder in (out / "flags").iterdir()} == {"kind=a", "kind=b", "kind=c"}

    def test_mapped_columns_and_awkward_keys(self, table, tmp_path):
        table = with_column(table, "kind", ["x y", "é/%", None] * 100)
        write_deltalake(
            tmp_path, table, partition_by=["kind"], configuration={"delta.columnMapping.mode": "name"}
        )
        rows = rows_of(tmp_path)
        assert rows.num_columns == 4 and same_rows(rows, table)

    def test_deletion_vectors(self, table, tmp_path):
        """Written by the protocol's text, since deltalake rewrites the file instead."""
        write_deltalake(tmp_path, table, configuration={"delta.enableDeletionVectors": "true"})
        log, gone, name = tmp_path / "_delta_log", [3, 4, 250], uuid.uuid4()
        add = next(
            json.loads(line)["add"]
            for line in (log / f"{0:020}.json").read_text().splitlines()
            if '"add"' in line
        )
        bitmap = struct.pack("<IQIIIHHI3H", 1681511377, 1, 0, 12346, 1, 0, len(gone) - 1, 16, *gone)
        content = b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
        (tmp_path / f"deletion_vector_{name}.bin").write_bytes(content)
        z85 = (
            b85encode(name.bytes)
            .decode()
            .translate(
                str.maketrans(
                    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~",
                    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#",
                )
            )
        )
        vector = {
            "storageType": "u",
            "pathOrInlineDv": z85,
            "offset": 1,
            "sizeInBytes": len(bitmap),
            "cardinality": 3,
        }
        actions = [
            {"remove": {"path": add["path"], "dataChange": True}},
            {"add": add | {"deletionVector": vector}},
        ]
        (log / f"{1:020}.json").write_text("\n".join(map(json.dumps, actions)))
        assert rows_of(tmp_path) == table.take([row for row in range(300) if row not in gone])

    def test_a_replaced_file_a_lost_one_and_a_damaged_log(self, delta):
        current = DeltaTable(delta).file_uris()
        replaced = next(file for file in delta.rglob("*.parquet") if str(file) not in current)
        with pytest.raises(MissingDataError, match="no current rows"):
            rows_of(replaced)
        os.unlink(current[0])  # noqa: PTH108
        with pytest.raises(InputError, match=r"parquet is in its Delta table's log, and is missing"):
            rows_of(delta)
        (delta / "_delta_log" / f"{1:020}.json").write_text("{")
        with pytest.raises(InputError, match=r"log of the Delta table .* is damaged"):
            rows_of(delta)


@pytest.mark.parametrize(
    "given", ["t", "t/data", "t/data/a/0.parquet", "t/*/*/*.parquet", "", "**/*.parquet"]
)
@pytest.mark.parametrize(
    ("marker", "word"),
    [
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
        ("_spark_metadata/0", "Spark"),
    ],
)
def test_other_table_formats_are_refused_from_anywhere(marker, word, given, table, tmp_path):
    write(table, tmp_path / "t/data/a/0.parquet")
    (tmp_path / "t" / marker).parent.mkdir()
    (tmp_path / "t" / marker).touch()
    with pytest.raises(InputError, match=f"/t is .*{word}"):
        rows_of(tmp_path / given)


def test_a_glob_may_pick_one_folder_of_earlier_runs(clean_run, tmp_path):
    shutil.copytree(clean_run, tmp_path / "night")
    assert len(rows_of(tmp_path / "*/clean")) == 300 - len(PLANTED)
    with pytest.raises(InputError, match="earlier run"):
        rows_of(tmp_path / "*/*/*.parquet")


class TestLinksAndBackups:
    @pytest.mark.parametrize("glob", ["", "*/*.parquet", "**/*.parquet"])
    def test_a_file_is_read_once_however_many_links_lead_to_it(self, glob, table, tmp_path):
        write_parts(thirds(table), tmp_path / "day=2")
        (tmp_path / "current").symlink_to("day=2")
        (tmp_path / "day=2" / "again.parquet").symlink_to("part-2.parquet")
        (tmp_path / "day=2" / "loop").symlink_to("..")
        assert rows_of(tmp_path / glob) == with_column(table, "day", ["2"] * 300)

    def test_a_link_may_lead_to_a_delta_table_but_not_past_its_log(self, table, tmp_path):
        for _ in range(2):
            write_deltalake(tmp_path / "delta", table, partition_by=["kind"], mode="overwrite")
        (tmp_path / "in").mkdir()
        (tmp_path / "in" / "whole").symlink_to(tmp_path / "delta")
        assert rows_of(tmp_path / "in").num_rows == 300
        (tmp_path / "in" / "whole").unlink()
        (tmp_path / "in" / "part").symlink_to(next((tmp_path / "delta").glob("kind=*")))
        with pytest.raises(InputError, match="link into the Delta table"):
            rows_of(tmp_path / "in")

    def test_backups_are_passed_over_and_named(self, table, tmp_path, out):
        copies = [
            "a.bak.parquet",
            "a.parquet.20270101",
            "a.parquet.bak",
            "a.parquet~",
            "b.parquet.tmp",
            "b.parquet.tmp.4711",
            "b.parquet_old",
            "x.old/a.parquet",
            "~$a.parquet",
        ]
        for name in ("a.parquet", *copies):
            write(table, tmp_path / "in" / name)
        summary = detect(tmp_path / "in", out)
        assert (summary["rows"], summary["input"]["skipped"]) == (300, copies)
        assert rows_of(tmp_path / "in/a.parquet.bak") == table
        assert rows_of(write(table, tmp_path / "sensors/boiler.temp.parquet").parent) == table

    @pytest.mark.parametrize(
        ("link", "glob"), [("b.parquet", ""), ("b.parquet", "*.parquet"), ("day=3", "*/*.parquet")]
    )
    def test_a_link_to_nothing_is_refused(self, link, glob, source, tmp_path):
        (tmp_path / link).symlink_to("unmounted")
        with pytest.raises(InputError, match=f"{link} is a link to nothing"):
            rows_of(tmp_path / glob)


def test_names_that_are_not_utf8_or_hold_control_characters(table, tmp_path, out):
    folder = tmp_path / "in" / os.fsdecode(b"city=S\xe3o")
    folder.mkdir(parents=True)
    with (folder / os.fsdecode(b"caf\xe9.parquet")).open("wb") as file:
        pq.write_table(table, file)
    for source in (tmp_path / "in", next(folder.iterdir())):
        assert detect(source, out)["outliers"] == len(PLANTED)
    with pytest.raises(InputError, match="UTF-8"):
        detect(tmp_path / "in", tmp_path / os.fsdecode(b"sorti\xe9"))
    (folder / "\x1b[2J.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match=r"city=S\\xe3o/\\x1b\[2J.parquet is truncated"):
        rows_of(folder)


def test_column_names_that_differ_between_parts(table, tmp_path):
    a, b, c = thirds(table)
    parts = [a, b.rename_columns(["SIZE", "Count ", " kind", "Y"]), c]
    assert rows_of(write_parts(parts, tmp_path)) == table


def test_types_that_pyarrow_lacks_are_kept_or_named(table, tmp_path, out):
    extra = "*, INTERVAL 3 DAY AS i, 42::VARIANT AS v, '12:00:00+00'::TIMETZ AS t, 'infinity'::DATE AS d"
    duckdb.from_arrow(table).project(extra).write_parquet(str(tmp_path / "duck.parquet"))
    assert detect(tmp_path / "duck.parquet", out)["input"]["retyped"].keys() == {"i", "v"}
    assert duckdb.read_parquet(f"{out}/flags/*").project("typeof(t)").fetchall()[0] == (
        "TIME WITH TIME ZONE",
    )

    pl.from_arrow(table).with_columns(big=pl.lit(2**100, pl.Int128)).write_parquet(
        tmp_path / "polars.parquet"
    )
    assert "Int128" in detect(tmp_path / "polars.parquet", out)["input"]["retyped"]["big"]
    assert flagged(read(out / "flags")) == PLANTED
    assert int.from_bytes(read(out / "flags")["big"][0].as_py(), "little") == 2**100


@pytest.mark.parametrize("repeats", [True, False])
def test_long_text_that_starts_late_is_neither_sampled_nor_read_at_once(repeats, tmp_path, out):
    bodies = [f"{0 if repeats else row}" + "a" * 50_000 for row in range(500)]
    text = pa.chunked_array([pa.array(["short"] * 2000), *[pa.array(bodies)] * 6])
    path = write(with_column(make_table(5000), "body", text), tmp_path / "in.parquet")
    (piece,) = open_source(Pattern.parse(str(path))).pieces
    assert max(batch.table.nbytes for batch in piece.batches(["body"])) < 2 * BATCH_BYTES
    assert detect(path, out, keep=("y",))["model"]["left_out"] == {"body": "long text"}
