import shutil
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pytest

from outlier_core import report
from outlier_core.models.column import Model
from outlier_core.models.pipeline import fit_table
from outlier_core.settings import Settings
from outlier_core.validation import Checks, Counts, validate


class Run(NamedTuple):
    """A table, its model and its flags, with no files involved."""

    table: pa.Table
    model: Model
    flags: pa.Table
    cutoff: float

    @classmethod
    def of(cls, table, target="price", **settings):
        fit = fit_table(table, Settings(target, **{"learner": "linear"} | settings)).fit
        return cls.judged(table, fit.model, fit.assess(table, 0))

    @classmethod
    def judged(cls, table, model, assessment):
        cutoff = model.cutoff_of(assessment)
        return cls(table, model, model.flags(assessment, cutoff), cutoff)

    def scoring(self, table):
        return self.judged(table, self.model, self.model.assess(table))

    def evidence(self, start=0, length=None, group_by=()):
        return report.gather(
            self.table.slice(start, length),
            self.flags.slice(start, length),
            start,
            target=self.model.describe()["target"],
            features=self.model.selected_features,
            group_by=group_by,
        )

    def page(self, group_by=(), source="sales.parquet", **options):
        evidence = self.evidence(group_by=group_by)
        checked = validate(Checks(), Counts(evidence.rows, evidence.scored, evidence.outliers)).summary()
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
