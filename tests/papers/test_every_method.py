"""What each published method owes the rest of the product."""

import json
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from outlier_core import OutlierDetector
from outlier_core.errors import InputError
from outlier_core.models.pipeline import fit_table, stages_of
from outlier_core.models.storage import dump_model, load_model
from outlier_core.settings import FLAG_COLUMNS, METHODS, Settings

PUBLISHED = METHODS[1:]
LEAST_SQUARES = ["dbrm-lasso", "dbrm-enet", "lts", "lad-lasso", "ipod-hard", "ipod-soft"]
each_method = pytest.mark.parametrize("method", PUBLISHED)


def orders(n=200, seed=0):
    """Rows 0-2 are wrong, and row 9 has no target."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"size": rng.normal(size=n), "age": rng.normal(size=n), "kind": rng.choice(list("abc"), n)}
    )
    y = 50 + 2 * X["size"] + (X["kind"] == "b") + 0.3 * rng.normal(size=n)
    y[:3] += [30, -25, 40]
    y[9] = X.loc[::17, "age"] = np.nan
    return X, y.rename("price")


@each_method
def test_flags_are_whole_and_agree_with_their_range(method):
    X, y = orders()
    flags = OutlierDetector(method).fit(X, y).flags_
    assert tuple(flags.columns) == FLAG_COLUMNS and flags["outlier_p_value"].isna().all()
    assert flags["is_outlier"].isna().tolist() == y.isna().tolist()
    assert flags["outlier_reason"][9] == "missing_target"
    if method != "ocsvm":
        assert flags["is_outlier"][:3].all()
        outside = (y < flags["outlier_low"]) | (y > flags["outlier_high"])
        assert flags["is_outlier"].fillna(False).tolist() == outside.tolist()


@pytest.mark.parametrize(
    ("method", "learner"),
    [*((method, "auto") for method in PUBLISHED), ("elo", "svr"), ("cv-error", "trees")],
)
def test_a_saved_model_judges_new_rows_alike(method, learner):
    table, new = (pa.Table.from_pandas(X.join(y)) for X, y in (orders(), orders(seed=1)))
    state = pickle.loads(
        pickle.dumps(fit_table(table, Settings("price", method=method, learner=learner, n_submodels=9)))
    )
    model, loaded = state.fit.model, load_model(dump_model(state.fit.model).__getitem__)
    before, after = model.assess(new), loaded.assess(new)
    flags = loaded.flags(after, loaded.cutoff_of(after))
    assert flags.equals(model.flags(before, model.cutoff_of(before)))
    assert flags["is_outlier"][:3].to_pylist() == [True] * 3 or method == "ocsvm"
    np.testing.assert_allclose(loaded.assess(new.slice(20, 1)).score, after.score[20:21])
    assert len(loaded.assess(new.slice(0, 0)).score) == 0
    assert json.loads(json.dumps(loaded.describe(), allow_nan=False))["method"] == method


@each_method
def test_each_group_is_judged_as_if_it_were_alone(method):
    (first_X, first_y), (second_X, second_y) = orders(), orders(120, seed=1)
    shops = {"north": (first_X, first_y), "south": (second_X, 1000 - 30 * second_y)}
    X = pd.concat([X.assign(shop=shop) for shop, (X, _) in shops.items()], ignore_index=True)
    y = pd.concat([y for _, y in shops.values()], ignore_index=True)
    alone = np.concatenate([OutlierDetector(method).fit(*data).outlier_mask_ for data in shops.values()])
    assert OutlierDetector(method, group_by=["shop"]).fit(X, y).outlier_mask_.tolist() == alone.tolist()


@each_method
def test_units_and_column_order_change_no_flag(method):
    X, y = orders()
    other = X.assign(size=X["size"] * 1e6 + 5)[["kind", "age", "size"]]
    masks = [
        OutlierDetector(method).fit(*data).outlier_mask_.tolist() for data in ((X, y), (other, y / 1e7 + 1))
    ]
    assert masks[0] == masks[1]


@each_method
@pytest.mark.parametrize("target", ["constant", "exact"])
def test_rounding_error_is_never_flagged(method, target):
    X = np.random.default_rng(0).uniform(size=(60, 3))
    y = np.full(60, 0.1) if target == "constant" else X @ [0.1, 0.2, 0.3]
    flagged = OutlierDetector(method).fit(X, y).outlier_mask_.sum()
    # The penalty's own bias, and the boundary of a uniform cloud, are what these methods flag.
    assert flagged == 0 or method == "ocsvm" or (method.startswith("dbrm") and target == "exact")


@each_method
def test_huge_and_infinite_targets_are_flagged(method):
    X, y = orders()
    y[20], y[21] = 1e300, -np.inf
    detector = OutlierDetector(method).fit(X, y)
    assert detector.outlier_mask_[21] and (detector.outlier_mask_[20] or method == "ocsvm")
    assert np.isfinite(np.delete(detector.outlier_scores_, 9)).all()


@each_method
def test_small_odd_tables_get_scores_or_a_refusal(method):
    rng, fitted = np.random.default_rng(0), 0
    for _ in range(25):
        n, p = rng.integers(10, 30), rng.integers(1, 7)
        draws = [
            rng.normal(size=n),
            rng.integers(3, size=n),
            rng.random(n) < 0.1,
            rng.standard_cauchy(n) ** 3,
        ]
        X, y = np.array([draws[k] for k in rng.integers(4, size=p)], float).T, draws[rng.integers(4)] + 0.0
        try:
            detector = OutlierDetector(method, n_submodels=10).fit(X, rng.permutation(y))
        except InputError as error:
            assert "Use method 'auto' or" in str(error)
            continue
        fitted += 1
        assert np.isfinite(detector.outlier_scores_).all() and np.isfinite(detector.predict(X)).all()
    assert fitted > 15


@pytest.mark.parametrize(
    ("method", "learner", "shape", "message"),
    [
        *(
            (method, "auto", (30, 40), "40 columns for 30 rows. Use method 'auto' or 'elo'")
            for method in LEAST_SQUARES
        ),
        ("lts", "auto", (1100, 501), "at most 500 columns"),
        ("elo", "linear", (30, 20), "rows as columns.* Use learner 'pls'"),
        ("ocsvm", "auto", (20_001, 2), "at most 20,000 rows.* 'cv-error'"),
        ("elo", "svr", (2001, 2), "at most 2,000 rows.* Use learner 'pls'"),
        ("cv-error", "svr", (5001, 2), "at most 5,000 rows.* Use learner 'pls'"),
        ("lts", "trees", (30, 2), "no choice of learner.* elo"),
    ],
)
def test_an_unsuitable_table_is_refused_with_a_way_on(method, learner, shape, message):
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match=message):
        OutlierDetector(method, learner).fit(rng.normal(size=shape), rng.normal(size=shape[0]))


def test_the_method_named_for_a_table_without_features_takes_it():
    X, y = np.ones((50, 1)), np.r_[99, np.arange(49) % 7]
    with pytest.raises(InputError, match="'hampel'"):
        OutlierDetector("elo").fit(X, y)
    assert np.flatnonzero(OutlierDetector("hampel").fit(X, y).outlier_mask_).tolist() == [0]


def test_the_papers_steps_are_the_named_stages():
    assert stages_of(Settings("y", method="elo")) == ("repeat_ensemble", "refit_on_normal")
    assert stages_of(Settings("y", method="dbrm-lasso")) == ("screen_candidates", "fit_penalized")
