"""Spoil the exam's tables of many columns, mend them, and compare each mended cell with the true one."""

import numpy as np
import pandas as pd

from benchmarks.exam.cells import TABLES, spoil
from benchmarks.pages import markdown, parser, publish
from outlier_core import check_table


def measure(name: str, seed: int) -> pd.Series:
    """Counts. A cell that was not spoiled and is changed counts as mended wrongly."""
    load, columns = TABLES[name]
    true = load()
    spoiled, wrong = spoil(true, columns.split(), seed)
    found = check_table(spoiled, repair=True)
    return counts(true, spoiled, wrong, found.repaired, found.cells)


def counts(
    true: pd.DataFrame, spoiled: pd.DataFrame, wrong: set, repaired: pd.DataFrame, cells: pd.DataFrame
) -> pd.Series:
    def is_right(row: int, column: str) -> bool:
        ours, theirs = repaired[column].iloc[row], true[column].iloc[row]
        return not pd.isna(ours) and (
            ours == theirs if isinstance(theirs, str) else np.isclose(ours, theirs, rtol=1e-6)
        )

    def is_slip(row: int, column: str) -> bool:
        seen, value = spoiled[column].iloc[row], true[column].iloc[row]
        if isinstance(value, str) or not value:
            return False
        slips = np.array([value * 10, value / 10])
        return seen in (slips if (true[column].dropna() % 1).any() else np.round(slips))

    mended = cells[cells["repaired"].notna()]
    slips = [cell for cell in wrong if is_slip(*cell)]
    return pd.Series(
        {
            "mended": len(mended),
            "right": sum(map(is_right, mended["position"], mended["column"])),
            "blanked": len(cells) - len(mended),
            "slips": len(slips),
            "slips mended": sum(is_right(*cell) for cell in slips),
        }
    )


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, default=3)
    options = arguments.parse_args()
    totals = {name: sum(measure(name, seed) for seed in range(options.seeds)) for name in TABLES}
    totals["**all**"] = sum(totals.values())
    rows = [
        [
            name,
            f"{n['mended']:,}",
            f"{n['right'] / max(n['mended'], 1):.1%}",
            f"{n['blanked']:,}",
            f"{n['slips']:,}",
            f"{n['slips mended'] / n['slips']:.0%}",
        ]
        for name, n in totals.items()
    ]
    header = ["Table", "Mended", "Right", "Blanked", "Slipped decimals", "Of those, mended"]
    publish("accuracy", "repairs", markdown(header, rows), options.write)


if __name__ == "__main__":
    main()
