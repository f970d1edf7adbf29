import json
import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from outlier_core.findings.causes import Rows, Sample, find_causes
from outlier_core.findings.causes.effects import common_effect


def deliveries(n=6000, seed=0, days=60):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "at": pd.Timestamp("2025-02-01") + pd.to_timedelta(rng.integers(days * 1440, size=n), "min"),
            "depot": rng.choice(["Leeds", "York", "Bath", "Hull", None], n),
            "store": rng.integers(10_000, 10_030, n),
            "weight": rng.lognormal(2, 1, n).round(2),
            "price": rng.lognormal(3, 0.5, n).round(2),
        }
    )


def cells_of(frame, wrong, fault=lambda price: price * 100, scattered=0.01, column="price", seed=1):
    """As a detector would give them: the `wrong` rows, and others at random."""
    rng = np.random.default_rng(seed)
    true, wrong = frame[column].to_numpy(), np.asarray(wrong)
    observed = np.where(wrong, fault(true), true * rng.choice([0.2, 4, 7], len(true)))
    rows = np.flatnonzero(wrong | (rng.random(len(true)) < scattered))
    suggested = true + rng.normal(0, 0.3, len(true))
    texts = {"observed": observed[rows].astype(str), "suggested": suggested[rows].astype(str)}
    ends = {"low": 0.8 * suggested[rows], "high": suggested[rows] / 0.8, "reason": ["x"] * len(rows)}
    return pa.table({"position": rows, "column": [column] * len(rows), **texts, **ends})


def causes_of(frame, cells, files=None):
    table = pa.Table.from_pandas(frame)
    return find_causes(Sample.of(table, cells, 0, len(table)), files and files.take)


@pytest.mark.parametrize(
    ("query", "where"),
    [
        (
            "depot == 'York' & '2025-03-03' <= at < '2025-03-06'",
            "depot is York and at is 2025-03-03 to 2025-03-05",
        ),
        ("store == 10_007", "store is 10007"),
        ("store in [10_003, 10_020]", "store is 10003 or 10020"),
        ("depot.isna() & weight >= 30", "depot is (missing) and weight is 30.* or more"),
        (
            "depot in ['Bath', 'Hull'] & at.dt.day_of_week == 6",
            "at is a Sunday and depot is (Bath or Hull|Hull or Bath)",
        ),
        ("2 <= at.dt.hour <= 3", "the hour of at is 2 to 3"),
        ("at.dt.hour in [23, 0, 1]", "the hour of at is 23 to 1"),
        ("1000 <= index < 1100", "the row is 1,001 to 1,100"),
    ],
)
def test_a_planted_cause_is_named_with_exactly_its_rows(query, where):
    frame = deliveries()
    wrong = frame.eval(query, engine="python").to_numpy()
    cells = cells_of(frame, wrong)
    found = causes_of(frame, cells)
    (cause,) = found.causes
    assert re.fullmatch(where.replace("(missing)", r"\(missing\)"), cause.where)
    assert cause.message.startswith(f"price is 100 times too high in {wrong.sum()} of {wrong.sum()} rows")
    assert cause.positions == tuple(np.flatnonzero(wrong)) and found.left_over == len(cells) - wrong.sum()
    np.testing.assert_array_equal(cause.covers(Rows(pa.Table.from_pandas(frame), np.arange(6000))), wrong)


@pytest.mark.parametrize(("factor", "words"), [(100, "is 100 times"), (10.764, "is about 1[01] times")])
def test_a_factor_is_not_rounded_by_the_cells_own_suggestions(factor, words):
    frame = deliveries()
    cells = cells_of(frame, frame["store"] == 10_007, lambda price: price * factor, scattered=0).to_pandas()
    cells = cells.assign(
        suggested=(cells["observed"].astype(float) / round(factor, -1)).astype(str), reason="power_of_ten"
    )
    (cause,) = causes_of(frame, pa.Table.from_pandas(cells)).causes
    assert re.search(words, cause.message)


def test_a_level_or_a_gap_is_one_however_it_is_spelled():
    frame = deliveries()
    wrong = ((frame["depot"] == "York") & (frame["weight"] < 3)).to_numpy()
    frame.loc[::3, "depot"] = frame["depot"].str.upper() + " "
    frame["weight"] = frame["weight"].astype(str).where(frame["weight"] >= 3, "n/a")
    (cause,) = causes_of(frame, cells_of(frame, wrong)).causes
    assert (cause.where, cause.rows) == ("depot is York and weight is missing", wrong.sum())


def test_scattered_flags_that_were_loaded_twice_get_no_cause():
    once = deliveries().assign(receipt=[f"R{row}" for row in range(6000)])
    frame = pd.concat([once, once], ignore_index=True)
    assert not causes_of(frame, cells_of(frame, frame.index % 500 == 7, scattered=0)).causes


def test_a_file_is_named_rather_than_its_stretch_of_rows():
    frame, files = deliveries(), np.repeat([f"part-{i}.parquet" for i in range(30)], 200)
    (cause,) = causes_of(frame, cells_of(frame, files == "part-7.parquet"), pa.array(files)).causes
    assert cause.where == "the file is part-7.parquet"


@pytest.mark.parametrize("spelled", [lambda at: at, lambda at: at.dt.strftime("%d/%m/%Y")])
def test_fixed_and_moving_holidays_are_the_same_dates_each_year(spelled):
    at = pd.Series(pd.date_range("2010-01-01", "2019-12-31"))
    thanksgiving = (at.dt.month == 11) & (at.dt.day_of_week == 3) & at.dt.day.between(22, 28)
    frame = deliveries(len(at)).assign(at=spelled(at))
    (cause,) = causes_of(frame, cells_of(frame, thanksgiving | (at.dt.strftime("%m%d") == "1225"))).causes
    assert cause.where == "at is on the same dates each year (25 December or the fourth Thursday of November)"


@pytest.mark.parametrize(
    ("fault", "what"),
    [
        (lambda price: price / 60, "is 60 times too low"),
        (lambda price: price * 7, "is about 7 times too high"),
        (lambda price: price + 500, "is about 500 too high"),
        (lambda price: -price, "has the wrong sign"),
        (lambda price: np.full_like(price, 99.5), "is 99.5"),
        (lambda price: price * np.resize([3, 9, 40], len(price)), "is too high"),
        (lambda price: price * np.resize([0.1, 9], len(price)), "does not fit"),
    ],
)
def test_what_the_cells_have_in_common(fault, what):
    frame = deliveries()
    assert causes_of(frame, cells_of(frame, frame.store == 10_003, fault)).causes[0].what == f"price {what}"


@pytest.mark.parametrize("unit", [1000, 1024])
def test_the_digits_tell_a_thousand_from_a_kibibyte(unit):
    true = deliveries(50).price.to_numpy()
    observed, expected = (pa.chunked_array([each.astype(str)]) for each in (true * unit, true * unit / 1012))
    assert common_effect(observed, expected) == ("factor", unit, True)


@pytest.mark.parametrize("share", [0.001, 0.02, 0.3])
def test_scattered_flags_get_no_cause(share):
    for seed in range(8):
        frame = deliveries(seed=seed, days=800)
        cells = cells_of(frame, np.zeros(6000, bool), scattered=share, seed=100 + seed)
        assert causes_of(frame, cells).document() == {"causes": [], "left_over": len(cells)}


def test_a_column_is_no_cause_of_its_own_flags_nor_are_the_rows_that_have_it():
    frame = deliveries()
    assert not causes_of(frame, cells_of(frame, frame.price > 60)).causes
    frame.loc[frame.store > 10_002, "price"] = np.nan
    wrong = frame.price.notna() & (np.arange(6000) % 7 == 0)
    assert not causes_of(frame, cells_of(frame, wrong, scattered=0)).causes


def test_slight_misses_in_a_corner_are_a_cause_only_if_they_are_much_of_the_flags():
    frame = deliveries()
    corner = (frame.store == 10_003) & (frame.depot == "York")
    found = [
        causes_of(frame, cells_of(frame, corner, lambda price: price + 0.2, share)) for share in (0.03, 0.001)
    ]
    assert [len(each.causes) for each in found] == [0, 1]


def test_each_column_has_its_causes_and_a_bad_stretch_may_spoil_several():
    frame, row = deliveries(), np.arange(6000)
    stretch = (row >= 3000) & (row < 3090)
    price = cells_of(frame, (frame.depot == "York") & (frame.weight < 5) | stretch & (row % 2 == 0))
    weight = cells_of(frame, stretch & (row % 2 == 1), column="weight", seed=2)
    first, second = causes_of(frame, pa.concat_tables([price, weight])).causes
    assert (first.column, [each.column for each in first.conditions]) == ("price", ["depot", "weight"])
    assert (second.column, second.where) == (None, "the row is 3,001 to 3,090")


def test_a_large_table_is_sampled_alike_however_it_is_split_and_its_counts_are_estimated():
    frame = deliveries(200_000)
    wrong = (frame.depot == "York") & (frame.index % 4 > 0)
    table, cells = pa.Table.from_pandas(frame), cells_of(frame, wrong)
    position = cells["position"].to_numpy()
    parts = [
        Sample.of(table[start:stop], cells.filter((position >= start) & (position < stop)), start, 200_000)
        for start, stop in pairwise([0, 0, 7, 90_000, 200_000])
    ]
    merged, whole = Sample.merged(parts[::-1]), Sample.of(table, cells, 0, 200_000)
    assert merged.table.equals(whole.table) and merged.cells.equals(whole.cells) and len(whole.table) < 51_000
    (cause,) = find_causes(merged).causes
    assert cause.where == "depot is York" and cause.counts.startswith("about")
    assert (cause.rows, cause.segment) == pytest.approx(
        (wrong.sum(), (frame.depot == "York").sum()), rel=0.03
    )


def test_the_digest_holds_no_cell_values():
    frame = deliveries()
    wrong = (frame.depot == "York") & frame.store.between(10_004, 10_009)
    found = causes_of(frame, cells_of(frame, wrong, lambda price: np.full_like(price, 4321.5)))
    full, safe = (json.dumps(each, allow_nan=False) for each in (found.document(), found.digest()))
    assert all(value in full and value not in safe for value in ("York", "10004", "4321.5"))
    assert found.digest()["causes"][0]["rows"] == wrong.sum()
