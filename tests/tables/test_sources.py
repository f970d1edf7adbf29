"""However the rows are laid out in files, they get the flags of one clean file."""

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from tables.support import (
    PLANTED,
    assert_same_flags,
    assert_same_values,
    detect,
    flagged,
    inputs_of,
    read,
    snapshot,
    thirds,
    with_column,
    write,
    write_parts,
)

from outlier_core import OutlierDetector, job
from outlier_core.settings import Settings


@pytest.fixture
def like_one_file(table, out, clean_flags):
    def check(source):
        summary = detect(source, out)
        flags = read(out / "flags")
        assert_same_flags(flags, clean_flags)
        assert_same_values(inputs_of(flags), table)
        return summary

    return check


def test_the_job_and_the_estimator_give_the_same_flags(table, clean_flags):
    detector = OutlierDetector(learner="linear").fit(table.drop_columns("y"), table["y"].to_numpy())
    assert detector.outlier_mask_.tolist() == clean_flags["is_outlier"].to_pylist()
    assert detector.outlier_scores_ == pytest.approx(clean_flags["outlier_score"].to_numpy())


def test_parts_are_read_in_the_order_of_their_numbers(table, tmp_path, like_one_file):
    like_one_file(write_parts([table.slice(start, 25) for start in range(0, 300, 25)], tmp_path / "in"))


@pytest.mark.parametrize("glob", ["*/sales-*.parquet", "**/sales-?.parquet", "day[0-2]/s*", "day*/**/s*"])
def test_a_glob(glob, table, tmp_path, like_one_file):
    folder = tmp_path / "in [2024]"
    for number, part in enumerate(thirds(table)):
        write(part, folder / f"day{number}" / f"sales-{number}.parquet")
        write(part, folder / f"day{number}" / "returns.parquet")
    like_one_file(folder / glob)


def test_the_output_may_lie_beside_what_a_glob_matches(table, tmp_path, like_one_file):
    write_parts(thirds(table), tmp_path)
    like_one_file(tmp_path / "*.parquet")
    like_one_file(tmp_path / "*.parquet")


@pytest.mark.parametrize("name", ["année 2024", "sales [v2]", "50% off #1", "what? *", "_private"])
def test_awkward_names(name, table, tmp_path, clean_flags):
    file = write(table, tmp_path / name / f"part {name}.parquet")
    for source in (file, file.parent, file.as_uri()):
        detect(source, tmp_path / f"out {name}")
        assert_same_flags(read(tmp_path / f"out {name}" / "flags"), clean_flags)


def test_relative_paths_and_links(table, tmp_path, monkeypatch, like_one_file):
    write_parts(thirds(table), tmp_path / "store")
    (tmp_path / "in").mkdir()
    for file in (tmp_path / "store").iterdir():
        (tmp_path / "in" / file.name).symlink_to(file)
    monkeypatch.chdir(tmp_path)
    like_one_file("in/")


def test_side_files_and_empty_parts(table, tmp_path, like_one_file):
    folder = write_parts(thirds(table), tmp_path / "in")
    for name in ("_SUCCESS", ".part-0.parquet.crc", "part-1.parquet.crc", "manifest.json", "in_$folder$"):
        (folder / name).write_text("" if "_" in name else "{}")
    write(table, folder / "_temporary" / "0" / "part-0.parquet")
    write(table.slice(0, 0), folder / "_common_metadata")
    write(pa.table({"y": pa.array([], pa.string())}), folder / "empty.parquet")
    summary = like_one_file(folder)
    assert summary["input"]["skipped"] == ["manifest.json", "part-1.parquet.crc"]


def test_parts_with_no_suffix(table, tmp_path, like_one_file):
    for name, part in zip(("000000_0", "000001_0", "000002.parquet.gzip"), thirds(table), strict=True):
        write(part, tmp_path / "in" / name)
    like_one_file(tmp_path / "in")


@pytest.mark.parametrize("library", ["pandas", "duckdb", "polars"])
def test_other_libraries_write_it_and_read_it_back(library, table, tmp_path, out, clean_flags):
    file = tmp_path / "in.parquet"
    if library == "pandas":
        table.to_pandas().to_parquet(file)
    elif library == "duckdb":
        duckdb.from_arrow(table).write_parquet(str(file))
    else:
        pl.from_arrow(table).with_columns(pl.col("kind").cast(pl.Categorical)).write_parquet(file)
    detect(file, out)
    assert_same_flags(read(out / "flags"), clean_flags)
    assert pl.read_parquet(out / "flags").select(table.column_names).equals(pl.read_parquet(file))
    assert duckdb.read_parquet(f"{out}/flags/*").filter("is_outlier").count("*").fetchall() == [(4,)]


def test_the_input_is_never_changed(table, tmp_path, out):
    folder = write_parts(thirds(table), tmp_path / "in")
    content, times = snapshot(folder), [path.stat().st_mtime_ns for path in (folder, *folder.iterdir())]
    detect(folder, out, split=True)
    assert snapshot(folder) == content
    assert [path.stat().st_mtime_ns for path in (folder, *folder.iterdir())] == times


def test_the_sample_can_be_had_without_a_run(table, tmp_path):
    sample, settings, n_rows = job.read_sample(str(write_parts(thirds(table), tmp_path)), Settings("Y"))
    assert (sample, settings.target, n_rows) == (table, ("y",), 300)


class TestHive:
    STORES = ("007", "7", None)

    @pytest.fixture
    def keyed(self, table):
        """The target depends on the key, so keys that were merged or dropped would change the flags."""
        shift = [step for step in (0, 30, 70) for _ in range(100)]
        table = with_column(table, "y", table["y"].to_numpy() + shift)
        return with_column(table, "store", [store for store in self.STORES for _ in range(100)])

    @pytest.mark.parametrize("library", ["pyarrow", "duckdb", "polars"])
    def test_keys_stay_distinct_and_partition_the_output(self, library, keyed, tmp_path, out):
        tree = tmp_path / "in"
        if library == "pyarrow":
            options = {"partitioning": ["store"], "partitioning_flavor": "hive", "preserve_order": True}
            ds.write_dataset(keyed, tree, format="parquet", **options)
        elif library == "duckdb":
            duckdb.from_arrow(keyed).write_parquet(str(tree), partition_by=["store"])
        else:
            pl.from_arrow(keyed).write_parquet(tree, partition_by="store")
        detect(write(keyed, tmp_path / "one.parquet"), tmp_path / "one")
        summary = detect(tree, out, split=True)

        assert_same_flags(read(out / "flags"), read(tmp_path / "one" / "flags"))
        assert flagged(read(out / "flags")) == PLANTED
        assert "store" in summary["model"]["selected_features"]
        for output in ("flags", "clean", "quarantine"):
            assert {p.name for p in (out / output).iterdir()} == {p.name for p in tree.iterdir()}
        back = pl.read_parquet(out / "flags", hive_schema={"store": pl.String})
        assert back.select(keyed.column_names).equals(pl.from_arrow(keyed))

    def test_a_key_that_is_also_a_column_keeps_the_files_type(self, table, tmp_path, out):
        table = with_column(table, "year", pa.array([2021] * 100 + [2022] * 100 + [2023] * 100, pa.int16()))
        for year, part in zip((2021, 2022, 2023), thirds(table), strict=True):
            write(part.drop_columns("year") if year == 2022 else part, tmp_path / f"in/year={year}/0.parquet")
        detect(tmp_path / "in", out)
        assert_same_values(inputs_of(read(out / "flags")), table)
        assert (out / "flags" / "year=2022").is_dir()

    def test_nested_and_escaped_keys(self, table, tmp_path, out):
        folders = ["city=S%C3%A3o%20Paulo/month=2", "city=S%C3%A3o%20Paulo/month=10", "city=a%2Fb/month=1"]
        for folder, part in zip(folders, thirds(table), strict=True):
            write(part, tmp_path / "in" / folder / "0.parquet")
        sample, _, _ = job.read_sample(str(tmp_path / "in"), Settings("y"))
        assert sample["city"].unique().to_pylist() == ["São Paulo", "a/b"]
        assert sample["month"].unique().to_pylist() == ["2", "10", "1"]
        detect(tmp_path / "in", out)
        assert [len(read(out / "flags" / folder)) for folder in folders] == [100, 100, 100]
        assert_same_values(inputs_of(read(out / "flags")), table)

    def test_a_key_named_like_a_flag_does_not_hide_the_flag(self, table, tmp_path, out):
        write(table, tmp_path / "in" / "is_outlier=false" / "0.parquet")
        detect(tmp_path / "in", out)
        assert flagged(ds.dataset(out / "flags", partitioning="hive").to_table()) == PLANTED
        assert (out / "flags" / "input_is_outlier=false").is_dir()
