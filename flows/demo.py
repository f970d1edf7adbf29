"""A generated table of parcel deliveries with planted errors in its price, for `demo` and the examples."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from outlier_core.errors import InputError

TARGET = "price"
_SERVICES = {"economy": 1.0, "standard": 1.3, "express": 2.1}
_DEPOTS = ("Bristol", "Cardiff", "Glasgow", "Leeds", "London", "Norwich")


def deliveries(n_rows: int = 20_000, error_share: float = 0.01, seed: int = 0) -> tuple[pa.Table, np.ndarray]:
    """The table, and the positions of the rows whose price was spoiled."""
    rng = np.random.default_rng(seed)
    weight = rng.lognormal(1.2, 0.9, n_rows).round(2)
    distance = (5 + rng.gamma(2.0, 90.0, n_rows)).round(1)
    service = rng.choice(len(_SERVICES), n_rows, p=[0.3, 0.5, 0.2])
    fragile = rng.random(n_rows) < 0.15
    seconds = np.sort(rng.integers(0, 90 * 86_400, n_rows))

    tariff = (3.5 + 1.4 * weight**0.8 + 0.02 * distance) * np.array([*_SERVICES.values()])[service]
    price = (tariff + 2.5 * fragile) * rng.lognormal(0, 0.04, n_rows)

    planted = np.sort(rng.choice(n_rows, round(error_share * n_rows), replace=False))
    # A slipped decimal point either way, a placeholder, a double charge, and a half charge.
    price[planted] *= rng.choice([10, 0.1, 0, 2, 0.5], len(planted))
    unpriced = rng.random(n_rows) < 0.002
    unpriced[planted] = False

    table = pa.table(
        {
            "parcel_id": [f"P{number:07d}" for number in range(n_rows)],
            "shipped_at": np.datetime64("2025-01-01T00:00:00", "ms") + seconds.astype("timedelta64[s]"),
            "depot": rng.choice(_DEPOTS, n_rows),
            "service": np.array([*_SERVICES])[service],
            "weight_kg": weight,
            "distance_km": pa.array(distance, mask=rng.random(n_rows) < 0.01),
            "fragile": fragile,
            TARGET: pa.array(price.round(2), mask=unpriced),
        }
    )
    return table, planted


def write_deliveries(path: Path) -> np.ndarray:
    """Write the table, but never over another file. Return the planted errors' positions."""
    table, planted = deliveries()
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(table, path)
        elif not pq.read_table(path).equals(table):
            raise InputError(f"{path} is not the demo's table. Move it, or give another --out.")
    except (OSError, pa.ArrowInvalid) as error:
        raise InputError(f"Cannot put the demo's table at {path}: {error}") from error
    return planted


def marks(flags: Path, planted: np.ndarray) -> str:
    """How the flags that a run wrote compare with the planted errors."""
    is_outlier = pq.read_table(flags, columns=["is_outlier"])["is_outlier"].fill_null(False).to_numpy()
    found = int(is_outlier[planted].sum())
    return (
        f"Found {found:,} of the {len(planted):,} planted errors, and flagged "
        f"{is_outlier.sum() - found:,} of the {len(is_outlier) - len(planted):,} good rows."
    )
