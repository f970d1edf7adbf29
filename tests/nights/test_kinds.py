"""Each kind of incident is found once, on its column, with its rows; honest change is not."""

import numpy as np
import pandas as pd
import pytest

from nights.depots import changed, compare, date_of, night_of, parcels, sound
from outlier_core.columns.frames import as_table
from outlier_core.findings.nights import Incident, Night, NightPart, compare_night
from outlier_core.settings import Settings

CHANGES = {
    "unit": lambda values: values * 60,
    "shift": lambda values: values + 500,
    "stuck": lambda values: np.full(len(values), 77.0),
    "zeroed": lambda values: values * 0,
    "null": lambda values: values * np.nan,
    "unrelated": lambda values: np.roll(values, 3),
}
PARTS = {"night": None, "level": "Leeds", "rows": slice(60, 150)}


def only(found):
    assert len(found.incidents) == 1, [one.message for one in found.incidents]
    return found.incidents[0]


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("kind", CHANGES)
def test_a_fault_is_one_incident_with_its_rows(kind, part):
    def spoil(table):
        return changed(table, "minutes", CHANGES[kind], PARTS[part])

    incident = only(compare(spoil))
    assert (incident.kind, incident.column, incident.where.by) == (kind, "minutes", part)
    wrong = changed(parcels(30).assign(wrong=False), "wrong", np.logical_not, PARTS[part])["wrong"]
    covered = incident.covers(as_table(spoil(parcels(30))))
    assert (covered != wrong).sum() <= (4 if kind == "unrelated" else 0)
    assert incident.rows == covered.sum()
    assert Incident.from_json(incident.to_json()) == incident


def test_the_sentence_says_since_when_and_the_safe_one_holds_no_value():
    incident = only(compare(lambda table: changed(table, "minutes", CHANGES["unit"], "Hull"), lasted=3))
    rows = (parcels(30)["depot"] == "Hull").sum()
    assert (
        incident.message
        == f"minutes is 60 times its usual value where depot is Hull: {rows} rows, since 2 June"
    )
    assert "Hull" not in incident.safe_message and "one level of depot" in incident.safe_message


@pytest.mark.parametrize("column", ["km", "minutes", "weight", "price", "rating"])
def test_a_unit_is_blamed_on_its_own_column_and_not_on_those_that_it_explains(column):
    incident = only(compare(lambda table: changed(table, column, lambda values: values / 0.45359237)))
    assert (incident.column, incident.factor) == (column, pytest.approx(2.2, rel=0.1))


def test_two_sources_with_one_fault_are_one_incident():
    def spoil(table):
        return changed(changed(table, "km", CHANGES["unit"], "Bath"), "km", CHANGES["unit"], "Hull")

    assert only(compare(spoil)).where.levels == ("Bath", "Hull")


def test_two_faults_are_two_incidents():
    def spoil(table):
        return changed(changed(table, "km", CHANGES["null"], "Bath"), "price", CHANGES["unit"])

    assert {(one.kind, one.column) for one in compare(spoil).incidents} == {("null", "km"), ("unit", "price")}


@pytest.mark.parametrize("pair", [("km", "weight"), ("depot", "county")])
def test_swapped_columns(pair):
    incident = only(compare(lambda table: table.rename(columns=dict([pair, pair[::-1]]))))
    assert (incident.kind, set(incident.columns)) == ("swapped", set(pair))


@pytest.mark.parametrize(
    ("column", "change", "kind"),
    [
        ("county", CHANGES["unrelated"], "unrelated"),
        ("route", CHANGES["unrelated"], "unrelated"),
        ("county", lambda values: np.full(len(values), "c1"), "stuck"),
        ("county", lambda values: np.full(len(values), None), "null"),
        ("parcel", lambda values: np.full(len(values), None), "null"),
        ("price", np.negative, "unit"),
    ],
)
def test_faults_of_text_and_of_sign(column, change, kind):
    incident = only(compare(lambda table: changed(table, column, change)))
    assert (incident.kind, incident.column) == (kind, column)


@pytest.mark.parametrize(
    ("spoil", "kind", "column"),
    [
        (lambda table: table[:40], "too_few_rows", None),
        (lambda table: pd.concat([table, table.sample(frac=0.2, random_state=0)]), "loaded_twice", None),
        (lambda table: table[table["depot"] != "Bath"], "source_missing", "depot"),
        (lambda table: table[table["depot"] != "York"], "source_missing", "depot"),
        (lambda table: table.drop(columns="km"), "column_gone", "km"),
    ],
)
@pytest.mark.parametrize("lasted", [1, 4])
def test_faults_of_size_and_shape(spoil, kind, column, lasted):
    incident = only(compare(spoil, day=31, lasted=lasted))
    assert (incident.kind, incident.column, incident.since) == (kind, column, date_of(32 - lasted))


def test_only_the_repeats_of_rows_loaded_twice_are_covered_in_any_batch():
    n = len(parcels(30))
    table = as_table(pd.concat([parcels(30), parcels(30)[:100]]))
    incident = only(compare(lambda night: pd.concat([night, night[:100]])))
    covered = np.concatenate(
        [incident.covers(table.slice(start, 37), start) for start in range(0, n + 100, 37)]
    )
    assert np.flatnonzero(covered).tolist() == list(range(n, n + 100))


def test_last_nights_rows_sent_again_are_loaded_twice():
    assert only(compare(lambda table: parcels(29))).kind == "loaded_twice"


def test_a_weekday_with_a_weekends_rows_has_too_few():
    assert only(compare(lambda table: table[: len(table) * 2 // 5])).kind == "too_few_rows"


def in_files(table, day, skip=""):
    table = table[table["depot"] != skip].sort_values("depot", kind="stable")
    batches = [
        (f"{date_of(day)}/{name}.parquet", rows.drop(columns="depot"))
        for name, rows in table.groupby("depot")
    ]
    starts = np.cumsum([0, *(len(rows) for _, rows in batches)])
    parts = [
        NightPart.of(as_table(rows), at, len(table), name)
        for (name, rows), at in zip(batches, starts, strict=False)
    ]
    return Night.from_parts(parts, date_of(day))


def test_a_fault_in_one_file_names_it_and_so_does_a_missing_file():
    earlier = [in_files(parcels(day), day) for day in range(16, 30)]
    tonight = in_files(changed(parcels(30), "km", CHANGES["unit"], "Hull"), 30)
    assert only(compare_night(tonight, earlier, Settings(()))).where.levels == ("2025-06-04/Hull.parquet",)
    missing = only(compare_night(in_files(parcels(30), 30, skip="Hull"), earlier, Settings(())))
    assert (missing.kind, missing.where.by) == ("source_missing", "file")


def test_a_source_that_is_part_of_the_key_is_still_named():
    tonight = night_of(changed(parcels(30), "km", CHANGES["unit"], "Hull"), 30)
    found = compare_night(
        tonight, [sound(day) for day in range(16, 30)], Settings((), key=("depot", "parcel"))
    )
    assert only(found).where.levels == ("Hull",)


@pytest.mark.parametrize("euros", [9, 1])
def test_a_category_stuck_at_one_level_is_no_missing_source(euros):
    def paid(day, currencies):
        return night_of(parcels(day).assign(currency=np.resize(currencies, len(parcels(day)))), day)

    earlier = [paid(day, ["EUR"] * euros + ["USD"]) for day in range(16, 30)]
    incident = only(compare_night(paid(30, ["USD"]), earlier, Settings(())))
    assert (incident.kind, incident.column, incident.value) == ("stuck", "currency", "USD")


def test_times_that_are_all_1970_are_stuck():
    def timed(day):
        return parcels(day).assign(at=pd.date_range(date_of(day), periods=len(parcels(day)), freq="min"))

    tonight = night_of(timed(30).assign(at=pd.Timestamp(0)), 30)
    incident = only(
        compare_night(tonight, [night_of(timed(day), day) for day in range(16, 30)], Settings(()))
    )
    assert (incident.kind, incident.column, incident.rows) == ("stuck", "at", tonight.n_rows)


def test_a_depot_that_is_shut_on_sundays_is_not_missing():
    def shut(day):
        return night_of(parcels(day).query("depot != 'Hull'") if day % 7 == 6 else parcels(day), day)

    for day in (6, 13, 27):
        assert not compare_night(shut(day), list(map(shut, range(day))), Settings(())).incidents


def test_a_stretch_of_time_in_rows_of_any_order():
    def timed(day):
        minutes = np.random.default_rng(day).integers(1440, size=len(parcels(day)))
        return parcels(day).assign(at=pd.Timestamp(date_of(day)) + pd.to_timedelta(minutes, "min"))

    table = timed(30)
    table["km"] = table["km"].mask(table["at"].dt.hour.between(6, 11), 0)
    earlier = [night_of(timed(day), day) for day in range(16, 30)]
    incident = only(compare_night(night_of(table, 30), earlier, Settings(())))
    assert (incident.kind, incident.where.by, incident.rows) == ("zeroed", "time", (table["km"] == 0).sum())


def test_weekends_growth_and_creeping_prices_raise_nothing():
    for day in range(5, 45, 2):
        assert not compare(lambda table: table, day, window=min(day, 28)).incidents, day


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.assign(depot=table["depot"].mask(table.index < 40, "Ely")),
        lambda table: table.assign(price=(table["price"] * 1.05).round(2)),
        lambda table: table.assign(added=1.5 * table["km"]),
        lambda table: table.sort_values("km"),
        lambda table: table.assign(depot=table["depot"].str.upper()).rename(columns={"km": "KM "}),
        lambda table: table.assign(km=table["km"].astype(str)),
        lambda table: changed(table, "minutes", CHANGES["unit"], slice(0, 2)),
    ],
)
def test_honest_changes_and_single_wrong_rows_raise_nothing(change):
    assert not compare(change).incidents


def test_with_a_target_only_the_columns_that_bear_on_it_are_watched():
    def nulls(column):
        return lambda table: changed(table, column, CHANGES["null"])

    assert only(compare(nulls("km"), targets="minutes")).column == "km"
    assert not compare(nulls("rating"), targets="minutes").incidents


@pytest.mark.parametrize(("gap", "missing"), [(7, ()), (30, ()), (1, (20, 21, 27))])
def test_weekly_and_monthly_feeds_and_missing_dates(gap, missing):
    days = [day for day in range(30) if day not in missing]
    earlier = [night_of(parcels(day if gap == 1 else day * 7), day * gap) for day in days]
    table = parcels(30 if gap == 1 else 210)
    assert not compare_night(night_of(table, 30 * gap), earlier, Settings(())).incidents
    tonight = night_of(changed(table, "km", CHANGES["unit"]), 30 * gap)
    assert only(compare_night(tonight, earlier, Settings(()))).factor == 60


def test_the_series_shows_the_incident_outside_its_band():
    series, rows, *_ = compare(lambda table: changed(table, "km", CHANGES["unit"]), lasted=2).series
    assert series.faulty == (False,) * 27 + (True,) * 2 and series.labels[-1] == "2025-06-04"
    assert series.low < series.values[-3] < series.high < series.values[-1]
    assert rows.values[-1] == sound(30).n_rows and rows.low < rows.values[-1] < rows.high


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize(
    ("values", "stuck"),
    [
        (lambda day, n: np.random.default_rng(day).random(n) < 0.5, True),
        (lambda day, n: np.random.default_rng(day).choice(["card", "cash"], n), "card"),
        (lambda day, n: np.full(n, np.datetime64(date_of(day), "s")), np.datetime64(0, "s")),
        (lambda day, n: np.full(n, str(date_of(day))), "1970-01-01"),
    ],
)
def test_a_boolean_a_label_or_a_date_that_is_stuck_is_told_with_its_rows(values, stuck, part):
    def table(day):
        return parcels(day)[["depot", "weight"]].assign(x=values(day, len(parcels(day))))

    tonight = changed(table(30), "x", lambda some: np.full(len(some), stuck), PARTS[part])
    earlier = [night_of(table(day), day) for day in range(16, 30)]
    incident = only(compare_night(night_of(tonight, 30), earlier, Settings(())))
    assert (incident.kind, incident.column, incident.where.by) == ("stuck", "x", part)
    assert incident.rows == incident.covers(as_table(tonight)).sum() >= 80


def test_a_placeholder_is_stuck_and_has_not_changed_its_sign():
    incident = only(compare(lambda table: changed(table, "price", lambda values: 0 * values - 999)))
    assert (incident.kind, incident.value) == ("stuck", -999)


def test_a_short_run_of_a_value_that_does_not_fit_is_stuck():
    nights = [parcels(day, rows=1500) for day in range(21, 31)]
    nights[-1] = changed(nights[-1], "minutes", lambda values: 0 * values + 60, slice(500, 570))
    *earlier, tonight = (night_of(table, 21 + at) for at, table in enumerate(nights))
    incident = only(compare_night(tonight, earlier, Settings(())))
    assert (incident.kind, incident.value, incident.rows) == ("stuck", 60, 70)


def test_a_year_that_varies_within_the_night_is_watched():
    def built(day):
        return parcels(day)[["depot"]].assign(year=1990 + parcels(day)["km"] // 12)

    earlier = [night_of(built(day), day) for day in range(16, 30)]
    assert only(compare_night(night_of(built(30).assign(year=0), 30), earlier, Settings(()))).kind == "zeroed"


def test_a_shift_of_a_column_taken_in_logs_holds_its_large_values_too():
    def rated(day, shift=0):
        table = parcels(day)[["depot", "county"]]
        rates = table["county"].map({"c0": 2, "c1": 3, "c2": 4.5, "c3": 7, "c4": 12})
        return night_of(table.assign(rate=rates + shift + (parcels(day)["rating"] - 50) / 50), day)

    incident = only(compare_night(rated(30, shift=2), list(map(rated, range(16, 30))), Settings(())))
    assert (incident.where.by, incident.offset) == ("night", pytest.approx(2, abs=0.1))


def test_half_of_a_small_roster_is_too_few_rows():
    earlier = [night_of(parcels(day)[:20], day) for day in range(16, 30)]
    assert only(compare_night(night_of(parcels(30)[:10], 30), earlier, Settings(()))).kind == "too_few_rows"
