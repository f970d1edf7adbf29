"""What a run leaves in its folder."""

import errno
import json
import stat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from tables.support import (
    PLANTED,
    assert_same_flags,
    assert_same_values,
    detect,
    failing,
    flagged,
    inputs_of,
    make_table,
    read,
    request,
    score,
    snapshot,
    thirds,
    with_column,
    write,
    write_parts,
)

from outlier_core import job
from outlier_core.errors import InputError, ValidationFailedError
from outlier_core.run.outputs import parts
from outlier_core.settings import FLAG_COLUMNS, STAGES, Settings
from outlier_core.validation import Checks


def names_in(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))


def test_the_folder_and_its_summary(source, out, tmp_path):
    summary = detect(source, out)
    assert names_in(out) == [
        "causes.json",
        "cells",
        "flags",
        "model",
        "report.html",
        "summary.json",
        "validation.json",
    ]
    assert summary["outputs"] == names_in(out)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.parquet", "out"]
    assert list(summary["timings"]) == [
        "plan",
        "sample",
        *STAGES,
        "score",
        "write",
        "validate",
        "report",
    ]
    assert json.loads((out / "summary.json").read_text()) == summary
    wanted = {"format": 1, "verdict": "passed", "rows": 300, "scored": 300, "unscored": 0, "outliers": 4}
    assert wanted.items() <= summary.items()
    assert sorted(row["row"] - 1 for row in summary["worst_rows"]) == PLANTED
    assert json.loads((out / "validation.json").read_text())["success"] is True


def test_the_fingerprint_follows_the_content(source, table, tmp_path, out):
    copy, other = (
        write(table, tmp_path / "copy.parquet"),
        write(make_table(seed=1), tmp_path / "other.parquet"),
    )
    first, same, different = (detect(file, out)["input"]["fingerprint"] for file in (source, copy, other))
    assert first == same != different


def test_no_cell_value_is_in_the_notes_or_the_summary(table, tmp_path, out):
    table = with_column(table, "kind", pc.binary_join_element_wise("MARKER", table["kind"], ""))
    table = with_column(table, "y", [987654.321, *table["y"].to_pylist()[1:]])
    notes = {}
    summary = detect(
        write(table, tmp_path / "in.parquet"),
        out,
        group_by=("kind",),
        hook=lambda name, work: notes.setdefault(name, work()),
    )
    text = json.dumps(summary, allow_nan=False) + repr(notes)
    assert summary["worst_rows"][0]["row"] == 1
    assert "MARKER" not in text and "987654" not in text
    assert "MARKER" in (out / "report.html").read_text()


def test_progress_reaches_the_last_row_in_each_pass(source, out):
    last = {}
    job.run(request(source, out), progress=lambda step, done, total: last.update({step: (done, total)}))
    assert last == dict.fromkeys(("sample", "score", "write"), (300, 300))


def test_a_rerun_replaces_everything(table, tmp_path, out):
    write(table, tmp_path / "in" / "day=1" / "0.parquet")
    detect(tmp_path / "in", out, split=True)
    detect(write(table.slice(0, 200), tmp_path / "fewer.parquet"), out)
    assert names_in(out / "flags") == ["part-000000000000.parquet"]
    assert len(read(out / "flags")) == 200
    assert not (out / "clean").exists()


def test_a_rerun_keeps_the_folders_permissions_and_bystanders(source, out, earlier):
    out.chmod(0o750)
    (out / ".gitignore").write_text("*")
    (out / "flags" / ".DS_Store").write_text("icons")
    for _ in range(2):
        detect(source, out)
    assert stat.S_IMODE(out.stat().st_mode) == 0o750
    assert [(out / name).read_text() for name in (".gitignore", "flags/.DS_Store")] == ["*", "icons"]


def test_the_output_may_be_a_link_or_the_current_directory(source, out, earlier, tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(out)
    detect(source, tmp_path / "link", split=True)
    assert (tmp_path / "link").is_symlink()
    monkeypatch.chdir(out)
    inode = out.stat().st_ino
    summary = detect(source, ".")
    assert out.stat().st_ino == inode
    assert names_in(out) == summary["outputs"]


def test_a_mount_point_is_filled_from_inside(source, out, earlier, monkeypatch, clean_flags):
    monkeypatch.setattr("os.path.ismount", lambda path: path == str(out))
    beside = out.parent.stat().st_mtime_ns
    summary = detect(source, out)
    assert out.parent.stat().st_mtime_ns == beside
    assert sorted(path.name for path in out.iterdir()) == [".prefect-outliers.json", *summary["outputs"]]
    assert_same_flags(read(out / "flags"), clean_flags)


def test_a_folder_that_cannot_be_renamed_is_filled_file_by_file(source, out, earlier, monkeypatch):
    """As on overlayfs, for a folder that came with the container's image."""
    across = OSError(errno.EXDEV, "Invalid cross-device link")
    calls = failing(monkeypatch, "move", across, 9, lambda place: place.path == str(out))
    assert detect(source, out)["outputs"] == names_in(out)
    assert len(calls) == 1


def test_a_large_file_is_continued_in_the_next(table, tmp_path, out, monkeypatch):
    monkeypatch.setattr(parts, "_FILE_BYTES", 100)
    monkeypatch.setattr("outlier_core.sources.pieces.BATCH_ROWS", 100)
    detect(write_parts(thirds(table), tmp_path / "in"), out)
    assert names_in(out / "flags") == [f"part-{row:012d}.parquet" for row in (0, 100, 200)]
    assert_same_values(inputs_of(pq.read_table(out / "flags")), table)


class TestSplit:
    def test_clean_and_quarantine_hold_every_row_and_column(self, table, tmp_path, out):
        table = with_column(table, "y", [None, *table["y"].to_pylist()[1:]])
        detect(write(table, tmp_path / "in.parquet"), out, split=True, keep=("kind",))
        assert_same_values(read(out / "clean"), table.take(np.delete(np.arange(300), PLANTED)))
        assert_same_values(inputs_of(read(out / "quarantine")), table.take(PLANTED))
        assert_same_flags(read(out / "quarantine"), read(out / "flags").take(PLANTED))
        assert read(out / "flags").column_names == ["kind", *FLAG_COLUMNS]
        assert read(out / "flags")["is_outlier"][0].as_py() is None

    def test_an_empty_quarantine_can_be_read(self, table, tmp_path, out):
        detect(write(table.slice(10, 100), tmp_path / "in.parquet"), out, split=True)
        assert pq.read_table(out / "quarantine").shape == (0, 4 + len(FLAG_COLUMNS))

    def test_clean_is_withheld_when_validation_fails_the_run(self, source, out, earlier):
        result = job.run(request(source, out, split=True, checks=Checks(max_outlier_rate=0.001)))
        assert names_in(out) == [
            "causes.json",
            "cells",
            "flags",
            "model",
            "quarantine",
            "report.html",
            "summary.json",
            "validation.json",
        ]
        assert json.loads((out / "validation.json").read_text())["success"] is False
        with pytest.raises(ValidationFailedError, match="4 of 300"):
            result.raise_if_failed()

    def test_clean_is_written_when_validation_only_warns(self, source, out):
        checks = Checks(max_outlier_rate=0.001, on_failure="warn")
        result = job.run(request(source, out, split=True, checks=checks))
        result.raise_if_failed()
        assert result.summary["verdict"] == "warned"
        assert len(read(out / "clean")) == 296


class TestScore:
    @pytest.mark.parametrize("inside", ["", "model"])
    def test_new_rows_are_judged_by_the_earlier_model(self, inside, clean_run, tmp_path, out):
        tonight = make_table(seed=1)
        summary = score(write(tonight.select([3, 2, 1, 0]), tmp_path / "in.parquet"), clean_run / inside, out)
        assert flagged(read(out / "flags")) == PLANTED
        assert (summary["command"], summary["verdict"]) == ("score", "passed")
        assert score(tmp_path / "in.parquet", out, out)["outliers"] == 4

    def test_a_night_on_which_every_row_is_wrong(self, table, clean_run, tmp_path, out):
        cents = write(with_column(table, "y", pc.multiply(table["y"], 100.0)), tmp_path / "in.parquet")
        assert detect(cents, out)["verdict"] == "passed"
        summary = score(cents, clean_run, out, split=True)
        assert (summary["verdict"], summary["outliers"]) == ("failed", 300)
        assert not (out / "clean").exists()

    def test_a_single_row_and_a_night_with_no_targets(self, table, clean_run, tmp_path, out):
        assert score(write(table.slice(7, 1), tmp_path / "one.parquet"), clean_run, out)["outliers"] == 1
        summary = score(
            write(with_column(table, "y", pa.nulls(300)), tmp_path / "in.parquet"), clean_run, out
        )
        assert (summary["verdict"], summary["unscored"]) == ("failed", 300)

    def test_the_earlier_run_is_not_changed(self, source, clean_run, out):
        content = snapshot(clean_run)
        score(source, clean_run, out)
        assert snapshot(clean_run) == content


@pytest.mark.parametrize("options", [{}, {"settings": Settings("y"), "model": "earlier"}])
def test_a_request_needs_a_target_or_a_model(options):
    with pytest.raises(InputError, match="either"):
        job.Request("in", "out", **options)
