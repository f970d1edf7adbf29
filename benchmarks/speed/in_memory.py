"""Time one Python tool on a table that is already in memory. Runs in the tool's own environment.

    python in_memory.py TABLE FLAGS_FILE MOST_RUNS ENOUGH_SECONDS TOOL [OPTION=VALUE ...]

Prints the quickest run's seconds, and writes one byte for each row: 1 where it is flagged.
"""

import sys
import time
from collections.abc import Callable
from itertools import count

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


def check_table(frame: pd.DataFrame) -> Work:
    from outlier_core import check_table

    return lambda: check_table(frame).flags["is_outlier"].to_numpy(bool, na_value=False)


def outliertree(frame: pd.DataFrame) -> Work:
    from outliertree import OutlierTree

    # It takes text as Python objects, and times as numbers. Identifiers would only slow it down.
    text = frame.select_dtypes(exclude=["number", "datetime", "datetimetz"]).columns
    frame = frame.astype(dict.fromkeys(text, object))
    frame = frame.drop(columns=[name for name in text if frame[name].nunique() > 0.9 * len(frame)])
    for name in frame.select_dtypes(["datetime", "datetimetz"]):
        frame[name] = frame[name].astype("int64") / 1e9

    def work() -> np.ndarray:
        found = OutlierTree(nthreads=-1).fit(frame, outliers_print=0, return_outliers=True)
        return found["outlier_score"].notna().to_numpy()

    return work


def _in_turn(flights: pd.DataFrame, check: Callable[[pd.DataFrame, list[pd.DataFrame]], object]) -> Work:
    """Each call checks the next night against the 28 before it. The first night is not timed."""
    nights = [night.reset_index(drop=True) for _, night in flights.groupby(["month", "day"])]
    turns = count(28)

    def work() -> np.ndarray:
        at = next(turns)
        check(nights[at], nights[at - 28 : at])
        return np.zeros(0, bool)

    work()
    return work


def check_night(frame: pd.DataFrame) -> Work:
    from outlier_core import check_table

    return _in_turn(frame, lambda night, history: check_table(night, history=history))


def evidently(frame: pd.DataFrame) -> Work:
    from evidently import Report
    from evidently.presets import DataDriftPreset

    return _in_turn(frame, lambda night, history: Report([DataDriftPreset()]).run(night, pd.concat(history)))


OURS = (detector, drop_outliers, expectation, check_table, check_night)
THEIRS = (cleanlab, outliertree, evidently)


def main(table: str, flags_file: str, most_runs: str, enough_seconds: str, tool: str, *options: str) -> None:
    prepare = {each.__name__: each for each in OURS + THEIRS}[tool]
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
