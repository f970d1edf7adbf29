"""Kaneko's comparison (2018): the rows that each method removes, and the error of PLS fitted to the rest."""

import pyarrow as pa

from benchmarks.pages import markdown, publish
from benchmarks.papers.tables import arguments, kaneko_tables
from outlier_core import OutlierDetector
from outlier_core.compare import NO_CLEANING, compare_methods
from outlier_core.settings import Settings

PLANTED = {"kaneko_simulation.csv": 15}  # its first rows are the outliers
VARIANTS = (
    ("", {}, ("auto", "elo", "cv-error", "three-sigma", "hampel", "ocsvm")),
    (", SVR", {"learner": "svr"}, ("elo", "cv-error")),
    (", on X too", {"check_features": True}, ("three-sigma", "hampel")),
)


def main() -> None:
    options, blocks = arguments(__doc__).parse_args(), []
    for name, (X, y) in kaneko_tables(options.data).items():
        table, planted, rows = pa.Table.from_pandas(X.join(y)), PLANTED.get(name), {}
        for suffix, variant, methods in VARIANTS:
            for line in compare_methods(
                table, Settings(str(y.name), **variant), methods, final_learner="pls"
            ):
                cleans = line.method != NO_CLEANING
                cells = [line.flagged, f"{line.held_out_mae:.3f}", f"{line.held_out_rmse:.3f}"]
                if planted:
                    flags = OutlierDetector(line.method, **variant).fit(X, y).outlier_mask_ if cleans else []
                    cells.insert(1, sum(flags[:planted]))
                rows[f"`{line.method}`{suffix}" if cleans else line.method] = cells
        found = [f"of rows 1-{planted}"] if planted else []
        header = [f"{name}, {len(y):,} rows", "flagged", *found, "held-out MAE", "held-out RMSE"]
        blocks.append(markdown(header, [(label, *cells) for label, cells in rows.items()]))
    publish("paper-results", "kaneko", "\n\n".join(blocks), options.write)


if __name__ == "__main__":
    main()
