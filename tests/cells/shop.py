"""A small shop's orders, with exact rules and look-ups."""

import numpy as np
import pandas as pd

CITIES = ["Aberdeen", "Birmingham", "Coventry", "Dundee", "Edinburgh"]


def orders(n=1500, seed=0):
    rng, catalogue = np.random.default_rng(seed), np.random.default_rng(99)
    prices, weights = catalogue.lognormal(2.5, 0.9, 30), catalogue.lognormal(0, 1, 30)
    product, store, quantity = rng.integers(30, size=n), rng.integers(15, size=n), rng.integers(1, 20, n)
    unit = np.round(prices[product] * rng.lognormal(0, 0.03, n), 2)
    return pd.DataFrame(
        {
            "order": [f"o{seed}-{i}" for i in range(n)],
            "product": [f"p{p}" for p in product],
            "store": [f"s{s}" for s in store],
            "city": np.array(CITIES)[store // 3],
            "quantity": quantity,
            "unit_price": unit,
            "total": np.round(quantity * unit, 2),
            "weight": np.round(quantity * weights[product] * rng.lognormal(0, 0.03, n), 3),
        }
    )


def found_cells(found):
    return set(zip(found.cells["position"], found.cells["column"], strict=True))
