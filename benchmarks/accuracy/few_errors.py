"""Recall of three errors that are alone, as on a normal night, and of the same three among many."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.accuracy.tables import TABLES, load
from benchmarks.exam.cases import corrupt
from benchmarks.pages import markdown, parser, publish
from outlier_core import OutlierDetector

ERRORS, SEEDS = 3, 2


def measure(entry: str) -> list[list[float]]:
    """For each seed: recall among 2% of errors, recall alone, and the share of good rows flagged alone."""
    _, table, target = load(entry)
    true, found = table[target].dropna().to_numpy(float), []
    for seed in range(SEEDS):
        case = corrupt(table, target, seed)
        few = np.random.default_rng(seed).choice(np.flatnonzero(case.wrong), ERRORS, replace=False)
        y = true.copy()
        y[few] = case.y[few]
        among, alone = (OutlierDetector().fit(case.X, values).outlier_mask_ for values in (case.y, y))
        found.append([among[few].mean(), alone[few].mean(), np.delete(alone, few).mean()])
    return found


def main() -> None:
    options = parser(__doc__).parse_args()
    with ProcessPoolExecutor() as pool:
        among, alone, false = np.concatenate(list(pool.map(measure, TABLES.split(",")))).T
    header = ["Errors", "Found among 2% of errors", "Found three at a time", "Good rows flagged then"]
    row = [ERRORS * len(alone), f"{among.mean():.0%}", f"{alone.mean():.0%}", f"{false.mean():.2%}"]
    publish("accuracy", "few-errors", markdown(header, [row]), options.write)


if __name__ == "__main__":
    main()
