"""Small tables of the kinds that break outlier tools, each with its right answer.

    python -m benchmarks.exam.awkward

Prints the tables that `outlier_core.OutlierDetector()` gets wrong. One stray flag is allowed.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd

N = 300
PLANTED = frozenset(range(5))


@dataclass(frozen=True)
class Table:
    name: str
    X: pd.DataFrame
    y: np.ndarray
    outliers: frozenset[int] = PLANTED
    unscored: frozenset[int] = frozenset()  # score NaN, not flagged
    either: frozenset[int] = frozenset()  # may be flagged or not


def _put(values: np.ndarray | pd.Series, rows: int | slice, value: object) -> np.ndarray:
    values = np.array(values, dtype=object if isinstance(value, str) else float)
    values[rows] = value
    return values


def tables(seed: int = 0) -> Iterator[Table]:
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(N, 3)), columns=["a", "b", "c"])
    line, noise = 10 + X.to_numpy() @ [3, -2, 1], rng.normal(size=N)
    shift = _put(np.zeros(N), slice(5), 14)
    y, none = line + noise + shift, frozenset[int]()
    ten = frozenset(range(50, 60))

    yield Table("base", X, y)
    yield Table("no signal", X, noise, none)
    yield Table("very strong signal", X, 1000 * line + noise + shift)
    yield Table("exact fit", X, line, none)
    yield Table("exact fit with errors", X, line + shift / 100)
    yield Table("constant target", X, np.full(N, 5.0), none)
    yield Table("constant target with errors", X, 5 + shift)
    yield Table("target offset by 1e12", X, y + 1e12)
    yield Table("target scaled by 1e-12", X, y * 1e-12)
    yield Table("target 1e30 once", X, _put(y, 50, 1e30), PLANTED | {50})
    yield Table("target -9999 ten times", X, _put(y, slice(50, 60), -9999), PLANTED | ten)
    yield Table("target infinite", X, _put(y, 50, np.inf), PLANTED | {50})
    yield Table("target missing", X, _put(y, slice(50, 60), np.nan), unscored=ten)
    yield Table("ratings, mostly 1", X, rng.choice([1.0, 2, 3, 4, 5], N, p=[0.6, 0.2, 0.1, 0.06, 0.04]), none)
    yield Table("60% zeros", X, np.where(rng.random(N) < 0.6, 0, line + noise), none)
    yield Table("constant column", X.assign(k=7.0), y)
    yield Table("empty column", X.assign(k=np.nan), y)
    yield Table("duplicate and collinear columns", X.assign(d=X.a, e=X.a + X.b), y)
    yield Table("epoch nanoseconds", X.assign(a=(1.7e18 + X.a * 3.6e12).astype("int64")), y)
    yield Table("timestamps", X.assign(a=pd.Timestamp("2026-01-01", tz="UTC") + pd.to_timedelta(X.a, "D")), y)
    yield Table("decimals", X.assign(a=[Decimal(f"{v:.4f}") for v in X.a]), y)
    yield Table("feature missing in ten rows", X.assign(a=_put(X.a, slice(50, 60), np.nan)), y)
    yield Table("feature -9999 ten times", X.assign(a=_put(X.a, slice(50, 60), -9999)), y, either=ten)
    yield Table("feature infinite", X.assign(a=_put(X.a, 50, np.inf)), y, either=frozenset({50}))
    yield Table("identifier columns", X.assign(id=np.arange(N), ref=[f"r{i}" for i in range(N)]), y)
    kind = _put(rng.choice(["north", "south"], N), slice(50, 54), "island")
    yield Table("rare level with its own mean", X.assign(kind=kind), y + 20 * (kind == "island"))
    repeated = np.minimum(np.arange(N), 120)
    yield Table("one row repeated 180 times", X.iloc[repeated].reset_index(drop=True), y[repeated])


def fault(table: Table) -> str | None:
    from outlier_core import OutlierDetector

    try:
        fitted = OutlierDetector().fit(table.X, table.y)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    flagged = set(np.flatnonzero(fitted.outlier_mask_).tolist())
    unscored = set(np.flatnonzero(np.isnan(fitted.outlier_scores_)).tolist())
    missed, stray = table.outliers - flagged, flagged - table.outliers - table.either
    if missed or len(stray) > 1:
        return f"missed {len(missed)}, stray {len(stray)}"
    if not table.unscored <= unscored or unscored & flagged:
        return "unscored rows are wrong"
    return None


def main(seed: int = 0) -> int:
    results = {table.name: fault(table) for table in tables(seed)}
    faults = {name: why for name, why in results.items() if why}
    for name, why in faults.items():
        print(f"{name}: {why}")
    print(f"{len(results) - len(faults)} of {len(results)} right")
    return len(faults)


if __name__ == "__main__":
    sys.exit(bool(main()))
