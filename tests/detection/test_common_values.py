"""A value that many rows hold is accepted where the other columns make it likely."""

import numpy as np
import pandas as pd
import pytest

from detection.tables import Draw, finds, put
from outlier_core import OutlierDetector


@pytest.mark.parametrize("share", [0.12, 0.3])
@pytest.mark.parametrize("when", ["at random", "for a stretch", "to the end"])
def test_a_stuck_sensor_is_flagged_where_it_is_far_off(share, when):
    table = Draw(1500)
    position = np.arange(table.n) / table.n
    stuck = {
        "at random": table.sometimes(share),
        "for a stretch": (position > 0.3) & (position < 0.3 + share),
        "to the end": position > 1 - share,
    }[when]
    X = table.X.assign(at=pd.date_range("2026-01-01", periods=table.n, freq="10min"))
    y = np.where(stuck, 11.5, table.line + 0.2 * table.noise)
    flagged = OutlierDetector().fit(X, y).outlier_mask_
    assert flagged[stuck & (np.abs(table.line - 11.5) > 1.2)].all()
    assert flagged[~stuck].sum() <= 5


@pytest.mark.parametrize("share", [0.05, 0.15, 0.33])
def test_the_zeros_of_an_outage_are_flagged(share):
    table = Draw(600)
    wrong = np.flatnonzero(table.sometimes(share))
    finds(table.X, put(table.rng.poisson(np.exp(6 + 0.4 * table.a)), wrong, 0), wrong, strays=2)


@pytest.mark.parametrize("share", [0.15, 0.3])
def test_zeros_are_data_among_amounts_that_come_close_to_zero(share):
    table = Draw(2000)
    finds(table.X, np.exp(5 + 0.4 * table.a + table.noise).round(2) * ~table.sometimes(share), [])


def test_zeros_are_accepted_only_for_the_rows_that_usually_have_them():
    table = Draw(3000)
    cash = table.sometimes(0.4)
    wrong = np.flatnonzero(~cash)[:6]
    tip = put((20 + table.y) * ~(cash & table.sometimes(0.8)), wrong, 0)
    finds(table.X.assign(paid=np.where(cash, "cash", "card")), tip, wrong)


def test_zeros_that_grow_likelier_with_a_column_are_data():
    table = Draw(3000)
    finds(table.X, (20 + table.y) * (table.d + table.rng.logistic(size=table.n) < 1.2), [], strays=6)


@pytest.mark.parametrize("shares", [(0.03, 0.17, 0.8), (0.1, 0.3, 0.6), (0.05, 0.05, 0.9)])
@pytest.mark.parametrize("states", [(0, 90, 100), (750, 12, 10), (-1, 4, 5)])
def test_the_rarest_of_a_few_states_is_data(states, shares):
    table = Draw(1200)
    finds(table.X, put(table.rng.choice(states, table.n, p=shares), [0, 1], 5000), [0, 1])


def test_a_state_is_wrong_where_a_column_fixes_the_target():
    table = Draw(1200)
    plan, wrong = table.rng.integers(3, size=table.n), np.flatnonzero(table.sometimes(0.04))
    finds(
        table.X.assign(plan=plan.astype(str).astype(object) + "p"),
        put(np.take([70, 80, 100], plan), wrong, 0),
        wrong,
    )


def test_one_pump_stuck_for_a_morning_is_not_explained_by_the_weather():
    table = Draw(8 * 144)
    pump, step = np.divmod(np.arange(table.n), 144)
    outside = (4 * np.sin((step - 54) / 144 * 2 * np.pi) + 0.3 * table.b).round(1)
    at = pd.Timestamp("2027-02-12") + pd.to_timedelta(10 * step, "min")
    X = pd.DataFrame({"at": at, "pump": [f"P{each}" for each in pump], "outside": outside, "load": table.a})
    stuck = np.arange(288, 328)
    y = (45 + 0.8 * outside + 6 * table.a + pump + 0.5 * table.noise).round(1)
    finds(X, put(y, stuck, 85), stuck, strays=2)
