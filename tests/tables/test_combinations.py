"""Options and habits that meet only in a user's hands."""

import pyarrow as pa
import pytest
from tables.feeds import day, orders
from tables.support import read, with_column, write

from outlier_core import check_table, job
from outlier_core.errors import InputError
from outlier_core.run.request import build_request
from outlier_core.run.reviews.accept import accept
from outlier_core.run.reviews.request import Acceptance


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(source, out, **options):
    target = {} if "model" in options else {"target": "price", "learner": "linear"}
    return job.run(build_request({"source": source, "out": out} | target | options)).summary


def deliver(folder, numbers, **how):
    for number in numbers:
        write(orders(number, **how), folder / f"in/{day(number)}.parquet")


@pytest.mark.charts
def test_an_old_night_that_is_named_outright_is_compared_with_earlier_ones_only(tmp_path):
    deliver(tmp_path, range(6))
    deliver(tmp_path, range(6, 20), york=100)
    summary = run(f"in/{day(6)}.parquet", "out", history="in")
    assert (summary["date"], summary["history"]["nights"]) == (str(day(6)), 6)
    assert [incident["kind"] for incident in summary["incidents"]] == ["unit"]


def test_a_rerun_from_an_overwritten_source_keeps_the_earlier_nights_rows(tmp_path):
    for number, n_rows in [(0, 150), (0, 160), (1, 170)]:  # the latest night may be delivered again
        write(orders(number, n_rows), tmp_path / "latest.parquet")
        run("latest.parquet", "out/{date}", date=day(number))
    with pytest.raises(InputError, match=r"earlier night's rows.*--replace"):
        run("latest.parquet", "out/{date}", date=day(0))
    assert len(read(tmp_path / f"out/{day(0)}/flags")) == 160
    assert run("latest.parquet", "out/{date}", date=day(0), replace=True)["rows"] == 170


@pytest.mark.parametrize("out", ["out/{date:%Y%m%d}", "out/{Date}", "out/{date-one}", "out/{{ date }}"])
def test_a_mistyped_date_is_not_taken_for_a_folders_name(out):
    with pytest.raises(InputError, match=r"out holds .* stands for no date"):
        run("in", out)


@pytest.mark.parametrize("features", [(), ("kg", "depot")])
def test_score_shows_rows_by_the_key_of_the_fit_where_they_have_it(tmp_path, features):
    write(orders(0).append_column("id", pa.array(range(150))), tmp_path / "keyed.parquet")
    write(orders(1), tmp_path / "bare.parquet")
    run("keyed.parquet", "fit", key="id", features=features)
    run("keyed.parquet", "keyed", model="fit")
    assert "id" in read(tmp_path / "keyed/cells").column_names
    assert not run("bare.parquet", "bare", model="fit")["settings"]["key"]


@pytest.mark.parametrize("target", [None, "price"])
def test_a_cell_in_another_unit_that_is_wrong_besides_is_blanked(target):
    tonight, true = orders(9, york=100).to_pandas(), orders(9).to_pandas()["price"]
    row = tonight.index[tonight["depot"] == "York"][3]
    tonight.loc[row, "price"] *= 3
    mended = check_table(tonight, target, [orders(number) for number in range(9)], repair=True).repaired
    assert mended.index[mended["price"].isna()].tolist() == [row]
    assert mended["price"].drop(row).tolist() == pytest.approx(true.drop(row).tolist())


def with_a_bad_van():
    table = orders(0, 600)
    price = table["price"].to_numpy().copy()
    price[:14] += [sign * size for size in range(10, 17) for sign in (1, -1)]
    price[100] *= 3
    return with_column(table, "price", price).append_column("van", pa.array(["a"] * 14 + ["b", "c"] * 293))


def test_accepting_a_flagged_level_never_accepts_the_other_flagged_rows(tmp_path):
    write(with_a_bad_van(), tmp_path / "in.parquet")
    night = {"features": ("kg", "depot", "van"), "date": day(0)}
    run("in.parquet", "out/{date}", keep="price", **night)
    with pytest.raises(InputError, match="does not keep 'van'"):
        accept(Acceptance(f"out/{day(0)}", incidents="all"))
    run("in.parquet", "out/{date}", **night)
    accept(Acceptance(f"out/{day(0)}", incidents="all"))
    assert run("in.parquet", "out/{date}", **night)["verdict"] == "passed"
    assert read(tmp_path / f"out/{day(0)}/cells")["position"].to_pylist() == [100]


@pytest.mark.parametrize(("out", "history", "passed"), [("out", None, True), ("out/{date}", [], False)])
def test_check_table_and_a_run_agree_on_a_level_that_is_all_wrong(tmp_path, out, history, passed):
    table = with_a_bad_van()
    write(table, tmp_path / "in.parquet")
    summary = run("in.parquet", out, features=("kg", "depot"))
    found = check_table(table, "price", history, features=("kg", "depot"), learner="linear")
    assert found.flags["is_outlier"][:14].all()
    assert (found.passed, summary["verdict"] == "passed") == (passed, passed)
