"""Plant causes of one or two conditions in real tables, among scattered errors, and see which are named.

The detector learns from one half of a table and judges the other, in which 1% of the targets are spoiled at
random and a segment of 0.5% to 5% of the rows has a fault. The figure is the F1 of the rows that the first
rule covers, against the segment's. sliceline gets the same flags, and numbers and dates in deciles.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.exam.cases import corrupt
from benchmarks.exam.public import public
from benchmarks.pages import markdown, parser, publish
from outlier_core.findings.causes import Rows, Sample, find_causes
from outlier_core.findings.verdicts import verdicts
from outlier_core.models.pipeline import fit_table
from outlier_core.settings import Settings

ROWS, FILES = 8000, 20
# table -> target, then the other columns
TABLES = {
    "diamonds": "price carat cut color clarity depth table x y z",
    "flights": "air_time distance carrier origin dest time_hour dep_delay sched_dep_time",
    "weather": "temp origin dewp humid wind_dir wind_speed pressure visib time_hour",
    "loans": "installment loan_amount term interest_rate grade state homeownership annual_income",
    "txhousing": "volume city year month sales median listings",
}
FAULTS: list[Callable[[np.ndarray], np.ndarray]] = [
    lambda y: y * 100,
    lambda y: y * 60,
    lambda y: y / 10,
    lambda y: y * 3,
    lambda y: y + 5 * np.nanstd(y),
    np.zeros_like,
]


def conditions(table: pd.DataFrame, file: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Random conditions, each on another column. Files and stretches of rows count as columns."""
    columns = {**table, "file": pd.Series(file), "row": pd.Series(np.arange(len(table)))}
    for name in rng.permutation(list(columns)):
        values = columns[name]
        if pd.api.types.is_datetime64_any_dtype(values):
            values = values.dt.day_name() if rng.random() < 0.25 else values.dt.floor("D")
        if pd.api.types.is_string_dtype(values):
            yield (values == rng.choice(values.dropna())).to_numpy()
        else:
            width = np.exp(rng.uniform(np.log(0.01), np.log(0.4)))
            start = rng.uniform(0, 1 - width)
            yield values.between(*values.quantile([start, start + width], interpolation="lower")).to_numpy()


def segment(table: pd.DataFrame, file: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Each of two conditions must at least halve the other's rows."""
    while True:
        parts = [part for part, _ in zip(conditions(table, file, rng), range(size), strict=False)]
        rows = np.all(parts, axis=0)
        if 0.005 <= rows.mean() <= 0.05 and (size == 1 or all(part.sum() > 2 * rows.sum() for part in parts)):
            return rows


def ours(table: pa.Table, cells: pa.Table, file: np.ndarray) -> np.ndarray:
    files = pa.array(file)
    causes = find_causes(Sample.of(table, cells, 0, len(table)), files.take).causes
    return (
        causes[0].covers(Rows(table, np.arange(len(table)), files)) if causes else np.zeros(len(table), bool)
    )


def sliceline(alpha: float, table: pa.Table, cells: pa.Table, file: np.ndarray) -> np.ndarray:
    """Of the alphas 0.6 (its default), 0.8, 0.9, 0.95, 0.99 and 1, the best F1 here is at 0.9."""
    from sliceline.slicefinder import Slicefinder

    frame = (
        table.to_pandas().drop(columns=cells["column"][0].as_py()).assign(file=file, row=range(len(table)))
    )
    for name, values in frame.select_dtypes(["number", "datetime", "datetimetz"]).items():
        if values.nunique() > 20:
            frame[name] = pd.qcut(values, 10, duplicates="drop")
    codes = frame.apply(lambda values: pd.factorize(values)[0]).to_numpy()
    flagged = np.isin(np.arange(len(table)), cells["position"]).astype(float)
    finder = Slicefinder(alpha=alpha, k=1, max_l=2, min_sup=10, verbose=False).fit(codes, flagged)
    return finder.transform(codes)[:, 0] > 0 if len(finder.top_slices_) else np.zeros(len(table), bool)


def cases(
    name: str, seed: int, n_causes: int
) -> Iterator[tuple[int, pa.Table, pa.Table, np.ndarray, np.ndarray]]:
    """How many conditions (0: scattered errors only), the table, its flagged cells, files and segment."""
    target, *others = TABLES[name].split()
    whole = public(name)[[target, *others]].dropna(subset=target)
    whole = whole.sample(min(len(whole), 2 * ROWS), random_state=seed).astype({target: float})
    learned, judged = whole[::2], whole[1::2].sort_index().reset_index(drop=True)
    model = fit_table(pa.Table.from_pandas(learned, preserve_index=False), Settings(target)).fit.model
    file = np.array([f"part-{row * FILES // len(judged)}" for row in range(len(judged))])
    for case, size in enumerate([1, 2, 0] * (n_causes // 2)):
        rng = np.random.default_rng([seed, case])
        y = corrupt(judged, target, 1000 * seed + case, share=0.01).y
        rows = segment(judged[others], file, size, rng) if size else np.zeros(len(y), bool)
        hit = rows & (rng.random(len(y)) < rng.choice([1, 1, 0.9, 0.7]))
        y[hit] = FAULTS[rng.integers(len(FAULTS))](judged[target].to_numpy())[hit]
        table = pa.Table.from_pandas(judged.assign(**{target: y}))
        assessment = model.assess(table)
        yield size, table, verdicts(model, table, assessment, model.cutoff_of(assessment))[1], file, rows


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument("--causes", type=int, default=40, help="in each table")
    arguments.add_argument("--alone", action="store_true", help="without sliceline")
    options = arguments.parse_args()
    peers = {f"sliceline, alpha {alpha}": partial(sliceline, alpha) for alpha in (0.8, 0.9)}
    tools = {"prefect-outliers": ours} | ({} if options.alone else peers)
    results = []
    for name in TABLES:
        for size, table, cells, file, planted in cases(name, options.seed, options.causes):
            for tool, first_rule in tools.items():
                start = time.process_time()
                found = first_rule(table, cells, file)
                figure = 2 * (found & planted).sum() / (found.sum() + planted.sum()) if size else found.any()
                results.append((name, tool, size, float(figure), time.process_time() - start))
    frame = pd.DataFrame(results, columns=["table", "tool", "size", "figure", "seconds"])
    rows = []
    for (name, tool), part in pd.concat([frame, frame.assign(table="**all**")]).groupby(
        ["table", "tool"], sort=False
    ):
        by_size, f1 = part.groupby("size")["figure"].mean(), part["figure"][part["size"] > 0].mean()
        figures = [f"{value:.2f}" for value in (by_size[1], by_size[2], f1)]
        rows.append([name, tool, *figures, f"{by_size[0]:.0%}", f"{part['seconds'].mean():.3f}"])
    header = [
        "Table",
        "Tool",
        "F1, one condition",
        "F1, two",
        "F1",
        "Scattered errors given a cause",
        "CPU seconds",
    ]
    publish("accuracy", "causes", markdown(header, rows), options.write)


if __name__ == "__main__":
    main()
