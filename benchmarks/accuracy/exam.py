"""The default detector on the accuracy exam, beside the peers; or, with --stages, with a stage left out."""

import re
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.accuracy.ablation import WITHOUT
from benchmarks.exam.cases import FAMILIES, cases
from benchmarks.exam.score import mean_scores
from benchmarks.pages import markdown, parser, publish

LINES = pd.read_csv(Path(__file__).with_name("peers.csv"), dtype=str, keep_default_na=False)
LINES = LINES[[any(re.match(line, family) for family in FAMILIES) for line in LINES["families"]]]
PEERS = list(LINES.columns[5:])


def scores(family: str, seed: int, without: str | None) -> pd.Series:
    with patch(*WITHOUT[without]) if without else nullcontext():
        return mean_scores(cases(family, seed))


def figures(results: pd.DataFrame) -> list[np.ndarray]:
    """Those of each of LINES. A line over several families gives their mean, or the worst."""
    found = []
    for line in LINES.itertuples():
        chosen = results.loc[results.index.str.match(line.families), line.keys.split()].to_numpy()
        found.append(worst(line.keys, chosen) if "worst" in line.Family else chosen.mean(axis=0))
    return found


def worst(keys: str, values: np.ndarray) -> np.ndarray:
    return values.max(axis=0) if keys == "false_%" else values.min(axis=0)


def cell(values: np.ndarray) -> str:
    return " / ".join(f"{value:.3f}".removeprefix("0") for value in values)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument(
        "--seeds", type=int, nargs="+", default=range(0, 8000, 1000), help="each run's first seed"
    )
    arguments.add_argument(
        "--stages", action="store_true", help="leave each stage out in turn, on the first seed"
    )
    options = arguments.parse_args()

    runs = {f"Seed {seed}": (seed, None) for seed in options.seeds}
    if options.stages:
        first = options.seeds[0]
        runs = {"All four": (first, None)} | {f"Without {stage}": (first, stage) for stage in WITHOUT}
    with ProcessPoolExecutor() as pool:
        jobs = {
            (run, family): pool.submit(scores, family, *runs[run]) for run, family in product(runs, FAMILIES)
        }
    ours = {
        run: figures(pd.DataFrame({family: jobs[run, family].result() for family in FAMILIES}).T)
        for run in runs
    }
    if not options.stages:
        by_line = [np.array(values) for values in zip(*ours.values(), strict=True)]
        ours = dict([next(iter(ours.items()))]) | {
            f"Mean of {len(runs)} seeds": [values.mean(axis=0) for values in by_line],
            "Worst seed": list(map(worst, LINES["keys"], by_line)),
        }
    table = LINES[["Family", "Figure"] if options.stages else ["Family", "Figure", *PEERS, "Target"]]
    table = table.assign(**{run: list(map(cell, values)) for run, values in ours.items()})
    page, block = ("method", "stages") if options.stages else ("accuracy", "exam")
    publish(page, block, markdown(list(table), table.to_numpy()), options.write)


if __name__ == "__main__":
    main()
