"""Generated parcel deliveries with planted errors: a nightly feed for `demo`, a table for the examples."""

import shlex
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from outlier_core.errors import InputError, ValidationFailedError
from prefect_outliers.tasks.failures import explain

KEY = "parcel_id"
FIRST_NIGHT, GOOD_NIGHT, BAD_NIGHT = date(2025, 3, 3), date(2025, 3, 24), date(2025, 3, 25)
_SOURCE, _CHECKED = "deliveries/{date}.parquet", "checked/{date}"

_SERVICES = {"economy": 1.0, "standard": 1.3, "express": 2.1}
_COUNTRIES = {
    "Bristol": "England",
    "Cardiff": "Wales",
    "Glasgow": "Scotland",
    "Leeds": "England",
    "London": "England",
    "Norwich": "England",
}
_PARCELS_BY_WEEKDAY = (2200, 2100, 2000, 2000, 1900, 1100, 700)
_SPOILED_EACH = 3  # cells a night, for each kind of error

Columns = dict[str, np.ndarray]


def _parcels(rng: np.random.Generator, n_rows: int, start: date, days: int) -> Columns:
    weight = rng.lognormal(1.2, 0.9, n_rows).round(2)
    distance = (5 + rng.gamma(2.0, 90.0, n_rows)).round(1)
    service = rng.choice(len(_SERVICES), n_rows, p=[0.3, 0.5, 0.2])
    fragile = rng.random(n_rows) < 0.15
    seconds = np.sort(rng.integers(0, days * 86_400, n_rows))
    tariff = (3.5 + 1.4 * weight**0.8 + 0.02 * distance) * np.array([*_SERVICES.values()])[service]
    return {
        KEY: np.array([f"P{start:%m%d}-{number:05d}" for number in range(n_rows)]),
        "shipped_at": np.datetime64(start, "ms") + seconds.astype("timedelta64[s]"),
        "depot": rng.choice([*_COUNTRIES], n_rows),
        "service": np.array([*_SERVICES])[service],
        "weight_kg": weight,
        "distance_km": distance,
        "fragile": fragile,
        "price": ((tariff + 2.5 * fragile) * rng.lognormal(0, 0.04, n_rows)).round(2),
    }


def deliveries(n_rows: int = 20_000, error_share: float = 0.01, seed: int = 0) -> tuple[pa.Table, np.ndarray]:
    """A quarter's parcels, and the positions of the rows whose price was spoiled."""
    rng = np.random.default_rng(seed)
    columns = _parcels(rng, n_rows, date(2025, 1, 1), 90)
    planted = np.sort(rng.choice(n_rows, round(error_share * n_rows), replace=False))
    # A slipped decimal point either way, a placeholder, a double charge, and a half charge.
    columns["price"][planted] *= rng.choice([10, 0.1, 0, 2, 0.5], len(planted))
    return pa.table(columns), planted


def night(day: date) -> tuple[pa.Table, set[tuple[int, str]]]:
    """One night of the feed, and the position and column of each cell that was spoiled."""
    rng = np.random.default_rng(day.toordinal())
    n_rows = rng.poisson(_PARCELS_BY_WEEKDAY[day.weekday()])
    columns = _parcels(rng, n_rows, day, 1)
    columns["country"] = np.array([_COUNTRIES[depot] for depot in columns["depot"]])
    columns["vat"] = (0.2 * columns["price"]).round(2)
    columns["carbon_kg"] = (columns["weight_kg"] * columns["distance_km"] / 9000).round(4)
    errors: dict[str, Callable] = {
        "price": lambda price: round(10 * price, 2),
        "weight_kg": lambda weight: round(100 * weight, 2),
        "distance_km": lambda distance: -999,
        "country": lambda country: "Scotland" if country == "Wales" else "Wales",
        "service": lambda service: service[:2] + service[3:],
    }
    spoiled = rng.choice(n_rows, (len(errors), _SPOILED_EACH), replace=False)
    planted = {(int(row), name) for name, rows in zip(errors, spoiled, strict=True) for row in rows}
    for row, name in planted:
        columns[name][row] = errors[name](columns[name][row])
    if day >= BAD_NIGHT:
        columns["weight_kg"][columns["depot"] == "Leeds"] *= 1000
    return pa.table(columns), planted


def write_feed(out: Path) -> None:
    """A file for each night, up to the bad one."""
    for days in range((BAD_NIGHT - FIRST_NIGHT).days + 1):
        day = FIRST_NIGHT + timedelta(days)
        write_once(night(day)[0], out / _SOURCE.format(date=day))


def write_once(table: pa.Table, path: Path) -> None:
    """Write a generated table, but never over another file."""
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(table, path)
        elif not pq.read_table(path).equals(table):
            raise InputError(f"{path} is not the demo's table. Move it, or give another --out.")
    except (OSError, pa.ArrowInvalid) as error:
        raise InputError(f"Cannot put the demo's table at {path}: {error}") from error


def show(out: Path, detect: Callable[..., None]) -> None:
    """Check the good night and the bad one. `detect` is that command, which prints its own results."""
    source, checked = str(out / _SOURCE), str(out / _CHECKED)
    command = f"detect {shlex.quote(source)} --out {shlex.quote(checked)} --key {KEY} --split"

    def check(day: date, story: str) -> None:
        print(f"\n{story}\n$ prefect-outliers {command} --date {day}\n", flush=True)
        detect(source=source, out=checked, key=[KEY], split=True, date=str(day))

    check(GOOD_NIGHT, "A usual night of a parcel firm's feed, with a few wrong cells. No column is named.")
    print(_marks(out / _CHECKED.format(date=GOOD_NIGHT), GOOD_NIGHT))
    try:
        check(BAD_NIGHT, "The next night, on which the Leeds depot sends weight_kg in grams.")
    except ValidationFailedError as error:
        print(explain(error)[0])
    print(f"\nOpen {out / _CHECKED.format(date=BAD_NIGHT) / 'report.html'} to see it.", flush=True)


def _marks(out: Path, day: date) -> str:
    """How the cells that a night's run flagged compare with those that were spoiled."""
    table, planted = night(day)
    cells = pq.read_table(out / "cells").to_pydict()
    flagged = set(zip(cells["position"], cells["column"], strict=True))
    return (
        f"Found {len(flagged & planted)} of the {len(planted)} planted wrong cells, and flagged "
        f"{len(flagged - planted)} of the {table.num_rows * table.num_columns - len(planted):,} good ones."
    )
