"""The model of many columns streams, pickles and saves."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from cells.shop import orders
from outlier_core.findings.verdicts import verdicts
from outlier_core.models import pipeline
from outlier_core.models.storage import dump_model, load_model
from outlier_core.settings import Settings


@pytest.fixture(scope="module")
def state():
    return pipeline.fit_table(pa.table(orders()), Settings())


@pytest.fixture(scope="module")
def night():
    table = orders(300, seed=1)
    table.loc[7, "total"] *= 10
    table.loc[250, "city"] = "Birmingam"
    return pa.table(table)


def judged(model, table):
    assessment = model.assess(table)
    return verdicts(model, table, assessment, model.cutoff_of(assessment), first_row=1000, key=["order"])


def test_new_rows_get_their_cells_with_position_and_key(state, night):
    flags, cells = judged(state.fit.model, night)
    assert cells.select(["position", "order", "column", "reason"]).to_pydict() == {
        "position": [1007, 1250],
        "order": ["o1-7", "o1-250"],
        "column": ["total", "city"],
        "reason": ["power_of_ten", "misspelling"],
    }
    assert flags["outlier_column"].drop_null().to_pylist() == ["total", "city"]


def test_a_saved_or_pickled_model_gives_the_same_verdicts(state, night):
    model = state.fit.model
    saved = load_model(dump_model(model).__getitem__)
    assert (
        judged(saved, night)
        == judged(model, night)
        == judged(pickle.loads(pickle.dumps(state)).fit.model, night)
    )


def test_batches_and_the_spill_change_nothing(state, night):
    model = state.fit.model
    pieces = [model.assess(night.slice(start, 70)).to_arrow() for start in range(0, 300, 70)]
    spilled, whole = model.assessment_from(pa.concat_tables(pieces).slice(5)), model.assess(night.slice(5))
    np.testing.assert_array_equal(spilled.score, whole.score)
    assert model.cells(night.slice(5), spilled, 2.0) == model.cells(night.slice(5), whole, 2.0)


def test_a_column_that_is_gone_is_counted(state, night):
    model = state.fit.model
    blank = night.set_column(1, "product", pa.nulls(300, pa.string()))
    assert model.tally(blank, model.assess(blank))["product", "missing"] == 300
    assert model.usual_gaps["product", "missing"] == 0


def test_later_dates_raise_no_flags_in_the_columns_that_follow_them():
    rng, times = np.random.default_rng(0), pd.date_range("2025-01-10", periods=4000, freq="h", tz="UTC")
    local = times.tz_convert("America/New_York")
    level = np.cumsum(rng.normal(0, 0.1, 4000)) % 5 + rng.normal(0, 0.05, 4000)
    table = pa.table(pd.DataFrame({"time": times, "day": local.day, "hour": local.hour, "level": level}))
    model = pipeline.fit_table(table.slice(0, 1000), Settings()).fit.model
    later = model.assess(table.slice(1000))
    assert np.mean(later.score > model.cutoff_of(later)) < 0.005


def test_a_counter_is_not_held_to_the_range_that_it_had():
    model = pipeline.fit_table(pa.table(orders(300).assign(receipt=np.arange(300))), Settings()).fit.model
    assert model.left_out["receipt"] == "a counter"
    assert not model.assess(pa.table(orders(50, 1).assign(receipt=np.arange(50) + 10**6))).suspects.size
