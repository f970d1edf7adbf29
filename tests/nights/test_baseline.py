"""A fault does not become the baseline, until it ends or is accepted."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from nights.depots import Schedule, changed, compare, date_of, night_of, parcels, sound
from outlier_core.findings.nights import FlagTally, compare_night
from outlier_core.settings import Settings

FAULTS = {
    "unit": lambda table: changed(table, "minutes", lambda values: values * 60, "Leeds"),
    "stuck": lambda table: changed(table, "weight", lambda values: 0 * values + 2.5),
    "null": lambda table: changed(table, "km", lambda values: values * np.nan, "York"),
    "unrelated": lambda table: changed(table, "minutes", lambda values: np.roll(values, 1)),
    "too_few_rows": lambda table: table[: len(table) // 5],
    "loaded_twice": lambda table: pd.concat([table, table]),
    "source_missing": lambda table: table[table["depot"] != "Leeds"],
    "column_gone": lambda table: table.drop(columns="km"),
}


def minutes_per_km(table, depot):
    rows = table.to_pandas().query("depot == @depot")
    return rows["minutes"] / (15 + rows["km"])


@pytest.mark.parametrize("kind", FAULTS)
@pytest.mark.parametrize("lasted", [3, 21])
def test_not_when_the_history_holds_it_too(kind, lasted):
    found = compare(FAULTS[kind], lasted=lasted)
    assert [(one.kind, one.since) for one in found.incidents] == [(kind, date_of(31 - lasted))]
    assert found.normal_history.num_rows <= sum(len(parcels(day)) for day in range(2, 31 - lasted))


@pytest.mark.parametrize("kind", FAULTS)
def test_not_when_it_outlasts_the_window_and_its_end_passes(kind):
    schedule = Schedule()
    for day in range(14, 25):
        found = schedule.run(day, FAULTS[kind])
        assert [(one.kind, one.since, one.nights) for one in found.incidents] == [
            (kind, date_of(14), day - 13)
        ]
    assert [schedule.run(day).incidents for day in (25, 26)] == [(), ()]
    assert [(one.kind, one.since) for one in schedule.run(27, FAULTS[kind]).incidents] == [
        (kind, date_of(27))
    ]


@pytest.mark.parametrize("kind", FAULTS)
def test_an_accepted_incident_passes_from_its_own_night_on(kind):
    schedule = Schedule()
    schedule.run(14, FAULTS[kind])
    schedule.accepted += schedule.run(15, FAULTS[kind]).incidents
    for day in range(15, 25):
        assert not schedule.run(day, FAULTS[kind]).incidents, day


def test_an_accepted_unit_is_learned_at_once_and_a_further_fault_is_still_found():
    schedule = Schedule()
    schedule.accepted += schedule.run(14, FAULTS["unit"]).incidents
    history = schedule.run(15, FAULTS["unit"]).normal_history
    assert history.num_rows > 1500
    assert minutes_per_km(history, "Leeds").between(45, 80).all()
    assert minutes_per_km(history, "York").between(0.7, 1.4).all()
    (incident,) = schedule.run(16, lambda table: FAULTS["unit"](FAULTS["unit"](table))).incidents
    assert (incident.kind, incident.column, incident.since) == ("unit", "minutes", date_of(16))


@pytest.mark.parametrize("lasted", [1, 3])
def test_the_return_from_an_accepted_incident_passes_and_its_recurrence_fails(lasted):
    schedule = Schedule(window=14)
    for day in range(14, 14 + lasted):
        incidents = schedule.run(day, FAULTS["unit"]).incidents
    schedule.accepted += incidents
    for day in range(14 + lasted, 21):
        found = schedule.run(day)
        assert not found.incidents and minutes_per_km(found.normal_history, "Leeds").max() < 2
    assert [one.since for one in schedule.run(21, FAULTS["unit"]).incidents] == [date_of(21)]


def test_a_fault_that_has_ended_raises_nothing_and_teaches_nothing():
    earlier = [
        night_of(FAULTS["unit"](parcels(day)), day) if 15 < day < 28 else sound(day) for day in range(2, 30)
    ]
    found = compare_night(sound(30), earlier, Settings(()))
    assert not found.incidents and minutes_per_km(found.normal_history, "Leeds").max() < 2


def test_flagged_rows_and_failed_nights_teach_nothing():
    earlier = [sound(day) for day in range(20, 28)]
    earlier += [sound(28).judged([], passed=False), sound(29).judged([0, 5], passed=True)]
    taught = set(compare_night(sound(30), earlier, Settings(())).normal_history["parcel"].to_pylist())
    assert {"29-1", "27-0"} <= taught and not {"29-0", "29-5", "28-1"} & taught


def test_a_level_that_is_flagged_again_is_dated_from_its_first_night():
    tally = FlagTally.of(
        pa.table({"depot": ["Ely"] * 12 + ["York"] * 88}), pa.chunked_array([["km"] * 12 + [None] * 88])
    )
    nights = [sound(day) for day in range(20, 29)]
    for day in (29, 30):
        nights.append(compare_night(sound(day), nights, Settings(())).with_flags(tally).night)
    assert [(one.kind, one.since, one.nights) for one in nights[-1].incidents] == [
        ("flagged", date_of(29), 2)
    ]


def test_later_nights_are_never_used():
    assert compare_night(sound(10), [sound(day) for day in range(20)], Settings(())).nights == 10


def test_nights_of_another_schema_are_passed_over_and_named():
    earlier = [sound(day) for day in range(20, 30)]
    earlier[1] = night_of(parcels(21).drop(columns="km"), 21)
    earlier[2] = night_of(pd.DataFrame({"other": [1, 2]}), 22)
    earlier[3] = replace(night_of(parcels(23).assign(km=pd.Timestamp("2025-01-01")), 23), date=None)
    earlier[4] = night_of(parcels(24)[:0], 24)
    found = compare_night(sound(30), earlier, Settings(()))
    assert (found.nights, found.incidents) == (6, ())
    assert found.notes == (
        "The night of 2025-05-26 was passed over: it has no column 'km'.",
        "The night of 2025-05-27 was passed over: it has none of tonight's columns.",
        "history[3] was passed over: its column 'km' has another type.",
        "The night of 2025-05-29 was passed over: it has no rows.",
    )


def test_too_little_history_is_said():
    found = compare(FAULTS["unit"], window=4)
    assert (found.incidents, found.normal_history, found.nights) == ((), None, 0)
    assert "Too little history" in found.notes[0]


@pytest.mark.parametrize("rows", ["Leeds", slice(0, 40)])
def test_nor_does_a_fault_that_builds_up_slowly(rows):
    def drifted(day):
        return night_of(
            changed(parcels(day), "price", lambda values: values * 1.03 ** max(day - 15, 0), rows), day
        )

    (incident,) = compare_night(drifted(30), list(map(drifted, range(2, 30))), Settings(())).incidents
    assert incident.column in ("price", "weight") and date_of(15) < incident.since < date_of(22)
    assert incident.where.by == ("level" if rows == "Leeds" else "rows")


def test_one_order_whose_lines_are_all_flagged_is_no_incident():
    def ordered(day):
        return parcels(day).assign(order=[f"{day}/{row // 15}" for row in range(len(parcels(day)))])

    nights = [night_of(ordered(day), day) for day in range(20, 31)]
    at_fault = pa.chunked_array([["km"] * 15 + [None] * (nights[-1].n_rows - 15)])
    tally = FlagTally.of(nights[-1].sample, at_fault)
    assert (
        tally.incidents()
        and not compare_night(nights[-1], nights[:-1], Settings(())).with_flags(tally).incidents
    )


def test_the_rows_that_a_snapshot_carries_over_teach_once():
    def snapshot(day):
        return night_of(parcels(1)[day : day + 200].assign(loaded=str(date_of(day))), day)

    taught = compare_night(snapshot(9), list(map(snapshot, range(9))), Settings(())).normal_history
    assert taught["parcel"].to_pylist() == [f"1-{row}" for row in range(9)]
