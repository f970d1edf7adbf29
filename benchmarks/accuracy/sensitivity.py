"""How often a table with no errors gets any flag, for each sensitivity."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa

from benchmarks.pages import markdown, parser, publish
from outlier_core.models.pipeline import fit_column
from outlier_core.settings import Settings
from outlier_core.stages.even_odds import with_even_odds
from outlier_core.stages.state import FitState

SENSITIVITIES = (0.01, 0.05, 0.2)
CASES = list(product(("normal", "t(5)"), (50, 500, 5000)))
DRAWS = 1000


def any_flag(noise: str, n: int, draw: int) -> list[bool]:
    rng = np.random.default_rng([n, draw])
    X = rng.normal(size=(n, 5))
    y = X @ [3, -2, 1, 0, 0] + (rng.normal(size=n) if noise == "normal" else rng.standard_t(5, n))
    table = pa.table({"y": y} | {f"x{j}": column for j, column in enumerate(X.T)})
    state = fit_column(table, Settings("y"))
    return [flags_at(sensitivity, state) for sensitivity in SENSITIVITIES]


def flags_at(sensitivity: float, state: FitState) -> bool:
    """The sensitivity moves only the cut-off, so one fit serves for all."""
    main = replace(state.scorer.main(), sensitivity=sensitivity, even_odds=None)
    with np.errstate(all="ignore"):
        scorer = with_even_odds(state.scorer.with_main(main), state.verdict, state.settings.seed)
    return bool(scorer.flagged(state.verdict).any())


def main() -> None:
    options, rows = parser(__doc__).parse_args(), []
    with ProcessPoolExecutor() as pool:
        for noise, n in CASES:
            draws = list(pool.map(any_flag, [noise] * DRAWS, [n] * DRAWS, range(DRAWS), chunksize=50))
            rows.append([noise, f"{n:,}", *(f"{share:.3f}" for share in np.mean(draws, axis=0))])
    header = ["Noise", "Rows", *(f"Sensitivity {sensitivity}" for sensitivity in SENSITIVITIES)]
    publish("method", "sensitivity", markdown(header, rows), options.write)


if __name__ == "__main__":
    main()
