"""Features as they really come."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from detection.tables import PLANTED, Draw, finds, put, spoiled
from outlier_core import OutlierDetector

TEN = np.arange(50, 60)
START = pd.Timestamp("2026-01-01", tz="UTC")

FORMS = {
    "duplicate and collinear": lambda t: {"e": t.a, "f": t.a + t.b},
    "epoch nanoseconds": lambda t: {"a": (1.7e18 + t.a * 3.6e12).astype("int64")},
    "timestamps": lambda t: {"a": START + pd.to_timedelta(t.a, "D")},
    "times as text": lambda t: {"a": (START + pd.to_timedelta(t.a, "D")).strftime("%Y-%m-%dT%H:%M:%SZ")},
    "decimals": lambda t: {"a": [Decimal(f"{value:.4f}") for value in t.a]},
    "numbers as text": lambda t: {"a": put([f"{value:.4f}" for value in t.a], 50, "n/a")},
    "missing": lambda t: {"a": put(t.a, TEN, np.nan)},
    "sentinel": lambda t: {"a": put(t.a, TEN, -9999)},
    "one sentinel": lambda t: {"a": put(t.a, 50, 999)},
    "a sentinel of its own": lambda t: {"a": put(t.a, TEN, 32767)},
    "a length of zero": lambda t: {"a": put(t.a + 10, [50, 51], 0)},
    "infinite": lambda t: {"a": put(t.a, 50, np.inf)},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_feature_in_any_form_neither_hides_errors_nor_makes_them(form):
    table = Draw()
    detector = finds(table.X.assign(**FORMS[form](table)), spoiled(table.y))
    assert not detector.outlier_mask_[TEN].any()


def test_features_that_are_often_missing_widen_only_their_own_rows():
    table = Draw(2000)
    gaps = table.rng.random(table.X.shape) < 0.3
    gaps[PLANTED] = False
    flags = finds(table.X.mask(gaps), spoiled(table.y, 10)).flags_
    width = flags["outlier_high"] - flags["outlier_low"]
    assert width[gaps[:, 0]].min() > 2 * width[~gaps.any(axis=1)].max()


def test_unusable_columns_are_left_out_with_the_reason():
    table = Draw()
    y, rows = spoiled(table.y), np.arange(table.n)
    useless = {
        "same": (7.0, "constant"),
        "nothing": (np.nan, "empty"),
        "order_id": (rows, "an identifier"),
        "ref": ([f"r{row}" for row in rows], "an identifier"),
        "tags": ([[1, 2]] * table.n, "nested or binary"),
        "in_cents": ((100 * y).round(), "a copy of the target, which would hide every error"),
        "log_y": (np.log(y + 50), "a copy of the target, which would hide every error"),
    }
    detector = finds(table.X.assign(**{name: values for name, (values, _) in useless.items()}), y)
    assert detector.summary_["left_out"] == {name: why for name, (_, why) in useless.items()}
    assert detector.selected_features_ == ["a", "b", "c"]


def test_a_column_that_the_target_should_equal_is_no_copy():
    table = Draw()
    detector = finds(table.X.assign(quoted=table.y), spoiled(table.y, 0.5))
    assert detector.summary_["also_judged_without"] == ["quoted"]


@pytest.mark.parametrize("size", [1, 2, 4, 15])
def test_a_rare_level_may_have_a_mean_of_its_own(size):
    table = Draw()
    kind = put(table.rng.choice(["north", "south"], table.n), slice(50, 50 + size), "island")
    detector = finds(table.X.assign(kind=kind), spoiled(table.y + 20 * (kind == "island")))
    assert not detector.outlier_mask_[kind == "island"].any()


def test_an_error_in_a_rare_level_is_told_from_its_peers():
    table = Draw()
    kind = put(table.rng.choice(["north", "south"], table.n), slice(14, 20), "island")
    finds(table.X.assign(kind=kind), spoiled(table.y + 20 * (kind == "island")))


@pytest.mark.parametrize("as_text", [True, False])
def test_a_thousand_levels_each_get_their_effect(as_text):
    table = Draw(8000)
    store = table.rng.integers(0, 1000, table.n)
    X = table.X.assign(store=store.astype(str).astype(object) + "s" if as_text else store)
    detector = finds(X, spoiled(table.y + 5 * table.rng.normal(size=1000)[store], 15), strays=2)
    assert "store" in detector.selected_features_


def test_an_unseen_level_gets_a_wide_range():
    table = Draw()
    kind = table.rng.choice(["north", "south"], table.n)
    detector = OutlierDetector().fit(table.X.assign(kind=kind), table.y + 5 * (kind == "north"))
    flags = detector.flag(table.X[:2].assign(kind=["south", "island"]), table.y[:2] + 15)
    assert flags["is_outlier"].tolist() == [True, False]


def test_a_new_one_of_many_like_batches_is_still_judged():
    table = Draw(2500)
    X = table.X.assign(batch=[f"b{row // 50}" for row in range(table.n)])
    detector = OutlierDetector(learner="trees").fit(X, table.y)
    new = Draw(200, seed=1)
    flags = detector.flag(new.X.assign(batch="b50"), spoiled(new.y, 20))
    assert np.flatnonzero(flags["is_outlier"]).tolist() == PLANTED.tolist()


def test_repeated_rows_do_not_shrink_the_scale():
    table = Draw()
    rows = np.minimum(np.arange(table.n), 150)
    finds(table.X.iloc[rows], spoiled(table.y)[rows])


def test_without_features_the_target_is_judged_alone():
    table = Draw()
    assert finds(pa.table({}), spoiled(table.noise)).selected_features_ == []


@pytest.mark.parametrize(("n", "products"), [(100_000, 12_000), (400_000, 50_000)])
def test_a_level_that_the_sample_hardly_sees_gets_its_mean_from_all_the_rows(n, products):
    rng = np.random.default_rng(0)
    product, quantity = rng.integers(products, size=n), rng.integers(1, 6, n)
    wrong = rng.random(n) < 0.005
    y = (
        rng.lognormal(3, 0.8, products)[product]
        * quantity
        * rng.lognormal(0, 0.02, n)
        * np.where(wrong, 1.5, 1)
    )
    X = pd.DataFrame({"sku": product, "quantity": quantity})
    detector = OutlierDetector(learner="linear").fit(X, y)  # a sample of 20,000 rows
    assert detector.summary_["means_from_all_rows"] == "sku"
    assert detector.outlier_mask_[wrong].mean() > 0.95 and detector.outlier_mask_[~wrong].sum() <= 10


@pytest.mark.parametrize("share", [0.2, 0.4])
def test_rows_that_lack_a_curves_feature_are_not_taken_for_errors(share):
    rng = np.random.default_rng([4, 18])
    X = pd.DataFrame({"a": rng.uniform(0, 10, 1500), "b": rng.gamma(3, 2, 1500)})
    X["c"] = rng.choice(list("pqr"), 1500)
    y = 100 + 8 * X["a"] + 3 * X["b"] + 10 * (X["c"] == "q") + 15 * np.sin(X["a"]) + rng.normal(size=1500)
    finds(X.assign(a=X["a"].mask(rng.random(1500) < share)), y, [], strays=3)
