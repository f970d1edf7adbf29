"""The simulation study of Choi, Park and Lee (2018), section 3, for their six methods and the default."""

from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.pages import markdown, parser, publish
from outlier_core import OutlierDetector

METHODS = ("auto", "dbrm-lasso", "dbrm-enet", "lts", "lad-lasso", "ipod-hard", "ipod-soft")
SELECTING = ("auto", "dbrm-lasso", "dbrm-enet", "lad-lasso")
CASES = list(product(("normal", "t2"), (0.0, 0.5), (30, 100, 300)))
KEYS = ["noise", "rho", "n", "method"]
OUTCOMES = ["PD", "OS", "OM", "MS", "CF"]
CRITERIA = [*OUTCOMES, "CS", "CR", "AN"]


def draw(case: tuple[str, float, int], number: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, set[str]]:
    """X, y, the outliers and the columns that matter. The paper gives no coefficients: these are 1."""
    noise, rho, n = case
    rng = np.random.default_rng([CASES.index(case), number])
    columns = np.arange(n // 10)
    covariance = rho ** np.abs(columns[:, None] - columns)
    X = rng.normal(size=(n, len(columns))) @ np.linalg.cholesky(covariance).T
    relevant = columns[: (len(columns) + 1) // 2]
    wrong = rng.permutation(n) < n // 10
    errors = rng.normal(size=n) if noise == "normal" else rng.standard_t(2, n)
    y = X[:, relevant].sum(axis=1) + errors + wrong * rng.choice([-10, -8, 8, 10], n)
    return X, y, wrong, {f"x{j}" for j in relevant}


def outcome(flagged: np.ndarray, wrong: np.ndarray) -> str:
    if not (flagged & wrong).any():
        return "CF"
    masked, swamped = (wrong & ~flagged).any(), (flagged & ~wrong).any()
    return ("MS" if swamped else "OM") if masked else ("OS" if swamped else "PD")


def trial(case: tuple[str, float, int], number: int) -> list[dict[str, object]]:
    X, y, wrong, relevant = draw(case, number)
    records = []
    for method in METHODS:
        detector = OutlierDetector(method=method).fit(X, y)
        found, selected = outcome(detector.outlier_mask_, wrong), set(detector.selected_features_)
        record = dict(zip(KEYS, (*case, method), strict=True)) | {name: name == found for name in OUTCOMES}
        if method in SELECTING:
            record |= {
                "CS": float(selected == relevant),
                "CR": float(selected >= relevant),
                "AN": len(selected),
            }
        records.append(record)
    return records


def cell(ours: float, theirs: float) -> str:
    return "" if np.isnan(ours) else f"{ours:.2f}" if np.isnan(theirs) else f"{ours:.2f} ({theirs:.2f})"


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--draws", type=int, default=100)
    options = arguments.parse_args()
    with ProcessPoolExecutor() as pool:
        trials = pool.map(trial, *zip(*product(CASES, range(options.draws)), strict=True), chunksize=10)
        ours = (
            pd.DataFrame(record for records in trials for record in records).groupby(KEYS, sort=False).mean()
        )
    paper = pd.read_csv(Path(__file__).with_name("choi_2018.csv"), comment="#", index_col=KEYS)
    paper = paper.reindex(ours.index)
    cells = {
        name: dict(zip(ours.index, map(cell, ours[name], paper[name]), strict=True)) for name in CRITERIA
    }
    perfect = [(*case, *(cells["PD"][*case, method] for method in METHODS)) for case in CASES]
    everything = [(*key, *(cells[name][key] for name in CRITERIA)) for key in ours.index]
    caption = f"{options.draws} draws a case; the paper's figure is in brackets.\n\n"
    publish(
        "paper-results", "simulation-all", caption + markdown([*KEYS, *CRITERIA], everything), options.write
    )
    publish(
        "paper-results",
        "simulation-pd",
        "PD. " + caption + markdown([*KEYS[:3], *METHODS], perfect),
        options.write,
    )


if __name__ == "__main__":
    main()
