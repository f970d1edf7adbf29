"""The same values, spelled another way, are read alike: within a table, and after a fit."""

import threading
from datetime import date, datetime
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from threadpoolctl import threadpool_info

from detection.tables import PLANTED
from outlier_core import OutlierDetector
from outlier_core.columns.encoder import Category, Number
from outlier_core.columns.moments import Moment
from outlier_core.columns.survey import column_of
from outlier_core.columns.text import as_levels
from outlier_core.columns.times import parse_times
from outlier_core.columns.values import as_numbers, target_values
from outlier_core.errors import InputError
from outlier_core.numerics.threads import one_blas_thread

RNG = np.random.default_rng(0)
AMOUNTS = (RNG.lognormal(7, 3, 300) * RNG.choice([-1, 1], 300)).round(2)
STAMPS = pd.Timestamp("2026-01-01") + pd.to_timedelta(RNG.integers(365 * 86400, size=300), "s")


def freight(seed, n=600):
    """The features, the prices, and which of those are wrong."""
    rng = np.random.default_rng(seed)
    kg, rate = rng.uniform(200, 3000, n).round(1), rng.uniform(0, 40, n).round(1)
    zone, days, wrong = rng.integers(3, size=n), rng.integers(365, size=n), np.isin(range(n), PLANTED)
    day = pd.Timestamp("2026-01-01") + pd.to_timedelta(days, "D")
    X = pd.DataFrame({"kg": kg, "rate": rate, "zone": np.array(["North", "South", "East"])[zone], "day": day})
    y = 500 + 0.8 * kg - 10 * rate + 300 * zone + days + rng.uniform(-15, 15, n) + 150 * wrong
    return SimpleNamespace(X=X, y=y.round(2), wrong=wrong)


def learned(values):
    return column_of("x", pa.table({"x": values}))


def encoded(column, values):
    return np.array(list(column.encode(pa.chunked_array([pa.array(values)])).values()))


def marks(value, thousands, decimal):
    return f"{value:,.2f}".translate({ord(","): thousands, ord("."): decimal})


NUMBERS = {
    "english": "{:,.2f}".format,
    "german": lambda v: marks(v, ".", ","),
    "french": lambda v: marks(v, "\N{NARROW NO-BREAK SPACE}", ",") + "\N{NO-BREAK SPACE}€",
    "swiss": lambda v: "CHF " + marks(v, "'", "."),
    "decimal comma": lambda v: marks(v, "", ","),
    "dollars": "${:,.2f}".format,
    "sign first": lambda v: f"{'-' if v < 0 else '+'}US${abs(v):,.2f}",
    "accounting": lambda v: f" £ ({-v:,.2f})" if v < 0 else f" £ {v:,.2f} ",
    "minus last": lambda v: f"{abs(v):.2f}{'-' * int(v < 0)}",
    "true minus": lambda v: f"{v:.2f}".replace("-", "\N{MINUS SIGN}"),
    "percent": "{} %".format,
    "exponent": lambda v: f"{v:.14E}".replace(".", ","),
    "unit": "{:,.2f} kg/m²".format,
    "forint": lambda v: marks(v, " ", ",") + " Ft",
    "rupees": "Rs. {:,.2f}".format,
    "kept as text": '="{}"'.format,
    "invisible marks": "\N{LEFT-TO-RIGHT MARK}{}\N{ZERO WIDTH SPACE}".format,
    "two writers": lambda v: marks(v, "", "," if int(v) % 2 else "."),
}


@pytest.mark.parametrize("form", NUMBERS)
def test_numbers(form):
    text = [*map(NUMBERS[form], AMOUNTS), "-", "n/a", "", "#DIV/0!", None, "Total"]
    expected = [[*AMOUNTS, *[np.nan] * 6]]
    np.testing.assert_array_equal(encoded(learned(text), text), expected)
    np.testing.assert_array_equal(encoded(learned(AMOUNTS), text), expected)
    np.testing.assert_array_equal(encoded(learned(text), AMOUNTS), [AMOUNTS])
    np.testing.assert_array_equal([target_values(pa.table({"y": text}), "y")], expected)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (["1,234", "987"], [1234, 987]),
        (["1.200", "980"], [1200, 980]),
        (["1.234", "5"], [1.234, 5]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1.234", "0,5"], [1234, 0.5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["12,34,567.5"], [1234567.5]),
        (["\N{FULLWIDTH DIGIT ONE}2"], [12]),
        (["12%", "0.5"], [0.12, 0.5]),
        (["1,23,4", "1.2.3", "A12"], [np.nan] * 3),
        (["1.200,-", "800,-"], [1200, 800]),
    ],
)
def test_a_cell_that_could_mean_two_numbers_follows_its_column(text, values):
    np.testing.assert_allclose(as_numbers(pa.array(text)), values)


@pytest.mark.parametrize(
    ("fitted", "text", "value"),
    [
        ([1.5, 2.5], "1,234", 1.234),
        ([1500, 2500], "1.234", 1234),
        (["1,5", "2000,5"], "1,234", 1.234),
        ([0.1, 0.2], "15%", 0.15),
        (["0.1%", "0.2%"], "0.15%", 0.15),
    ],
)
def test_or_else_the_fit(fitted, text, value):
    assert encoded(learned(fitted), [text]) == pytest.approx(value)


def test_what_is_truly_ambiguous_is_named():
    mixed = ["1,234", "2,345", "3,456", "1,5", "1,234.5"]
    assert "decimals or thousands" in learned(mixed)
    with pytest.raises(InputError, match=r"'y'.*decimals or thousands"):
        target_values(pa.table({"y": mixed}), "y")
    assert "another unit" in learned([f"{abs(v):.2f} {'DR' if v < 0 else 'CR'}" for v in AMOUNTS])
    assert learned([f"10.0.{n // 99}.{n % 99}-a" for n in range(300)]) == "an identifier"
    days = ["01/02/2026", "03/04/2026"]
    assert "day first or month first" in learned(days)
    with pytest.raises(InputError, match=r"'x'.*day first or month first"):
        encoded(learned(STAMPS), days)
    with pytest.raises(InputError, match=r"'x' held numbers"):
        encoded(learned(AMOUNTS), ["one", "two", "three", "four"])


def test_a_column_may_have_its_own_word_for_a_gap():
    for values, text in ((AMOUNTS, AMOUNTS.astype(str)), (STAMPS, STAMPS.strftime("%d/%m/%Y %X"))):
        worded = [*text, *["unknown"] * 200]
        expected = encoded(learned(values), [*values, *[None] * 200])
        np.testing.assert_array_equal(encoded(learned(worded), worded), expected)


@pytest.mark.parametrize(
    "codes",
    [
        ["007", "12", "13"],
        ["A1", "B2"],
        ["1.2.3", "1.2.10"],
        ["1-5", "6-10"],
        ["1", "2", "3", "more"],
        ["36 months", "60 months"],
        [f"{n}{'k' * (n % 2)}" for n in range(50)],
        [f"{n} {'k' * (n % 2)}g" for n in range(50)],
        [f"Store {n}" for n in range(50)],
    ],
)
def test_codes_stay_categories(codes):
    assert isinstance(learned(codes * 20), Category)


@pytest.mark.parametrize(
    ("layout", "unit"),
    [
        ("%d/%m/%Y", "D"),
        ("%m/%d/%y", "D"),
        (" %d.%m.%Y %H:%M ", "min"),
        ("%m-%d-%Y %I:%M:%S %p", "s"),
        ("%d-%b-%y", "D"),
        ("%A, %B %d, %Y", "D"),
        ("%d %B  %Y", "D"),
        ("%d%b%Y", "D"),
        ("%m.%d.%Y", "D"),
        ("%Y年%m月%d日", "D"),
        ("%a %b %d %H:%M:%S %Y", "s"),
        ("%d%b%Y:%H:%M:%S", "s"),
        ("%d-%b-%y %I.%M.%S.000000 %p", "s"),
        ("%Y%m%dT%H%M%S", "s"),
        ("%Y-%m-%d %H:%M:%S,000", "s"),
        ("%Y/%m/%d %H:%M:%S", "s"),
        ("%Y-%m-%dT%H:%M:%S.000", "s"),
    ],
)
def test_dates(layout, unit):
    stamps = STAMPS.floor(unit)
    text = [*stamps.strftime(layout), "31/02/2026", "-", "Total"]
    expected = encoded(learned(stamps), [*stamps, None, None, None])
    np.testing.assert_array_equal(encoded(learned(text), text), expected)
    np.testing.assert_array_equal(encoded(learned(stamps), text), expected)
    np.testing.assert_array_equal(encoded(learned(text), stamps), expected[:, :-3])


@pytest.mark.parametrize(("layout", "unit"), [("%Y%m%d", "D"), ("%Y%m%d%H%M%S", "s")])
@pytest.mark.parametrize("kind", [str, int, float])
def test_dates_as_whole_numbers(layout, unit, kind):
    stamps = STAMPS.floor(unit)
    written = [*map(kind, stamps.strftime(layout)), kind(0)]
    expected = encoded(learned(stamps), [*stamps, None])
    np.testing.assert_array_equal(encoded(learned(written), written), expected)
    assert isinstance(learned(range(20260001, 20263000)), Number)


def test_months_in_other_languages():
    text = ["3 janv. 2026", "3. März 2026", "3 juin 2026", "3 juillet 2026", "jueves, 3 de diciembre de 2026"]
    assert list(pd.to_datetime(parse_times(pa.array(text)).clock, unit="s").month) == [1, 3, 6, 7, 12]


def test_one_ambiguous_date_is_read_in_the_order_of_the_fit():
    fitted = learned(list(STAMPS.strftime("%m/%d/%Y")))
    np.testing.assert_array_equal(encoded(fitted, ["03/04/2027"]), encoded(fitted, [date(2027, 3, 4)]))
    np.testing.assert_array_equal(encoded(fitted, ["03.04.2027"]), encoded(fitted, [date(2027, 4, 3)]))


@pytest.mark.parametrize(("text", "month"), [("01/02/2026", 2), ("02/01/2026", 2), ("05/06/2026", None)])
def test_or_else_as_the_date_that_follows_the_others(text, month):
    clock = parse_times(pa.array([*(f"2026-01-{day:02}" for day in range(4, 32)), text])).clock
    assert pd.to_datetime(clock[-1:], unit="s").month.fillna(0)[0] == (month or 0)


@pytest.mark.parametrize("fit_as_text", [False, True])
def test_the_same_instants_in_another_zone(fit_as_text):
    def as_text(stamps):
        return [each.isoformat() for each in stamps]

    local = STAMPS.tz_localize("UTC").tz_convert("Asia/Kolkata" if fit_as_text else "America/New_York")
    fitted = learned(as_text(local) if fit_as_text else local)
    expected = encoded(learned(local), local)
    np.testing.assert_array_equal(expected[1], local.hour)
    for night in (local.tz_convert("UTC"), as_text(local.tz_convert("Asia/Tokyo")), as_text(local)):
        np.testing.assert_array_equal(encoded(fitted, night), expected)


@pytest.mark.parametrize("never", ["9999-12-31", "0001-01-01", "2262-04-11", "2099-12-31", "1900-01-01"])
def test_an_open_ended_date_is_missing(never):
    days = [*STAMPS.floor("D").to_pydatetime(), datetime(2027, 1, 1)]
    for values in ([*days, datetime.fromisoformat(never)], [*map(str, days), never]):
        for fitted in (learned(values), learned(days)):
            assert isinstance(fitted, Moment)
            assert np.isnan(encoded(fitted, values)).sum(axis=0).tolist() == [0] * len(days) + [
                1 + len(fitted.parts)
            ]


def test_levels():
    spellings = ["São  Paulo ", "SA\N{COMBINING TILDE}O\N{NO-BREAK SPACE}PAULO", "São Paulo", "São Paulo"]
    fitted = learned([*spellings, "NA", "na", "NA", " ", None])
    assert fitted.levels.to_pylist() == ["NA", "São Paulo", None]
    assert encoded(fitted, ["\ufeffsão paulo", "Na ", "", "Rio"]).tolist() == [[1, 0, 2, -1]]


@pytest.mark.parametrize("first", [4006381333001, 2**60 + 1])
def test_a_long_key_that_became_a_float(first):
    keys = [first, first + 5000]
    assert encoded(Category.learn("sku", pa.array(keys)), [*map(float, keys), None]).tolist() == [[0, 1, -1]]


def test_keys_have_one_spelling():
    forms = ([4006381333001], [4006381333001.0], ["4006381333001.0 "], ["4.006381333001E+12"])
    assert {as_levels(pa.array(form))[0].as_py() for form in forms} == {"4006381333001"}


@pytest.mark.parametrize("stamped", [False, True])
def test_identifiers_are_seen_in_rows_loaded_twice(stamped):
    once = pd.DataFrame(
        {"ref": [f"r{row}" for row in range(300)], "row": range(300), "a": AMOUNTS, "at": STAMPS}
    )
    twice = pd.concat([once.assign(load=0), once.assign(load=int(stamped))])
    table = pa.Table.from_pandas(twice, preserve_index=False)
    assert column_of("ref", table) == column_of("row", table) == "an identifier"
    assert isinstance(column_of("ref", table.set_column(2, "a", [RNG.normal(size=600)])), Category)
    assert isinstance(column_of("ref", pa.concat_tables([table] * 5)), Category)


def test_a_night_spelled_otherwise_gets_the_same_flags():
    fitted, night = (freight(seed) for seed in (0, 1))
    detector = OutlierDetector().fit(fitted.X, fitted.y)
    X = night.X
    respelled = {
        " KG": X["kg"].map(NUMBERS["german"]),
        "Rate": X["rate"].map("{}%".format),
        "ZONE ": X["zone"].str.upper() + " ",
        "day": X["day"].dt.strftime("%d/%m/%Y"),
    }
    flags = detector.flag(pd.DataFrame(respelled), pd.Series(night.y).map(NUMBERS["dollars"]))
    pd.testing.assert_frame_equal(flags, detector.flag(X, night.y))
    assert flags["is_outlier"].tolist() == night.wrong.tolist()


@pytest.mark.parametrize("form", ["cut", "sparse", "pandas view", "arrow view"])
def test_fit_resample_keeps_unusual_columns_and_uses_them(form):
    case = freight(0)
    X, views = case.X, pa.array(case.X["zone"].tolist(), pa.string_view())
    if form == "arrow view":
        X = pa.Table.from_pandas(X).set_column(2, "zone", views)
    elif form == "pandas view":
        X = X.assign(zone=pd.arrays.ArrowExtensionArray(views))
    else:
        codes = X["zone"].factorize()[0]
        X = X.assign(zone=pd.cut(codes, 3) if form == "cut" else pd.arrays.SparseArray(codes))
    kept, y = OutlierDetector().fit_resample(X, case.y)
    assert y.tolist() == case.y[~case.wrong].tolist() and len(kept) == len(y)
    assert kept.schema == X.schema if form == "arrow view" else kept.dtypes.equals(X.dtypes)


def test_fits_that_overlap_leave_blas_as_it_was():
    entered, leave = threading.Event(), threading.Event()

    def second_fit():
        with one_blas_thread():
            entered.set()
            leave.wait()

    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    before = threads()
    with one_blas_thread():
        (second := threading.Thread(target=second_fit)).start()
        entered.wait()
    during = threads()
    leave.set()
    second.join()
    assert (during, threads()) == ({1}, before)


def test_a_number_is_learned_from_text():
    assert isinstance(learned(["-"] * 100 + ["$1.50", "$2.25"]), Number)
