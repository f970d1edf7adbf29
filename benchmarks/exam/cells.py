"""Tables in which any of several columns can be wrong, for scoring a check that is given no target.

    python -m benchmarks.exam.cells [--seed N] [TABLE ...]

One row in fifty gets one wrong cell, in a column that the others explain. The check sees only the
table. A flag counts when it names the right row and the right column.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.exam.public import available, public

Cells = set[tuple[int, str]]  # (position of the row, column)
Check = Callable[[pd.DataFrame], Cells]


def orders(n: int = 20_000) -> pd.DataFrame:
    """Exact rules and look-ups, as in a business table: total = quantity x unit price, store -> city."""
    rng = np.random.default_rng(0)
    product, store = rng.zipf(1.3, n) % 300, rng.integers(60, size=n)
    quantity = 1 + rng.negative_binomial(1, 0.25, n)
    unit = np.round(
        rng.lognormal(2.5, 0.9, 300)[product] * rng.choice([1, 0.9, 0.75], n, p=[0.8, 0.15, 0.05]), 2
    )
    return pd.DataFrame(
        {
            "order_id": [f"o{i:06}" for i in range(n)],
            "product": [f"p{p}" for p in product],
            "department": [f"d{p % 12}" for p in product],
            "store": [f"s{s}" for s in store],
            "city": [f"c{s // 4}" for s in store],
            "channel": rng.choice(["web", "shop", "phone"], n, p=[0.6, 0.39, 0.01]),
            "quantity": quantity,
            "unit_price": unit,
            "total": np.round(quantity * unit, 2),
            "weight_kg": np.round(
                quantity * rng.lognormal(0, 1, 300)[product] * rng.lognormal(0, 0.05, n), 3
            ),
        }
    )


def stored(name: str, rows: int | None = None) -> Callable[[], pd.DataFrame]:
    def load() -> pd.DataFrame:
        table = public(name)
        return table.sample(rows, random_state=0).sort_index().reset_index(drop=True) if rows else table

    return load


# name -> (table, the columns that get errors)
TABLES: dict[str, tuple[Callable[[], pd.DataFrame], str]] = {
    "orders": (orders, "department city quantity unit_price total weight_kg"),
    "diamonds": (stored("diamonds"), "carat depth price x y z"),
    "flights": (stored("flights", 40_000), "air_time distance dest origin sched_dep_time sched_arr_time"),
    "weather": (stored("weather"), "temp dewp humid pressure month"),
    "txhousing": (stored("txhousing"), "sales volume median listings inventory"),
    "bodies": (stored("bdims"), "sho_gi che_gi wai_gi hip_gi bic_gi wgt hgt"),
    "loans": (stored("loans"), "loan_amount installment interest_rate grade balance paid_total"),
    "ames": (stored("ames"), "Sale_Price Gr_Liv_Area First_Flr_SF Year_Built Neighborhood Latitude"),
}


def _wrong_number(true: np.ndarray, value: float, rng: np.random.Generator) -> float:
    """A slipped decimal point or another row's value, by the rule of `cases.corrupt`."""
    gap = np.subtract(*np.percentile(true, [75, 25])) / 2
    while True:
        wrong = rng.choice([value * 10, value / 10, *rng.choice(true, 2)])
        wrong = wrong if (true % 1).any() else np.round(wrong)
        threefold = true.min() > 0 and wrong > 0 and abs(np.log(wrong / value)) > np.log(3)
        if threefold or abs(wrong - value) > gap:
            return wrong


def spoil(
    table: pd.DataFrame, columns: list[str], seed: int, share: float = 0.02
) -> tuple[pd.DataFrame, Cells]:
    rng = np.random.default_rng([seed, len(table)])
    rows = rng.choice(len(table), round(share * len(table)), replace=False)
    chosen, dirty, wrong = rng.choice(columns, len(rows)), table.copy(), set()
    for column in columns:
        values, true = table[column].to_numpy(copy=True), table[column].dropna().to_numpy()
        for row in rows[(chosen == column) & table[column].notna().to_numpy()[rows]]:
            if pd.api.types.is_numeric_dtype(table[column]):
                values[row] = _wrong_number(true.astype(float), float(values[row]), rng)
            else:
                values[row] = rng.choice(true[true != values[row]])
            wrong.add((int(row), column))
        dirty[column] = pd.Series(values).astype(table[column].dtype)
    return dirty, wrong


def product(table: pd.DataFrame) -> Cells:
    from outlier_core import check_table

    cells = check_table(table).cells
    return set(zip(cells["position"].tolist(), cells["column"].tolist(), strict=True))


def _f1(found: set, wrong: set) -> float:
    return 2 * len(found & wrong) / (len(found) + len(wrong))


def measure(table: pd.DataFrame, columns: list[str], seed: int, check: Check = product) -> dict[str, float]:
    """Small tables are spoiled several times, so that every figure rests on at least 60 errors."""
    start = time.perf_counter()
    as_it_is = {row for row, _ in check(table)}
    seconds = time.perf_counter() - start
    found, wrong = set(), set()
    for copy in range(-(-3000 // len(table))):
        dirty, errors = spoil(table, columns, seed + copy)
        wrong |= {(copy, *cell) for cell in errors}
        found |= {(copy, *cell) for cell in check(dirty)}
    return {
        "cell_F1": _f1(found, wrong),
        "row_F1": _f1({cell[:2] for cell in found}, {cell[:2] for cell in wrong}),
        "recall": len(found & wrong) / len(wrong),
        "rows_flagged_as_it_is_%": 100 * len(as_it_is) / len(table),
        "seconds": seconds,
    }


def hospital(check: Check = product) -> float:
    """Cell F1 on the usual public test for text columns: 509 typing errors in 1,000 rows."""
    wrong = stored("hospital_wrong")().stack()
    return _f1(check(stored("hospital")()), set(wrong.index[wrong]))


def main(
    seed: int = 0, names: list[str] | None = None, check: Check = product, tables: dict = TABLES
) -> pd.DataFrame:
    results = {}
    for name in names or tables:
        load, columns = tables[name]
        results[name] = measure(load(), columns.split(), seed, check)
        print(
            f"{name:12}",
            *(f"{key} {value:.3f}" for key, value in results[name].items()),
            sep="  ",
            flush=True,
        )
    return pd.DataFrame(results).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TABLE")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(main(**vars(arguments)).mean().round(3).to_string())
    if not arguments.names and available("hospital"):
        print("hospital", round(hospital(), 3))
