"""Ordinary tables on which a detector drops good rows or goes blind. Each has one right answer.

    python -m benchmarks.exam.traps [--seed N] [NAME ...]

A case gives X, y and the wrong rows. It is right when nine errors in ten are found, and at most two good
rows, or one in 500, are flagged. Each stands for its whole kind: other sizes, shares and shapes count too.
"""

import argparse
import datetime as dt
from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.exam.cases import Case, _pick
from benchmarks.exam.public import public

Rng = np.random.Generator
TRAPS: dict[str, Callable[[Rng], Case]] = {}


def trap(make: Callable[[Rng], Case]) -> Callable[[Rng], Case]:
    TRAPS[make.__name__] = make
    return make


def tenfold(X: pd.DataFrame, y: np.ndarray, rng: Rng, share: float = 0.005) -> Case:
    wrong = _pick(rng, len(X), share)
    return Case(X, np.where(wrong, 10, 1) * np.asarray(y), wrong)


def freight(rng: Rng, n: int = 600, errors: int = 10) -> Case:
    """A linear table with noise of 10, and a few prices off by 150."""
    X = pd.DataFrame(
        {
            "kg": rng.uniform(200, 3000, n).round(1),
            "rate": rng.uniform(0, 40, n).round(1),
            "zone": rng.choice(["North", "South", "East"], n),
            "day": pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(365, size=n), "D"),
        }
    )
    zone, wrong = X["zone"].map({"North": 0, "South": 300, "East": 600}), _pick(rng, n, errors / n)
    y = 500 + 0.8 * X["kg"] - 10 * X["rate"] + zone + X["day"].dt.day_of_year + rng.normal(0, 10, n)
    return Case(X, (y + wrong * rng.choice([-150, 150], n)).round(2).to_numpy(), wrong)


# A minority that a column explains is good data.


@trap
def discounts(rng: Rng, share: float = 0.04, n: int = 10_000) -> Case:
    quantity, unit = rng.integers(1, 20, n), rng.lognormal(2, 0.7, n).round(2)
    off = np.where(rng.random(n) < share, rng.choice([0.1, 0.2, 0.3], n), 0)
    X = pd.DataFrame({"quantity": quantity, "unit": unit, "discount": off})
    return tenfold(X, (quantity * unit * (1 - off)).round(2), rng)


@trap
def common_discounts(rng: Rng) -> Case:
    return discounts(rng, 0.3)


@trap
def second_currency(rng: Rng, share: float = 0.03, n: int = 10_000) -> Case:
    kg, km, yen = *rng.uniform(0, 10, (2, n)), rng.random(n) < share
    X = pd.DataFrame({"kg": kg, "km": km, "currency": np.where(yen, "JPY", "USD")})
    return tenfold(X, (50 + 3 * kg + 2 * km + rng.normal(size=n)) * np.where(yen, 150, 1), rng)


@trap
def common_second_currency(rng: Rng) -> Case:
    return second_currency(rng, 0.3)


@trap
def segment_with_its_own_slope(rng: Rng, n: int = 10_000) -> Case:
    kg, km, by_air = *rng.uniform(0, 10, (2, n)), rng.random(n) < 0.02
    X = pd.DataFrame({"kg": kg, "km": km, "mode": np.where(by_air, "air", rng.choice(["road", "rail"], n))})
    return tenfold(X, 50 + np.where(by_air, 25, 3) * kg + 2 * km + rng.normal(size=n), rng)


@trap
def refunds(rng: Rng, n: int = 10_000) -> Case:
    quantity = rng.integers(1, 20, n) * np.where(rng.random(n) < 0.01, -1, 1)
    unit = rng.lognormal(2, 0.7, n).round(2)
    return tenfold(
        pd.DataFrame({"quantity": quantity, "unit": unit}), quantity * unit * rng.lognormal(0, 0.03, n), rng
    )


@trap
def billing_day(rng: Rng) -> Case:
    day = pd.date_range("2024-01-01", periods=1095)
    return tenfold(
        pd.DataFrame({"day": day}), np.round(rng.normal(1000, 25, 1095) + 2000 * (day.day == 1)), rng
    )


@trap
def three_states(rng: Rng) -> Case:
    y = rng.choice([0, 80, 100], 1000, p=[0.08, 0.12, 0.8])
    return Case(pd.DataFrame(rng.normal(size=(1000, 2)), columns=["a", "b"]), y, np.zeros(1000, bool))


# Gaps and repeats do not move the verdict on other rows.


@trap
def feature_half_missing(rng: Rng) -> Case:
    case = freight(rng)
    gone = (rng.random(600) < 0.53) & ~case.wrong
    return Case(case.X.assign(kg=case.X["kg"].mask(gone)), case.y, case.wrong)


@trap
def open_ended_dates(rng: Rng) -> Case:
    case = freight(rng)
    unknown = (rng.random(600) < 0.05) & ~case.wrong
    day = [dt.date.max if gone else day.date() for day, gone in zip(case.X["day"], unknown, strict=True)]
    return Case(case.X.assign(day=day), case.y, case.wrong)


def repeated(case: Case, rows: np.ndarray) -> Case:
    return Case(case.X.iloc[rows].reset_index(drop=True), case.y[rows], case.wrong[rows])


@trap
def curved_table_loaded_five_times(rng: Rng) -> Case:
    X, wrong = rng.uniform(0, 3, (400, 3)), _pick(rng, 400, 0.015)
    y = 10 * np.sin(2 * X[:, 0]) + 3 * X[:, 1] * X[:, 2] + rng.normal(0, 0.5, 400) + 12 * wrong
    return repeated(Case(pd.DataFrame(X, columns=["a", "b", "c"]), y, wrong), np.tile(np.arange(400), 5))


@trap
def night_with_keys_loaded_twice(rng: Rng) -> Case:
    columns = ["carrier", "flight", "tailnum", "origin", "dest", "distance", "sched_dep_time", "air_time"]
    flights = public("flights")
    night = flights.loc[(flights["month"] == 6) & (flights["day"] == rng.integers(1, 29)), columns]
    night = night.dropna().reset_index(drop=True)
    X = night.drop(columns="air_time").assign(row_id=[f"r{i}" for i in range(len(night))])
    return repeated(tenfold(X, night["air_time"], rng, 0.02), np.tile(np.arange(len(X)), 2))


# A fault does not become normal by being common, rare, or copied to another column.


@trap
def stuck_sensor(rng: Rng, n: int = 2000) -> Case:
    """An eighth of the rows hold one value, at least eight sigmas from their true one."""
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "c"])
    y = (100 + 3 * X["a"] - 2 * X["b"] + X["c"]).to_numpy()
    wrong = (rng.random(n) < 0.2) & (np.abs(y - 103) > 2.5)
    return Case(X, np.where(wrong, 103, y + rng.normal(0, 0.3, n)), wrong)


@trap
def outage_zeros(rng: Rng) -> Case:
    day, wrong = pd.date_range("2026-01-01", periods=300), _pick(rng, 300, 0.2)
    return Case(
        pd.DataFrame({"day": day}), rng.poisson(np.where(day.day_of_week > 4, 400, 1000)) * ~wrong, wrong
    )


@trap
def derived_column(rng: Rng, n: int = 10_000) -> Case:
    """`total` was computed from the wrong price, so it agrees with it."""
    X = pd.DataFrame({"quantity": rng.integers(1, 20, n), "kg": rng.lognormal(0, 0.6, n)})
    case = tenfold(X, (50 * X["quantity"] * X["kg"] * rng.lognormal(0, 0.08, n)).round(2), rng)
    return Case(X.assign(total=case.y + rng.choice([0, 4.99, 9.99], n)), case.y, case.wrong)


@trap
def many_products(rng: Rng, n: int = 1_000_000, products: int = 60_000) -> Case:
    product, quantity = rng.integers(products, size=n), rng.integers(1, 10, n)
    y = rng.lognormal(3, 1, products)[product] * quantity * rng.lognormal(0, 0.03, n)
    return tenfold(pd.DataFrame({"sku": product, "quantity": quantity}), y, rng)


def product(case: Case) -> np.ndarray:
    from outlier_core import OutlierDetector

    return OutlierDetector().fit(case.X, case.y).outlier_mask_


def main(seed: int = 0, names: list[str] | None = None, traps: dict = TRAPS) -> list[str]:
    """The names of the cases that came out wrong."""
    faults = []
    for name in names or traps:
        case = traps[name](np.random.default_rng([seed, len(name)]))
        flags, errors = product(case), case.wrong.sum()
        found, false = (flags & case.wrong).sum(), (flags & ~case.wrong).sum()
        right = found >= 0.9 * errors and false <= max(2, len(flags) / 500)
        faults += [] if right else [name]
        print(
            "ok   " if right else "WRONG",
            f"{name}: {found} of {errors} errors, {false} good rows",
            flush=True,
        )
    print(f"{len(names or traps) - len(faults)} of {len(names or traps)} right")
    return faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--seed", type=int, default=0)
    raise SystemExit(bool(main(**vars(parser.parse_args()))))
