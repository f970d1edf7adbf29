"""What is kept of a night, and the sums that the search rests on, against plainer ways to get them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from nights.depots import date_of, parcels, sound
from outlier_core.columns.frames import as_table
from outlier_core.errors import InputError
from outlier_core.findings.nights import FlagTally, Incident, Night, NightPart
from outlier_core.findings.nights.night import SAMPLE_ROWS
from outlier_core.findings.nights.parts.groups import Groups, moments_of, ordering
from outlier_core.findings.nights.repeats import repeated_rows, row_hashes


def test_a_night_is_the_same_however_it_was_read_and_stored():
    table = as_table(parcels(1, rows=12_000))
    whole = Night.of(table, date_of(1))
    parts = [NightPart.of(table.slice(at, 777), at, table.num_rows) for at in range(0, table.num_rows, 777)]
    streamed = Night.from_bytes(Night.from_parts(parts[::-1], date_of(1)).to_bytes())
    assert whole.sample.num_rows == SAMPLE_ROWS and streamed.sample.to_pydict() == whole.sample.to_pydict()
    assert whole.sample == table.take(streamed.positions)
    assert (streamed.n_rows, streamed.digest, streamed.date) == (table.num_rows, whole.digest, whole.date)


def test_a_damaged_night_is_refused():
    stored = sound(1).to_bytes()
    middle = len(stored) // 2
    for damaged in (b"", stored[:middle], stored[:middle] + b"\0\1\2\3" + stored[middle + 4 :]):
        with pytest.raises(InputError, match="damaged"):
            Night.from_bytes(damaged)


def test_repeats_are_those_of_pandas():
    rng = np.random.default_rng(0)
    words = np.array(["", "a", "eight ch", "eight cha", "a long word, " * 3 + "x", "a long word, " * 3 + "é"])
    frame = pd.DataFrame(
        {
            "text": rng.choice(words, 3000),
            "key": 2**60 + rng.integers(20, size=3000),
            "number": rng.choice([0.5, 1, np.nan, 7], 3000),
            "kind": pd.Categorical(rng.choice(["x", "y"], 3000)),
        }
    )
    repeats, share = repeated_rows(row_hashes(as_table(frame).slice(5)))
    assert repeats.tolist() == np.flatnonzero(frame[5:].duplicated()).tolist()
    assert share == pytest.approx((frame[5:].value_counts(dropna=False).loc[lambda n: n > 0] > 1).mean())


def test_the_figures_of_groups_are_those_of_pandas():
    rng = np.random.default_rng(0)
    index, values = np.repeat(np.arange(7), 40), rng.integers(9, size=280).astype(float)
    other, groups = values + rng.normal(size=280), Groups(index, (3, 2))
    frame = pd.DataFrame({"a": values, "b": other}).groupby(index)
    middles = frame["a"].agg(lambda one: np.sort(one)[14:26].mean())
    assert groups.slices(values, ordering(values))[0][1].ravel() == pytest.approx(middles[:6])
    shares = frame["a"].agg(lambda one: one.value_counts().max() / 40)
    assert groups.commonest(values, ordering(values))[0].ravel() == pytest.approx(shares[:6])
    correlations = frame.apply(lambda one: one["a"].corr(one["b"]))
    assert groups.correlations(moments_of(values, other))[0].ravel() == pytest.approx(correlations[:6])


@pytest.mark.parametrize(
    ("flagged", "files", "place"), [(35, False, "carrier"), (35, True, "carrier"), (20, False, None)]
)
def test_a_level_with_most_rows_flagged_is_an_incident(flagged, files, place):
    table = pa.table({"carrier": ["VX"] * 35 + ["UA"] * 965, "day": [1] * 1000})
    at_fault = pa.chunked_array([["air_time"] * flagged + [None] * (1000 - flagged)])
    tallies = [
        FlagTally.of(table[at : at + 500], at_fault[at : at + 500], f"{at}" * files) for at in (0, 500)
    ]
    found = [(one.column, one.where.column, one.rows) for one in (tallies[0] + tallies[1]).incidents()]
    assert found == ([("air_time", place, 35)] if place else [])


def test_so_is_a_level_whose_flags_fall_on_several_columns():
    table = pa.table({"carrier": ["VX"] * 12 + ["UA"] * 988})
    at_fault = pa.chunked_array([["distance"] * 5 + ["air_time"] * 7 + [None] * 988])
    tally = FlagTally.of(table, at_fault)
    (incident,) = tally.incidents()
    assert (incident.column, incident.where.column, incident.rows) == ("air_time", "carrier", 12)
    assert not tally.incidents([replace(incident, kind="shift")])


def test_so_is_a_file():
    table = pa.table({"x": [0.5] * 100})
    tally = FlagTally.of(table[:12], pa.chunked_array([["x"] * 12]), "a.csv")
    (incident,) = (
        tally + FlagTally.of(table, pa.chunked_array([pa.nulls(100, pa.string())]), "b.csv")
    ).incidents()
    assert incident.message == "x is flagged in most rows in file a.csv: 12 rows, since tonight"


@pytest.mark.parametrize(
    ("factor", "said"), [(1024.0, "is 1,024 times"), (1 / 1024, "is 1/1,024 of"), (1.23456, "is 1.23 times")]
)
def test_a_units_factor_is_told_in_full_and_a_measured_one_roughly(factor, said):
    assert said in Incident("unit", "size", factor=factor).message


def test_flags_in_a_null_level_are_tallied_beside_the_others():
    table = pa.table({"carrier": ["VX"] * 12 + [None] * 12 + ["UA"] * 976})
    at_fault = pa.chunked_array([["air_time"] * 13 + [None] * 987])
    assert [incident.rows for incident in FlagTally.of(table, at_fault).incidents()] == [12]
