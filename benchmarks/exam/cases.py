"""Tables whose wrong rows are known, for scoring a regression outlier detector.

Every generator is a pure function of its seed. A detector sees `X` and `y` only.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.exam.public import available, public


@dataclass(frozen=True)
class Case:
    X: pd.DataFrame
    y: np.ndarray
    wrong: np.ndarray  # True where the row was corrupted
    relevant: frozenset[str] | None = None  # columns with a non-zero coefficient, where known


def _frame(X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X, columns=[f"x{j}" for j in range(X.shape[1])])


def _pick(rng: np.random.Generator, n: int, share: float) -> np.ndarray:
    wrong = np.zeros(n, dtype=bool)
    wrong[rng.choice(n, round(n * share), replace=False)] = True
    return wrong


def _autocorrelated(rng: np.random.Generator, n: int, p: int, rho: float) -> np.ndarray:
    lag = np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
    return rng.normal(size=(n, p)) @ np.linalg.cholesky(rho**lag).T


def choi(seed: int, n: int, rho: float, heavy: bool = False) -> Case:
    """Section 3.1 of Choi, Park and Lee (2018). The paper gives no coefficients: these are 1."""
    rng = np.random.default_rng([seed, n, int(rho * 10), heavy])
    p = n // 10
    k = (p + 1) // 2
    X = _autocorrelated(rng, n, p, rho)
    noise = rng.standard_t(2, n) if heavy else rng.normal(size=n)
    wrong = _pick(rng, n, 0.1)
    y = X[:, :k].sum(axis=1) + noise + wrong * rng.choice([-10, -8, 8, 10], n)
    return Case(_frame(X), y, wrong, frozenset(f"x{j}" for j in range(k)))


def masked(seed: int, share: float, n: int = 1000, p: int = 15) -> Case:
    """A tight cluster far out in X, shifted in y, that pulls a least-squares fit onto itself."""
    rng = np.random.default_rng([seed, int(share * 100), n])
    X = _autocorrelated(rng, n, p, 0.5)
    wrong = _pick(rng, n, share)
    X[wrong] = 4 + 0.3 * rng.normal(size=(wrong.sum(), p))
    y = X @ rng.normal(size=p) + rng.normal(size=n) + 20 * wrong
    return Case(_frame(X), y, wrong)


def wide(seed: int, n: int = 100, p: int = 500) -> Case:
    """More columns than rows; five of them matter."""
    rng = np.random.default_rng([seed, n, p])
    X = _autocorrelated(rng, n, p, 0.5)
    used = rng.choice(p, 5, replace=False)
    wrong = _pick(rng, n, 0.1)
    y = 2 * X[:, used].sum(axis=1) + rng.normal(size=n) + wrong * rng.choice([-12, 12], n)
    return Case(_frame(X), y, wrong, frozenset(f"x{j}" for j in used))


def shaped(seed: int, shape: str, share: float, n: int = 5000) -> Case:
    """Honest data that is not linear-Gaussian; `share` of the rows is moved by 8-12 local sigmas."""
    rng = np.random.default_rng([seed, n, int(share * 100), len(shape)])
    X = rng.uniform(size=(n, 8))
    mean, sigma, noise = X[:, :4] @ [4, -3, 2, 1], np.ones(n), rng.normal(size=n)
    if shape == "curved":
        mean = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3]
    elif shape == "fanning":
        sigma = np.exp(3 * (X[:, 0] - 0.5))
    elif shape == "heavy":
        noise = rng.standard_t(5, n) / np.sqrt(5 / 3)
    wrong = _pick(rng, n, share)
    y = mean + sigma * (noise + wrong * rng.choice([-1, 1], n) * rng.uniform(8, 12, n))
    return Case(_frame(X), np.exp(y / 3) if shape == "lognormal" else y, wrong)


def corrupt(table: pd.DataFrame, target: str, seed: int, share: float = 0.02) -> Case:
    """Spoil a real table's target the way pipelines do: a slipped decimal point, a bad join.

    A change smaller than half the target's interquartile range and less than threefold is
    redrawn. The table's own errors stay unmarked, so no detector can reach an F1 of 1.
    """
    rng = np.random.default_rng([seed, len(table)])
    table = table[table[target].notna()].reset_index(drop=True)
    true = table[target].to_numpy(dtype=float)
    y, wrong = true.copy(), _pick(rng, len(true), share)
    gap = np.subtract(*np.percentile(true, [75, 25])) / 2
    for row in np.flatnonzero(wrong):
        while True:
            y[row] = rng.choice([true[row] * 10, true[row] / 10, *rng.choice(true, 2)])
            threefold = true.min() > 0 and abs(np.log(y[row] / true[row])) > np.log(3)
            if threefold or abs(y[row] - true[row]) > gap:
                break
    return Case(table.drop(columns=target), y, wrong)


def real(seed: int, name: str, target: str, drop: tuple[str, ...] = (), share: float = 0.02) -> Case:
    table = public(name).drop(columns=list(drop))
    return corrupt(table, target, seed, share)


_AFTER_LANDING = ("arr_time", "arr_delay", "tailnum", "time_hour", "year")

# name -> (generator taking a seed, number of seeds)
FAMILIES: dict[str, tuple[Callable[[int], Case], int]] = {
    **{
        f"choi-{'t2' if heavy else 'normal'}-n{n}-rho{rho}": (partial(choi, n=n, rho=rho, heavy=heavy), 100)
        for heavy in (False, True)
        for n in (30, 100, 300)
        for rho in (0.0, 0.5)
    },
    **{f"masked-{round(s * 100)}": (partial(masked, share=s), 10) for s in (0.05, 0.2, 0.35)},
    "wide": (wide, 10),
    **{
        f"{kind}-{shape}": (partial(shaped, shape=shape, share=share), 5)
        for kind, share in (("clean", 0.0), ("dirty", 0.02))
        for shape in ("plain", "curved", "fanning", "heavy", "lognormal")
    },
    "real-diamonds": (partial(real, name="diamonds", target="price"), 1),
    "real-flights": (partial(real, name="flights", target="air_time", drop=_AFTER_LANDING), 1),
    "real-ames": (partial(real, name="ames", target="Sale_Price"), 3),
    "real-nox": (partial(real, name="NOxEmissions", target="LNOx"), 3),
    "real-logS": (partial(real, name="logS", target="logS"), 3),
    "real-meats": (partial(real, name="meats", target="fat", drop=("water", "protein"), share=0.05), 5),
}
if not available("logS"):
    del FAMILIES["real-logS"]


def cases(family: str, first_seed: int = 0, most: int | None = None) -> Iterator[Case]:
    make, repeats = FAMILIES[family]
    for seed in range(first_seed, first_seed + min(repeats, most or repeats)):
        yield make(seed)
