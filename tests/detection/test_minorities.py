"""A minority that a column explains is data. One that merely sticks together is not."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.exam.cases import masked
from detection.tables import Draw, finds, put
from outlier_core import OutlierDetector


class Sales:
    """Order lines, of which the first few have a slipped decimal point."""

    def __init__(self, n, share, seed=0):
        self.n, self.rng, self.wrong = n, np.random.default_rng([seed, n]), np.arange(max(n // 200, 3))
        self.items, self.price = self.rng.integers(1, 12, n), self.rng.lognormal(3, 0.5, n).round(2)
        self.km, self.noise = self.rng.uniform(5, 300, n), self.rng.normal(size=n)
        self.X = pd.DataFrame({"items": self.items, "price": self.price, "km": self.km})
        self.few = self.rng.random(n) < share
        self.few[self.wrong[1:]] = False
        self.total = self.items * self.price
        self.fare = 20 + 4 * self.items + 0.2 * self.km + self.noise

    def label(self, name, others=("a", "b")):
        return np.where(self.few, name, self.rng.choice(others, self.n))

    def check(self, y, **columns):
        y = np.array(y, float)
        y[self.wrong] *= 10
        return finds(self.X.assign(**columns), y, self.wrong[1:], strays=3 + self.n // 1000)


def any_discount(t):
    percent = t.few * t.rng.uniform(5, 40, t.n).round(1)
    return t.check((t.total * (1 - percent / 100)).round(2), percent=percent)


def discount_or_null(t):
    rate = np.where(t.few, t.rng.choice([0.05, 0.15], t.n), np.nan)
    return t.check((t.total * (1 - np.nan_to_num(rate))).round(2), rate=rate)


def three_currencies(t):
    currency = np.where(t.few, t.rng.choice(["JPY", "SEK"], t.n), "EUR")
    return t.check(t.fare * pd.Series(currency).map({"JPY": 160, "SEK": 11.5, "EUR": 1}), currency=currency)


def returned_items(t):
    items = np.where(t.few, -t.items, t.items)
    return t.check(items * t.price * np.exp(0.02 * t.noise), items=items)


def credit_notes(t):
    return t.check(np.where(t.few, -1, 1) * t.total * np.exp(0.02 * t.noise), kind=t.label("credit"))


def own_slope(t):
    return t.check(t.fare + t.few * 0.5 * t.km, service=t.label("express"))


def own_slope_by_number(t):
    return t.check(t.fare + t.few * 0.5 * t.km, tariff=t.label(3, (1, 2, 4, 5)))


def members_on_a_curve(t):
    return t.check((80 + 30 * np.sin(t.km / 30) + 0.5 * t.noise) * (1 - 0.2 * t.few), member=t.few)


def surcharge_past_a_threshold(t):
    return t.check(t.fare + 60 * (t.km > np.quantile(t.km, 1 - t.few.mean())))


def overtime(t):
    hours = np.where(t.few, t.rng.uniform(41, 60, t.n), t.rng.uniform(20, 40, t.n)).round(1)
    return t.check((t.price * (hours + 0.5 * np.maximum(hours - 40, 0))).round(2), hours=hours)


def bulk_prices(t):
    items = np.where(t.few, t.rng.integers(12, 40, t.n), t.items)
    return t.check((items * t.price * (1 - 0.15 * t.few)).round(2), items=items)


def greater_of_weight_and_volume(t):
    volume = (t.price * np.where(t.few, t.rng.uniform(6, 12, t.n), t.rng.uniform(1, 5, t.n))).round(2)
    return t.check(np.maximum(t.price, volume / 5).round(2), volume=volume)


def coupons_or_null(t):
    percent = np.where(t.few, t.rng.choice([5, 15, 25, 50], t.n), np.nan)
    return t.check((t.total * (1 - np.nan_to_num(percent) / 100)).round(2), percent=percent)


def own_slope_by_a_far_code(t):
    return t.check(t.fare + t.few * 0.5 * t.km, tariff=t.label(9, (1, 2, 3)))


def minus_one_for_unknown(t):
    km = 1000 + t.km
    return t.check(t.fare, km=np.where(t.few, -1, km))


def two_conditions(t):
    abroad = t.few | (t.rng.random(t.n) < 0.3)
    heavy = t.few | (~abroad & (t.rng.random(t.n) < 0.4))
    return t.check(t.fare + 50 * t.few, abroad=abroad, heavy=heavy)


def free_samples(t):
    return t.check(t.fare * ~t.few, kind=t.label("sample"))


KINDS = [
    any_discount,
    discount_or_null,
    three_currencies,
    returned_items,
    credit_notes,
    own_slope,
    own_slope_by_number,
    members_on_a_curve,
    surcharge_past_a_threshold,
    overtime,
    bulk_prices,
    greater_of_weight_and_volume,
    coupons_or_null,
    own_slope_by_a_far_code,
    minus_one_for_unknown,
    two_conditions,
    free_samples,
]


@pytest.mark.parametrize(("n", "share"), [(400, 0.04), (5000, 0.01), (4000, 0.25)])
@pytest.mark.parametrize("kind", KINDS)
def test_a_minority_that_a_column_explains_is_kept(kind, n, share):
    kind(Sales(n, share))


@pytest.mark.parametrize("rule", ["day.dt.day == 15", "day.dt.is_month_end", "day.dt.day_of_week == 6"])
def test_a_day_that_comes_round_may_differ(rule):
    table = Draw(730)
    X = table.X.assign(day=pd.date_range("2025-01-01", periods=table.n))
    special = X.eval(rule).to_numpy()
    finds(X, put(table.y + 100 * special, [3, 5], 60), [3, 5])


YEARLY_DAYS = {
    "quarter": "day.dt.is_quarter_start",
    "christmas": "day.dt.month == 12 and day.dt.day == 25",
    "last monday": "day.dt.month == 5 and day.dt.day > 24 and day.dt.day_of_week == 0",
}


@pytest.mark.parametrize("rule", YEARLY_DAYS.values(), ids=YEARLY_DAYS)
def test_a_day_that_differs_every_year_is_kept_in_later_years_too(rule):
    table = Draw(6 * 365)
    X = table.X.assign(day=pd.date_range("2020-01-01", periods=table.n))
    special, fitted = X.eval(rule).to_numpy(), 5 * 365
    y = put(table.y + 100 - 12 * special, [3, 5], 60)
    detector = finds(X[:fitted], y[:fitted], [3, 5])
    assert not detector.flag(X[fitted:], y[fitted:])["is_outlier"].any()
    tenfold = detector.flag(X[fitted:], (y * np.where(special, 10, 1))[fitted:])
    assert tenfold["is_outlier"].tolist() == special[fitted:].tolist()


def test_a_total_that_holds_the_target_and_a_fee_condemns_no_row():
    t = Sales(2000, 0.5)
    net = t.total * np.exp(0.1 * t.noise)
    net[t.wrong] *= 10
    finds(t.X.assign(gross=1.2 * net + 5 * t.few), net, t.wrong)


def test_a_model_without_the_strongest_column_does_not_excuse_a_cluster():
    case = masked(9, 0.35)
    finds(case.X, case.y, np.flatnonzero(case.wrong))


def test_errors_within_a_minority_are_found_in_new_rows_too():
    def table(seed):
        t = Sales(3000, 0.05, seed)
        items = np.where(t.few, -t.items, t.items)
        return t, t.X.assign(items=items), items * t.price * np.exp(0.02 * t.noise)

    detector = OutlierDetector().fit(*table(0)[1:])
    new, X, y = table(1)
    wrong = np.flatnonzero(new.few)[:5]
    y[wrong] *= 1.5
    flags = detector.flag(X, y)
    assert np.flatnonzero(flags["is_outlier"]).tolist() == wrong.tolist()
    assert ((y < flags["outlier_low"]) | (y > flags["outlier_high"])).tolist() == flags["is_outlier"].tolist()


def test_the_summary_names_a_minoritys_columns_and_no_value():
    t = Sales(2000, 0.03)
    assert own_slope(t).summary_["segments"] == [{"columns": ["service"], "rows": t.few.sum()}]


def test_a_level_with_many_errors_does_not_excuse_them():
    t = Sales(3000, 0.1)
    wrong = np.flatnonzero(t.few & (t.rng.random(t.n) < 0.3))
    finds(t.X.assign(depot=t.label("york")), put(t.fare, wrong, 100 * t.fare[wrong]), wrong, strays=2)


@pytest.mark.parametrize("factor", [10, 1000])
def test_a_slipped_factor_of_an_exact_product_is_no_minority(factor):
    t = Sales(3000, 0.02)
    finds(t.X.assign(items=np.where(t.few, factor, 1) * t.items), t.total.round(2), np.flatnonzero(t.few))


def test_a_feature_in_the_wrong_unit_is_no_minority():
    t = Sales(3000, 0.02)
    finds(t.X.assign(km=np.where(t.few, 1000 * t.km, t.km)), t.fare, np.flatnonzero(t.few), strays=2)


@pytest.mark.parametrize("columns", [1, 2, 6])
@pytest.mark.parametrize("center", [-5, 5])
def test_a_distant_cluster_is_no_minority(columns, center):
    rng = np.random.default_rng(0)
    X, wrong = rng.normal(size=(1000, columns)), np.arange(150)
    X[wrong] = center + 0.3 * X[wrong]
    finds(X, X.sum(axis=1) + rng.normal(size=1000) + 25 * (np.arange(1000) < 150), wrong)


@pytest.mark.parametrize(("factor", "noted"), [(100, [100]), (0.001, [0.001]), (60, [60]), (150, [])])
@pytest.mark.parametrize("noise", ["added", "multiplied"])
def test_a_level_in_what_may_be_another_unit_is_noted(factor, noted, noise):
    t = Sales(1500, 0.1)
    y = t.fare if noise == "added" else t.total * np.exp(0.05 * t.noise)
    summary = t.check(y * np.where(t.few, factor, 1), depot=t.label("york")).summary_
    assert summary["unit_factors"] == [{"column": "depot", "rows": t.few.sum(), "factor": f} for f in noted]
    assert "york" not in str(summary)
