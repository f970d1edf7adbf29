"""The choice of learner: linear where that is enough, and non-linear where it is not."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

from detection.tables import PLANTED, Draw, finds, spoiled
from outlier_core import OutlierDetector
from outlier_core.errors import InputError

CURVES = {
    "wave": lambda t: 5 * np.sin(2 * t.a) + t.b,
    "hinge": lambda t: 10 * np.maximum(t.a - 1, 0),
    "step": lambda t: t.line + 30 * (t.a > 0.6),
    "steep end": lambda t: np.exp(1.2 * t.a),
    "saddle": lambda t: 6 * np.tanh(t.a) * np.tanh(t.b),
}


def central(table):
    """With the planted rows away from every edge and step, where no learner could judge them."""
    table.X.loc[PLANTED] = table.rng.uniform(-0.4, 0.4, (len(PLANTED), 4))
    table.a, table.b, table.c, table.d = table.X.to_numpy().T
    table.line = 10 + 3 * table.a - 2 * table.b + table.c
    return table


@pytest.mark.parametrize("n", [400, 4000])
@pytest.mark.parametrize("shape", CURVES)
def test_a_curve_is_followed(shape, n):
    table = central(Draw(n))
    detector = finds(table.X, spoiled(CURVES[shape](table) + table.noise), strays=2)
    assert detector.summary_["learner"] != "linear"


def test_a_plane_stays_linear_and_selects_its_columns():
    table = Draw(4000)
    detector = finds(table.X, spoiled(table.y))
    chosen = [detector.summary_[key] for key in ("learner", "transform", "scale")]
    assert chosen == ["linear", "none", "constant"] and detector.summary_["noise"] in ("normal", "t(60)")
    assert detector.selected_features_ == ["a", "b", "c"]


def test_columns_that_no_learner_can_use_are_dropped():
    table = central(Draw(4000))
    assert finds(table.X, spoiled(CURVES["saddle"](table) + table.noise)).selected_features_ == ["a", "b"]


@pytest.mark.parametrize("rule", ["price * quantity * 1.19", "price * quantity + postage"])
def test_an_exact_product_in_cents_shows_a_small_error(rule):
    table = Draw(1000)
    X = pd.DataFrame(
        {
            "price": np.exp(3 + table.a / 2).round(2),
            "quantity": table.rng.integers(1, 10, table.n),
            "postage": (5 + table.c).round(2),
        }
    )
    finds(X, spoiled(X.eval(rule).round(2), 0, 1.05))


@pytest.mark.parametrize(("n", "seed"), [(300, 1), (300, 2), (4000, 0)])
def test_a_second_regime_is_no_error_even_if_the_first_is_exact(n, seed):
    table = Draw(n, seed)
    X = pd.DataFrame({"items": table.rng.integers(1, 10, table.n), "value": np.exp(3 + table.a / 2)})
    fee = 2.5 * X["items"] + np.where(X["items"] > 6, 0.1 * X["value"], 0)
    finds(X, spoiled(fee.round(2), 0, 10), strays=8)


@pytest.mark.parametrize("share", [0.05, 0.2, 0.35])
def test_a_tight_cluster_cannot_hide_itself(share):
    rng = np.random.default_rng(0)
    X, wrong = rng.normal(size=(800, 10)), rng.random(800) < share
    X[wrong] = 4 + 0.3 * X[wrong]
    y = X @ rng.normal(size=10) + rng.normal(size=800) + 20 * wrong
    assert finds(X, y, np.flatnonzero(wrong)).summary_["learner"] == "linear"


def test_a_stretch_of_time_with_a_faulty_sensor_is_flagged():
    table = Draw(2000)
    wrong = np.arange(900, 1000)
    X = table.X.assign(at=pd.date_range("2026-01-01", periods=table.n, freq="10min"))
    finds(X, table.y + 15 * np.isin(np.arange(table.n), wrong), wrong)


@pytest.mark.parametrize("rule", ["at.dt.day_of_week > 4", "at > '2026-01-10'"])
def test_weekends_and_lasting_changes_are_no_faults(rule):
    table = Draw(2000)
    X = table.X.assign(at=pd.date_range("2026-01-01", periods=table.n, freq="10min"))
    finds(X, table.y + 15 * X.eval(rule), wrong=[], strays=2)


def test_more_columns_than_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 500))
    detector = finds(X, spoiled(2 * X[:, [3, 140, 333]].sum(axis=1) + rng.normal(size=100), 12))
    assert detector.selected_features_ == ["x3", "x140", "x333"]


def test_collinear_spectra():
    rng = np.random.default_rng(0)
    amounts = rng.uniform(size=(200, 6))
    peaks = np.exp(-(((np.linspace(0, 1, 300) - np.linspace(0.2, 0.8, 6)[:, None]) / 0.15) ** 2))
    spectra = amounts @ peaks + 1e-3 * rng.normal(size=(200, 300))
    finds(spectra, spoiled(10 * amounts[:, 2] + 0.1 * rng.normal(size=200), 2))


def test_far_beyond_the_fitted_range_a_nonlinear_model_does_not_presume():
    table = Draw(4000)
    detector = OutlierDetector().fit(table.X, CURVES["hinge"](table) + table.noise)
    most = CURVES["hinge"](table).max()
    flags = detector.flag(table.X[:3].assign(a=[8.0, 0.0, 8.0]), [most, most, 700])
    assert flags["is_outlier"].tolist() == [False, True, True]


@pytest.mark.parametrize("learner", ["linear", "pls", "svr", "trees", KNeighborsRegressor()], ids=str)
def test_a_named_learner_is_used(learner):
    table = central(Draw())
    detector = finds(table.X, spoiled(table.line + table.noise, 25), learner=learner)
    named = learner if isinstance(learner, str) else "KNeighborsRegressor"
    assert named in detector.summary_["learner"]


def test_a_kernel_refuses_too_many_rows():
    table = Draw(6000)
    with pytest.raises(InputError, match="Use learner 'trees'"):
        OutlierDetector(learner="svr").fit(table.X, table.y)


@pytest.mark.parametrize("shape", ["plane", "fanning"])
def test_three_rows_in_ten_may_be_wrong(shape):
    table = Draw(4000)
    wrong = table.sometimes(0.3)
    errors = table.noise + wrong * table.rng.choice([-10, 10], table.n)
    y = table.line + errors * (np.exp(0.6 * table.a) if shape == "fanning" else 1)
    finds(table.X, y, np.flatnonzero(wrong), strays=3)


def test_calendar_columns_do_not_derail_next_months_rows():
    table = Draw(7000)
    at = pd.Series(pd.date_range("2026-01-01", periods=table.n, freq="h"))
    X = table.X.assign(at=at, month=at.dt.month, day=at.dt.day)
    y = 10 * np.sin(table.a) + table.b * table.c + 0.3 * np.sin(at.dt.day_of_year / 9) + 0.05 * table.noise
    past = at < "2026-10-01"
    assert OutlierDetector().fit(X[past], y[past]).flag(X[~past], y[~past])["is_outlier"].sum() <= 1


def test_two_features_that_act_together_need_no_trees():
    table = central(Draw(40_000))
    detector = finds(table.X, spoiled(CURVES["saddle"](table) + 5 * table.c + table.noise, 12), strays=2)
    assert detector.summary_["learner"] == "ridge"


def holidays(share_low):
    """Twelve years of a curved daily series. On six days of each year, `share_low` of the values drop."""
    table = Draw(12 * 365)
    day = pd.Series(pd.date_range("2014-01-01", periods=table.n))
    low = day.dt.day_of_year.isin([1, 45, 121, 200, 305, 359]) & table.sometimes(share_low)
    y = 60 + 12 * np.sin(2 * table.a) * table.b + 10 * (day.dt.day_of_week > 4) + 0.5 * table.noise - 20 * low
    return table.X.assign(day=day), y, low.to_numpy()


def test_rows_that_are_far_out_on_the_same_day_each_year_are_foreseen():
    X, y, low = holidays(1)
    detector = OutlierDetector().fit(X, y)
    assert detector.outlier_mask_[low].mean() < 0.2
    assert detector.flag(X[low], y[low] + 90)["is_outlier"].mean() > 0.9


def test_rows_that_are_only_sometimes_far_out_there_are_errors():
    X, y, low = holidays(0.25)
    assert OutlierDetector().fit(X, y).outlier_mask_[low].mean() > 0.8
