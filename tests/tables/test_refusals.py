"""Bad input gets an InputError that names the cause, and the earlier output stays as it was."""

import json
import os
import shutil
from decimal import Decimal
from functools import partial

import pyarrow as pa
import pyarrow.csv
import pytest
from tables.support import (
    before,
    detect,
    in_child,
    make_table,
    score,
    snapshot,
    thirds,
    with_column,
    write,
    write_parts,
)

from outlier_core.errors import InputError, MissingDataError


@pytest.fixture
def folder(table, tmp_path):
    return write_parts(thirds(table), tmp_path / "in")


class TestMissingData:
    @pytest.mark.parametrize("name", ["nothing.parquet", "no/such/folder", "nothing/*.parquet", "*.nothing"])
    def test_no_such_path(self, name, tmp_path, refused):
        refused(tmp_path / name, name, error=MissingDataError)

    def test_no_parquet_in_the_folder(self, tmp_path, refused):
        (tmp_path / "in").mkdir()
        (tmp_path / "in" / "_SUCCESS").touch()
        refused(tmp_path / "in", "no Parquet files", tmp_path / "in", error=MissingDataError)

    def test_no_rows(self, table, tmp_path, refused):
        refused(
            write(table.slice(0, 0), tmp_path / "in.parquet"),
            "in.parquet has no rows",
            error=MissingDataError,
        )


class TestBadFiles:
    @pytest.mark.parametrize("length", [0, 3, 1000, -1])
    def test_a_truncated_part(self, length, folder, refused):
        part = folder / "part-1.parquet"
        part.write_bytes(part.read_bytes()[:length])
        assert not isinstance(refused(folder, part), MissingDataError)

    def test_damaged_pages_under_a_good_footer(self, folder, refused):
        part = folder / "part-2.parquet"
        content = part.read_bytes()
        part.write_bytes(content[:4] + b"\xff" * 200 + content[204:])
        refused(folder, part, "damaged")

    def test_a_csv_named_as_parquet(self, table, tmp_path, refused):
        pyarrow.csv.write_csv(table, tmp_path / "a.parquet")
        refused(tmp_path / "a.parquet", "a.parquet", "ends in .csv")

    def test_a_whole_earlier_run_whose_folders_repeat_each_row(self, clean_run, refused):
        refused(clean_run, clean_run / "flags")

    def test_a_url_that_is_not_understood_does_not_show_its_password(self, refused):
        assert "secret" not in str(refused("nosuchscheme://user:secret@host/in", "nosuchscheme://host/in"))


class TestBadColumns:
    @pytest.mark.parametrize(
        ("first", "later"),
        [
            (7, "007"),
            (True, 2),
            (Decimal("0.1"), 0.1),
            ("text", b"\xff"),
            (2**53 + 12345, 0.5),
            (pa.scalar(2**63 + 12345, pa.uint64()), -1),
            ([2**53 + 12345], [0.5]),
            (pa.scalar(0, pa.timestamp("us")), pa.scalar(0, pa.timestamp("us", "UTC"))),
            (pa.scalar(2**60, pa.timestamp("us")), pa.scalar(1, pa.timestamp("ns"))),
        ],
        ids=range(9),
    )
    def test_types_that_cannot_be_merged_without_loss(self, first, later, table, tmp_path, refused):
        parts = [with_column(table, "code", pa.repeat(value, 300)) for value in (first, later)]
        error = refused(write_parts(parts, tmp_path / "in"), "'code'", "part-0.parquet", "without loss")
        assert str(2**53 + 12345) not in str(error)
        assert error.__cause__ is None

    @pytest.mark.parametrize(
        "values", [["a word"] * 300, pa.nulls(300), pa.nulls(300, pa.float64()), [[1]] * 300]
    )
    def test_a_target_that_is_no_number(self, values, table, tmp_path, refused):
        error = refused(write(with_column(table, "y", values), tmp_path / "in.parquet"), "'y'")
        assert "a word" not in str(error)

    def test_too_few_rows(self, table, tmp_path, refused):
        refused(write(table.slice(0, 3), tmp_path / "in.parquet"), "Too few rows", "'y'")

    def test_duplicate_names(self, table, tmp_path, refused):
        refused(
            write(table.append_column("size", table["y"]), tmp_path / "in.parquet"), "'size'", "in.parquet"
        )

    def test_a_name_that_matches_two_in_another_case(self, table, tmp_path, refused):
        source = write(table.rename_columns(["Size", "SIZE", "kind", "y"]), tmp_path / "in.parquet")
        refused(source, "'Size'", "'SIZE'", target="size")

    def test_a_misspelled_column_to_keep(self, source, refused):
        refused(source, "Did you mean 'count'?", keep=("cuont",))


class TestBadOutput:
    def untouched(self, source, out, around, *words):
        content = snapshot(around)
        with pytest.raises(InputError) as caught:
            detect(source, out)
        assert all(str(word) in str(caught.value) for word in words)
        assert snapshot(around) == content

    @pytest.mark.parametrize(
        ("source", "out"), [("in", "in/out"), ("in/**/*.parquet", "in/a/b"), ("in", "link/out")]
    )
    def test_inside_the_input(self, source, out, folder, tmp_path):
        (tmp_path / "link").symlink_to(folder)
        self.untouched(tmp_path / source, tmp_path / out, folder, tmp_path / out, "inside the input")

    def test_around_the_input(self, out, tmp_path, refused):
        refused(out / "flags", out / "flags", "lies in the output")
        (tmp_path / "in").mkdir()
        (tmp_path / "in" / "link.parquet").symlink_to(next((out / "flags").iterdir()))
        refused(tmp_path / "in", "lies in the output")

    @pytest.mark.parametrize("name", ["notes.txt", "summary.json", "flags/part-000000000000.parquet"])
    def test_over_a_folder_that_no_run_wrote(self, name, source, out):
        (out / name).parent.mkdir(parents=True)
        (out / name).write_text("mine")
        self.untouched(source, out, out, out, name)

    @pytest.mark.parametrize("name", ["notes.txt", "flags/mine.parquet", ".git/HEAD"])
    def test_over_an_earlier_run_with_a_file_added(self, name, source, out, earlier):
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_text("mine")
        self.untouched(source, out, out, name)

    def test_over_a_link_that_leads_nowhere(self, source, out, earlier):
        (out / "latest").symlink_to("nothing")
        self.untouched(source, out, out, "latest")

    def test_a_file_added_while_the_run_is_at_work(self, source, out, earlier):
        with pytest.raises(InputError, match=r"late\.txt"):
            detect(source, out, hook=before("publish", (out / "late.txt").touch))
        assert snapshot(out).items() > earlier.items()

    @pytest.mark.parametrize("out", ["file", "file/out"])
    def test_a_file_in_the_way(self, out, source, tmp_path):
        (tmp_path / "file").write_text("mine")
        self.untouched(source, tmp_path / out, tmp_path, tmp_path / out)

    @pytest.mark.parametrize("out", ["locked", "locked/out"])
    def test_a_folder_that_cannot_be_written(self, out, source, tmp_path):
        (tmp_path / "locked").mkdir(0o555)
        # Root may write anywhere, until it gives up that power.
        ordinary = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.geteuid() == 0 else []
        done = in_child("detect(*args)", source, tmp_path / out, under=ordinary)
        assert f"InputError: Cannot write to {tmp_path / out}" in done.stderr
        assert not snapshot(tmp_path / "locked")

    def test_over_the_output_of_a_newer_version(self, source, out, earlier):
        marker = out / ".prefect-outliers.json"
        marker.write_text(json.dumps(json.loads(marker.read_text()) | {"format": 99}))
        self.untouched(source, out, out, "newer")


class TestInputThatChanges:
    @pytest.mark.parametrize("step", ["sample", "score", "write", "publish"])
    @pytest.mark.parametrize("change", ["rewritten", "truncated", "deleted", "added"])
    def test_is_refused(self, step, change, folder, refused):
        part = folder / ("part-3.parquet" if change == "added" else "part-1.parquet")
        rewrite = partial(write, make_table(150, seed=1), part)
        action = {"truncated": partial(os.truncate, part, 100), "deleted": part.unlink}.get(change, rewrite)
        refused(folder, "changed during the run", part, hook=before(step, action))

    def test_side_files_may_come_and_go(self, folder, out):
        def finish():
            (folder / "_SUCCESS").touch()
            (folder / "manifest.json").write_text("{}")

        assert detect(folder, out, hook=before("write", finish))["rows"] == 300


class TestBadModel:
    @pytest.fixture
    def model(self, clean_run, tmp_path):
        return shutil.copytree(clean_run / "model", tmp_path / "saved" / "model")

    def test_none_there(self, source, tmp_path, refused):
        refused(source, tmp_path / "nothing", error=MissingDataError, run=score, model=tmp_path / "nothing")

    @pytest.mark.parametrize("damage", ["deleted", "truncated", "one bit"])
    @pytest.mark.parametrize("name", ["model.json", "arrays.npz"])
    def test_damaged(self, name, damage, model, source, refused):
        content = bytearray((model / name).read_bytes())
        content[len(content) // 2] ^= 1
        (model / name).write_bytes(content[:50] if damage == "truncated" else content)
        if damage == "deleted":
            (model / name).unlink()
        refused(source, model, "damaged", run=score, model=model.parent)

    def test_from_a_newer_version(self, model, source, refused):
        (model / "model.json").write_text(json.dumps({"format": 99}))
        refused(source, model, "newer", run=score, model=model.parent)

    def test_columns_that_are_missing_or_changed_type(self, model, table, tmp_path, refused):
        source = write(with_column(table, "kind", [1] * 300).drop_columns("size"), tmp_path / "in.parquet")
        refused(source, "'size'", "'kind'", run=score, model=model)


def test_the_limits_are_refused_under_a_cap_on_memory_and_time(tmp_path):
    code = """
import resource
from outlier_core.errors import InputError

os.chdir(args[0])
pa.set_cpu_count(2)
rng, n = np.random.default_rng(0), 200_000
write(pa.table({f"x{i}": [0.0, 1.0] for i in range(20_001)} | {"y": [0.0, 1.0]}), Path("wide.parquet"))
codes = np.char.add("c", np.arange(n).astype(str))
write(pa.table({"code": codes, "x": rng.normal(size=n), "y": rng.normal(size=n)}), Path("codes.parquet"))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))  # Arrow reserves far more than it touches
for source, options in [
    ("wide.parquet", {}),
    ("codes.parquet", {"group_by": ("code",)}),
    ("codes.parquet", {"features": ("code",), "learner": "auto"}),
]:
    try:
        detect(source, "out", **options)
    except InputError as error:
        print(error)
print(peak_bytes())
"""
    done = in_child(code, tmp_path)
    columns, groups, levels, peak = done.stdout.splitlines()
    assert "20,001 feature columns" in columns
    assert "'code'" in groups and "limit" in groups
    assert "'code'" in levels and "limit" in levels
    assert int(peak) < 1 << 30
    assert not (tmp_path / "out").exists()


def test_the_command_line_exits_with_status_2(folder, out, earlier):
    os.truncate(folder / "part-1.parquet", 100)
    arguments = ["detect", folder, "--target", "y", "--out", out, "--no-prefect"]
    done = in_child("from prefect_outliers.flows.cli import main; sys.exit(main())", *arguments)
    assert done.returncode == 2
    assert "part-1.parquet" in done.stderr.replace("\n", "")
    assert "Traceback" not in done.stderr
    assert snapshot(out) == earlier
