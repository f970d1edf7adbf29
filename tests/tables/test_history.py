"""A dated run finds its earlier nights by itself, wherever they lie, and never looks ahead."""

import json
import shutil

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from deltalake import write_deltalake
from tables.feeds import day, orders
from tables.support import flagged, read, with_column, write

from outlier_core import job
from outlier_core.errors import InputError, MissingDataError
from outlier_core.run import steps
from outlier_core.run.dates import filled
from outlier_core.run.history import archives
from outlier_core.run.request import build_request
from outlier_core.run.reviews.accept import accept
from outlier_core.run.reviews.request import Acceptance
from outlier_core.run.workers import Threads
from outlier_core.sources.listing import Pattern
from outlier_core.sources.source import open_source

OPTIONS = {"source": "in/{date}.parquet", "out": "out/{date}", "target": "price", "learner": "linear"}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def deliver(tmp_path):
    def deliver(numbers, path="in/{}.parquet", **how):
        for number in numbers:
            write(orders(number, **how), tmp_path / path.format(day(number)))

    return deliver


def run(number, **options):
    return job.run(build_request(OPTIONS | {"date": day(number)} | options)).summary


def compared(number, **options):
    """Only as far as the comparison."""
    with steps.plan(build_request(OPTIONS | {"date": day(number)} | options)) as plan:
        return steps.compare_nights(plan).tonight


@pytest.mark.parametrize(
    "source",
    [
        "in/shop7_{date:%Y%m%d}.parquet",
        "in/*_{date-1:%d.%m.%Y}.parquet",
        "in/{date:year=%Y/month=%m/day=%d}/a.parquet",
        "in/{date:%Y}/{date:%m}/{date}.parquet",
    ],
)
def test_a_source_may_write_its_dates_in_another_layout(source, tmp_path):
    for number in (0, 1, 2, 40, 41, 42, 43):
        write(orders(number), tmp_path / filled(source, day(number)).replace("*", "7"))
    lag = int("-1" in source)
    assert list(nights_of(compared(42, source=source))) == [number - lag for number in (0, 1, 2, 40, 41)]
    with pytest.raises(InputError, match="year, month and day"):
        compared(42, source="in/{date:%Y-%m}.parquet")


def nights_of(tonight):
    return {(date - day(0)).days: night.n_rows for date, night in tonight.earlier.nights.items()}


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("in/{}.parquet", "in/{date}.parquet"),
        ("in/day={}/0.parquet", "in/day={date}"),
        ("in [1]/sales_{}_a.parquet", "in [1]/sales_{date}_*.parquet"),
        ("in/north/{}/0.parquet", "in/*/{date}/*.parquet"),
        ("{}.parquet", "{date}.parquet"),
    ],
)
def test_the_latest_earlier_dates_are_found_in_a_feed_with_gaps(path, source, deliver):
    deliver([0, 31, 61, 68, 75, 76, 90, 91], path)
    assert nights_of(compared(90, source=source, history=4)).keys() == {61, 68, 75, 76}


def test_yesterdays_file(deliver, tmp_path):
    deliver(range(8))
    summary = run(7, source="in/{date-1}.parquet")
    assert (summary["history"]["date"], summary["history"]["nights"]) == (str(day(6)), 6)
    assert summary["out"].endswith(str(day(7)))
    assert compared(8, source="in/{date-1}.parquet").earlier.n_judged == 1


def test_an_incident_fails_the_first_run_and_its_rows_are_flagged(deliver, tmp_path):
    deliver(range(10))
    deliver([10], york=100)
    york = [row for row, depot in enumerate(orders(10)["depot"].to_pylist()) if depot == "York"]
    out, lenient = tmp_path / f"out/{day(10)}", {"split": True, "max_outlier_rate": 1.0}

    summary = run(10, **lenient)
    assert summary["verdict"] == "failed" and not (out / "clean").exists()
    assert [(each["kind"], each["column"], each["rows"]) for each in summary["incidents"]] == [
        ("unit", "price", len(york))
    ]
    assert "York" not in (out / "summary.json").read_text()
    assert "York" in json.loads((out / "incidents.json").read_text())["incidents"][0]["message"]
    assert flagged(read(out / "flags")) == york

    assert run(10, **lenient, on_failure="warn")["verdict"] == "warned"
    assert set(read(out / "clean")["depot"].to_pylist()) == {"Leeds", "Hull"}
    assert "history" not in run(10, history=0) and not (out / "history").exists()


def test_a_small_night_is_judged_by_the_earlier_ones(deliver, tmp_path):
    deliver(range(8), n_rows=8)
    night = orders(8, n_rows=8)
    write(
        with_column(night, "price", pc.add(night["price"], pa.array([0] * 7 + [40]))),
        tmp_path / f"in/{day(8)}.parquet",
    )
    assert run(8)["verdict"] == "passed"
    assert flagged(read(tmp_path / f"out/{day(8)}/flags")) == [7]


def test_a_night_that_is_spelled_otherwise_is_no_incident_and_still_teaches(deliver, tmp_path):
    deliver([*range(8), 9])
    night = orders(8).to_pandas()
    respelled = {
        "AT": night["at"].dt.strftime("%d/%m/%Y %H:%M:%S"),
        "Depot ": night["depot"].str.upper(),
        "KG": night["kg"].map(lambda kg: f"{kg}".replace(".", ",")),
        "Price": night["price"].map("${:,.2f}".format),
    }
    write(pa.table(respelled), tmp_path / f"in/{day(8)}.parquet")
    for number in (8, 9):
        summary = run(number, target=())
        assert (summary["verdict"], summary["outliers"], summary["history"]["nights"]) == (
            "passed",
            0,
            number,
        )


def test_score_notices_too_few_rows(deliver):
    deliver(range(8))
    deliver([8], n_rows=12)
    run(0)
    options = {"source": OPTIONS["source"], "out": "scored/{date}", "model": f"out/{day(0)}", "date": day(8)}
    summary = job.run(build_request(options)).summary
    assert (summary["verdict"], summary["incidents"][0]["kind"]) == ("failed", "too_few_rows")


def test_an_overwritten_source_builds_a_history(deliver):
    for number in range(6):
        deliver([number], "latest.parquet")
        if not number:  # as it was before the schedule had a history
            run(number, source="latest.parquet", history=0)
            continue
        history = run(number, source="latest.parquet")["history"]
        assert history["from_outputs"] == number
        assert ("Too little history" in " ".join(history["notes"])) == (number < 5)


@pytest.mark.parametrize("out", ["out/{date}", "out"])
def test_an_earlier_night_is_read_once_unless_it_changes(out, deliver, monkeypatch):
    deliver(range(9))
    run(6, out=out)
    read_again, original = [], archives.read_night
    monkeypatch.setattr(
        archives, "read_night", lambda *given, **how: read_again.append(given[1]) or original(*given)
    )
    deliver([2], n_rows=160)
    tonight = compared(7, out=out)
    assert nights_of(tonight) == dict.fromkeys(range(7), 150) | {2: 160}
    assert (read_again, tonight.earlier.n_judged) == ([day(2)], 1)


def test_a_backfill_in_any_order_never_uses_later_dates(deliver, tmp_path):
    deliver(range(8))
    deliver([8, 9], york=100)
    run(7)
    alone = read(tmp_path / f"out/{day(7)}/flags")
    shutil.rmtree(tmp_path / "out")
    for number in (9, 8, 7):
        summary = run(number)
    assert (summary["verdict"], summary["history"]["nights"]) == ("passed", 7)
    assert read(tmp_path / f"out/{day(7)}/flags") == alone


def test_damaged_nights_are_passed_over_and_named(deliver, tmp_path):
    deliver(range(10))
    run(3, history=1)
    (tmp_path / f"out/{day(3)}/history/{day(3)}.night").write_bytes(b"PAR1")
    (tmp_path / f"in/{day(4)}.parquet").write_bytes(b"PAR1")
    write(pa.table({"other": [1, 2]}), tmp_path / f"in/{day(5)}.parquet")
    summary = run(9)
    assert (summary["verdict"], summary["history"]["nights"]) == ("passed", 6)
    for number in (3, 4, 5):
        assert any(f"{day(number)} was passed over" in note for note in summary["history"]["notes"])


@pytest.mark.parametrize("archive", ["old/{date}.parquet", "old", "old/*.parquet"])
def test_a_history_of_its_own(archive, deliver):
    deliver([0, 1, 2, 9], "old/{}.parquet")
    deliver([3], "latest.parquet")
    assert nights_of(compared(3, source="latest.parquet", out="out", history=archive)).keys() == {0, 1, 2}


class TestGrowingTable:
    @pytest.mark.parametrize("form", ["sorted", "shuffled", "zoned", "integers", "hive", "delta", "csv"])
    def test_the_night_is_the_rows_of_the_date(self, form, tmp_path):
        numbers = [0, 7, 14, 21, 28, 35]
        table, column = pa.concat_tables(orders(number, 100 + number) for number in numbers), "at"
        source = tmp_path / "all"
        if form == "shuffled":
            table = table.sort_by("kg")
        elif form == "zoned":
            table = with_column(table, "at", pc.assume_timezone(table["at"], "Asia/Tokyo"))
        elif form == "integers":
            table = with_column(table, "at", pc.strftime(table["at"], "%Y%m%d").cast(pa.int32()))
        if form == "hive":
            column = "day"
            for number in numbers:
                write(orders(number, 100 + number), source / f"day={day(number)}/0.parquet")
        elif form == "delta":
            write_deltalake(source, table)
        elif form == "csv":
            table.to_pandas().to_csv(source := tmp_path / "all.csv", index=False, date_format="%d/%m/%Y")
        else:
            write(table, source / "0.parquet", row_group_size=70)
        tonight = compared(28, source=source, date_column=column.upper(), history=3)
        assert nights_of(tonight) == {7: 107, 14: 114, 21: 121}
        assert sorted(tonight.comparison.night.sample["price"].to_pylist()) == sorted(
            orders(28, 128)["price"].to_pylist()
        )

    def test_a_run_writes_only_its_night_and_names_a_missing_one(self, tmp_path):
        write(pa.concat_tables(map(orders, range(8))), tmp_path / "all.parquet")
        options = {"source": "all.parquet", "date_column": "at", "out": "out/{date-1}"}
        assert run(7, **options)["history"]["nights"] == 6
        assert read(tmp_path / f"out/{day(6)}/flags").select(range(4)) == orders(6)
        with pytest.raises(MissingDataError, match=f"no rows with {day(9)} in 'at'"):
            run(10, **options)
        with pytest.raises(InputError, match="'depot' holds no dates"):
            run(7, **options | {"date_column": "depot"})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"date": "31/01/2027"}, "date must be"),
        ({"date": "2027-02-30"}, "date must be"),
        ({"history": -1}, "history must be"),
        ({"history": 7, "source": "a", "out": "b"}, "history needs"),
    ],
)
def test_wrong_options(options, words):
    with pytest.raises(InputError, match=words):
        build_request(OPTIONS | options)


@pytest.mark.parametrize("repeats", [False, True])
def test_skimming_a_large_night_changes_nothing_that_it_teaches(repeats, tmp_path, monkeypatch):
    monkeypatch.setattr("outlier_core.sources.pieces.BATCH_ROWS", 100)
    table = orders(0, 1000).select(["depot", "kg"] if repeats else range(4))
    source = open_source(Pattern.parse(str(write(table, tmp_path / "in.parquet"))))
    whole, skimmed = (archives.read_night(source, day(0), Threads(), skim=skim) for skim in (False, True))
    assert (skimmed.n_rows, skimmed.repeated, skimmed.sample) == (1000, whole.repeated, whole.sample)
    assert bool(whole.repeated) == repeats


def test_a_target_that_is_gone_fails_the_night_with_its_evidence_until_it_is_back(deliver, tmp_path):
    deliver(range(8))
    write(orders(8).drop_columns("price"), tmp_path / f"in/{day(8)}.parquet")
    summary = run(8)
    assert summary["verdict"] == "failed" and (tmp_path / f"out/{day(8)}/report.html").exists()
    assert [(each["kind"], each["column"]) for each in summary["incidents"]] == [("column_gone", "price")]
    with pytest.raises(InputError, match="no column 'prize'"):
        run(7, target="prize")
    deliver([8])
    assert run(8)["verdict"] == "passed"


def test_an_accepted_incident_in_a_level_of_the_key_passes(deliver, tmp_path):
    deliver(range(8))
    deliver([8, 9], york=100)
    assert run(8, key="depot")["verdict"] == "failed"
    accept(Acceptance(f"out/{day(8)}", incidents="all"))
    assert [run(number, key="depot")["verdict"] for number in (8, 9)] == ["passed", "passed"]
