"""Cleaning tables in memory: in a user's flow, and in an imbalanced-learn pipeline."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from imblearn.pipeline import make_pipeline
from prefect import flow
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict

from outlier_core import OutlierDetector, check_table
from outlier_core.errors import InputError
from outlier_core.settings import STAGES
from prefect_flows.harness import PLANTED, ROOT, run, run_id, sales, task_states
from prefect_outliers import tasks

KEPT = np.delete(np.arange(400), PLANTED)


def test_drop_outliers_keeps_a_frames_index_types_and_unscored_rows(server):
    frame = sales().to_pandas()
    frame["key"] = pd.array([2**62 + row if row else None for row in range(400)], "Int64")
    frame["shop"] = pd.Categorical(["a", "b"] * 200, ["a", "b", "unused"])
    frame["seen"] = pd.date_range("2024-01-01", periods=400, tz="Asia/Tokyo")
    frame[7] = [[row] for row in range(400)]
    frame.loc[3, "price"] = np.nan
    frame.index = pd.MultiIndex.from_arrays([np.arange(400) // 2, ["same"] * 400])
    before = frame.copy()

    cleaned = flow(lambda: tasks.drop_outliers(frame, "price"), name="frame")()

    pd.testing.assert_frame_equal(cleaned, before.iloc[KEPT])
    pd.testing.assert_frame_equal(frame, before)


def test_drop_outliers_keeps_an_arrow_tables_schema():
    table = sales().append_column("fee", pa.array([Decimal("1.10")] * 400, pa.decimal128(9, 2)))
    table = table.replace_schema_metadata({"owner": "sales"})

    cleaned = tasks.drop_outliers.fn(table, "PRICE", exclude="noise", seed=2)

    assert cleaned.equals(table.take(KEPT), check_metadata=True)


@pytest.mark.parametrize("target", [None, ["price", "size", "age"]])
def test_the_tasks_check_every_column_or_several(target):
    assert tasks.drop_outliers.fn(sales(), target).equals(sales().take(KEPT))

    fitting = tasks.screen_candidates.fn(sales(), target)
    fitting = tasks.refit_on_normal.fn(tasks.fit_penalized.fn(tasks.repeat_ensemble.fn(fitting)))
    flags = tasks.flag_rows.fn(fitting, sales())
    assert np.flatnonzero(flags["outlier_column"].is_valid()).tolist() == PLANTED
    with pytest.raises(InputError, match="not the table"):
        tasks.flag_rows.fn(fitting, sales(seed=1))


def test_repair_outliers_mends_a_slipped_decimal_and_empties_the_rest(server):
    good = (
        sales()
        .to_pandas()
        .set_axis(range(1000, 1400))
        .assign(price=lambda frame: (frame["price"] + 50).round(2))
    )
    frame = good.copy()
    frame.loc[1020, "price"] *= 100

    mended = flow(lambda: tasks.repair_outliers(frame, "price"), name="mend")()

    good.iloc[PLANTED, 3] = np.nan
    pd.testing.assert_frame_equal(mended, good)


def test_the_stage_tasks_take_a_keys_means_from_every_row():
    rng = np.random.default_rng(0)
    product = rng.integers(3000, size=30_000)
    price = rng.uniform(10, 500, 3000)[product] + rng.normal(size=30_000)
    table = pa.table({"sku": np.char.add("p", product.astype(str)), "price": price})

    fitting = tasks.screen_candidates.fn(table, "price", learner="linear")
    fitting = tasks.refit_on_normal.fn(tasks.fit_penalized.fn(tasks.repeat_ensemble.fn(fitting)))

    expected = check_table(table, "price", learner="linear").flags["outlier_score"]
    np.testing.assert_allclose(tasks.flag_rows.fn(fitting, table)["outlier_score"], expected)


def test_a_stage_out_of_order_is_bad_input_and_no_fault():
    with pytest.raises(InputError, match="fit_penalized takes the result of repeat_ensemble"):
        tasks.fit_penalized.fn(tasks.screen_candidates.fn(sales(), "price"))


def test_drop_outliers_suggests_the_nearest_column():
    with pytest.raises(InputError, match="Did you mean 'price'"):
        tasks.drop_outliers.fn(sales(), "prise")


@pytest.mark.parametrize("method", ["auto", "elo", "hampel"])
def test_the_four_tasks_compose_into_the_estimators_flags(server, method):
    frame = sales().to_pandas().set_axis(range(1000, 1400))

    @flow
    def mine():
        fitting = tasks.screen_candidates.submit(frame, "price", method=method)
        fitting = tasks.refit_on_normal(tasks.fit_penalized(tasks.repeat_ensemble(fitting)))
        return tasks.flag_rows(fitting, frame)

    state = mine(return_state=True)

    detector = OutlierDetector(method).fit(frame.drop(columns="price"), frame["price"])
    pd.testing.assert_frame_equal(state.result(), detector.flags_)
    assert list(task_states(run_id(state), last="flag_rows")) == [*STAGES, "flag_rows"]


def test_flag_rows_refuses_an_unfinished_fitting_and_another_table():
    fitting = tasks.screen_candidates.fn(sales(), "price")
    with pytest.raises(InputError, match="refit_on_normal"):
        tasks.flag_rows.fn(fitting, sales())

    fitting = tasks.refit_on_normal.fn(tasks.fit_penalized.fn(tasks.repeat_ensemble.fn(fitting)))
    assert np.flatnonzero(tasks.flag_rows.fn(fitting, sales())["is_outlier"]).tolist() == PLANTED
    for other in (sales(seed=1), sales().slice(0, 100)):
        with pytest.raises(InputError, match="not the table"):
            tasks.flag_rows.fn(fitting, other)


def test_an_imbalanced_learn_pipeline_cleans_each_training_fold_and_no_test_fold():
    frame = sales().to_pandas()
    X, y = frame.drop(columns="price"), frame["price"]
    folds = KFold(4, shuffle=True, random_state=0)

    predicted = cross_val_predict(make_pipeline(OutlierDetector(), LinearRegression()), X, y, cv=folds)

    for train, test in folds.split(X):
        normal = np.setdiff1d(train, PLANTED)
        expected = LinearRegression().fit(X.iloc[normal], y.iloc[normal]).predict(X.iloc[test])
        np.testing.assert_allclose(predicted[test], expected)


def test_the_example_prints_a_lower_error_with_cleaning(server, tmp_path):
    env = server.env | {"OMP_NUM_THREADS": "1"}  # on busy cores, OpenMP's threads spin for minutes
    done = run("python", ROOT / "deployments" / "train_with_cleaning.py", env=env, cwd=tmp_path)

    assert done.returncode == 0, done.stderr
    without, with_cleaning = map(float, re.findall(r"cleaning: +([\d.]+)", done.stdout + done.stderr))
    assert with_cleaning < 0.8 * without
