import subprocess
import sys

import great_expectations as gx
import pytest

from outlier_core.validation import Checks, Counts, validate
from outlier_core.validation.expectation import ExpectColumnValuesToNotBeRegressionOutliers as NoOutliers

PLANTED = list(range(0, 600, 50))


@pytest.fixture
def frame(sales):
    return sales().to_pandas()


def result_of(frame, **options):
    asset = gx.get_context(mode="ephemeral").data_sources.add_pandas("p").add_dataframe_asset("a")
    batch = asset.add_batch_definition_whole_dataframe("b").get_batch({"dataframe": frame})
    return batch.validate(NoOutliers(column="price", **options), result_format="COMPLETE")


def test_it_names_the_planted_rows_by_the_frames_index(frame):
    result = result_of(frame.set_axis(frame.index + 1000), given=["size", "shop"])
    assert not result.success
    assert result.result["unexpected_index_list"] == [1000 + row for row in PLANTED]
    assert result.result["unexpected_list"] == frame["price"][PLANTED].tolist()
    assert result.result["missing_count"] == 1


def test_it_takes_a_label(frame):
    label = frame["size"].gt(frame["size"].median()).map({True: "dear", False: "cheap"})
    wrong = sorted(frame["size"].nlargest(240).index[::40])
    label[wrong] = "cheap"
    assert result_of(frame.assign(price=label)).result["unexpected_index_list"] == wrong


def test_a_repeated_index_is_no_trouble(frame):
    result = result_of(frame.set_axis([0, 1] * 300))
    assert result.result["unexpected_list"] == frame["price"][PLANTED].tolist()


def test_mostly_is_a_share_of_the_values_present(frame):
    assert result_of(frame, mostly=0.9799).success  # 587 of 599 is 0.97997
    assert not result_of(frame, mostly=0.98).success


def test_clean_and_empty_tables_pass(sales):
    assert result_of(sales(every=0).to_pandas()).success
    assert result_of(sales().to_pandas()[:0]).success


def test_given_and_method_reach_the_detector(frame):
    for options in ({"given": ["shop"]}, {"method": "three-sigma"}):
        assert result_of(frame, **options).result["unexpected_count"] < len(PLANTED)


def test_a_row_condition_narrows_the_rows(frame):
    from great_expectations.expectations.row_conditions import Column

    result = result_of(frame, row_condition=Column("shop") == "north")
    assert result.result["unexpected_index_list"] == PLANTED[::2]


@pytest.mark.parametrize(("rows", "given", "said"), [(5, [], "Too few rows"), (600, ["sise"], "'size'")])
def test_what_cannot_be_fitted_is_an_error_and_never_a_pass(frame, rows, given, said):
    result = result_of(frame[:rows], given=given)
    assert not result.success
    assert said in next(iter(result.exception_info.values()))["exception_message"]


@pytest.mark.parametrize(
    "options", [{"given": ["price"]}, {"method": "best"}, {"sensitivity": 2}, {"mostly": 2}]
)
def test_wrong_arguments_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        NoOutliers(column="price", **options)


def test_it_survives_saving_and_works_in_a_new_process_without_prefect(frame, tmp_path):
    expectation = NoOutliers(column="price", given=["size", "shop"], mostly=0.99, learner="linear", seed=3)
    gx.get_context(mode="file", project_root_dir=tmp_path).suites.add(gx.ExpectationSuite("s", [expectation]))
    frame.to_parquet(tmp_path / "table.parquet")
    code = """
import sys
sys.modules["prefect"] = None
import great_expectations as gx, pandas as pd
import outlier_core.validation.expectation
context = gx.get_context(mode="file", project_root_dir=".")
(loaded,) = context.suites.get("s").expectations
batch = context.data_sources.pandas_default.read_dataframe(pd.read_parquet("table.parquet"))
result = batch.validate(loaded)
print(loaded.given, loaded.mostly, loaded.learner, loaded.seed, end=" ")
print(result.success, result.result["unexpected_count"])
"""
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.strip() == "['size', 'shop'] 0.99 linear 3 False 12"


def test_it_reads_as_a_sentence_in_data_docs(run, tmp_path, browser):
    name = "<i>size</i> $column"
    expectation = NoOutliers(column="price", given=[name, "shop"], mostly=0.995)
    gx.get_context(mode="file", project_root_dir=tmp_path).suites.add(gx.ExpectationSuite("s", [expectation]))
    table = run.written().rename_columns({"size": name})
    validate(Checks(gx_project=str(tmp_path), gx_suite="s", gx_rows="all"), Counts(600, 599, 12), [table])

    site = tmp_path / "gx/uncommitted/data_docs/local_site"
    sentence = f"values must not be regression outliers given {name}, shop, at least 99.5 % of the time."
    page = browser.new_page(offline=True)
    for folder in ("expectations", "validations"):
        page.goto(next((site / folder).rglob("*.html")).as_uri())
        text = " ".join(page.inner_text("body").split())
        assert sentence in text.replace(" ,", ",")
    assert "12 unexpected values found" in text
