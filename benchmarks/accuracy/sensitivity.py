"""How often a table with no errors gets any flag, for each sensitivity."""

from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np

from benchmarks.pages import markdown, parser, publish
from outlier_core import OutlierDetector
from outlier_core.numerics.cutoff import cutoff, tail

SENSITIVITIES = (0.01, 0.05, 0.2)
CASES = list(product(("normal", "t(5)"), (50, 500, 5000)))
DRAWS = 1000


def any_flag(noise: str, n: int, draw: int) -> list[bool]:
    rng = np.random.default_rng([n, draw])
    X = rng.normal(size=(n, 5))
    y = X @ [3, -2, 1, 0, 0] + (rng.normal(size=n) if noise == "normal" else rng.standard_t(5, n))
    scores = OutlierDetector().fit(X, y).outlier_scores_  # the sensitivity moves only the cut-off
    return [scores.max() > cutoff(tail(scores), n, sensitivity) for sensitivity in SENSITIVITIES]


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
