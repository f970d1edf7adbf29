import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from outlier_core.errors import InputError
from outlier_core.validation import Check, Checks, Counts, default, default_checks, incident_checks, validate


@pytest.mark.parametrize(
    ("counts", "statuses"),
    [
        (Counts(1000, 1000, 0), "passed passed passed"),
        (Counts(1000, 500, 25), "passed passed passed"),
        (Counts(1000, 1000, 51), "passed passed failed"),
        (Counts(1000, 600, 31), "passed passed failed"),
        (Counts(1000, 499, 0), "passed failed passed"),
        (Counts(1000, 0, 0), "passed failed passed"),
        (Counts(20, 20, 2), "passed passed passed"),
        (Counts(20, 20, 3), "passed passed failed"),
        (Counts(0, 0, 0), "failed failed passed"),
        (Counts(10**12, 10**12, 5 * 10**10 + 1), "passed passed failed"),
    ],
)
def test_rows_share_scored_and_rate_are_checked_with_limits_included(counts, statuses):
    result = validate(Checks(), counts)
    assert [outcome.status for outcome in result.outcomes] == statuses.split()
    assert result.success == result.document["success"] == ("failed" not in statuses)
    assert [check.passed for check in default_checks(Checks(), counts)] == [
        status == "passed" for status in statuses.split()
    ]


def test_a_limit_of_zero_is_a_limit():
    assert validate(Checks(max_outlier_rate=0), Counts(100, 100, 0)).success
    assert validate(Checks(max_outlier_rate=0), Counts(100, 100, 1)).failures == [
        "1 of 100 scored rows (1.00%) are outliers; the limit is 0%."
    ]


def test_each_incident_is_a_failed_check_of_its_own():
    incidents = [SimpleNamespace(kind="unit", safe_message=f"{name} is in another unit") for name in "ab"]
    result = validate(Checks(max_outlier_rate=1), Counts(100, 100, 0), found=incident_checks(incidents))
    assert result.failures == ["Incident 1: a is in another unit.", "Incident 2: b is in another unit."]
    failed = [each for each in result.document["results"][0]["results"] if not each["success"]]
    assert [each["expectation_config"]["meta"]["message"] for each in failed] == result.failures


def test_the_result_is_great_expectations_own_and_the_table_is_never_read():
    def flags():
        raise AssertionError("read")
        yield

    (result,) = json.loads(json.dumps(validate(Checks(), Counts(200, 100, 4), flags()).document))["results"]
    assert result["meta"]["great_expectations_version"]
    observed = {
        e["expectation_config"]["kwargs"]["column"]: e["result"]["observed_value"] for e in result["results"]
    }
    assert observed == {"rows": 200, "scored_share": 0.5, "outlier_rate": 0.04}


def test_a_dead_worker_is_replaced():
    worker = default.start_worker()
    worker.kill()
    worker.wait()
    assert not validate(Checks(), Counts(10, 10, 5)).success


def test_a_check_that_raises_is_a_fault_and_not_a_verdict():
    with pytest.raises(RuntimeError, match="could not run the default suite"):
        default.run([Check("rows", "many", 1, None, "")])
    assert validate(Checks(), Counts(10, 10, 0)).success


def test_the_caller_imports_nothing_heavy_and_hears_nothing():
    code = (
        "import sys; from outlier_core.validation import *; warm_up();"
        "assert not validate(Checks(), Counts(9, 9, 9)).success;"
        "assert not {'great_expectations', 'pandas', 'numpy'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-X", "dev", "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"max_outlier_rate": 5}, "max_outlier_rate"),
        ({"min_scored_share": float("nan")}, "min_scored_share"),
        ({"on_failure": "ignore"}, "on_failure"),
        ({"gx_rows": "some"}, "gx_rows"),
        ({"gx_suite": "s"}, "gx_project"),
        ({"gx_project": "p"}, "gx_suite"),
        ({"gx_project": "p", "gx_suite": "s", "gx_checkpoint": "c"}, "not both"),
    ],
)
def test_wrong_options_are_refused(options, named):
    with pytest.raises(InputError, match=named):
        Checks(**options)
