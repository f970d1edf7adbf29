"""Kills, full disks, flaky storage and rival runs."""

import errno
import os
import shutil
import signal
import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from tables.support import (
    assert_same_flags,
    before,
    detect,
    failing,
    in_child,
    read,
    request,
    snapshot,
    with_column,
    write,
)

from outlier_core import job
from outlier_core.errors import InputError
from outlier_core.models import pipeline
from outlier_core.run import cache
from outlier_core.run.outputs import documents, folder
from outlier_core.settings import STAGES
from outlier_core.sources.location import Location

LEARNING = ["sample", *STAGES]


def interrupt(source, out, step, **options):
    def stop():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        detect(source, out, hook=before(step, stop), **options)


class TestResuming:
    def test_after_a_kill_in_the_middle_of_the_write(self, source, out, earlier, clean_flags, cache_folder):
        code = """
from outlier_core.run.outputs.parts import PartWriter
PartWriter.write = lambda *a, write=PartWriter.write: (write(*a), os.kill(os.getpid(), 9))
detect(*args)
"""
        assert in_child(code, source, out).returncode == -signal.SIGKILL
        assert snapshot(out) == earlier
        assert detect(source, out)["resumed"] == LEARNING
        assert_same_flags(read(out / "flags"), clean_flags)
        assert not list(cache_folder.iterdir())
        assert not list(out.parent.glob(".out*"))

    @pytest.mark.parametrize("step", LEARNING)
    def test_finished_steps_are_not_done_again(self, step, source, out, clean_flags, monkeypatch):
        interrupt(source, out, step)
        assert not out.exists()
        ran, run_stage = [], pipeline.run_stage
        monkeypatch.setattr(pipeline, "run_stage", lambda name, *a: ran.append(name) or run_stage(name, *a))
        resumed = detect(source, out)["resumed"]
        assert resumed == LEARNING[: LEARNING.index(step)]
        assert ran == [stage for stage in STAGES if stage not in resumed]
        assert_same_flags(read(out / "flags"), clean_flags)

    def test_a_changed_setting_or_version_reuses_nothing(self, source, out, monkeypatch):
        interrupt(source, out, "score")
        assert detect(source, out, sensitivity=0.01)["resumed"] == []
        monkeypatch.setattr(cache, "version", lambda name: "99")
        assert detect(source, out)["resumed"] == []

    def test_a_changed_value_reuses_nothing_even_with_the_same_size_time_and_footer(
        self, table, tmp_path, out
    ):
        options = {"compression": None, "use_dictionary": False}
        source = write(table, tmp_path / "in.parquet", **options)
        was = source.stat()
        fingerprint = detect(source, out)["input"]["fingerprint"]
        interrupt(source, out, "score")
        write(with_column(table, "y", table["y"].to_numpy()[::-1]), source, **options)
        os.utime(source, ns=(was.st_atime_ns, was.st_mtime_ns))
        summary = detect(source, out)
        assert (summary["input"]["fingerprint"], summary["resumed"]) == (fingerprint, [])

    @pytest.mark.parametrize("loss", ["gone", "damaged", "open to others"])
    def test_an_entry_that_cannot_be_trusted_is_a_miss(self, loss, source, out, cache_folder):
        interrupt(source, out, "score")
        (entry,) = cache_folder.iterdir()
        {
            "gone": entry.unlink,
            "damaged": lambda: os.truncate(entry, 100),
            "open to others": lambda: cache_folder.chmod(0o777),
        }[loss]()
        summary = detect(source, out)
        assert (summary["resumed"], summary["outliers"]) == ([], 4)

    def test_the_cache_is_private_and_bounded(self, source, out, cache_folder, monkeypatch):
        monkeypatch.setattr(cache, "MOST_ENTRIES", 3)
        for seed in range(5):
            interrupt(source, out, STAGES[0], seed=seed)
        entries = list(cache_folder.iterdir())
        assert [stat.S_IMODE(path.stat().st_mode) for path in (cache_folder, *entries)] == [
            0o700,
            *[0o600] * 3,
        ]
        os.utime(entries[0], (0, time.time() - 8 * 86400))
        monkeypatch.setattr(cache, "MOST_BYTES", entries[1].stat().st_size * 1.5)
        interrupt(source, out, STAGES[0])
        assert len(list(cache_folder.iterdir())) == 1
        assert not entries[0].exists()

    def test_no_cache_can_be_written(self, source, out, monkeypatch):
        monkeypatch.setenv("XDG_CACHE_HOME", str(source))
        assert detect(source, out)["outliers"] == 4


@pytest.mark.parametrize("in_place", [False, True], ids=["swapped", "file by file"])
def test_a_kill_at_any_point_of_publishing(in_place, source, out, earlier, clean_run, monkeypatch):
    """Where summary.json is there the folder is whole; and the next run first makes it whole again."""
    monkeypatch.setattr("os.path.ismount", lambda path: in_place)

    def is_whole():
        files = {name: digest for name, digest in snapshot(out).items() if "-work" not in name}
        return files == earlier or (
            files.keys() == {name for name in earlier if not name.startswith(("clean", "quarantine"))}
            and read(out / "flags").column_names[0] == "y"
        )

    for survived in count():
        shutil.rmtree(out)
        shutil.copytree(clean_run, out)
        with monkeypatch.context() as dying:

            def die_later(survived=survived, dying=dying):
                calls = count()
                for method in ("move", "remove"):
                    failing(dying, method, SystemExit, 1000, lambda place: next(calls) >= survived)

            # A killed process clears nothing away: it only loses its lock.
            dying.setattr(folder.OutputFolder, "release", lambda self: self._lock.release())
            try:
                detect(source, out, keep=("y",), hook=before("publish", die_later))
                break
            except SystemExit:
                assert is_whole() if (out / "summary.json").exists() else in_place or not out.exists()
        interrupt(source, out, "sample")
        assert is_whole()
    assert survived >= (10 if in_place else 2)


class TestStorageFaults:
    def test_a_full_disk(self, source, out, earlier, monkeypatch):
        """/dev/full refuses every write as a full disk does."""
        create = Location.create
        for name in ("0.arrow", "model.json", "part-000000000000.parquet", "report.html", "summary.json"):

            def create_on_full_disk(self, name=name):
                return create(Location.parse("/dev/full") if self.last == name else self)

            monkeypatch.setattr(Location, "create", create_on_full_disk)
            with pytest.raises(job.StorageError, match="No space left"):
                detect(source, out)
            assert snapshot(out) == earlier
            assert not list(out.parent.glob(".out*"))

    @pytest.mark.parametrize(
        ("method", "name"),
        [
            ("open", "in.parquet"),
            ("open", "0.arrow"),
            ("create", "part-000000000000.parquet"),
            ("move", "draft"),
        ],
    )
    def test_a_passing_fault_is_retried(self, method, name, source, out, earlier, clean_flags, monkeypatch):
        calls = failing(monkeypatch, method, OSError(errno.EIO, "flaky"), 2, lambda place: place.last == name)
        assert detect(source, out)["rows"] == 300
        assert len(calls) == 2
        assert_same_flags(read(out / "flags"), clean_flags)

    def test_a_lasting_fault_is_not_blamed_on_the_data(self, source, refused, monkeypatch):
        calls = failing(
            monkeypatch, "open", ConnectionResetError("reset"), 9, lambda at: at.last == "in.parquet"
        )
        assert not isinstance(refused(source, "reset", error=job.StorageError), InputError)
        assert len(calls) == 3

    def test_a_fault_of_ours_is_neither_retried_nor_disguised(self, source, refused, monkeypatch):
        calls = []
        monkeypatch.setattr(pipeline, "run_stage", lambda *arguments: calls.append(1) or 1 / 0)
        refused(source, error=ZeroDivisionError)
        assert calls == [1]


@pytest.mark.parametrize("in_place", [False, True], ids=["swapped", "file by file"])
def test_a_model_is_read_whole_while_it_is_replaced(in_place, source, out, earlier, monkeypatch):
    """The rerun publishes between the reads of the model's two files."""
    monkeypatch.setattr("os.path.ismount", lambda path: in_place)
    read_file, reruns = Location.read, []

    def read_then_rerun(self):
        content = read_file(self)
        if self.last == "model.json" and not reruns:
            reruns.append(True)
            detect(source, out, exclude=("kind",))
        return content

    monkeypatch.setattr(Location, "read", read_then_rerun)
    assert "kind" not in documents.read_model(Location.parse(out)).columns


def test_a_reader_waits_while_files_are_replaced_one_by_one(source, out, earlier, monkeypatch):
    monkeypatch.setattr("os.path.ismount", lambda path: True)
    move, readers = Location.move, []

    def read_then_move(self, to):
        if not readers:
            readers.append(pool.submit(documents.read_model, Location.parse(out / "model")))
            time.sleep(0.3)
        move(self, to)

    monkeypatch.setattr(Location, "move", read_then_move)
    with ThreadPoolExecutor(1) as pool:
        detect(source, out, exclude=("kind",))
    assert "kind" not in readers[0].result().columns


class TestRivals:
    def test_the_second_run_waits_for_the_first(self, source, out):
        waiting, order = threading.Event(), []

        def second():
            def hook(name, work):
                return (work(), order.append(("second", name)))[0]

            return job.run(request(source, out, keep=("y",)), hook, lambda step, *_: waiting.set())

        with ThreadPoolExecutor(1) as pool:
            rivals = []

            def hook(name, work):
                if name == "write":
                    rivals.append(pool.submit(second))
                    assert waiting.wait(60)
                return (work(), order.append(("first", name)))[0]

            detect(source, out, hook=hook)
            rivals[0].result()
        assert order.index(("first", "publish")) < order.index(("second", "plan"))
        assert read(out / "flags").column_names[0] == "y"

    def test_a_run_in_another_process_gives_up_in_the_end_and_harms_nothing(self, source, out, clean_flags):
        code = "from outlier_core.run.outputs import folder; folder.WAIT_SECONDS = 0; detect(*args)"
        rivals = []
        detect(source, out, hook=before("publish", lambda: rivals.append(in_child(code, source, out))))
        assert "StorageError: Another run" in rivals[0].stderr
        assert_same_flags(read(out / "flags"), clean_flags)
