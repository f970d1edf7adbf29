"""Dates are checked against their column's range and their row's other dates."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from cells.shop import found_cells
from outlier_core import check_table
from outlier_core.models.storage import dump_model, load_model

DAY = pd.Timedelta(days=1)
WRITTEN = {
    "timestamps": lambda dates: dates,
    "dates": lambda dates: dates.dt.date,
    "zoned": lambda dates: dates.dt.tz_localize("Europe/London"),
    "text": lambda dates: dates.dt.strftime("%d/%m/%Y"),
}


def deliveries(n=600, start="2026-01-01"):
    rng = np.random.default_rng(0)
    ordered = pd.Series(pd.Timestamp(start) + rng.integers(200, size=n) * DAY)
    delay = rng.poisson(2, n) + (rng.random(n) < 0.03) * rng.integers(20, size=n)
    return pd.DataFrame({"ordered": ordered, "shipped": ordered + delay * DAY, "kg": rng.lognormal(0, 1, n)})


@pytest.mark.parametrize("written", WRITTEN)
def test_a_date_out_of_order_or_in_another_year_is_blamed(written):
    table = deliveries()
    table.loc[1, "shipped"] = table["ordered"][1] - DAY
    table.loc[2, "shipped"] = pd.Timestamp("1970-01-01")
    table.loc[3, "ordered"] = pd.Timestamp("2062-05-03")
    table.loc[4, "shipped"] += 365 * DAY
    dates = {name: WRITTEN[written](table[name]) for name in ("ordered", "shipped")}
    found = check_table(table.assign(**dates), repair=True)
    assert found_cells(found) == {(1, "shipped"), (2, "shipped"), (3, "ordered"), (4, "shipped")}
    assert found.cells["alternative"][0] == "ordered" and found.cells["reason"][1] == "placeholder"
    assert str(found.cells["suggested"][0]).startswith(str((table["ordered"][1] + 2 * DAY).date()))
    assert found.repaired["shipped"].isna().sum() == 3


def test_open_ends_early_payments_and_a_usual_stand_in_pass():
    table, rng = deliveries(), np.random.default_rng(1)
    table["due"] = table["ordered"] + 30 * DAY
    table["paid"] = table["due"] + rng.normal(15, 8, 600).round() * DAY
    table["ends"] = table["due"].dt.strftime("%Y-%m-%d").mask(np.arange(600) < 4, "9999-12-31")
    table["first seen"] = table["ordered"].mask(rng.random(600) < 0.2, pd.Timestamp("1900-01-01"))
    assert check_table(table).cells.empty


def test_a_span_must_agree_with_its_two_dates():
    table = deliveries()
    table["days"] = (table["shipped"] - table["ordered"]).dt.days
    table.loc[5, "days"] += 3
    assert found_cells(check_table(table)) == {(5, "days")}


def test_a_saved_model_accepts_later_years_and_still_sees_their_order():
    model = load_model(dump_model(check_table(deliveries()).model).__getitem__)
    night = deliveries(100, "2029-03-01")
    night.loc[7, "shipped"] = night["ordered"][7] - DAY
    assessment = model.assess(pa.table(night))
    assert np.flatnonzero(assessment.score > model.cutoff_of(assessment)).tolist() == [7]
