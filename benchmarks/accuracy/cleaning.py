"""The test error of a boosted model trained after `fit_resample`, against one trained on every row."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

from benchmarks.accuracy.tables import TABLES, load
from benchmarks.exam.cases import corrupt
from benchmarks.pages import markdown, parser, publish
from outlier_core import OutlierDetector

FOLDS = 4


def as_numbers(X: pd.DataFrame) -> np.ndarray:
    """Text as the rank of its level. A date also gives its weekday and its day of the year."""
    columns = {}
    for name in X.select_dtypes(exclude=["number", "bool"]):
        columns[name] = pd.factorize(X[name], sort=True)[0]
        if X[name].astype(str).str.match(r"\d{4}-\d\d-\d\d").all():
            dates = pd.to_datetime(X[name]).dt
            columns |= {f"{name} weekday": dates.day_of_week, f"{name} day": dates.day_of_year}
    return X.assign(**columns).to_numpy(float)


def change(table: pd.DataFrame, target: str, share: float) -> float:
    """In the root mean square error, in percent. Only the training rows are spoiled."""
    case, true = corrupt(table, target, 0, share), table[target].dropna().to_numpy(float)
    X, squares = as_numbers(case.X), np.zeros(2)
    for train, test in KFold(FOLDS, shuffle=True, random_state=0).split(X):
        kept = OutlierDetector().fit_resample(case.X.iloc[train], case.y[train])[0].index.to_numpy()
        for j, rows in enumerate((train, kept)):
            with threadpool_limits(1):
                model = HistGradientBoostingRegressor(early_stopping=False).fit(X[rows], case.y[rows])
                squares[j] += np.sum((model.predict(X[test]) - true[test]) ** 2)
    return 100 * (np.sqrt(squares[1] / squares[0]) - 1)


def measure(entry: str) -> tuple[str, float, float]:
    label, table, target = load(entry)
    return label, change(table, target, 0), change(table, target, 0.02)


def main() -> None:
    options, rows = parser(__doc__).parse_args(), []
    with ProcessPoolExecutor() as pool:
        labels, *changes = zip(*pool.map(measure, TABLES.split(",")), strict=True)
    for name, values in zip(("As they are", "2% of the training targets spoiled"), changes, strict=True):
        worst = (f"{values[j]:+.1f}% ({labels[j].split(',')[0]})" for j in np.argsort(values)[:-3:-1])
        rows.append([name, f"{np.mean(values):+.1f}%", f"{np.median(values):+.1f}%", *worst])
    header = ["The 33 tables", "Mean", "Median", "Worst", "Next worst"]
    publish("accuracy", "cleaning", markdown(header, rows), options.write)


if __name__ == "__main__":
    main()
