"""The honest surprises of several trades pass, and faults among them are still found."""

import runpy
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from nights.depots import changed
from outlier_core.columns.frames import as_table
from outlier_core.findings.nights import Night, compare_night
from outlier_core.settings import Settings

TRADES = runpy.run_path(Path(__file__).parents[2] / "benchmarks/accuracy/trades.py")


@cache
def nights_of(trade):
    return TRADES[trade]()


def compared(trade, at, spoil=lambda table: table):
    earlier = [Night.of(as_table(table)) for table in nights_of(trade)[at - 28 : at]]
    return compare_night(Night.of(as_table(spoil(nights_of(trade)[at]))), earlier, Settings(()))


@pytest.mark.parametrize(
    ("trade", "at"),
    [
        pytest.param("grocer", 119, id="promotions begin and end"),
        pytest.param("ledger", 50, id="salaries are paid"),
        pytest.param("ledger", 56, id="interest and flat fees come at a month's end"),
        pytest.param("freezers", 40, id="a battery is changed"),
        pytest.param("freezers", 55, id="a release reaches the last logger"),
        pytest.param("adverts", 106, id="campaigns end"),
        pytest.param("rides", 82, id="fares rise by 8%"),
        pytest.param("payroll", 47, id="a bonus is paid"),
    ],
)
def test_an_honest_surprise_raises_nothing(trade, at):
    assert [one.message for one in compared(trade, at).incidents] == []


def test_a_products_price_before_its_promotion_teaches_nothing():
    def prices(table):
        return table.loc[table["product"] == "p109", "price"]

    tonight = prices(nights_of("grocer")[42]).iloc[0]
    assert prices(nights_of("grocer")[41]).min() > 1.2 * tonight
    assert not (prices(compared("grocer", 42).normal_history.to_pandas()) > 1.2 * tonight).any()


@pytest.mark.parametrize(
    ("trade", "column", "change", "rows", "kind"),
    [
        ("grocer", "price", np.flip, None, "unrelated"),
        ("grocer", "price", lambda values: 2.2 * values, None, "unit"),
        ("stock", "weight", np.flip, None, "unrelated"),
        ("stock", "supplier", np.flip, None, "unrelated"),
        ("rides", "km", np.flip, slice(200, 450), "unrelated"),
        ("rides", "km", lambda values: 1.609 * values, slice(200, 700), "unit"),
        ("freezers", "room", lambda values: 1000 * values, slice(72, 144), "unit"),
        ("ledger", "amount", np.flip, slice(200, 600), "unrelated"),
    ],
)
def test_a_fault_among_them_is_told_once(trade, column, change, rows, kind):
    (incident,) = compared(trade, 45, lambda table: changed(table, column, change, rows)).incidents
    assert (incident.kind, incident.column) == (kind, column)
    n_rows = len(nights_of(trade)[45][rows or slice(None)])
    assert incident.rows == pytest.approx(n_rows, rel=0.1)


@pytest.mark.parametrize(
    ("trade", "pair"),
    [
        ("payroll", ("net", "tax")),
        ("ledger", ("amount", "balance_after")),
        ("adverts", ("clicks", "impressions")),
        ("grocer", ("kilos", "price")),
    ],
)
def test_a_swap_in_a_part_is_told_once(trade, pair):
    def swapped(table):
        one, other = pair
        rows = table.index < len(table) // 3
        return table.assign(
            **{one: table[one].mask(rows, table[other]), other: table[other].mask(rows, table[one])}
        )

    (incident,) = compared(trade, 45, swapped).incidents
    assert (incident.kind, set(incident.columns)) == ("swapped", set(pair))
    assert incident.rows == pytest.approx(len(nights_of(trade)[45]) / 3, rel=0.15)
