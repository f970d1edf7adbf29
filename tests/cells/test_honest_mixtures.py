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


@pytest.mark.parametrize("make", [two_ways_to_write_a_date, a_code_for_no_limit, a_series_that_began_late])
def test_they_are_not_condemned(make):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(make(rng, 600)).assign(age=rng.integers(18, 80, 600))
    assert len(check_table(table).cells) <= 3
