import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from detection.tables import PLANTED, Draw, finds, spoiled
from outlier_core import OutlierDetector
from outlier_core.errors import InputError

KNOWN = {  # file: target, the rows that must be flagged, and those that may be; counted from 1
    "fuel": ("consumption", {40}, set()),
    "kaneko_simulation": ("y", set(range(1, 16)), set()),
    "hbk": ("Y", set(range(1, 11)), set()),
    "wood": ("y", {4, 6, 8, 19}, set()),
    "starsCYG": ("log.light", {11, 20, 30, 34}, {7}),
    "telef": ("Calls", set(range(15, 21)), {14, 21}),
    "stackloss": ("stack.loss", set(), {1, 2, 3, 4, 21}),
}


@parametrize_with_checks([OutlierDetector()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", KNOWN)
def test_the_classic_tables_get_their_known_answers(public_data, name):
    target, must, may = KNOWN[name]
    table = pd.read_csv(public_data / f"{name}.csv")
    for seed in range(10):
        detector = OutlierDetector(random_state=seed).fit(table.drop(columns=target), table[target])
        assert must <= set(np.flatnonzero(detector.outlier_mask_) + 1) <= must | may


def test_every_kind_of_table_gives_the_same_scores():
    table = Draw()
    y = spoiled(table.y)
    expected = finds(table.X, y).outlier_scores_
    forms = [
        (table.X.to_numpy(), y.tolist()),
        (pa.Table.from_pandas(table.X), pa.array(y)),
        (pl.from_pandas(table.X), pl.Series(y)),
        (table.X[list("dcba")], pd.Series(y, name="a")),
    ]
    for X, target in forms:
        np.testing.assert_array_equal(OutlierDetector().fit(X, target).outlier_scores_, expected)


def test_scores_do_not_depend_on_the_threads():
    table, scores, before = Draw(1200), [], pa.cpu_count()
    X = table.X.join(pd.DataFrame(table.rng.normal(size=(1200, 12))).add_prefix("e"))
    try:
        for threads in (1, 3):
            pa.set_cpu_count(threads)
            detector = OutlierDetector(learner="trees").fit(X, 5 * np.sin(2 * table.a) + table.noise)
            scores.append(detector.outlier_scores_)
    finally:
        pa.set_cpu_count(before)
    np.testing.assert_array_equal(*scores)


def test_rows_outside_the_sample_are_judged_like_those_in_it():
    table = Draw(100_000)
    wrong = np.flatnonzero(table.sometimes(0.01))
    y = table.y + 12 * np.isin(np.arange(table.n), wrong)
    detector = finds(table.X, y, wrong, learner="linear")
    assert detector.summary_["rows_fitted"] < table.n
    p = np.delete(detector.flags_["outlier_p_value"], wrong)
    np.testing.assert_allclose(np.quantile(p, [0.01, 0.1, 0.5]), [0.01, 0.1, 0.5], rtol=0.15)


def test_a_night_on_which_every_row_is_wrong_is_caught():
    table, night = Draw(), Draw(seed=1)
    assert OutlierDetector().fit(table.X, table.y).flag(night.X, night.y + 12)["is_outlier"].all()


def test_predictions_ignore_the_outliers():
    table = Draw()
    detector = OutlierDetector().fit(table.X, spoiled(table.y, 1e6))
    A = np.c_[np.ones(table.n), table.X[["a", "b", "c"]]]
    np.testing.assert_allclose(detector.predict(table.X), A @ np.linalg.lstsq(A, table.y)[0], atol=0.15)


def test_flags_and_resampled_rows_keep_their_index_and_types():
    table = Draw()
    X = table.X.assign(n=pd.array([1, None] * 200, "Int64")).set_axis([f"r{row}" for row in range(400)])
    y = pd.Series(spoiled(table.y), X.index)
    detector = OutlierDetector()
    kept_X, kept_y = detector.fit_resample(X, y)
    pd.testing.assert_frame_equal(kept_X, X.drop(X.index[PLANTED]))
    pd.testing.assert_series_equal(kept_y, y.drop(X.index[PLANTED]))
    assert detector.flags_.index.equals(X.index) and detector.flag(X[:3], y[:3]).index.equals(X.index[:3])


def test_drivers_are_the_columns_that_move_the_prediction_most():
    table = Draw(2000)
    model = OutlierDetector().fit(table.X, table.y).model_
    first, second = model.drivers(pa.table({"a": [3.0, 0.0], "b": [0.0, 3.0], "c": [0.0, 0.0]}))
    assert first[0] == ("a", pytest.approx(9, abs=1.5)) and second[0] == ("b", pytest.approx(-6, abs=1.5))


@pytest.mark.parametrize(
    ("settings", "rows", "message"),
    [
        ({"features": ["aa"]}, 400, "Did you mean 'a'"),
        ({"method": "best"}, 400, "method must be one of"),
        ({}, 9, "Too few rows"),
    ],
)
def test_a_wrong_call_names_its_cause(settings, rows, message):
    table = Draw(rows)
    with pytest.raises(InputError, match=message):
        OutlierDetector(**settings).fit(table.X, table.y)


def test_new_rows_must_have_the_models_columns():
    table = Draw()
    detector = OutlierDetector().fit(table.X, table.y)
    with pytest.raises(InputError, match=r"no column 'a'.*'b' was number"):
        detector.predict(table.X.drop(columns="a").assign(b=np.datetime64("2026-01-01")))


def test_a_slightly_noisier_night_is_not_a_night_of_errors():
    table, night = Draw(2000), Draw(5000, seed=1)
    flags = OutlierDetector().fit(table.X, table.y).flag(night.X, spoiled(night.line + 1.5 * night.noise, 20))
    assert set(PLANTED) <= set(np.flatnonzero(flags["is_outlier"])) and flags["is_outlier"].sum() <= 6


@pytest.mark.parametrize("classes", [(0, 1), (False, True), ("no", "yes")])
def test_flipped_labels_are_found(classes):
    table = Draw(600)
    flipped = np.flatnonzero(np.abs(table.line - 10) > 5)[:5]
    y = np.take(classes, (table.line > 10) ^ np.isin(np.arange(table.n), flipped))
    detector = finds(table.X, y, flipped)
    assert len(detector.fit_resample(table.X, y)[1]) == table.n - detector.outlier_mask_.sum()
    assert detector.flag(table.X, y)["is_outlier"][flipped].all()
    if isinstance(classes[0], str):
        with pytest.raises(InputError, match="no number to predict"):
            detector.predict(table.X)
    else:
        assert np.mean((detector.predict(table.X) > 0.5) == (table.line > 10)) > 0.9
