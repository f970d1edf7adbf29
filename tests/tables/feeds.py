"""A shop's orders, night by night."""

import datetime as dt

import numpy as np
import pyarrow as pa

FIRST = dt.date(2026, 3, 1)


def day(number):
    return FIRST + dt.timedelta(number)


def orders(number, n_rows=150, york=1.0):
    """`york` multiplies that depot's prices."""
    rng = np.random.default_rng(abs(number))
    depot, kg = rng.choice(["Leeds", "York", "Hull"], n_rows), rng.uniform(1, 30, n_rows).round(1)
    price = (20 + 3 * kg + 5 * (depot == "Hull") + rng.uniform(-1, 1, n_rows)) * np.where(
        depot == "York", york, 1
    )
    at = np.datetime64(day(number), "s") + np.sort(rng.integers(86400, size=n_rows)).astype("timedelta64[s]")
    return pa.table({"at": at.astype("datetime64[us]"), "depot": depot, "kg": kg, "price": price.round(2)})
