"""Accepting rows and incidents, and what later runs make of it."""

import datetime as dt
import json
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from tables.feeds import day, orders
from tables.support import PLANTED, detect, failing, flagged, make_table, read, with_column, write

from outlier_core import job
from outlier_core.errors import InputError, MissingDataError
from outlier_core.findings.nights import Incident
from outlier_core.findings.nights.where import Where
from outlier_core.findings.reviews import read_reviews
from outlier_core.findings.reviews.keys import meanings
from outlier_core.findings.reviews.rows import hashes_of
from outlier_core.run.outputs import manifest
from outlier_core.run.request import build_request
from outlier_core.run.reviews.accept import accept as accept_as_asked
from outlier_core.run.reviews.request import Acceptance
from outlier_core.sources.location import Location
from prefect_outliers.flows.cli import main


def accept(out, **options):
    return accept_as_asked(Acceptance(str(out), **options))


def keyed(table=None):
    return with_column(table or make_table(), "code", [f"{row:05d}" for row in range(300)])


def listed(out):
    return json.loads((out / "review.json").read_text())["reviews"]


@pytest.fixture(scope="module")
def checked_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keyed")
    detect(write(keyed(), folder / "in.parquet"), folder / "out", key="code")
    return folder / "out"


@pytest.fixture
def checked(checked_once, out):
    return shutil.copytree(checked_once, out)


@pytest.fixture
def rerun(tmp_path, out):
    def rerun(table=None, **options):
        detect(write(table or keyed(), tmp_path / "in.parquet"), out, key="code", **options)
        flags = read(out / "flags")
        return sorted(int(flags["code"][row].as_py()) for row in flagged(flags))

    return rerun


class TestRows:
    def test_stay_accepted_wherever_they_move_until_a_value_changes(self, checked, rerun):
        assert accept(checked, keys=("00007, 00120",), note="Checked by phone")["rows"] == 2

        assert rerun(split=True) == [121, 263]
        assert read(checked / "clean").num_rows == 298
        assert read(checked / "cells")["position"].to_pylist() == [121, 263]
        assert read(checked / "flags")["outlier_reason"][7].as_py() == "accepted"
        assert json.loads((checked / "summary.json").read_text())["reviews"]["accepted_rows"] == 2
        assert [(each["note"], each["keys"]) for each in listed(checked)] == [
            ("Checked by phone", {"code": ["00007", "00120"]})
        ]

        y = keyed()["y"].to_numpy().copy()
        y[120] += 0.01
        changed = with_column(with_column(keyed(), "y", y), "count", keyed()["count"].cast(pa.float64()))
        assert rerun(changed.take(np.arange(300)[::-1]), keep=("size",)) == [120, 121, 263]

    def test_can_be_named_again_and_undone(self, checked, rerun):
        first = accept(checked, keys=("00007",))
        assert rerun() == [120, 121, 263]
        assert accept(checked, keys=("00007",), rows="8")["id"] == ""
        assert accept(checked, rows="all")["rows"] == 3

        accept(checked, undo=first["id"], note="It was wrong after all")
        assert rerun() == [7]
        accept(checked, undo="last")
        assert rerun() == PLANTED
        assert [each["undone"]["note"] for each in listed(checked)] == ["It was wrong after all", ""]
        with pytest.raises(InputError, match="no such review"):
            accept(checked, undo="last")

    def test_with_no_key_go_by_their_numbers(self, source, out):
        detect(source, out)
        with pytest.raises(InputError, match="had no key"):
            accept(out, keys=("8",))
        assert main(["accept", str(out), "--rows", "8,264"]) == 0
        detect(source, out)
        assert flagged(read(out / "flags")) == [120, 121]

    @pytest.mark.parametrize(
        "content",
        [
            "code\n00007\n00121\n",
            '\ufeffCode ;why\r\n7;fine\r\n;\r\n121;"yes; really"\r\n',
            "why,code\nfine,'00007\nfine, 00121 \n",
            "row,column\n8,y\n122,y\n",
            "position\n7\n121\n",
        ],
    )
    def test_come_back_from_a_spreadsheet(self, checked, tmp_path, content):
        (tmp_path / "fine.csv").write_bytes(content.encode())
        assert main(["accept", str(checked), "--from", str(tmp_path / "fine.csv")]) == 0
        assert listed(checked)[0]["rows"] == [8, 122]

    @pytest.mark.parametrize(
        ("options", "content", "message"),
        [
            ({"keys": ("00007", "00008")}, "", "In keys, item 2 matches no flagged row"),
            ({"rows": "8,9,10"}, "", "items 2, 3 match no flagged row"),
            ({"incidents": "1"}, "", "no incident 1"),
            ({}, "", "Say what to accept"),
            ({}, "code\n00007\n00008\n", "line 3 matches no flagged row"),
            ({}, "other\n00008\n", "must name the key 'code'"),
        ],
    )
    def test_a_wrong_list_accepts_nothing_and_quotes_no_key(
        self, checked, tmp_path, options, content, message
    ):
        if content:
            (tmp_path / "fine.csv").write_text(content)
            options = {"from_file": str(tmp_path / "fine.csv")}
        with pytest.raises(InputError, match=message) as refusal:
            accept(checked, **options)
        assert "00008" not in str(refusal.value)
        assert not (checked / "_reviews").exists()


def test_an_accepted_row_may_change_a_date_that_is_written_as_text(tmp_path, out):
    def outliers(month):
        loaded = [f"{1 + row % 28} {month} 2027" for row in range(300)]
        source = write(with_column(keyed(), "loaded", loaded), tmp_path / "in.parquet")
        return job.run(build_request({"source": source, "out": out, "key": "code"})).summary["outliers"]

    assert outliers("Jan") == accept(out, rows="all")["rows"] > 0
    assert outliers("Feb") == 0


def test_a_uuid_is_a_key(tmp_path, out):
    ids = [uuid.UUID(int=row * 7**40) for row in range(300)]
    source = write(with_column(make_table(), "id", pa.array(ids, pa.uuid())), tmp_path / "in.parquet")
    detect(source, out, key="id")
    assert str(ids[PLANTED[1]]) in (out / "report.html").read_text()
    accept(out, keys=[str(ids[PLANTED[1]]).upper()])
    assert detect(source, out, key="id")["outliers"] == len(PLANTED) - 1


def test_a_key_means_itself_before_any_that_looks_alike():
    known = [
        ("aB", "2027-03-04"),
        ("Ab", "2027-03-04"),
        ("7", "2027-03-04"),
        ("7", "2027-04-03"),
        ("9", "2027-03-04"),
    ]
    given = [("aB", "2027-03-04"), ("ab", "2027-03-04"), ("7", "03/04/2027"), ("09", "3/4/27"), ("8", None)]
    assert meanings(given, known) == [{known[0]}, {*known[:2]}, {*known[2:4]}, {known[4]}, set()]
    assert meanings([("110",)], [("00000110",)]) == [{("00000110",)}]  # which is no date
    assert meanings([("1,050", "Jo\u2019s")], [("1050", "Jo's")]) == [{("1050", "Jo's")}]


def test_stored_hashes_never_change_and_ignore_types_and_spellings():
    def hashes(**columns):
        return hashes_of(pa.table(columns), [("a", "b", "c")])["a", "b", "c"].tolist()

    stored = hashes(a=[1, 2**60, 2**60 + 1], b=["York", None, None], c=[dt.date(2027, 1, 2), None, None])
    assert stored == [b"582debc55df103ec", b"7b74870f170f60be", b"b2159ec62d25f578"]
    assert (
        hashes(c=[dt.datetime(2027, 1, 2)], b=pa.array([" york"]).dictionary_encode(), a=[1.0]) == stored[:1]
    )
    as_text = hashes(a=["12.50", "n/a"], b=["7", "007"], c=["0", "-3"])
    assert as_text == hashes(a=[12.5, None], b=["7", "007"], c=[0, -3])
    assert as_text[1] != hashes(a=[None], b=[7], c=[-3])[0]


class TestStorage:
    def test_writers_and_a_run_at_once_lose_nothing(self, checked, rerun):
        with ThreadPoolExecutor(5) as pool:
            running = pool.submit(rerun)
            list(pool.map(lambda row: accept(checked, rows=str(row + 1)), PLANTED))
            running.result()
        assert len(listed(checked)) == 4
        assert rerun() == []
        assert accept(checked, keys=("00007",))["id"] == ""

    @pytest.mark.parametrize(("name", "left"), [(".partial", [120, 121, 263]), ("review.json", [121, 263])])
    def test_a_kill_leaves_a_review_whole_or_absent(self, checked, rerun, monkeypatch, name, left):
        accept(checked, rows="8")
        failing(monkeypatch, "move", KeyboardInterrupt(), 1, lambda place: place.path.endswith(name))
        with pytest.raises(KeyboardInterrupt):
            accept(checked, rows="121")
        assert rerun() == left

    def test_a_damaged_review_is_named_and_not_passed_over(self, checked):
        accept(checked, rows="8")
        (file,) = (checked / "_reviews").iterdir()
        file.write_text("{")
        with pytest.raises(InputError, match=f"{file.name} is damaged"):
            read_reviews([Location.parse(file.parent)])

    def test_a_folder_that_is_no_output_is_left_alone(self, tmp_path):
        with pytest.raises(MissingDataError, match="not the output folder"):
            accept(tmp_path / "typo", rows="all")
        with pytest.raises(InputError, match="give the date"):
            accept(tmp_path / "{date}", rows="all")
        assert not list(tmp_path.iterdir())


def test_accepting_an_incident_that_is_only_flags_accepts_its_rows(checked, rerun):
    kinds = keyed()["kind"].take(PLANTED).to_pylist()
    incident = Incident("flagged", "y", Where("level", "kind", (kinds[0],)), rows=9, observed=1, usual=0)
    (checked / "incidents.json").write_text(json.dumps({"incidents": [incident.to_json()]}))
    manifest.write(Location.parse(checked))
    accept(checked, incidents="1")
    assert rerun() == [row for row, kind in zip(PLANTED, kinds, strict=True) if kind != kinds[0]] != []


def test_an_accepted_incident_is_the_new_normal_even_when_its_night_is_gone(tmp_path):
    def night(number, out="checked/{date}"):
        paths = {
            "source": f"{tmp_path}/in/{{date}}.parquet",
            "out": f"{tmp_path}/{out}",
            "date": str(day(number)),
        }
        summary = job.run(build_request(paths | {"target": "price", "history": "7", "split": True})).summary
        return summary["verdict"], summary["outliers"]

    for number in range(20):
        table = orders(number, york=1 if number < 8 else 100)
        price = table["price"].to_numpy().copy()
        price[table["depot"].to_pylist().index("York")] *= 3 if number > 8 else 1
        write(with_column(table, "price", price), tmp_path / f"in/{day(number)}.parquet")
    failed = tmp_path / f"checked/{day(8)}"
    assert night(8)[0] == "failed" and not (failed / "clean").exists()

    review = accept(tmp_path / "checked/{date}", date=str(day(8)), incidents="all")
    assert len(review["incidents"]) == 1 and "York" not in str(review)
    assert night(8) == ("passed", 0) and read(failed / "clean").num_rows == 150
    assert night(8, failed.relative_to(tmp_path)) == ("passed", 0)

    shutil.rmtree(failed)
    assert night(9) == ("passed", 1)
    accept(tmp_path / f"checked/{day(9)}", undo=review["id"])
    assert night(9)[0] == "failed"
