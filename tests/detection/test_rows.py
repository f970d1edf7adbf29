"""The order of the rows, their copies and their gaps do not move the verdict on other rows."""

import numpy as np
import pandas as pd
import pytest

from detection.tables import PLANTED, Draw, finds, put, spoiled
from outlier_core import OutlierDetector


def curved(n, seed=0):
    table = Draw(n, seed)
    table.X.loc[PLANTED] = table.rng.uniform(-0.5, 0.5, (len(PLANTED), 4))
    return table.X, spoiled(5 * np.sin(2 * table.X["a"]) + table.X["b"] + 0.5 * table.noise, 10)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("settings", [{}, {"group_by": "shop"}, {"method": "elo", "n_submodels": 5}], ids=str)
def test_the_order_of_the_rows_changes_no_score(settings, seed):
    table = Draw(120, seed)
    X = table.X.assign(shop=table.rng.choice(["x", "y"], table.n), d=put(table.d, slice(9), np.nan))
    y = spoiled(table.y + 15 * (table.a > 1) * (seed % 2)).round(seed // 2)
    rows = np.r_[np.arange(table.n), np.arange(10 * (seed % 3))]
    X, y = X.iloc[rows], y[rows]
    scores = OutlierDetector(**settings).fit(X, y).outlier_scores_
    for order in (np.argsort(X["a"].to_numpy()), table.rng.permutation(len(y))):
        again = OutlierDetector(**settings).fit(X.iloc[order], y[order]).outlier_scores_
        np.testing.assert_array_equal(np.sort(again), np.sort(scores))
        if "method" not in settings:  # which of two equal rows is in which sample is not defined
            np.testing.assert_array_equal(again, scores[order])


@pytest.mark.parametrize("copies", ["all three times", "half twice", "as a join leaves them"])
def test_copies_do_not_vouch_for_each_other(copies):
    X, y = curved(300)
    counts = {
        "all three times": 3,
        "half twice": 1 + (np.arange(300) < 150),
        "as a join leaves them": 1 + np.random.default_rng(0).poisson(2, 300),
    }[copies]
    rows = np.repeat(np.arange(300), counts)
    once, repeated = finds(X, y), OutlierDetector().fit(X.iloc[rows], y[rows])
    np.testing.assert_array_equal(repeated.outlier_scores_, once.outlier_scores_[rows])


def test_a_key_that_was_loaded_twice_is_still_an_identifier():
    table = Draw()
    X, rows = table.X.assign(ref=[f"r{row}" for row in range(table.n)]), np.tile(np.arange(table.n), 2)
    detector = finds(X.iloc[rows], spoiled(table.y)[rows], [*PLANTED, *(PLANTED + table.n)])
    assert detector.summary_["left_out"] == {"ref": "an identifier"}


def test_rows_that_repeat_by_nature_outvote_the_errors():
    rng = np.random.default_rng(0)
    product = rng.integers(150, size=3000)
    X = pd.DataFrame({"sku": product, "name": [f"product {number}" for number in product]})
    price = rng.lognormal(3, 1, 150).round(2)[product]
    detector = finds(X, spoiled(price, 0, 1.5))
    assert np.flatnonzero(detector.flag(X[:50], put(price[:50], 7, 2 * price[7]))["is_outlier"]).tolist() == [
        7
    ]


@pytest.mark.parametrize("share", [0.3, 0.5, 0.7, 0.8])
@pytest.mark.parametrize("n", [600, 5000])
@pytest.mark.parametrize("shape", ["plane", "curve"])
def test_a_feature_that_is_often_missing_hides_nothing_in_the_other_rows(shape, n, share):
    table = Draw(n)
    table.a = put(table.a, PLANTED, np.linspace(-0.5, 0.5, 5))
    effect = 40 * table.a if shape == "plane" else 25 * np.sin(1.5 * table.a)
    gone = table.sometimes(share) & ~np.isin(np.arange(n), PLANTED)
    finds(
        table.X.assign(a=put(table.a, gone, np.nan)),
        spoiled(effect + 3 * table.b + table.noise, 20),
        strays=2,
    )


@pytest.mark.parametrize("n", [500, 5000])
@pytest.mark.parametrize("derived", ["plus postage", "tax and total", "times quantity"])
def test_a_column_computed_from_the_wrong_target_hides_nothing(derived, n):
    table = Draw(n)
    quantity = table.rng.integers(1, 9, n)

    def with_derived(y):
        postage = np.resize([0, 2.5, 6], n)
        columns = {
            "plus postage": {"total": y + postage},
            "tax and total": {"tax": 0.2 * (y + postage), "total": 1.2 * (y + postage)},
            "times quantity": {"total": (y * quantity).round(2), "quantity": quantity},
        }
        return table.X.assign(**columns[derived]), y

    price = np.exp(5 + 0.6 * table.a + 0.3 * table.b + 0.05 * table.noise).round(2)
    finds(*with_derived(spoiled(price, 0, 4)), strays=3)
    flags = OutlierDetector().fit(*with_derived(price)).flag(*with_derived(spoiled(price, 0, 4)))
    assert flags["is_outlier"][PLANTED].all() and flags["is_outlier"].sum() <= 8
