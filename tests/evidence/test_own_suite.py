import json
import logging
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import great_expectations as gx
import great_expectations.expectations as gxe
import pyarrow as pa
import pytest
from great_expectations.data_context.data_context.context_factory import project_manager

from outlier_core.errors import InputError
from outlier_core.validation import Checks, Counts, Subject, preflight, rows, validate

COUNTS = Counts(600, 599, 12)
SOURCE, OUT = "/data/<b>sales/monday", "/data/checked/monday"


@pytest.fixture
def context(tmp_path):
    return gx.get_context(mode="file", project_root_dir=tmp_path)


@pytest.fixture
def check(context, tmp_path, run):
    def check(*expectations, table=None, key=(), **options):
        context.suites.add_or_update(gx.ExpectationSuite("mine", expectations=list(expectations)))
        table = run.written() if table is None else table
        checks = Checks(gx_project=str(tmp_path), gx_suite="mine", **options)
        return validate(
            checks, COUNTS, [table.slice(0, 100), table.slice(100)], subject=Subject(SOURCE, OUT, key)
        )

    return check


def add_checkpoint(context, definition, *expectations):
    suite = context.suites.add(gx.ExpectationSuite("mine", expectations=list(expectations)))
    validation = context.validation_definitions.add(
        gx.ValidationDefinition(name="v", data=definition, suite=suite)
    )
    context.checkpoints.add(gx.Checkpoint(name="nightly", validation_definitions=[validation]))


def in_memory(context):
    return (
        context.data_sources.add_pandas("p")
        .add_dataframe_asset("a")
        .add_batch_definition_whole_dataframe("b")
    )


def unexpected_rows(result):
    return [
        each["result"]["partial_unexpected_index_list"] for each in result.document["results"][1]["results"]
    ]


def data_docs(result):
    """The index, and the page of the one result."""
    index = Path(url2pathname(urlparse(result.data_docs).path))
    (page,) = (index.parent / "validations").rglob("*.html")
    return index.read_text(), page.read_text()


def save_as(tmp_path, kind):
    """Rewrite the saved suite's first Expectation as one of another type."""
    path = tmp_path / "gx/expectations/mine.json"
    suite = json.loads(path.read_text())
    suite["expectations"][0]["type"] = kind
    path.write_text(json.dumps(suite))


@pytest.mark.parametrize(
    ("which", "n_rows", "n_columns"), [("clean", 588, 4), ("flagged", 12, 11), ("all", 600, 11)]
)
def test_the_suite_sees_the_rows_asked_for(check, which, n_rows, n_columns):
    result = check(
        gxe.ExpectTableRowCountToEqual(value=n_rows),
        gxe.ExpectTableColumnCountToEqual(value=n_columns),
        gx_rows=which,
    )
    assert [outcome.status for outcome in result.outcomes] == ["passed"] * 5


def test_a_failure_gives_data_docs_and_quotes_cells_in_the_document_alone(check, capfd, caplog):
    with caplog.at_level(logging.DEBUG):
        result = check(gxe.ExpectColumnValuesToBeInSet(column="shop", value_set=["north", "south", "east"]))
    assert result.failures == [
        "In suite 'mine', expect_column_values_to_be_in_set on 'shop' failed on 150 of 588 rows."
    ]
    assert "west" in json.dumps(result.document)
    assert "west" not in json.dumps(result.summary()) + repr(result) + caplog.text
    assert capfd.readouterr() == ("", "")
    index, page = data_docs(result)
    assert "west" in page and "mine" in index
    for text in (index, page):
        assert "sales/monday" in text and OUT in text and SOURCE not in text


@pytest.mark.parametrize(("which", "positions"), [("clean", [149, 151]), ("flagged", [150])])
def test_unexpected_rows_are_given_by_their_position_in_the_input(check, run, which, positions):
    table = run.written().append_column("fine", pa.array([not 149 <= i <= 151 for i in range(600)]))
    result = check(
        gxe.ExpectColumnValuesToBeInSet(column="fine", value_set=[True]), table=table, gx_rows=which
    )
    assert unexpected_rows(result) == [positions]


def test_unexpected_rows_are_given_by_their_key(context, tmp_path, run):
    add_checkpoint(
        context,
        in_memory(context),
        gxe.ExpectColumnValuesToNotBeNull(column="price"),
        gxe.ExpectColumnValuesToNotBeInSet(column="order_id", value_set=[2**60 + 7]),
    )
    checks = Checks(gx_project=str(tmp_path), gx_checkpoint="nightly")
    result = validate(checks, COUNTS, [run.written()], subject=Subject(SOURCE, OUT, ("order_id",)))
    assert unexpected_rows(result) == [
        [{"position": 3, "order_id": 2**60 + 3, "price": None}],
        [{"position": 7, "order_id": 2**60 + 7}],
    ]
    _, page = data_docs(result)
    assert str(2**60 + 3) in page and OUT in page
    assert str(2**60 + 3) not in json.dumps(result.summary())


def test_infinite_dates_lie_beyond_every_bound(check, run):
    kinds = {
        "day": pa.date32(),
        "moment": pa.timestamp("us"),
        "zoned": pa.timestamp("us", "Pacific/Auckland"),
    }
    table, expectations = run.written(), []
    for name, kind in kinds.items():
        infinity = 2 ** (kind.bit_width - 1) - 1
        column = pa.array([0, infinity, -infinity, None, *[0] * 596], kind)
        table = table.append_column(name, column)
        usual = column[0].as_py()
        expectations.append(gxe.ExpectColumnValuesToBeBetween(column=name, min_value=usual, max_value=usual))
    result = check(*expectations, table=table)
    assert unexpected_rows(result) == [[1, 2]] * 3


def test_the_users_configuration_and_current_project_are_left_alone(check, context, tmp_path):
    configuration = tmp_path / "gx/great_expectations.yml"
    before = configuration.read_bytes()
    assert check(gxe.ExpectColumnToExist(column="price")).success
    assert configuration.read_bytes() == before
    assert project_manager._project is context


def test_a_broken_check_differs_from_bad_data(check):
    result = check(
        gxe.ExpectColumnMeanToBeBetween(column="shop", min_value=0),
        gxe.ExpectColumnValuesToNotBeNull(column="absent"),
        gxe.ExpectColumnValuesToNotBeNull(column="price"),
    )
    found = {outcome.message.split("'")[3]: outcome for outcome in result.outcomes[3:]}
    assert {name: each.status for name, each in found.items()} == {
        "shop": "broken",
        "absent": "broken",
        "price": "failed",
    }
    assert "no column 'absent'" in found["absent"].message
    assert not result.success and "north" not in json.dumps(result.summary())


def test_a_suite_that_cannot_start_is_broken(check):
    result = check(gxe.ExpectTableRowCountToEqual(value={"$PARAMETER": "never_given"}))
    assert result.outcomes[-1].status == "broken" and not result.document["success"]


def test_large_keys_beside_a_null_stay_distinct(check, run):
    keys = pa.array([2**60 + i if i != 7 else None for i in range(600)])
    table = run.written().set_column(0, "order_id", keys)
    assert check(gxe.ExpectColumnValuesToBeUnique(column="order_id"), table=table).success


def test_a_checkpoint_runs_on_our_rows(context, tmp_path, run, capfd):
    add_checkpoint(context, in_memory(context), gxe.ExpectTableRowCountToEqual(value=12))
    before = (tmp_path / "gx/great_expectations.yml").read_bytes()
    for which, success in (("flagged", True), ("clean", False)):
        checks = Checks(gx_project=str(tmp_path / "gx"), gx_checkpoint="nightly", gx_rows=which)
        result = validate(checks, COUNTS, [run.written()])
        assert result.success == success and result.data_docs.endswith("index.html")
    assert capfd.readouterr() == ("", "")
    assert (tmp_path / "gx/great_expectations.yml").read_bytes() == before


def test_a_checkpoint_on_other_data_is_refused(context, tmp_path):
    (tmp_path / "other.csv").write_text("a\n1\n")
    asset = context.data_sources.add_pandas("p").add_csv_asset("other", tmp_path / "other.csv")
    add_checkpoint(
        context, asset.add_batch_definition_whole_dataframe("b"), gxe.ExpectColumnToExist(column="a")
    )
    with pytest.raises(InputError, match="reads the asset 'other'"):
        preflight(Checks(gx_project=str(tmp_path), gx_checkpoint="nightly"), 600)


@pytest.mark.parametrize("name", [{"gx_suite": "mine"}, {"gx_checkpoint": "nightly"}])
def test_a_lost_expectation_is_an_error(context, tmp_path, name):
    add_checkpoint(
        context,
        in_memory(context),
        gxe.ExpectColumnToExist(column="a"),
        gxe.ExpectColumnToExist(column="price"),
    )
    save_as(tmp_path, "expect_never_imported")
    with pytest.raises(InputError, match="could not be loaded: expect_never_imported"):
        preflight(Checks(gx_project=str(tmp_path), **name), 600)


def test_custom_expectations_are_loaded_from_the_projects_plugins(context, tmp_path, run):
    context.suites.add(
        gx.ExpectationSuite("mine", expectations=[gxe.ExpectColumnValuesToNotBeNull(column="price")])
    )
    save_as(tmp_path, "expect_prices_to_be_given")
    plugin = tmp_path / "gx/plugins/expectations/prices.py"
    plugin.parent.mkdir()
    plugin.write_text("import great_expectations.expectations as gxe\nclass Oops(")
    checks = Checks(gx_project=str(tmp_path), gx_suite="mine")
    with pytest.raises(InputError, match=r"prices\.py could not be loaded: SyntaxError"):
        preflight(checks, 600)
    plugin.write_text(
        plugin.read_text().replace("Oops(", "ExpectPricesToBeGiven(gxe.ExpectColumnValuesToNotBeNull): ...")
    )
    assert validate(checks, COUNTS, [run.written()]).failures == [
        "In suite 'mine', expect_prices_to_be_given on 'price' failed on 1 of 588 rows."
    ]


def test_what_is_absent_or_empty_is_refused(context, tmp_path):
    context.suites.add(gx.ExpectationSuite("orders.daily"))
    for project, suite, message in (
        (tmp_path / "typo", "orders.daily", "not a Great Expectations project"),
        (tmp_path, "orders", r"no suite 'orders'\. It has: orders\.daily"),
        (tmp_path, "orders.daily", "has no Expectations"),
    ):
        with pytest.raises(InputError, match=message):
            preflight(Checks(gx_project=str(project), gx_suite=suite), 600)
    assert not (tmp_path / "typo").exists()


def test_too_many_rows_are_refused_before_any_work(check, tmp_path):
    check(gxe.ExpectColumnToExist(column="price"))
    with pytest.raises(InputError, match="at most 20,000,000 rows"):
        preflight(Checks(gx_project=str(tmp_path), gx_suite="mine"), 10**9)
    preflight(Checks(gx_project=str(tmp_path), gx_suite="mine", gx_rows="flagged"), 10**9)


def test_reading_stops_at_the_limit_on_size(run):
    piece = pa.concat_tables([run.written()] * 50).combine_chunks()

    def endless():
        while True:
            yield piece.append_column("wide", wide)

    wide = pa.repeat("x" * 2000, piece.num_rows)
    with pytest.raises(InputError, match="at most 2 GiB"):
        rows.select(endless(), "all")


def test_clean_rows_lack_the_column_at_fault_as_they_do_in_the_output():
    flags = pa.table({"price": [1.0, 9.0], "is_outlier": [False, True], "outlier_column": [None, "price"]})
    assert rows.select([flags], "clean")[0].to_pydict() == {"price": [1.0]}
