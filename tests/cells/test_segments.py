"""Faults that fill a part of the table."""

import numpy as np
import pandas as pd
import pytest

from outlier_core import check_table


@pytest.fixture(scope="module")
def sales():
    rng, n = np.random.default_rng(0), 6000
    at = pd.Timestamp("2026-03-01") + pd.to_timedelta(np.sort(rng.integers(25 * 86400, size=n)), "s")
    units, price = rng.integers(1, 12, n), rng.lognormal(2, 0.6, n).round(2)
    return pd.DataFrame(
        {
            "at": at,
            "till": rng.choice(list("abcdefghijkl"), n),
            "units": units,
            "price": price,
            "total": (units * price).round(2),
            "kg": (units * rng.lognormal(0, 0.08, n)).round(2),
        }
    )


@pytest.mark.parametrize("column", ["total", "kg"])
@pytest.mark.parametrize("hours", [8, 24])
def test_a_faulty_stretch_of_time_is_neither_learned_nor_taken_for_noise(sales, column, hours):
    wrong = (sales["at"].dt.day == 9) & (sales["at"].dt.hour < hours)
    cells = check_table(sales.assign(**{column: sales[column].mask(wrong, sales[column] * 100)})).cells
    right = wrong.to_numpy()[cells["position"]] & (cells["column"] == column)
    assert right.sum() >= 0.98 * wrong.sum() and (~right).sum() <= 3


def test_a_new_months_number_is_no_fault(sales):
    at = sales["at"] + pd.Timedelta(days=8)
    assert check_table(sales.assign(at=at, month=at.dt.month, year=at.dt.year)).cells.empty


@pytest.mark.parametrize("column", ["total", "kg"])
def test_a_level_in_another_unit_is_data_and_the_summary_says_so(sales, column):
    other = sales["till"] == "c"
    found = check_table(sales.assign(**{column: sales[column].mask(other, sales[column] * 100)}))
    assert len(found.cells) <= 3
    assert found.summary["unit_factors"] == [
        {"target": column, "column": "till", "rows": other.sum(), "factor": 100}
    ]
