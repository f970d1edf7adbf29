from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from outlier_core import check_table
from outlier_core.findings.nights import Incident
from outlier_core.findings.repairs import Repairs
from outlier_core.findings.repairs.in_memory import repaired
from outlier_core.models.cells import CELL_SCHEMA

PRICES = np.random.default_rng(0).lognormal(3, 1, 2000).round(2)


def cell(observed, suggested, low=None, high=None, reason="too_high", column="x", position=0, **more):
    fields = {"observed": str(observed), "suggested": str(suggested), "low": low, "high": high}
    return {"position": position, "column": column, "reason": reason, "certain": True, **fields, **more}


def mend(column, *cells, normal=PRICES):
    repairs = Repairs.learn(pa.table({"x": normal}))
    return repairs.apply(pa.table({"x": column}), pa.Table.from_pylist(list(cells), CELL_SCHEMA))


@pytest.mark.parametrize(
    ("flagged", "value", "ground"),
    [
        (cell(123.4, 12, 10, 15, "power_of_ten"), 12.34, "decimal point"),
        (cell(1.234, 12, 10, 15, "power_of_ten"), 12.34, "decimal point"),
        (cell(123.47, 12, 10, 15, "power_of_ten"), None, "blanked"),  # 12.347 is no price
        (cell(1.23, 12, 10, 15, "power_of_ten"), None, "blanked"),  # its last digit is lost
        (cell(123.4, 12, 10, 15, "power_of_ten", certain=False, alternative="y"), None, "blanked"),
        (cell(77.7, 12.3401, 12.335, 12.345), 12.34, "rule"),
        (cell(12.99, 12.34, 12.335, 12.345), None, "blanked"),  # may be a true surcharge
        (cell(77.7, 12.34, 10, 15), None, "blanked"),
        (cell(np.inf, 12, 10, 15, certain=False), None, "blanked"),
    ],
)
def test_a_number_is_mended_only_where_the_mend_is_near_certain(flagged, value, ground):
    table, cells = mend([float(flagged["observed"]), 5.5], flagged)
    assert table["x"].to_pylist() == [value, 5.5]
    assert (cells["repaired"][0].as_py(), cells["repair"][0].as_py()) == (value and str(value), ground)


@pytest.mark.parametrize(
    ("column", "flagged", "value"),
    [
        (pa.array([1230, 2**62 + 1]), cell(1230, 123, 110, 130, "power_of_ten"), 123),
        (pa.array([12, 5], pa.int8()), cell(12, 300, 299.5, 300.5), None),  # too large for the type
        (pa.array([1230, 5], pa.float32()), cell(1230, 123, 110, 130, "power_of_ten"), 123),
        (pa.array([Decimal("1230.00"), Decimal("0.10")]), cell(1230, 123, 110, 130, "power_of_ten"), 123),
        (pa.array(["1230", "007"]), cell(1230, 123, 110, 130, "power_of_ten"), "123"),
        (pa.array(["1.230,00 €", "5,00 €"]), cell("1.230,00 €", 123, 110, 130, "power_of_ten"), "123 €"),
        (pa.array(["Yrok", "Bath"], pa.string_view()), cell("Yrok", "York", reason="misspelling"), "York"),
        (pa.array(["Yrok", "Bath"]).dictionary_encode(), cell("Yrok", "York", reason="misspelling"), "York"),
        (pa.array(["Hull", "Bath"]).dictionary_encode(), cell("Hull", "York", certain=False), None),
        (pa.array([True, True]), cell("true", "false", reason="mismatch"), False),
    ],
)
def test_types_stay_and_so_do_the_other_cells(column, flagged, value):
    table, _ = mend(column, flagged, normal=np.arange(50, 400))
    assert table["x"].type == column.type and table["x"].to_pylist() == [value, column[1].as_py()]


@pytest.mark.parametrize(
    ("spelling", "observed", "mended"),
    [
        ("${:,.2f}".format, "$1,234.00", "$12.34"),
        (lambda x: f"{x:.2f} €".replace(".", ","), "1234,00 €", "12,34 €"),
    ],
)
def test_a_number_in_text_keeps_its_spelling(spelling, observed, mended):
    table, _ = mend(
        [observed], cell(observed, 12, 10, 15, "power_of_ten"), normal=list(map(spelling, PRICES))
    )
    assert table["x"].to_pylist() == [mended]


def test_no_digit_is_lost_in_a_column_of_round_numbers():
    table, _ = mend(
        [14_500], cell(14_500, 150_000, 1e5, 2e5, "power_of_ten"), normal=np.arange(80, 400) * 1000
    )
    assert table["x"].to_pylist() == [145_000]


def test_a_rule_that_has_met_its_exception_mends_nothing():
    flagged = (
        cell(17, 35, 34.5, 35.5),
        cell(0, 20, 19.5, 20.5, position=1),
        cell(3, 20, 19.5, 20.5, position=2),
    )
    assert mend([17, 0, 3], *flagged, normal=np.arange(32))[0]["x"].to_pylist() == [None, None, 20]


def test_a_look_up_is_not_trusted_in_a_row_with_another_wrong_cell():
    cells = [cell("Hull", "York", reason="mismatch"), cell("s1", "s2", reason="mismatch", column="y")]
    table = pa.table({"x": ["Hull"], "y": ["s1"]})
    mended, _ = Repairs.learn(table).apply(table, pa.Table.from_pylist(cells, CELL_SCHEMA))
    assert mended.to_pylist() == [{"x": None, "y": None}]


def test_a_cause_gives_the_unit_and_spares_a_cell_that_is_wrong_besides():
    minutes = np.random.default_rng(0).integers(30, 600, 2000)
    frame = pd.DataFrame({"carrier": np.resize(list("ABCDEFGHIJ"), 2000), "x": minutes})
    rows = np.flatnonzero(frame.carrier == "C")
    frame.loc[rows, "x"] *= 60
    frame.loc[rows[0], "x"] *= 7
    cells = [
        cell(frame.x[i], x + i % 3 - 1, 0.8 * x, 1.2 * x, position=i)
        for i, x in zip(rows, minutes[rows], strict=True)
    ]
    mended, changes = repaired(frame, pa.Table.from_pylist(cells, CELL_SCHEMA), ())
    assert changes["repair"].to_pylist() == ["blanked"] + ["unit"] * 199
    assert (
        mended.x.dtype == "Int64" and mended.x.drop(rows[0]).tolist() == np.delete(minutes, rows[0]).tolist()
    )


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_check_table_gives_back_the_true_table_as_the_kind_that_it_was(orders, kind):
    true = orders().astype({"city": "category"})
    frame = true.copy()
    frame.loc[[5, 50], "weight"] *= 100
    frame.loc[6, "total"] *= 10
    frame["city"] = frame["city"].cat.add_categories("Leedss")
    frame.loc[7, "city"] = "Leedss"
    before, given = frame.copy(), kind(frame)
    found = check_table(given, key="order_id", repair=True)
    assert type(found.repaired) is type(given)
    pd.testing.assert_frame_equal(frame, before)
    mended = found.repaired if kind is pd.DataFrame else found.repaired.to_pandas()
    rows = [5, 6, 7, 50]
    assert mended.loc[rows].to_dict() == true.loc[rows].to_dict() and mended.city.dtype == "category"
    unflagged = ~found.flags["is_outlier"].to_numpy(bool)
    assert mended[unflagged].to_dict() == frame[unflagged].to_dict()


def test_an_incidents_unit_is_undone(orders):
    true = orders(4500).drop(columns="order_id")
    nights = [true[start : start + 300] for start in range(0, 4500, 300)]
    found = check_table(nights[-1].assign(weight=nights[-1].weight * 1000), history=nights[:-1], repair=True)
    assert found.incidents["kind"].tolist() == ["unit"]
    pd.testing.assert_series_equal(found.repaired["weight"], nights[-1]["weight"])


def test_a_suggestion_is_never_read_as_having_thousands_marks():
    normal = np.random.default_rng(0).uniform(0, 1000, 5000).round(3)
    flagged = cell(900, "1.234", 1.2335, 1.2345), cell(20, "987", 986.9995, 987.0005, position=1)
    table, _ = mend([900.0, 20.0], *flagged, normal=normal)
    assert table["x"].to_pylist() == [1.234, 987]


def test_a_swapped_number_in_text_keeps_its_spelling():
    normal = [f"{price} €".replace(".", ",") for price in PRICES]
    table, _ = mend(["721,80 €", "5,00 €"], cell("721,80 €", 37.8, reason="swapped"), normal=normal)
    assert table["x"].to_pylist() == ["37,8 €", "5,00 €"]


def test_the_spelling_is_kept_when_no_row_is_normal():
    flagged = cell("1230,00 €", 12.3, 12.295, 12.305)
    cents = Incident("unit", "x", factor=100.0, exact=True)
    repairs = Repairs.learn(pa.table({"x": pa.array([], pa.string())}), incidents=[cents])
    cells = pa.Table.from_pylist([flagged | {"reason": "incident"}], CELL_SCHEMA)
    assert repairs.apply(pa.table({"x": ["1230,00 €"]}), cells)[0]["x"].to_pylist() == ["12,3 €"]


@pytest.mark.parametrize("reason", ["swapped", "power_of_ten"])
def test_a_duration_is_mended_in_its_own_unit(reason):
    ends = (110, 130) if reason == "power_of_ten" else ()
    column = pa.array([1_230_000, 5], pa.duration("ms"))
    table, _ = mend(column, cell(1_230_000, 123, *ends, reason=reason))
    assert table["x"].cast(pa.int64()).to_pylist() == [123_000, 5]
