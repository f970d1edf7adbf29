"""With no target too, good rows that a column explains pass, and a fault is not excused by being common."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.exam import traps
from benchmarks.speed.tables import Synthetic
from cells.shop import found_cells, orders
from outlier_core import check_table
from outlier_core.models.table.numbers.misses import _are_variants
from outlier_core.numerics.transform import Transform


def cells_in(column, marked):
    return {(row, column) for row in np.flatnonzero(marked)}


@pytest.mark.parametrize(
    "name", ["second_currency", "refunds", "three_states", "stuck_sensor", "outage_zeros"]
)
def test_the_exams_traps(name):
    case = traps.TRAPS[name](np.random.default_rng(0))
    flagged = check_table(case.X.assign(y=case.y)).flags["is_outlier"].to_numpy(bool)
    assert (flagged & case.wrong).sum() >= 0.9 * case.wrong.sum() and (flagged & ~case.wrong).sum() <= 2


@pytest.mark.parametrize("column", ["total", "unit_price", "weight"])
@pytest.mark.parametrize("factor", [0, 100])
def test_a_column_that_is_wrong_in_three_rows_in_ten_fails(column, factor):
    table, wrong = orders(), np.random.default_rng(0).random(1500) < 0.3
    found = check_table(table.assign(**{column: table[column].mask(wrong, table[column] * factor)}))
    assert len(found_cells(found) ^ cells_in(column, wrong)) <= 5 and not found.passed


def test_part_payments_and_tips_of_zero_are_no_fault():
    rng, n = np.random.default_rng(0), 2000
    due = rng.lognormal(4, 0.6, n).round(2)
    paid = (due * np.where(rng.random(n) < 0.25, rng.uniform(0.1, 0.9, n), 1)).round(2)
    tip = (due * rng.normal(0.16, 0.035, n) * (rng.random(n) < 0.75)).round(2)
    assert len(check_table(pd.DataFrame({"due": due, "paid": paid, "tip": tip})).cells) <= 2


def test_a_zero_is_data_only_in_the_kind_of_row_that_has_zeros():
    table = orders()
    table["tax"] = (0.2 * table["total"] * (table["city"] != "Dundee")).round(2)
    row = int((table["total"] * (table["city"] != "Dundee")).idxmax())
    table.loc[row, "tax"] = 0
    assert found_cells(check_table(table)) == {(row, "tax")}


def test_signed_amounts_in_a_rare_currency_at_a_moving_rate_pass_and_a_wrong_sign_does_not():
    rng, n = np.random.default_rng(0), 4000
    currency = rng.choice(["USD", "JPY", "EUR"], n, p=[0.93, 0.03, 0.04])
    rate = pd.Series(currency).map({"USD": 1, "JPY": 150, "EUR": 0.92})
    rate *= np.where(currency == "USD", 1, rng.lognormal(0, 0.01, n))
    amount = (rng.lognormal(4, 1.5, n) * rng.choice([-1, 1], n)).round(2)
    table = pd.DataFrame({"currency": currency, "amount": amount, "local": (amount * rate).round(2)})
    table.loc[5, "local"] *= -1
    cells = check_table(table).cells
    assert list(cells["position"]) == [5] and cells["suggested"][0] == pytest.approx(-cells["observed"][0])


def test_a_table_that_is_loaded_three_times_gets_the_verdicts_of_one_load():
    table = orders(300)
    table.loc[[3, 50], "weight"] *= 2
    once, thrice = check_table(table), check_table(pd.concat([table] * 3))
    assert found_cells(once) == {(3, "weight"), (50, "weight")}
    assert found_cells(thrice) == {(row + 300 * load, "weight") for row in (3, 50) for load in range(3)}


def test_slips_that_fill_a_part_of_one_group_do_not_make_it_noisy():
    table = orders(3000)
    wrong = ((table["store"] == "s7") & (table["quantity"] % 4 == 0)).to_numpy()
    found = check_table(table.assign(weight=table["weight"].mask(wrong, table["weight"] * 100)))
    assert found_cells(found) == cells_in("weight", wrong)


def test_a_key_with_a_row_or_two_of_each_level_in_the_sample_gets_a_larger_one():
    case = traps.many_products(np.random.default_rng(0), n=150_000, products=10_000)
    found = check_table(case.X.assign(y=case.y), learner="linear")  # which starts from 20,000 rows
    flagged = found.flags["is_outlier"].to_numpy(bool)
    assert flagged[case.wrong].mean() > 0.95 and flagged[~case.wrong].mean() < 0.001


def test_a_second_price_list_is_no_fault():
    rng, n = np.random.default_rng(0), 4000
    product, listed = rng.integers(60, size=n), rng.lognormal(1, 0.8, 60)
    price = listed[product] * np.where(rng.random(n) < 0.2, rng.uniform(1.7, 2.6, 60)[product], 1)
    assert check_table(pd.DataFrame({"product": [f"p{p}" for p in product], "price": price.round(2)})).passed


def test_price_lists_above_and_below_follow_the_usual_price_however_wild_a_few_predictions():
    rng = np.random.default_rng(0)
    usual = rng.lognormal(1, 0.8, 1000)
    price = usual * np.where(rng.random(1000) < 0.75, rng.uniform(1.5, 2.6, 1000), 0.6)
    usual[:3] = 1e4
    assert _are_variants(Transform(0.0, 0.0, False, (), ()), price, usual, sigmas=40)


def test_a_miss_that_is_small_beside_the_column_counts_where_the_line_is_the_truth():
    rng, n = np.random.default_rng(0), 1000
    table, wrong = pd.DataFrame(rng.uniform(0, 10, (n, 2)), columns=["a", "b"]), np.arange(n) % 50 == 0
    table["y"] = 3 * table["a"] + 2 * table["b"] + 0.05 * (rng.normal(size=n) + 10 * wrong)
    assert set(check_table(table).cells["position"]) == set(np.flatnonzero(wrong))


def test_a_part_that_few_rows_have_joins_its_total():
    rng, n = np.random.default_rng(0), 400
    amount, fee = rng.lognormal(4, 0.6, n).round(2), rng.uniform(5, 40, n).round(2) * (np.arange(n) % 25 == 0)
    table = pd.DataFrame({"amount": amount, "fee": fee, "total": (amount + fee).round(2)})
    table.loc[3, "total"] *= 10
    assert set(check_table(table).cells["position"]) == {3}


def test_a_sum_of_many_takes_the_blame_that_its_largest_part_could_also_bear():
    table = next(Synthetic(10_000).pieces())[0]
    assert (check_table(table).cells["column"] == "y").mean() > 0.85
