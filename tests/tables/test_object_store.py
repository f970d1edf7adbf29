"""S3, against a moto server on this machine."""

import json
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock, call

import boto3
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from moto.server import ThreadedMotoServer
from tables.feeds import day, orders
from tables.support import (
    PLANTED,
    assert_same_flags,
    assert_same_values,
    before,
    detect,
    failing,
    flagged,
    inputs_of,
    rows_of,
    score,
    thirds,
)

from outlier_core import job
from outlier_core.errors import InputError, MissingDataError
from outlier_core.run.outputs import folder, locks
from outlier_core.run.request import build_request
from outlier_core.run.reviews.accept import accept
from outlier_core.run.reviews.request import Acceptance
from outlier_core.sources import location
from outlier_core.sources.location import Location


@pytest.fixture(scope="module")
def endpoint():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    address = f"127.0.0.1:{server.get_host_and_port()[1]}"
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_EC2_METADATA_DISABLED": "true",
        }.items():
            patch.setenv(name, value)
        yield address
    server.stop()


class Bucket:
    """Filled and inspected with boto3, not with the code under test."""

    def __init__(self, endpoint):
        self.name, self._endpoint = f"b{uuid.uuid4().hex}", endpoint
        self._s3 = boto3.client("s3", endpoint_url=f"http://{endpoint}")
        self._s3.create_bucket(Bucket=self.name)

    def url(self, path, login=""):
        return (
            f"s3://{login}{self.name}/{path}?region=us-east-1&scheme=http&endpoint_override={self._endpoint}"
        )

    def put(self, key, content):
        if isinstance(content, pa.Table):
            pq.write_table(content, sink := pa.BufferOutputStream())
            content = sink.getvalue().to_pybytes()
        self._s3.put_object(Bucket=self.name, Key=key, Body=content)

    def keys(self):
        return [each["Key"] for each in self._s3.list_objects_v2(Bucket=self.name)["Contents"]]

    def objects(self, prefix):
        listed = self._s3.list_objects_v2(Bucket=self.name, Prefix=prefix).get("Contents", [])
        return {
            key.removeprefix(prefix): self._s3.get_object(Bucket=self.name, Key=key)["Body"].read()
            for key in (each["Key"] for each in listed)
            if not key.endswith("/")
        }

    def table(self, prefix):
        return pa.concat_tables(
            pq.read_table(pa.BufferReader(file)) for file in self.objects(prefix).values()
        )


@pytest.fixture
def bucket(endpoint):
    return Bucket(endpoint)


@pytest.mark.parametrize("glob", ["", "/day=*/*.parquet"])
def test_a_tree_in_and_out(glob, bucket, table, clean_flags):
    for number, part in enumerate(thirds(table)):
        bucket.put(f"année [1]/day={number}/part 0.parquet", part)
    bucket.put("année [1]/_SUCCESS", b"")
    summary = detect(bucket.url("année [1]" + glob), bucket.url("résultat 1", "id:secret@"), exclude=("day",))
    flags = bucket.table("résultat 1/flags/")
    assert_same_flags(flags, clean_flags)
    assert_same_values(inputs_of(flags), table)
    assert [key.split("/")[0] for key in bucket.objects("résultat 1/flags/")] == ["day=0", "day=1", "day=2"]
    assert summary["out"] == f"s3://{bucket.name}/résultat 1"
    assert not any(b"secret" in content for content in bucket.objects("").values())


@pytest.mark.parametrize(("out", "kept"), [("out", "out/_reviews/"), ("on={date}/a", "on=_reviews/a/")])
def test_reviews_from_two_writers_outlive_a_rerun(bucket, source, out, kept):
    def run():
        options = {"target": "y", "learner": "linear", "date": "2027-01-31", "history": "0"}
        return job.run(build_request({"source": source, "out": bucket.url(out), **options})).summary

    assert run()["outliers"] == 4
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(accept, [Acceptance(bucket.url(out), "2027-01-31", rows=row) for row in ("8", "121")]))

    assert run()["outliers"] == 2
    assert len(bucket.objects(kept)) == 2
    listed = bucket.objects(out.replace("{date}", "2027-01-31") + "/")["review.json"]
    assert sorted(review["rows"] for review in json.loads(listed)["reviews"]) == [[8], [121]]


def test_a_rerun_replaces_and_a_saved_model_scores(bucket, source):
    detect(source, bucket.url("out"), split=True)
    summary = score(source, bucket.url("out"), bucket.url("out"), keep=("y",))
    assert {key.split("/")[0] for key in bucket.objects("out/")} == {
        ".prefect-outliers.json",
        *summary["outputs"],
    }
    assert "clean" not in summary["outputs"]
    assert flagged(bucket.table("out/flags/")) == PLANTED


def test_refusals_leave_the_bucket_as_it_was(bucket, table):
    bucket.put("in/0.parquet", table)
    bucket.put("bad/0.parquet", b"PAR1 and no more")
    bucket.put("theirs/notes.txt", b"mine")
    content = bucket.objects("")
    for source, out, error, words in [
        ("nothing", "out", MissingDataError, f"s3://{bucket.name}/nothing"),
        ("bad", "out", InputError, "bad/0.parquet"),
        ("in", "in/out", InputError, "inside the input"),
        ("in", "theirs", InputError, "notes.txt"),
    ]:
        with pytest.raises(error, match=words):
            detect(bucket.url(source), bucket.url(out))
    with pytest.raises(InputError, match="Cannot write to s3://missing"):
        detect(bucket.url("in"), bucket.url("out").replace(bucket.name, "missing"))
    with pytest.raises(InputError, match="changed during the run"):
        detect(
            bucket.url("in"),
            bucket.url("out"),
            hook=before("write", lambda: bucket.put("in/0.parquet", table[:99])),
        )
    assert bucket.objects("").keys() == content.keys()


def test_a_store_that_fails_while_publishing_shows_no_summary_until_the_next_run(bucket, source, monkeypatch):
    detect(source, bucket.url("out"))
    move = Location.move

    def move_all_but_the_report(self, to):
        if self.last == "report.html":
            raise OSError("AWS Error NETWORK_CONNECTION")
        move(self, to)

    with monkeypatch.context() as patch, pytest.raises(job.StorageError):
        patch.setattr(Location, "move", move_all_but_the_report)
        detect(source, bucket.url("out"), seed=5)
    assert "summary.json" not in bucket.objects("out/")

    with pytest.raises(ZeroDivisionError):
        detect(source, bucket.url("out"), hook=before("sample", lambda: 1 / 0))
    files = bucket.objects("out/")
    assert json.loads(files["summary.json"])["settings"]["seed"] == 5
    assert files.keys() == {".prefect-outliers.json", *json.loads(files[".prefect-outliers.json"])["files"]}


def test_a_store_that_does_not_answer_is_not_blamed_on_the_call(bucket, source, monkeypatch):
    down = OSError(f"When creating key 'out/' in bucket '{bucket.name}': AWS Error NETWORK_CONNECTION")
    calls = failing(monkeypatch, "write", down, 9)
    with pytest.raises(job.StorageError, match="NETWORK_CONNECTION"):
        detect(source, bucket.url("out"))
    assert len(calls) == 3


def test_a_second_run_is_kept_out(bucket, source, monkeypatch):
    monkeypatch.setattr(folder, "WAIT_SECONDS", 0)

    def rival():
        with pytest.raises(job.StorageError, match="Another run"):
            detect(source, bucket.url("out"))

    detect(source, bucket.url("out"), hook=before("publish", rival))
    assert flagged(bucket.table("out/flags/")) == PLANTED


def test_rivals_for_a_lease_hold_it_one_at_a_time(bucket):
    place, start, inside, most = Location.parse(bucket.url("leases")), threading.Barrier(3), [], []

    def take_turn(_):
        lease = locks.Lease(place)
        start.wait()
        assert locks.wait_for(lease, 120, lambda: None)
        inside.append(lease)
        time.sleep(0.1)
        most.append(len(inside))
        inside.remove(lease)
        lease.release()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(take_turn, range(3)))
    assert most == [1, 1, 1]


def test_a_killed_runs_lease_lapses(bucket, source, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1.0)
    bucket.put("out/.prefect-outliers-work/leases/dead", b"")
    bucket.put("out/.prefect-outliers-work/run-dead/draft/flags/part-0.parquet", b"PAR1")
    detect(source, bucket.url("out"))
    assert not bucket.objects("out/.prefect-outliers-work/")


def test_a_run_that_lost_its_lease_does_not_publish(bucket, source):
    lose = Location.parse(bucket.url("out/.prefect-outliers-work/leases")).remove
    with pytest.raises(job.StorageError, match="took over"):
        detect(source, bucket.url("out"), hook=before("publish", lose))
    assert not bucket.objects("out/flags/")


def test_nothing_is_written_above_the_output(bucket, source):
    detect(source, bucket.url("team/checked/out"))
    assert all(key.startswith("team/checked/out/") for key in bucket.keys())  # noqa: SIM118


def test_delta_and_csv(bucket, table, tmp_path):
    for rows in (table[:10], table[:20], table):
        write_deltalake(tmp_path, rows, mode="overwrite", partition_by=["kind"])
        if len(rows) == 20:
            DeltaTable(tmp_path).create_checkpoint()
    for file in tmp_path.rglob("*"):
        if file.is_file():
            bucket.put(f"delta/{file.relative_to(tmp_path)}", file.read_bytes())
    bucket.put("csv/a.csv", table.to_pandas().to_csv(index=False).encode())
    assert rows_of(bucket.url("csv")) == table
    assert len(rows_of(bucket.url("delta"))) == len(table)
    assert len(rows_of(bucket.url("delta/kind=a"))) == table["kind"].to_pylist().count("a")


def test_azure_keeps_its_container_and_is_never_asked_to_move(monkeypatch):
    store = Mock(type_name="abfs")
    monkeypatch.setattr(location, "fs", Mock(**{"FileSystem.from_uri.return_value": (store, "sales/a")}))
    file = Location.parse("abfss://sales:secret@shop.example/a")
    assert str(file) == "abfss://sales@shop.example/a"
    file.move(file.parent / "b")
    assert store.method_calls == [call.copy_file("sales/a", "sales/b"), call.delete_file("sales/a")]


def test_a_history_in_a_store(bucket):
    for number in range(7):
        bucket.put(f"in/{day(number)}/0.parquet", orders(number))
    options = {"source": bucket.url("in/{date}"), "out": bucket.url("out/{date}"), "target": "price"}
    for number in (5, 6):
        history = job.run(build_request(options | {"date": day(number), "learner": "linear"})).summary[
            "history"
        ]
    assert (history["from_outputs"], history["from_source"], history["notes"]) == (1, 5, [])
