"""Time one Python tool on a table that is already in memory. Runs in the tool's own environment.

    python in_memory.py TABLE FLAGS_FILE MOST_RUNS ENOUGH_SECONDS TOOL [OPTION=VALUE ...]

Prints the quickest run's seconds, and writes one byte for each row: 1 where it is flagged.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import pandas as pd

Work = Callable[[], np.ndarray]


def detector(frame: pd.DataFrame, **options: str) -> Work:
    from outlier_core import OutlierDetector

    X, y = frame.drop(columns="y"), frame["y"]
    return lambda: OutlierDetector(**options).fit(X, y).outlier_mask_


def drop_outliers(frame: pd.DataFrame) -> Work:
    from prefect_outliers.tasks import drop_outliers

    return lambda: ~frame.index.isin(drop_outliers.fn(frame, target="y").index)


def expectation(frame: pd.DataFrame) -> Work:
    import great_expectations as gx

    from outlier_core.validation.expectation import ExpectColumnValuesToNotBeRegressionOutliers

    asset = gx.get_context(mode="ephemeral").data_sources.add_pandas("memory").add_dataframe_asset("table")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
    check = ExpectColumnValuesToNotBeRegressionOutliers(column="y")
    return lambda: frame.index.isin(
        batch.validate(check, result_format="COMPLETE").result["unexpected_index_list"]
    )


def cleanlab(frame: pd.DataFrame) -> Work:
    from cleanlab.regression.learn import CleanLearning
    from sklearn.ensemble import HistGradientBoostingRegressor

    X, y = frame.drop(columns="y"), frame["y"].to_numpy()
    for name in X.select_dtypes(exclude="number"):
        X[name] = X[name].astype("category").cat.codes
    cleaner = CleanLearning(HistGradientBoostingRegressor(random_state=0), seed=0)
    return lambda: cleaner.find_label_issues(X.to_numpy(float), y)["is_label_issue"].to_numpy()


def main(table: str, flags_file: str, most_runs: str, enough_seconds: str, tool: str, *options: str) -> None:
    prepare = {each.__name__: each for each in (detector, drop_outliers, expectation, cleanlab)}[tool]
    work = prepare(pd.read_parquet(table), **dict(option.split("=") for option in options))
    seconds: list[float] = []
    while len(seconds) < int(most_runs) and sum(seconds) < float(enough_seconds):
        start = time.perf_counter()
        flagged = work()
        seconds.append(time.perf_counter() - start)
    flagged.astype(np.uint8).tofile(flags_file)
    print(min(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
