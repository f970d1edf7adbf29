"""A model never passes what it cannot see."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from outlier_core import OutlierDetector, check_table
from outlier_core.validation.sight import sight_checks


def parcels(seed, n=1500, curved=False):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"kg": rng.uniform(1, 30, n), "km": rng.uniform(5, 400, n), "zone": rng.choice(["a", "b", "c"], n)}
    )
    weight = 6 * np.sin(X["kg"] / 4) if curved else X["kg"] / 2
    return X, (20 + weight + X["km"] / 50 + 3 * (X["zone"] == "b") + rng.normal(0, 0.2, n)).rename("price")


@pytest.fixture(scope="module", params=[False, True], ids=["linear", "curved"])
def fitted(request):
    return OutlierDetector().fit(*parcels(0, curved=request.param)), *parcels(1, 400, request.param)


def failures(detector, X, y):
    model, table = detector.model_, pa.Table.from_pandas(X.assign(price=y))
    tally = model.tally(table, model.assess(table))
    return [check.name for check in sight_checks([tally], model.usual_gaps, len(y))]


def test_an_ordinary_night_and_one_with_a_few_gaps_pass(fitted):
    detector, X, y = fitted
    assert failures(detector, X, y) == []
    assert failures(detector, X.assign(kg=X["kg"].mask(X.index < 40)), y) == []
    assert failures(detector, X, y + 0.1) == []


@pytest.mark.parametrize(
    ("column", "change", "failure"),
    [
        ("kg", lambda kg: kg * np.nan, "missing:kg"),
        ("km", lambda km: km.mask(km.index % 2 == 0), "missing:km"),
        ("kg", lambda kg: kg * 1000, "far:kg"),
        ("zone", lambda zone: "zone " + zone, "unseen:zone"),
    ],
)
def test_a_lost_column_is_named_with_what_happened_to_it(fitted, column, change, failure):
    detector, X, y = fitted
    assert failure in failures(detector, X.assign(**{column: change(X[column])}), y)


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_night_off_by_two_sigmas_fails_and_gets_no_allowance(fitted, sign):
    detector, X, y = fitted
    assert failures(detector, X, y + sign * 0.45) == ["shift:price"]
    assert detector.flag(X, y + sign * 0.45)["is_outlier"].mean() > 0.05


@pytest.mark.parametrize("shift", [0, 0.45, -0.45, -30])
def test_a_model_of_every_column_names_the_one_that_shifted(shift):
    (X, y), (new_X, new_y) = parcels(0), parcels(1, 400)
    model, table = check_table(X.assign(price=y)).model, pa.table(new_X.assign(price=new_y + shift))
    checks = sight_checks([model.tally(table, model.assess(table))], model.usual_gaps, len(table))
    named = ["'price'" in check.message for check in checks if check.name.startswith("shift")]
    assert named == ([True] if shift else [])


@pytest.mark.parametrize("kg", [np.nan, 3e3, -1e9, 1e100])
def test_a_wild_feature_excuses_no_wild_target(fitted, kg):
    detector, X, y = fitted
    flags = detector.flag(X.assign(kg=X["kg"].mask(X.index < 3, kg)), y.mask(X.index < 3, y * 5))[:3]
    assert flags["is_outlier"].all()


def test_a_row_without_its_feature_gets_no_more_than_the_targets_own_range():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.lognormal(0, 1, 3000)})
    y = X["size"] ** 2 * np.exp(0.05 * rng.standard_t(3, 3000))
    flags = OutlierDetector().fit(X, y).flag(X.assign(size=X["size"].mask(X.index < 50)), y)[:50]
    assert not flags["is_outlier"].any()
    assert flags["outlier_high"].max() < 100 * y.max()


def test_a_line_is_followed_far_out_while_it_is_sure():
    X, y = parcels(0)
    far = X[:1].assign(kg=300.0, km=50.0, zone="a")
    assert not OutlierDetector().fit(X, y).flag(far, [171.0])["is_outlier"].any()


def test_no_range_of_a_count_is_negative():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"staff": rng.uniform(0, 3, 800)})
    flags = OutlierDetector().fit(X, rng.poisson(0.3 + X["staff"])).flags_
    assert flags["outlier_low"].min() == 0 and flags["outlier_expected"].min() >= 0


def rides(start, days, seed, n=2000):
    rng = np.random.default_rng(seed)
    at = pd.Timestamp(start) + pd.to_timedelta(rng.integers(days * 86400, size=n), "s")
    X = pd.DataFrame({"at": at, "km": rng.uniform(1, 30, n)})
    return X, (3 + X["km"]) * (2 + np.sin(at.hour / 3)) * rng.lognormal(0, 0.05, n)


@pytest.mark.parametrize("days", [1, 20])
def test_a_dated_model_is_as_strict_a_year_on(days):
    detector = OutlierDetector().fit(*rides("2026-12-05", days, 0))
    for start in ("2027-01-04", "2028-02-01", "2025-06-01"):
        X, y = rides(start, 1, 1, 500)
        assert detector.flag(X, y)["is_outlier"].sum() <= 5
        assert detector.flag(X, y * 3)["is_outlier"].mean() > 0.95


def test_a_straight_trend_is_followed_into_the_next_year():
    day = pd.date_range("2026-07-01", periods=230)
    X, y = pd.DataFrame({"day": day}), 100 + np.arange(230) + np.random.default_rng(0).normal(size=230)
    assert not OutlierDetector().fit(X[:180], y[:180]).flag(X[180:], y[180:])["is_outlier"].any()


def test_a_value_that_is_common_in_the_fit_may_not_fill_a_night():
    X, y = parcels(0)
    detector = OutlierDetector().fit(X, y.mask(y.index % 3 == 0, 0))
    X, y = parcels(1, 400)
    passed = not failures(detector, X, y * 0) and detector.flag(X, y * 0)["is_outlier"].mean() < 0.05
    assert not passed
    assert failures(detector, X, y) == []
