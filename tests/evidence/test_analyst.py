"""The page of a check of every column, as someone reads it the morning after."""

import datetime
import re

import numpy as np
import openpyxl
import pyarrow as pa
import pytest

from outlier_core.columns import words
from outlier_core.findings.nights import Night, compare_night
from outlier_core.report import facts
from outlier_core.settings import Settings

LONG = "a_very_long_name_from_the_warehouse_that_differs_only_in_the_middle_{}_and_goes_on_for_a_good_while"


@pytest.fixture(scope="module")
def spoiled(orders, run_of):
    frame = orders().assign(zip=90210.0, **{LONG.format(i): 1 for i in (1, 2)})
    true = frame.copy()
    fitted = run_of(pa.Table.from_pandas(true), (), key=("order_id",))
    frame.loc[2000:2059, "weight"] *= 1000
    frame.loc[[7, 8, 9], "total"] = [123456789.25, 0.01, 77777]
    frame.loc[[7, 8, 9], "order_id"] = ["007", "=1+1", "12345678901234567890"]
    frame.loc[100, "city"] = "York" if frame.city[100] != "York" else "Bath"
    run = fitted.scoring(pa.Table.from_pandas(frame))
    cells = run.cells.to_pandas()
    changed = frame.ne(true)
    planted = [changed.at[cell] for cell in zip(cells["position"], cells["column"], strict=True)]
    return run._replace(cells=run.cells.filter(planted))  # the page is under test here, not the blame


@pytest.fixture(scope="module")
def html(spoiled):
    def files_of(positions):
        return pa.array([f"part-{each // 1000}.parquet" for each in positions], pa.string())

    return spoiled.page(key=["order_id"], files_of=files_of, night=datetime.date(2025, 3, 4))


def test_it_opens_with_the_date_the_causes_and_the_columns_at_fault(spoiled, html, show):
    page = show(html)
    assert "Night of 4 March 2025" in page.inner_text("#verdict") and page.locator("time").count() == 2
    assert re.search(
        r"weight is 1,000 times too high where the row is 2,001 to 2,060", page.inner_text("#causes")
    )
    counts = spoiled.cells["column"].to_pandas().value_counts()
    assert (
        page.locator("#columns code").all_inner_texts()
        == counts.index.tolist()
        == ["weight", "total", "city"]
    )
    assert page.locator("#columns td.n").all_inner_texts() == list(map(str, counts))
    assert page.locator(".observed-values h2 code").all_inner_texts() == ["weight", "total"]


def test_a_row_has_its_key_its_file_and_its_wrong_cell_marked(spoiled, html, show):
    rows = show(html).locator("#worst tbody")
    assert {rows.nth(i).locator(".wrong bdi").inner_text() for i in range(3)} == {"weight", "total", "city"}
    row = rows.filter(has_text="000100")
    assert row.locator(".wrong").inner_text() == f"city {spoiled.table['city'][100]}"
    assert "Row 101 · part-0.parquet" in row.inner_text() and "zip 90210" in row.inner_text()


def test_the_other_suspect_is_named(spoiled, show):
    cells = spoiled.cells.drop_columns("alternative")
    doubtful = spoiled._replace(cells=cells.append_column("alternative", pa.repeat("quantity", len(cells))))
    row = show(doubtful.page()).locator("#worst tbody").first
    assert row.locator(".alternative").inner_text() == "or quantity is wrong"
    assert row.locator(".suspect bdi").inner_text() == "quantity"


def test_every_column_is_named_once_and_in_full(spoiled, html, show):
    assert sorted(show(html).locator("#model code").all_inner_texts()) == sorted(spoiled.table.column_names)
    assert len({words.name("x" * 500 + letter + "x" * 500) for letter in "ab"}) == 2


def test_a_column_that_the_model_dropped_is_left_out_in_so_many_words(run_of, sales, show):
    table = sales().append_column("noise", pa.array(np.random.default_rng(1).random(600)))
    text = show(run_of(table).page()).inner_text("#model")
    assert re.search(r"noise\s+adds nothing", text) and not re.search(r"t\(\d|own line|pooled", text)


def test_no_number_breaks_on_a_phone(html, show):
    page = show(html)
    page.set_viewport_size({"width": 320, "height": 800})
    broken = page.evaluate(
        """() => {
        const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
        for (let node; (node = walker.nextNode()); )
            for (const number of node.data.matchAll(/\\d[\\d.,]+\\d/g)) {
                const range = new Range();
                range.setStart(node, number.index), range.setEnd(node, number.index + number[0].length);
                if (range.getClientRects().length > 1) broken.push(number[0]);
            }
        return broken }"""
    )
    assert broken == [] and page.evaluate("document.documentElement.scrollWidth") <= 320


def test_print_shows_every_row_that_the_screen_folds_away(html, show):
    page = show(html)
    shown = page.locator("#worst tbody:visible")
    assert shown.count() == 10
    page.emulate_media(media="print")
    printed = shown.count()
    page.emulate_media(media="screen")
    page.click("label[for=more]")
    assert printed == shown.count() == 50


def test_in_the_spreadsheet_text_stays_text_and_numbers_are_numbers(spoiled, html, show, tmp_path):
    page = show(html)
    with page.expect_download() as download:
        page.click("#spreadsheet")
    download.value.save_as(tmp_path / "cells.xlsx")
    header, *rows = openpyxl.load_workbook(tmp_path / "cells.xlsx").active.rows
    sheet = {row[0].value: dict(zip([cell.value for cell in header], row, strict=True)) for row in rows}
    assert len(rows) == len(spoiled.cells)
    for key in ("007", "=1+1", "12345678901234567890"):
        assert sheet[key]["order_id"].data_type == "s"
    first = {name: cell.value for name, cell in sheet["007"].items()}
    assert (first["row"], first["file"], first["observed"]) == (8, "part-0.parquet", 123456789.25)
    assert sheet["000100"]["observed"].value == spoiled.table["city"][100].as_py()


def test_an_incident_leads_the_page_and_tonight_is_plotted_beside_the_nights_before(orders, run_of, show):
    frame, day = orders(4500), datetime.date(2025, 3, 1)
    frame.loc[4200:, "weight"] *= 1000
    tables = [
        pa.Table.from_pandas(frame[start : start + 300], preserve_index=False)
        for start in range(0, 4500, 300)
    ]
    *earlier, tonight = (Night.of(table, day + datetime.timedelta(i)) for i, table in enumerate(tables))
    comparison = compare_night(tonight, earlier, Settings(()))
    page = show(run_of(tables[-1], ()).page(comparison=comparison))
    assert (
        page.inner_text("#verdict").count("its usual value") == 1
        and page.inner_text(".badge") == "Checks failed"
    )
    assert page.inner_text("h1").startswith("1 incident")
    assert page.inner_text(".incidents li") == comparison.incidents[0].message
    assert "weight" in page.locator("#nights figcaption").first.inner_text()


def test_a_learned_level_at_a_round_factor_is_noted(sales, run_of, show):
    table = sales(2000, every=0)
    price = 3 * table["size"].to_numpy() * np.random.default_rng(1).lognormal(0, 0.02, 2000)
    in_pence = np.where(table["shop"].to_numpy() == "east", 100, 1) * price
    run = run_of(table.set_column(3, "price", pa.array(in_pence)), learner="auto")
    notes = facts.notes({"model": run.model.describe()}, {})
    note = show(run.page(notes=notes)).inner_text(".notes")
    assert re.search(r"level of 'shop', 'price' is (100 times|1/100 of) .* another unit", note)


def test_rows_that_got_a_model_of_their_own_are_noted():
    (note,) = facts.notes({"model": {"segments": [{"rows": 48, "columns": ["pump"]}]}}, {})
    assert note.startswith("48 rows, told apart by 'pump', differ") and "taken as normal" in note
