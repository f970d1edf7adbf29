"""Untouched tables in which a large share of the rows is unlike the rest."""

import numpy as np
import pandas as pd
import pytest

from outlier_core import check_table


def two_ways_to_write_a_date(rng, n):
    """As month, day and year in one number: January's have a digit less."""
    in_season = rng.random(n) < 0.3
    month = np.where(in_season, 11, rng.choice([1, 12], n, p=[0.6, 0.4]))
    return {"in_season": in_season, "date": month * 10_000 + rng.integers(1, 29, n) * 100 + 97}


def a_code_for_no_limit(rng, n):
    lower = rng.choice([0, 2, 5, 20, 50], n)
    return {"lower": lower, "upper": np.where(rng.random(n) < 0.55, 999, 2 * lower + 2)}


def a_series_that_began_late(rng, n):
    is_early = np.arange(n) < 0.4 * n
    oil = rng.normal(20, 2, n)
    nails = np.where(is_early, rng.uniform(60, 220, n), 2 * oil + rng.normal(0, 0.3, n))
    return {"nails": nails, "oil": np.where(is_early, np.nan, oil)}


def profits_that_fall_through_zero(rng, n):
    sales = rng.lognormal(8, 2, n)
    return {"sales": sales.round(2), "profit": (sales * rng.normal(0.1, 0.065, n)).round(2)}


def an_income_that_many_lack(rng, n):
    wage = rng.normal(size=n)
    return {"wage": wage, "log_income": (9 + 0.4 * wage + rng.normal(0, 0.6, n)) * (rng.random(n) > 0.3)}


@pytest.mark.parametrize(
    "make",
    [
        two_ways_to_write_a_date,
        a_code_for_no_limit,
        a_series_that_began_late,
        profits_that_fall_through_zero,
        an_income_that_many_lack,
    ],
)
def test_they_are_not_condemned(make):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(make(rng, 600)).assign(age=rng.integers(18, 80, 600))
    assert len(check_table(table).cells) <= 3


UNEXPLAINED = {
    "vat": lambda rng, n: rng.choice([20, 5, 0], n, p=[0.93, 0.05, 0.02]),
    "months": lambda rng, n: rng.choice([12, 24, 36, 60, 360], n, p=[0.1, 0.2, 0.5, 0.16, 0.04]),
    "status": lambda rng, n: rng.choice([200, 404, 500, 301], n, p=[0.96, 0.02, 0.01, 0.01]),
    "fee": lambda rng, n: np.where(rng.random(n) < 0.93, 4.95, rng.uniform(5, 30, n).round(2)),
    "latency": lambda rng, n: np.where(rng.random(n) < 0.94, rng.normal(40, 3, n), rng.normal(900, 200, n)),
}


@pytest.mark.parametrize("name", UNEXPLAINED)
def test_a_second_population_passes_and_a_value_far_beyond_it_does_not(name):
    rng = np.random.default_rng(0)
    values = UNEXPLAINED[name](rng, 2000)
    values[7] = values.max() * 1000 + 1
    cells = check_table(pd.DataFrame({name: values, "age": rng.integers(18, 80, 2000)})).cells
    assert cells["position"].tolist() == [7]


def test_slips_are_no_population_however_many():
    rng = np.random.default_rng(0)
    height = rng.normal(170, 8, 2000).round(1)
    height[:100] /= 100
    cells = check_table(pd.DataFrame({"height": height, "age": rng.integers(18, 80, 2000)})).cells
    assert cells["position"].tolist() == list(range(100))
