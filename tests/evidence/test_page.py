import re

import matplotlib
import numpy as np
import pyarrow as pa
import pytest

from outlier_core import report
from outlier_core.report import charts
from outlier_core.report.plots import plots
from outlier_core.settings import METHODS
from outlier_core.sources.plain import plain_table

MARKUP = "<img src=x onerror=\"document.title='ran'\"></svg>|**b** {{ 7*7 }} &amp;"


def with_prices(table, change):
    price = table["price"].to_numpy().copy()
    return table.drop_columns("price").append_column("price", pa.array(change(price), pa.float64()))


def test_the_page_tells_the_verdict_then_the_evidence(run, show):
    page = show(run.page())
    order = page.eval_on_selector_all("main [id]", "all => all.map(each => each.id)")
    assert order == ["verdict", "plots", "scores", "worst", "spreadsheet", "more", "groups", "model"]
    assert page.inner_text(".badge") == "Checks passed"
    assert page.inner_text("h1") == "In 12 of 600 rows, price does not fit the other columns"
    assert page.get_attribute(".observed-values img", "alt") == "Observed price against its expected value"
    assert re.search(r"order_id\s+an identifier", page.inner_text("#model"))
    assert re.search(r"north\s+6 of 150\s+4.0%", page.inner_text("#groups"))


def test_the_worst_row_is_shown_with_its_values_and_reason(run, show):
    position = int(np.nanargmax(run.flags["outlier_score"].to_numpy()))
    row, first = run.written().to_pylist()[position], show(run.page()).locator("#worst tbody").first
    number, observed, expected, accepted, reason, *_ = first.locator("td").all_inner_texts()
    assert (number, reason) == (f"Row {position + 1}", "Too high")
    shown = [float(text) for text in (observed, expected, *accepted.split(" to "))]
    names = ("price", "outlier_expected", "outlier_low", "outlier_high")
    assert shown == pytest.approx([row[name] for name in names], abs=0.5)
    effects = run.model.drivers(run.table.slice(position, 1))[0]
    for name, by in effects:
        assert re.search(rf"{name} \S+ {'↑' if by > 0 else '↓'}{abs(by):.3g}", first.inner_text())
    assert f"order_id {row['order_id']}" in first.inner_text()


def plotted(run):
    """The normal rows, the outliers and the outliers beyond the edge, as shares of the axes."""
    with charts.canvas() as axes:
        (plot,) = plots(run.evidence(), run.model)
        charts.draw_points(axes, plot.normal, plot.outliers, plot.by_row)
        return [(axes.transData - axes.transAxes).transform(line.get_xydata()) for line in axes.lines[:3]]


def test_outliers_are_plotted_above_the_normal_rows(run):
    normal, outliers, beyond = plotted(run)
    assert (len(normal), len(outliers), len(beyond)) == (587, 12, 0)
    line = np.polyfit(*normal.T, 1)
    assert (outliers[:, 1] - np.polyval(line, outliers[:, 0]) > 0.1).all()


def test_charts_ignore_the_users_matplotlib_settings_and_leave_them_alone(run):
    plain = run.page()
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        assert run.page() == plain
        assert matplotlib.rcParams["font.size"] == 30


@pytest.mark.parametrize("method", METHODS)
def test_every_method_has_a_page(run_of, sales, show, method):
    table = with_prices(sales(100, every=0), lambda price: price + 900 * (np.arange(100) == 40))
    run = run_of(table, method=method, learner="auto")
    page = show(run.page())
    assert f"({method})" in page.inner_text("#model")
    assert page.locator("#worst tbody").count() == run.evidence().outliers
    assert page.eval_on_selector("#scores img", "image => image.naturalWidth") > 0


def test_with_no_expected_values_rows_are_plotted_in_order(run_of, sales, show):
    page = show(run_of(sales(), method="hampel", learner="auto").page())
    assert page.get_attribute(".observed-values img", "alt") == "Observed price against the row"


def test_no_outliers(run_of, sales, show):
    page = show(run_of(sales(every=0)).page())
    assert page.inner_text("h1") == "No outliers in price among 599 rows"
    assert page.locator("#worst, #groups").count() == 0


def test_infinite_and_huge_targets_sit_at_the_edge_and_squeeze_nothing(run, sales, show):
    wild = run.scoring(with_prices(sales(every=0), lambda price: np.r_[np.inf, -np.inf, 1.7e308, price[3:]]))
    assert set(show(wild.page()).locator("#worst .observed").all_inner_texts()) == {"∞", "-∞", "1.7e+308"}
    normal, _, beyond = plotted(wild)
    assert sorted(beyond[:, 1]) == pytest.approx([0, 1, 1])
    assert np.ptp(normal[:, 1]) > 0.25


@pytest.mark.parametrize(
    ("change", "headline"),
    [
        (lambda price: price * 100, "In 599 of 600 rows"),
        (lambda price: price * 1e300, "In 599 of 600 rows"),
        (lambda price: price * 1e-300, "In 599 of 600 rows"),
        (lambda price: price + 1e18, "In 599 of 600 rows"),
        (lambda price: price * np.inf, "In 599 of 600 rows"),
        (np.zeros_like, "In 600 of 600 rows"),
        (lambda price: price * np.nan, "No row could be checked"),
    ],
)
def test_a_night_on_which_every_row_is_wrong(run, sales, show, change, headline):
    page = show(run.scoring(with_prices(sales(), change)).page(model_source="runs/monday"))
    assert page.inner_text(".badge") == "Checks failed"
    assert page.inner_text("h1").startswith(headline)
    assert "model saved in runs/monday" in page.inner_text("#verdict")
    assert page.locator(".failures li").count() == 1


def test_a_single_row(run, sales, show):
    assert (
        show(run.scoring(sales().slice(1, 1)).page()).inner_text("h1") == "No outliers in price among 1 row"
    )


def test_names_and_cells_stay_text(run_of, sales, show):
    table = sales()
    shops = pa.array([MARKUP[:50] + shop for shop in table["shop"].to_pylist()])
    target, shop = "<b>price</b>\"'", "</td><script>x</script>"
    table = table.set_column(2, shop, shops).rename_columns({"price": target})
    page = show(run_of(table.append_column(MARKUP, pa.repeat(1, 600)), target).page(source=MARKUP))
    assert page.locator("img:not([alt]), script, h1 b").count() == 0
    assert page.title() == f"12 outliers in {target}"
    assert MARKUP in page.inner_text("#verdict") and page.inner_text("#model").count(MARKUP[:50]) == 2
    assert shop in page.inner_text("#groups") and MARKUP[:50] + "north" in page.inner_text("#worst")


def test_any_column_type_can_ride_along(run, sales):
    table = with_prices(sales(), lambda price: price.round(2))
    table = table.set_column(3, "price", table["price"].cast(pa.string()))
    extras = [
        pa.array([[1]] * 600),
        pa.array([b"\xff"] * 600),
        pa.array(["view"] * 600, pa.string_view()),
        pa.array([b"0" * 16] * 600, pa.uuid()),
        pa.array([2**62] * 600, pa.timestamp("us", "UTC")),
        pa.array(np.ones(600, np.float16)),
        pa.nulls(600),
    ]
    for i, column in enumerate(extras):
        table = table.append_column(f"extra{i}", column)
    varied = run._replace(table=plain_table(table))
    (row,) = report.worst_rows(report.merge([varied.evidence(0, 300), varied.evidence(300)]), run.model, 1)
    assert (
        float(row.cells[0].observed) > float(row.cells[0].accepted.split(" to ")[1])
        and row.values["extra2"] == "view"
    )


def test_the_page_stays_small(run, sales, show):
    table = sales(30_000, every=3)
    text = pa.repeat("<&>" * 60, 30_000)
    for i in range(200):
        table = table.append_column(f"{i}{'long name' * 50}", text)
    html = run.scoring(table).page(group_by=["order_id"])
    assert len(html.encode()) < 1_500_000
    assert show(html).locator("#groups tbody tr").count() == 11
