"""`check_table` with a history."""

import numpy as np
import pandas as pd
import pytest

from nights.depots import changed, parcels
from outlier_core import check_table
from outlier_core.errors import InputError

HISTORY = [parcels(day) for day in range(20, 30)]


@pytest.mark.parametrize("targets", [None, "minutes"])
def test_an_incident_fails_the_night_and_flags_its_cells_alone(targets):
    table = changed(parcels(30), "minutes", lambda values: values * 60, "Leeds")
    found = check_table(table, targets, HISTORY, key="parcel")
    assert not found.passed
    assert found.incidents[["kind", "column", "where"]].to_numpy().tolist() == [
        ["unit", "minutes", "depot is Leeds"]
    ]
    leeds = (table["depot"] == "Leeds").to_numpy()
    assert found.flags["is_outlier"][leeds].all() and found.flags["is_outlier"][~leeds].mean() < 0.02
    assert set(found.flags["outlier_column"][leeds]) == {"minutes"}
    cells = found.cells[leeds[found.cells["position"]]]
    assert cells["suggested"].tolist() == parcels(30)["minutes"][leeds].tolist()


def test_the_second_copy_of_each_row_loaded_twice_is_flagged():
    found = check_table(pd.concat([parcels(30), parcels(30)]), history=HISTORY)
    first, second = np.split(found.flags["is_outlier"].to_numpy(bool), 2)
    assert found.incidents["kind"].tolist() == ["loaded_twice"] and second.all() and first.mean() < 0.02


def test_two_wrong_rows_are_found_in_a_small_night_and_do_not_fail_it():
    *history, tonight = (parcels(day * 7, rows=20)[:20] for day in range(15))
    found = check_table(changed(tonight, "minutes", lambda values: values * 10, slice(3, 5)), history=history)
    assert found.passed and found.cells[["position", "column"]].to_numpy().tolist() == [
        [3, "minutes"],
        [4, "minutes"],
    ]


def test_an_empty_night_fails_for_too_few_rows():
    found = check_table(parcels(30)[:0], history=HISTORY)
    assert not found.passed and found.incidents["kind"].tolist() == ["too_few_rows"]


def test_too_little_history_is_in_the_summary():
    found = check_table(parcels(30), history=HISTORY[:2])
    assert found.passed and "Too little history" in found.summary["history"]["notes"][0]


def test_one_table_is_no_history():
    with pytest.raises(InputError, match="list of tables"):
        check_table(parcels(30), history=parcels(29))


@pytest.mark.parametrize(
    ("table", "options", "kinds"),
    [
        (parcels(30).drop(columns="km"), {"targets": "KM", "group_by": "depot"}, ["column_gone"]),
        (parcels(30).drop(columns="km"), {"targets": "minutes", "features": "km,route"}, ["column_gone"]),
        (parcels(30).assign(km=None), {"targets": ["km", "price"]}, ["null"]),
        (parcels(30).drop(columns="km"), {"targets": "price", "exclude": "km"}, []),
    ],
)
def test_a_named_column_that_is_gone_is_an_incident(table, options, kinds):
    found = check_table(table, history=HISTORY, **options)
    assert found.incidents["kind"].tolist() == kinds and set(found.incidents["column"]) <= {"km"}


@pytest.mark.parametrize("role", ["targets", "exclude"])
def test_a_named_column_that_never_came_is_a_mistake(role):
    with pytest.raises(InputError, match="no column 'minuets'"):
        check_table(parcels(30), history=HISTORY, **{role: "minuets"})


@pytest.mark.parametrize(("n_missing", "passed"), [(2, True), (7, False)])
def test_a_third_of_a_small_night_is_an_incident(n_missing, passed):
    *history, tonight = (parcels(day * 7, rows=30)[:20] for day in range(15))
    spoiled = changed(tonight, "km", lambda values: values * np.nan, slice(0, n_missing))
    assert check_table(spoiled, history=history).passed == passed


def test_a_snapshot_whose_only_number_is_missing_fails_the_night():
    history = [
        parcels(1)[["parcel", "weight"]].assign(weight=lambda table, day=day: table["weight"] + day / 100)
        for day in range(9)
    ]
    found = check_table(history[-1].assign(weight=np.nan), history=history)
    assert found.incidents["kind"].tolist() == ["null"]
