import re
import shutil
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from outlier_core import report
from outlier_core.findings.verdicts import verdicts
from outlier_core.models.pipeline import fit_table
from outlier_core.models.protocol import AnyModel
from outlier_core.settings import Settings
from outlier_core.validation import Checks, Counts, incident_checks, validate


class Run(NamedTuple):
    """A table, its model and its verdicts, with no files involved."""

    table: pa.Table
    model: AnyModel
    flags: pa.Table
    cells: pa.Table
    cutoff: float

    @classmethod
    def of(cls, table, target="price", **settings):
        defaults = {"learner": "linear"} if target == "price" else {}
        fit = fit_table(table, Settings(target, **defaults | settings)).fit
        return cls.judged(table, fit.model, fit.assess(table, 0))

    @classmethod
    def judged(cls, table, model, assessment):
        cutoff = model.cutoff_of(assessment)
        return cls(table, model, *verdicts(model, table, assessment, cutoff), cutoff)

    def scoring(self, table):
        return self.judged(table, self.model, self.model.assess(table))

    def evidence(self, start=0, length=None, **options):
        table, position = self.table.slice(start, length), self.cells["position"].to_numpy()
        cells = self.cells.filter((position >= start) & (position < start + table.num_rows))
        flags = self.flags.slice(start, length)
        return report.gather(table, flags, cells, start, self.model, n_rows=self.table.num_rows, **options)

    def page(self, group_by=(), key=(), files_of=None, source="sales.parquet", **options):
        evidence = self.evidence(group_by=group_by, key=key).concluded(self.model, files_of)
        found = incident_checks(options["comparison"].incidents) if "comparison" in options else ()
        checked = validate(
            Checks(), Counts(evidence.rows, evidence.scored, evidence.outliers), found=found
        ).summary()
        return report.render(
            evidence, self.model, source=source, cutoff=self.cutoff, validation=checked, **options
        )

    def written(self):
        """As in flags/."""
        return pa.table(
            [*self.table.columns, *self.flags.columns], self.table.column_names + self.flags.column_names
        )


@pytest.fixture(scope="session")
def sales():
    """Make a table in which every `every`-th price is far too high, and the fourth is missing."""

    def make(n=600, every=50):
        rng = np.random.default_rng(0)
        size, shop = rng.uniform(10, 50, n), np.arange(n) % 4
        price = 100 + 3 * size + 20 * shop + rng.uniform(-3, 3, n)
        if every:
            price[::every] += np.linspace(60, 120, len(price[::every]))
        return pa.table(
            {
                "order_id": 2**60 + np.arange(n),
                "size": size,
                "shop": np.array(["north", "east", "south", "west"])[shop],
                "price": pa.array(price, mask=np.arange(n) == 3),
            }
        )

    return make


@pytest.fixture(scope="session")
def run_of():
    return Run.of


@pytest.fixture(scope="session")
def run(sales):
    return Run.of(sales())


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture(scope="module")
def show(browser):
    """Open a page, and check what must hold of every one."""
    page, trouble = browser.new_page(offline=True), []
    page.set_default_timeout(60_000)
    page.on("request", lambda request: trouble.append(request.url))
    page.on("console", lambda message: trouble.append(message.text))

    def show(html):
        trouble.clear()
        page.set_content(html)
        for width in (360, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert not trouble
        assert not re.search(r"\b(nan|inf|None)\b", re.sub(r"base64,[^\"]*", "", html))
        return page

    return show


@pytest.fixture(scope="session")
def orders():
    """Make a table with exact rules and a look-up: total = quantity x unit_price, and store -> city."""

    def make(n=3000):
        rng = np.random.default_rng(0)
        product, store, quantity = rng.integers(40, size=n), rng.integers(12, size=n), rng.integers(1, 20, n)
        unit_price = rng.lognormal(2.5, 0.8, 40).round(2)[product]
        return pd.DataFrame(
            {
                "order_id": [f"{i:06}" for i in range(n)],
                "product": [f"p{each}" for each in product],
                "store": [f"s{each}" for each in store],
                "city": np.array(["Leeds", "York", "Bath"])[store // 4],
                "quantity": quantity,
                "unit_price": unit_price,
                "total": (quantity * unit_price).round(2),
                "weight": (quantity * rng.lognormal(0, 1, 40)[product] * rng.lognormal(0, 0.03, n)).round(3),
            }
        )

    return make
