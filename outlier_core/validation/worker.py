"""The child process behind `default.py`: a line of JSON in, Great Expectations' result out."""

import gc
import importlib
import json
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import ModuleType
from typing import Any

# Half of Great Expectations' import time goes on databases, clouds, charts and distribution tests.
OPTIONAL = ("sqlalchemy", "boto3", "botocore", "pyspark")
DEFERRED = ("altair", "scipy.stats")


class _Deferred(ModuleType):
    """Imports the real module on first use. importlib's LazyLoader would, on the next `import` statement."""

    def __getattr__(self, attribute: str) -> Any:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(importlib.import_module(self.__name__), attribute)


def _lighten_imports() -> None:
    sys.modules.update(dict.fromkeys(OPTIONAL))  # type: ignore[arg-type]  # None: as if not installed
    sys.modules.update({name: _Deferred(name) for name in DEFERRED})


@cache
def _validator() -> Callable[..., dict[str, Any]]:
    import great_expectations as gx
    import pandas as pd
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("prefect-outliers").add_dataframe_asset("totals")
    definition = asset.add_batch_definition_whole_dataframe("run")

    def validate(suite: str, totals: dict[str, float], limits: dict[str, list[Any]]) -> dict[str, Any]:
        expectations = [
            gx.expectations.ExpectColumnMaxToBeBetween(column=name, min_value=low, max_value=high)
            for name, (low, high) in limits.items()
        ]
        batch = definition.get_batch({"dataframe": pd.DataFrame([totals])})
        result = batch.validate(gx.ExpectationSuite(suite, expectations=expectations))
        if any("observed_value" not in each.result for each in result.results):
            raise RuntimeError(f"a check raised: {[each.exception_info for each in result.results]}")
        return result.to_json_dict()

    return validate


def main() -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    gc.disable()  # the import makes a million objects and next to no garbage
    _lighten_imports()
    with suppress(Exception):  # raised again below, where it can be reported
        _validator()
    gc.freeze()
    gc.enable()
    for line in sys.stdin:
        try:
            answer = _validator()(**json.loads(line))
        except Exception:
            answer = {"error": traceback.format_exc()}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
