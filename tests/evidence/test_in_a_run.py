"""The checks and the report as the job calls them, on files."""

import json

import great_expectations as gx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from outlier_core import job
from outlier_core.errors import InputError
from outlier_core.settings import Settings
from outlier_core.validation import Checks


@pytest.fixture
def detect(sales, tmp_path):
    pq.write_table(sales(), tmp_path / "sales.parquet")

    def detect(settings, **options):
        return job.run(
            job.Request(str(tmp_path / "sales.parquet"), str(tmp_path / "out"), settings, **options)
        )

    return detect


def test_a_users_failed_suite_fails_the_run_and_is_told_in_the_report(detect, tmp_path):
    given = gx.expectations.ExpectColumnValuesToNotBeNull(column="price")
    gx.get_context(mode="file", project_root_dir=tmp_path).suites.add(gx.ExpectationSuite("mine", [given]))
    checks = Checks(gx_project=str(tmp_path), gx_suite="mine")
    summary = detect(Settings("price", learner="linear"), split=True, checks=checks).summary
    assert summary["verdict"] == "failed" and not (tmp_path / "out/clean").exists()
    assert "failed on 1 of 588 rows" in (tmp_path / "out/report.html").read_text()
    results = json.loads((tmp_path / "out/validation.json").read_text())["results"]
    assert [(each["suite_name"], each["success"]) for each in results] == [
        ("prefect-outliers", True),
        ("mine", False),
    ]


def test_positions_follow_the_input_when_its_partitions_sort_another_way(sales, tmp_path):
    for folder, start in (("a/day=2", 0), ("b/day=1", 300)):
        (tmp_path / "in" / folder).mkdir(parents=True)
        pq.write_table(sales().slice(start, 300), tmp_path / "in" / folder / "part.parquet")
    given = gx.expectations.ExpectColumnValuesToNotBeNull(column="price")
    gx.get_context(mode="file", project_root_dir=tmp_path).suites.add(gx.ExpectationSuite("mine", [given]))
    checks = Checks(gx_project=str(tmp_path), gx_suite="mine")

    job.run(
        job.Request(f"{tmp_path}/in", f"{tmp_path}/out", Settings("price", learner="linear"), checks=checks)
    )

    (found,) = json.loads((tmp_path / "out/validation.json").read_text())["results"][1]["results"]
    assert found["result"]["partial_unexpected_index_list"] == [3]


def test_an_absent_project_stops_the_run_before_any_output(detect, tmp_path):
    with pytest.raises(InputError, match="not a Great Expectations project"):
        detect(Settings("price"), checks=Checks(gx_project=str(tmp_path), gx_suite="mine"))
    assert not (tmp_path / "out/flags").exists()


def test_the_report_has_the_groups_and_no_column_that_is_neither_kept_nor_read(detect, tmp_path):
    detect(Settings("price", group_by=("shop",), exclude=("order_id",), learner="linear"), keep=("size",))
    page = (tmp_path / "out/report.html").read_text()
    assert "Rate by <code>shop</code>" in page and "<dt>Groups</dt>" in page
    assert str(2**60)[:12] not in page


def test_a_boolean_that_is_checked_as_a_number_gets_its_report(tmp_path):
    table = pa.table({"weight": [row % 7 / 2 for row in range(200)], "returned": [True] + [False] * 199})
    pq.write_table(table, tmp_path / "in.parquet")
    settings = Settings("returned", method="three-sigma")
    result = job.run(job.Request(str(tmp_path / "in.parquet"), str(tmp_path / "out"), settings))
    assert result.evidence.listing.suggestions == ["false"]
    assert (tmp_path / "out/report.html").exists()
