"""Models saved by earlier releases must open, and judge as they did.

To add a format's fixtures, run this file: `PYTHONPATH=tests python tests/detection/test_saved_models.py`.
It writes only those that are missing. Never rewrite one; migrate it in `models/migration.py` instead.
"""

import dataclasses
import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cells.shop import orders
from detection.tables import Draw, spoiled
from outlier_core.errors import InputError
from outlier_core.models.column import Model
from outlier_core.models.pipeline import fit_table
from outlier_core.models.schema import FORMAT, TAGS, class_of
from outlier_core.models.storage import dump_model, load_model
from outlier_core.settings import METHODS, Settings

SAVED = Path(__file__).with_name("saved")
KINDS = {
    "linear": (300, {"learner": "linear"}),
    "kernel": (300, {}),
    "trees": (3100, {}),
    "svr": (120, {"learner": "svr"}),
    "pls": (120, {"learner": "pls"}),
    "groups": (600, {"group_by": ("shop",), "learner": "linear"}),
    "elo-svr": (60, {"method": "elo", "learner": "svr", "n_submodels": 5}),
    "cv-error-trees": (60, {"method": "cv-error", "learner": "trees"}),
    **{method: (120, {"method": method}) for method in METHODS[1:]},
}
SINCE_FORMAT_2 = ("every-column", "label", "minority", "derived", "lines", "signs", "refunds", "holidays")


def sales(n, seed):
    table = Draw(n, seed)
    shop = np.minimum(table.rng.geometric(0.15, n), 30)
    X = table.X.assign(
        b=np.where(table.sometimes(0.05), np.nan, table.b),
        shop=[f"s{number}" for number in shop],
        at=pd.Timestamp("2026-01-01") + pd.to_timedelta(table.d, "D"),
    ).drop(columns="d")
    mean = (
        12 * table.a + 4 * np.sin(2 * table.a) + table.b + 3 * np.tanh(table.a * table.c) + shop % 3 + table.d
    )
    return pa.Table.from_pandas(X.assign(y=spoiled(mean + 0.3 * np.exp(table.c / 2) * table.noise, 40)))


def example(kind, n=None, seed=0):
    """A table of this kind, by default of the size that is fitted, and its settings."""
    if kind in KINDS:
        return sales(n or KINDS[kind][0], seed), Settings("y", **KINDS[kind][1])
    draw = Draw(n or (4380 if kind == "holidays" else 900), seed)
    X, y = draw.X, spoiled(draw.y)
    if kind == "every-column":
        X = orders(draw.n, seed).assign(at=pd.Timestamp("2026-01-01") + pd.to_timedelta(9 * draw.d, "D"))
        return pa.Table.from_pandas(X.assign(total=spoiled(X["total"], 0, 10))), Settings()
    if kind == "signs":
        net, is_refund = draw.rng.lognormal(4, 1, draw.n).round(2), draw.sometimes(0.12)
        signed = spoiled(np.where(is_refund, -net, net) * np.exp(0.03 * draw.noise), 0, 10)
        opened = draw.rng.integers(6 * 60, 22 * 60, draw.n)
        clocks = {"opened": opened + 40 * (opened // 60), "closed": opened + 30 + 40 * ((opened + 30) // 60)}
        return pa.table({"net": net, "is_refund": is_refund, "y": signed, **clocks}), Settings()
    if kind == "refunds":
        X = X.assign(kind=np.where(draw.sometimes(0.08), "refund", "sale"))
        y = np.where(X["kind"] == "refund", -1, 1) * np.exp(3 + 0.5 * draw.a + 0.02 * draw.noise)
    elif kind == "holidays":
        day = pd.Series(pd.date_range("2014-01-01", periods=draw.n))
        is_holiday = day.dt.day_of_year.isin([1, 45, 121, 200, 305, 359])
        X = X.assign(day=day)
        y = 60 + 12 * np.sin(2 * draw.a) * draw.b + 10 * (day.dt.day_of_week > 4) + 0.5 * draw.noise
        y -= 20 * is_holiday
    elif kind == "label":
        y = np.where((draw.line > 10) ^ (np.arange(draw.n) == 10), "high", "low")
    elif kind == "minority":
        X = X.assign(air=np.where(draw.sometimes(0.04), "air", "road"))
        y = y + 40 * draw.b * (X["air"] == "air")
    elif kind == "derived":
        X = X.assign(total=y + draw.rng.choice([0, 0.05, 0.1], draw.n))
    elif kind == "lines":
        shop = draw.rng.integers(60, size=draw.n)
        X, y = X.assign(shop=shop), y + 3 * (shop % 5) * draw.a
    return pa.Table.from_pandas(X.assign(y=y)), Settings("y", group_by=["shop"] * (kind == "lines"))


def fitted(kind):
    return fit_table(*example(kind)).fit.model


def flags_of(model, table):
    assessment = model.assess(table)
    return model.flags(assessment, model.cutoff_of(assessment))


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.zip")), ids=lambda path: path.stem)
def test_a_stored_model_gives_the_flags_that_it_gave(path):
    with zipfile.ZipFile(path) as files:
        model = load_model(files.read)
        rows, then = (
            pq.read_table(pa.BufferReader(files.read(f"{name}.parquet"))) for name in ("rows", "flags")
        )
    pd.testing.assert_frame_equal(flags_of(model, rows).to_pandas(), then.to_pandas(), rtol=1e-4, atol=1e-6)
    assert set(model.describe().get("targets", "y")) <= set(rows.column_names)
    if isinstance(model, Model):
        assert model.describe()["target"] == "y" and len(model.drivers(rows.slice(0, 2))) == 2


def test_every_kind_of_model_has_a_fixture_in_every_format():
    wanted = {f"{number}-{kind}" for number in (1, FORMAT) for kind in KINDS}
    wanted |= {f"{FORMAT}-{kind}" for kind in SINCE_FORMAT_2}
    assert wanted <= {path.stem for path in SAVED.glob("*.zip")}


def test_every_part_of_a_model_is_in_some_fixture():
    stored = b"".join(zipfile.Path(path, "model.json").read_bytes() for path in SAVED.glob(f"{FORMAT}-*.zip"))
    assert {tag.decode() for tag in re.findall(rb'"tag": "(\w+)"', stored)} == set(TAGS)


@pytest.mark.parametrize("kind", ["linear", "kernel", "trees", "groups"])
def test_saving_changes_nothing(kind):
    model, rows = fitted(kind), sales(200, 1)
    loaded = load_model(dump_model(model).__getitem__)
    assert flags_of(loaded, rows).equals(flags_of(model, rows)) and loaded.describe() == model.describe()


def test_a_model_can_name_nothing_but_the_products_own_parts(monkeypatch):
    monkeypatch.setattr("outlier_core.models.storage._digest", lambda *_: "")
    files = dump_model(fitted("linear"))
    document = json.loads(files["model.json"])
    document["model"]["fields"]["scorer"] = {"tag": "models.storage:io.BytesIO", "fields": {}}
    with pytest.raises(InputError, match="no part of a model"):
        load_model((files | {"model.json": json.dumps(document).encode()}).__getitem__)


def test_the_schema_is_the_one_that_the_docs_describe():
    """The table in the docs is the snapshot. Changing it takes a new format and a migration."""
    page = (Path(__file__).parents[2] / "docs" / "model-format.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)` \| .* \| (`\w+`(?:, `\w+`)*) \|$", page, re.MULTILINE)
    described = {tag: re.findall(r"\w+", fields) for tag, fields in rows}
    assert described == {tag: [field.name for field in dataclasses.fields(class_of(tag))] for tag in TAGS}
    assert f"# Model format {FORMAT}\n" in page


def test_a_saved_model_names_its_arrays_and_none_of_the_code():
    files = dump_model(fitted("groups"))
    assert not re.search(rb"outlier_core|stages\.|Regression|Scorer", files["model.json"])
    with np.load(io.BytesIO(files["arrays.npz"])) as arrays:
        assert "model.scorer.pooled.final.coef" in arrays


def store(kind, path):
    model, rows = fitted(kind), example(kind, 40, 1)[0]
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as files:
        for name, content in dump_model(model).items():
            files.writestr(name, content)
        for name, table in (("rows", rows), ("flags", flags_of(model, rows))):
            with files.open(f"{name}.parquet", "w") as file:
                pq.write_table(table, file)


if __name__ == "__main__":
    SAVED.mkdir(exist_ok=True)
    for kind in (*KINDS, *SINCE_FORMAT_2):
        if not (path := SAVED / f"{FORMAT}-{kind}.zip").exists():
            store(kind, path)
