"""Score a detector on the families of cases.py.

    python -m benchmarks.exam.score [--seed N] [--most N] [PREFIX ...]

With no `detect` given, it scores `outlier_core.OutlierDetector()` at its defaults.
"""

import argparse
import time
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks.exam.cases import FAMILIES, Case, cases

# (X, y) -> (flags, scores where larger is more suspect, selected columns or None)
Detect = Callable[[pd.DataFrame, np.ndarray], tuple[np.ndarray, np.ndarray, Iterable[str] | None]]


def product(X: pd.DataFrame, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, Iterable[str]]:
    from outlier_core import OutlierDetector

    fitted = OutlierDetector().fit(X, y)
    return fitted.outlier_mask_, fitted.outlier_scores_, fitted.selected_features_


def measure(case: Case, detect: Detect) -> dict[str, float]:
    start = time.perf_counter()
    flags, scores, selected = detect(case.X, case.y)
    seconds = time.perf_counter() - start
    flags, wrong = np.asarray(flags, dtype=bool), case.wrong
    row = {"false_%": 100 * flags[~wrong].mean(), "seconds": seconds}
    if wrong.any():
        row["perfect"] = float((flags == wrong).all())
        row["recall"] = flags[wrong].mean()
        row["F1"] = 2 * (flags & wrong).sum() / (flags.sum() + wrong.sum())
        row["AP"] = average_precision_score(wrong, np.nan_to_num(scores))
    if case.relevant is not None and selected is not None:
        row["exact_columns"] = float(set(selected) == case.relevant)
    return row


def mean_scores(drawn: Iterable[Case], detect: Detect = product) -> pd.Series:
    return pd.DataFrame([measure(case, detect) for case in drawn]).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", nargs="*", default=[""], help="families to run, by prefix")
    parser.add_argument("--seed", type=int, default=0, help="first seed")
    parser.add_argument("--most", type=int, help="at most this many cases a family")
    args = parser.parse_args()
    for name in FAMILIES:
        if name.startswith(tuple(args.prefix)):
            means = mean_scores(cases(name, args.seed, args.most))
            print(f"{name:26}", *(f"{key} {value:.3f}" for key, value in means.items()), sep="  ", flush=True)


if __name__ == "__main__":
    main()
