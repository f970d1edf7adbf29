"""Dated tables replayed night by night, for scoring a check that has the earlier nights to go by.

    python -m benchmarks.exam.nights [--seed N] [--nights N] [TABLE ...]

The check gets one night and the 28 before it, and no target. Each night is tried as it is, when it
should pass, and with one incident, when it should fail and name the column. In every second trial the
incident began two nights earlier, so the history holds it too.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.exam.cells import orders
from benchmarks.exam.public import available, public

HISTORY = 28


@dataclass(frozen=True)
class Verdict:
    passed: bool
    columns: frozenset[str] = frozenset()  # those that its incidents name
    flagged: frozenset[int] = frozenset()  # positions of the flagged rows


Check = Callable[[pd.DataFrame, list[pd.DataFrame]], Verdict]


@dataclass(frozen=True)
class Feed:
    nights: Callable[[], list[pd.DataFrame]]
    columns: tuple[str, ...]  # measurements that the other columns explain
    source: str  # a category, one of whose levels can fail alone


def by(table: pd.DataFrame, *keys: str | pd.Series) -> list[pd.DataFrame]:
    return [night.reset_index(drop=True) for _, night in table.groupby(list(keys), sort=True)]


def hotel_weeks() -> list[pd.DataFrame]:
    table = public("hotel")
    return by(table, table["arrival_date"].dt.to_period("W"))[1:-1]


def dated(table: pd.DataFrame, column: str) -> list[pd.DataFrame]:
    return by(table, table[column].dt.normalize())


def order_days() -> list[pd.DataFrame]:
    """An honest, growing shop: quiet weekends, prices that creep up, and products and stores that are new."""
    rng, days = np.random.default_rng(1), np.arange(120)
    busy = (1 + days / 150) * np.where(days % 7 > 4, 0.45, 1) * rng.lognormal(0, 0.08, len(days))
    day = np.repeat(days, rng.poisson(500 * busy))
    table = orders(len(day)).assign(day=pd.Timestamp("2025-01-06") + pd.to_timedelta(day, "D"))
    product, store = (table[name].str[1:].astype(int).to_numpy() for name in ("product", "store"))
    rises = (day + rng.integers(60, size=300)[product]) // 60
    table["unit_price"] = np.round(table["unit_price"] * 1.03**rises, 2)
    table["total"] = np.round(table["unit_price"] * table["quantity"], 2)
    return by(table[(product < 180 + day) & (store < 54 + day // 20)], "day")


FEEDS = {
    "orders": Feed(order_days, ("total", "unit_price", "weight_kg"), "department"),
    "flights": Feed(lambda: by(public("flights"), "month", "day"), ("air_time", "distance"), "carrier"),
    "weather": Feed(lambda: by(public("weather"), "month", "day"), ("temp", "dewp", "humid"), "origin"),
    "txhousing": Feed(lambda: by(public("txhousing"), "year", "month"), ("sales", "volume", "median"), ""),
    "hotel": Feed(hotel_weeks, ("avg_price_per_room",), "market_segment"),
    "retail": Feed(lambda: dated(public("retail"), "InvoiceDate"), ("UnitPrice",), ""),
}
if not available("retail"):
    del FEEDS["retail"]

# name -> (values of the column, rng) -> what arrives instead
_CHANGES = {
    "unit": lambda values, rng: values * 2.2,
    "cents": lambda values, rng: values * 100,
    "stuck": lambda values, rng: np.full(len(values), np.nanmedian(values)),
    "zeros": lambda values, rng: values * 0,
    "nulls": lambda values, rng: values * np.nan,
    "shuffled": lambda values, rng: rng.permutation(values),
}
# "one source" hits the rows of one level, from a tenth to a half of the night
INCIDENTS = (
    "unit", "unit in one source", "cents in one source", "stuck in one source", "zeros in one source",
    "nulls in one source", "shuffled", "stuck", "loaded twice", "cut short",
)  # fmt: skip


def hit(
    night: pd.DataFrame, incident: str, column: str, rows: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    if incident == "loaded twice":
        return pd.concat([night, night.iloc[: len(night) * 2 // 5]], ignore_index=True)
    if incident == "cut short":
        return night.iloc[: len(night) // 6]
    values = night[column].to_numpy(dtype=float, copy=True)
    rows = rows if incident.endswith("one source") else np.ones(len(night), bool)
    if rows.any():
        values[rows] = _CHANGES[incident.split()[0]](values[rows], rng)
    whole = pd.api.types.is_integer_dtype(night[column])
    return night.assign(**{column: pd.array(np.round(values), "Int64") if whole else values})


def one_source(
    feed: Feed, night: pd.DataFrame, rng: np.random.Generator
) -> Callable[[pd.DataFrame], np.ndarray]:
    """Picks out the failing rows of any night. With no such category, they are the last third."""
    shares = night[feed.source].value_counts(normalize=True) if feed.source else pd.Series(dtype=float)
    levels = sorted(shares.index[shares.between(0.1, 0.5)])
    if not levels:
        return lambda table: np.arange(len(table)) >= len(table) * 2 // 3
    level = levels[rng.integers(len(levels))]
    return lambda table: (table[feed.source] == level).to_numpy()


def product(night: pd.DataFrame, history: list[pd.DataFrame]) -> Verdict:
    from outlier_core import check_table

    found = check_table(night, history=history)
    return Verdict(
        found.passed, frozenset(found.incidents["column"].dropna()), frozenset(found.cells["position"])
    )


def replay(feed: Feed, seed: int, trials: int, check: Check) -> pd.DataFrame:
    nights, rng, results = feed.nights(), np.random.default_rng(seed), []
    for trial, at in enumerate(rng.choice(np.arange(HISTORY, len(nights)), trials, replace=False)):
        night, history = nights[at], nights[at - HISTORY : at]
        start = time.perf_counter()
        honest = check(night, history)
        seconds = time.perf_counter() - start

        incident, column = INCIDENTS[trial % len(INCIDENTS)], feed.columns[rng.integers(len(feed.columns))]
        failing, began = one_source(feed, night, rng), 2 * ((trial + trial // len(INCIDENTS)) % 2)
        *earlier, spoiled = (
            hit(one, incident, column, failing(one), rng) for one in nights[at - began : at + 1]
        )
        verdict = check(spoiled, history[: HISTORY - began] + earlier)
        named = incident in ("loaded twice", "cut short") or (
            column in verdict.columns and len(verdict.columns) <= 2
        )
        results.append(
            {
                "incident": incident,
                "false_alarm": not honest.passed,
                "good_rows_flagged_%": 100 * len(honest.flagged) / len(night),
                "caught": not verdict.passed,
                "caught_and_named": not verdict.passed and named,
                "seconds": seconds,
            }
        )
    return pd.DataFrame(results)


def river(check: Check = product, every: int = 2) -> dict[str, float]:
    """Real sensor faults, as the observatory's technicians marked them. A bad night has 24 or more."""
    table = public("river")
    day = table["datetime"].dt.normalize()
    nights, wrong = by(table, day), public("river_wrong").sum(axis=1).groupby(day).sum().to_numpy()
    all_sites = np.flatnonzero([night["site"].nunique() == 5 for night in nights])[-1]  # then some stop
    tried = [at for at in range(HISTORY, all_sites, every) if wrong[at] == 0 or wrong[at] >= 24]
    failed = np.array([not check(nights[at], nights[at - HISTORY : at]).passed for at in tried])
    return {
        "caught": float(failed[wrong[tried] > 0].mean()),
        "false_alarm": float(failed[wrong[tried] == 0].mean()),
    }


def main(
    seed: int = 0,
    nights: int = 20,
    names: list[str] | None = None,
    check: Check = product,
    feeds: dict = FEEDS,
) -> pd.DataFrame:
    results = {}
    for name in names or feeds:
        results[name] = replay(feeds[name], seed, nights, check)
        means = results[name].mean(numeric_only=True)
        print(f"{name:12}", *(f"{key} {value:.3f}" for key, value in means.items()), sep="  ", flush=True)
    return pd.concat(results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TABLE")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--nights", type=int, default=20, help="trials for each table")
    arguments = parser.parse_args()
    trials = main(**vars(arguments))
    print(trials.groupby("incident")[["caught", "caught_and_named"]].mean().round(2).to_string())
    print(trials.mean(numeric_only=True).round(3).to_string())
    if not arguments.names and available("river"):
        print("river", river())
