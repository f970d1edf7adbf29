"""A parcel feed with quiet weekends and slow growth, and short ways to compare its nights."""

import datetime as dt
from functools import cache

import numpy as np
import pandas as pd

from outlier_core.columns.frames import as_table
from outlier_core.findings.nights import Night, compare_night
from outlier_core.settings import Settings

FIRST = dt.date(2025, 5, 5)  # a Monday
DEPOTS = np.array(["Bath", "Hull", "Leeds", "York"])


def date_of(day):
    return FIRST + dt.timedelta(day)


@cache
def parcels(day, rows=300):
    rng = np.random.default_rng(day)
    n = rng.poisson(rows * (1 + day / 300) * (0.4 if day % 7 > 4 else 1))
    route = rng.integers(20, size=n)
    km = np.random.default_rng(0).uniform(20, 400, 20)[route]
    weight = rng.lognormal(1, 0.7, n)
    return pd.DataFrame(
        {
            "parcel": [f"{day}-{row}" for row in range(n)],
            "depot": rng.choice(DEPOTS, n, p=[0.1, 0.2, 0.3, 0.4]),
            "route": [f"r{one}" for one in route],
            "county": [f"c{one % 5}" for one in route],
            "km": km.round(1),
            "minutes": ((15 + km) * rng.lognormal(0, 0.06, n)).round(),
            "weight": weight.round(2),
            "price": ((3 + 1.5 * weight) * 1.001**day).round(2),
            "rating": rng.normal(50, 10, n).round(1),
        }
    )


def changed(table, column, change, rows=None):
    """`rows` is a depot, a slice or everything."""
    mask = np.zeros(len(table), bool)
    mask[(table["depot"] == rows).to_numpy() if isinstance(rows, str) else rows or slice(None)] = True
    values = table[column].copy()
    values[mask] = change(values[mask].to_numpy())
    return table.assign(**{column: values})


def night_of(table, day):
    return Night.of(as_table(table), date_of(day))


@cache
def sound(day):
    return night_of(parcels(day), day)


def compare(spoil, day=30, lasted=1, targets=(), window=28):
    """Tonight and the nights before it that the fault has lasted are spoiled, and none has a verdict."""
    nights = [
        night_of(spoil(parcels(one)), one) if one > day - lasted else sound(one)
        for one in range(day - window, day + 1)
    ]
    return compare_night(nights[-1], nights[:-1], Settings(targets))


class Schedule:
    """Runs night after night as a job does, on what the last `window` nights stored."""

    def __init__(self, window=7, start=14):
        self.window, self.accepted = window, []
        self.stored = {day: sound(day) for day in range(start)}

    def run(self, day, spoil=lambda table: table):
        earlier = [self.stored[one] for one in range(day - self.window, day) if one in self.stored]
        found = compare_night(night_of(spoil(parcels(day)), day), earlier, Settings(()), self.accepted)
        self.stored[day] = Night.from_bytes(found.night.judged([], not found.incidents).to_bytes())
        return found
