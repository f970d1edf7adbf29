"""check_table blames the right cell, and leaves honest rows alone."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from cells.shop import found_cells, orders
from outlier_core import check_table
from outlier_core.errors import InputError
from outlier_core.models.scope import MAX_CHECKED_COLUMNS

WRONG = {(3, "total"), (40, "unit_price"), (77, "quantity"), (120, "weight"), (300, "city"), (500, "city")}


@pytest.fixture(scope="module")
def dirty():
    table = orders()
    table.loc[3, "total"] += 250
    table.loc[40, "unit_price"] *= 10
    table.loc[77, "quantity"] *= 10
    table.loc[120, "weight"] /= 10
    table.loc[300, "city"] = "Dundee" if table["city"][300] != "Dundee" else "Coventry"
    table.loc[500, "city"] = table["city"][500][:-1]
    return table


@pytest.fixture(scope="module")
def found(dirty):
    return check_table(dirty, key="order")


def test_each_wrong_cell_is_flagged_and_none_of_its_neighbours(found):
    assert found_cells(found) == WRONG
    assert set(found.flags["outlier_column"].dropna().items()) == WRONG
    assert found.passed and found.summary["left_out"] == {"order": "the key"}


def test_rules_look_ups_and_slips_give_the_true_value(found):
    true = orders()
    for cell in found.cells.itertuples():
        assert cell.suggested == pytest.approx(true[cell.column][cell.position], abs=1e-3)
        assert cell.order == true["order"][cell.position]
    numbers = found.cells.dropna(subset="low")
    assert ((numbers["low"] <= numbers["suggested"]) & (numbers["suggested"] <= numbers["high"])).all()
    assert ((numbers["observed"] < numbers["low"]) | (numbers["observed"] > numbers["high"])).all()
    assert list(found.cells["reason"]) == ["too_high", *["power_of_ten"] * 3, "mismatch", "misspelling"]


def test_the_order_of_rows_and_columns_changes_nothing(dirty, found):
    again = check_table(dirty.sample(frac=1, random_state=0).iloc[:, ::-1], key="order")
    pd.testing.assert_series_equal(again.flags["outlier_score"].sort_index(), found.flags["outlier_score"])


def test_a_named_target_is_not_blamed_for_another_columns_error(dirty):
    assert found_cells(check_table(dirty, ["total", "weight"])) == {(3, "total"), (120, "weight")}


def test_cells_that_cannot_be_told_apart_name_each_other():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"sent": rng.normal(0, 1, 800)}).assign(received=lambda t: t["sent"])
    table.loc[5] = [-0.9, 0.9]
    table.loc[6] = [-0.8, 0.7]
    cells = check_table(table).cells
    assert list(cells["position"]) == [5, 6] and not cells["certain"].any()
    assert all({cell.column, cell.alternative} == {"sent", "received"} for cell in cells.itertuples())


def test_swapped_values_get_a_reason_of_their_own():
    table = orders()
    row = int((table["total"] / table["weight"]).idxmax())
    table.loc[row, ["total", "weight"]] = [table["weight"][row], table["total"][row]]
    cells = check_table(table).cells.set_index("column")
    assert cells["reason"].to_dict() == {"total": "swapped", "weight": "swapped"}
    assert cells["suggested"]["total"] == cells["observed"]["weight"]


def test_swapped_categories_are_found_though_neither_is_a_known_level():
    table = orders()
    table.loc[5, ["store", "city"]] = [table["city"][5], table["store"][5]]
    cells = check_table(table).cells
    assert list(cells["reason"]) == ["swapped"] * 2 and list(cells["suggested"]) == list(
        cells["observed"][::-1]
    )


@pytest.mark.parametrize("share", [0.02, 0.15])
def test_many_rows_with_one_fault_do_not_pass_for_a_tail(share):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(4000, 4)), columns=list("abcd"))
    wrong = rng.random(4000) < share
    table["y"] = table.sum(axis=1) + rng.normal(0, 0.3, 4000) + 6 * wrong
    flagged = check_table(table).flags["is_outlier"].to_numpy(bool)
    assert flagged[wrong].mean() > 0.98 and flagged[~wrong].mean() < 0.005


def test_curves_and_products_are_learned():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(-3, 3, (2000, 3)), columns=list("abc"))
    table["y"] = 3 * np.sin(2 * table["a"]) + table["b"] * table["c"] + rng.normal(0, 0.2, 2000)
    table.loc[:19, "y"] += 6
    assert set(check_table(table).cells["position"]) == set(range(20))


def test_clock_times_wrap_at_midnight():
    rng = np.random.default_rng(0)
    start, minutes = rng.integers(1440, size=2000), rng.integers(10, 90, 2000)
    clock = {"start": start, "end": (start + minutes) % 1440}
    table = pd.DataFrame({name: t // 60 * 100 + t % 60 for name, t in clock.items()} | {"minutes": minutes})
    table.loc[9, "minutes"] *= 10
    assert found_cells(check_table(table)) == {(9, "minutes")}


def test_long_honest_tails_pass():
    rng, n = np.random.default_rng(0), 3000
    columns = {
        "pareto": rng.pareto(1.2, n),
        "lognormal": rng.lognormal(0, 2, n),
        "counts": rng.geometric(0.6, n) - 1,
        "mostly zero": rng.exponential(1, n) * (rng.random(n) < 0.1),
    }
    assert check_table(pd.DataFrame(columns)).cells.empty


def test_minorities_that_a_column_explains_pass():
    table, rng = orders(), np.random.default_rng(1)
    discount = rng.choice([0, 0.1, 0.5], len(table), p=[0.87, 0.1, 0.03])
    table = table.assign(discount=discount, total=(table["total"] * (1 - discount)).round(2))
    table.loc[:3, ["store", "city"]] = ["s99", "Dundas"]  # rare, near Dundee, and consistent
    table.loc[4:7, ["store", "city"]] = ["s98", "Coventy"]
    assert check_table(table).cells.empty


def test_a_short_night_is_judged_by_its_history():
    history, night = [orders(150, seed) for seed in range(1, 11)], orders(20, seed=11)
    night.loc[4, "weight"] *= 3
    night.loc[8, ["product", "unit_price", "quantity", "total", "weight"]] = ["p77", 3.5, 2, 7.0, 9.0]
    night.loc[9, "store"] = "s77"
    assert found_cells(check_table(night, history=history)) == {(4, "weight")}


def test_progress_is_told_column_by_column(dirty):
    told = []
    check_table(dirty[["quantity", "unit_price", "total"]], progress=lambda *step: told.append(step))
    assert told[:3] == [("quantity", 1, 3), ("total", 2, 3), ("unit_price", 3, 3)]


@pytest.mark.parametrize(
    "odd",
    [
        np.where(np.arange(60) % 2, 1e308, -1e308),
        np.r_[1.0, np.full(59, np.nan)],
        np.r_[np.inf, np.arange(59.0)],
        np.r_[np.zeros(59), 1e-300],
        pd.to_timedelta(np.arange(60) % 7, "h"),
        pd.Categorical(["a", None, "b"] * 20),
        [None] * 59 + ["x"],
        np.arange(60) % 2 == 0,
    ],
)
def test_an_odd_column_does_not_stop_the_others_from_being_checked(odd):
    table = orders(60)[["quantity", "unit_price", "total"]].assign(odd=odd)
    table.loc[30, "total"] *= 1000
    assert (30, "total") in found_cells(check_table(table))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (orders(5), {}, "Too few rows"),
        (orders(50)[["order"]], {}, "No column can be checked.*an identifier"),
        (orders(50), {"targets": "order"}, "'order' cannot be checked: it is an identifier"),
        (orders(50), {"method": "elo"}, "method is for one numeric column"),
        (orders(50), {"targets": "total", "key": "total"}, "key 'total' cannot also"),
        (pa.table({f"c{j}": [1] for j in range(MAX_CHECKED_COLUMNS + 1)}), {}, "the limit is 5,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_checked_is_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        check_table(table, **options)


def test_a_faulty_stretch_of_time_is_not_taken_for_noise():
    table = orders(3000).assign(at=pd.date_range("2025", periods=3000, freq="3min"))
    table.loc[1000:1059:2, "weight"] *= 1000
    assert found_cells(check_table(table)) == {(row, "weight") for row in range(1000, 1060, 2)}


def test_common_discounts_that_no_column_marks_pass():
    table = orders()
    price = table.groupby("product")["unit_price"].transform("first")
    table["unit_price"] = (price * np.where(np.random.default_rng(0).random(1500) < 0.08, 0.75, 1)).round(2)
    table["total"] = (table["quantity"] * table["unit_price"]).round(2)
    assert check_table(table).cells.empty


def test_a_second_currency_and_refunds_pass():
    rng, n = np.random.default_rng(0), 3000
    currency = rng.choice(["EUR", "USD", "JPY"], n, p=[0.7, 0.27, 0.03])
    euros = (rng.lognormal(3.5, 1, n) * np.where(rng.random(n) < 0.02, -1, 1)).round(2)
    rate = pd.Series(currency).map({"EUR": 1, "USD": 1.09, "JPY": 160})
    table = pd.DataFrame({"currency": currency, "euros": euros, "amount": (euros * rate).round(2)})
    table.loc[7, "amount"] *= 100
    assert set(check_table(table).cells["position"]) == {7}
