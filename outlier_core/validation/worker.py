"""The child process behind `default.py`: a line of JSON in, Great Expectations' result out."""

import gc
import json
import sys
import traceback
from contextlib import suppress
from functools import cache
from typing import Any


@cache
def _batch_definition() -> Any:
    import great_expectations as gx

    source = gx.get_context(mode="ephemeral").data_sources.add_pandas("prefect-outliers")
    return source.add_dataframe_asset("totals").add_batch_definition_whole_dataframe("run")


def _validate(suite: str, checks: list[dict[str, Any]]) -> dict[str, Any]:
    """Each check is a column of a table with one row."""
    import great_expectations as gx
    import pandas as pd

    totals = pd.DataFrame([{check["name"]: check["observed"] for check in checks}])
    batch = _batch_definition().get_batch({"dataframe": totals})
    expectations = [
        gx.expectations.ExpectColumnMaxToBeBetween(
            column=check["name"],
            min_value=check["low"],
            max_value=check["high"],
            meta={"message": check["message"]},
        )
        for check in checks
    ]
    result = batch.validate(gx.ExpectationSuite(suite, expectations=expectations))
    if any("observed_value" not in each.result for each in result.results):
        raise RuntimeError(f"a check raised: {[each.exception_info for each in result.results]}")
    return result.to_json_dict()


def main() -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    gc.disable()  # the import makes a million objects and next to no garbage
    with suppress(Exception):  # raised again below, where it can be reported
        _batch_definition()
    gc.freeze()
    gc.enable()
    for line in sys.stdin:
        try:
            answer = _validate(**json.loads(line))
        except Exception:
            answer = {"error": traceback.format_exc()}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
