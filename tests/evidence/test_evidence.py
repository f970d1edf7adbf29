import base64
import datetime
import decimal
import io
import json
import pickle
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image, ImageColor

from outlier_core import report
from outlier_core.columns import words
from outlier_core.report import charts, histogram, rates
from outlier_core.report.plots import plots


@pytest.fixture(scope="module")
def large(run, sales):
    return run.scoring(sales(40_000, every=20))


@pytest.mark.parametrize("seed", range(3))
def test_evidence_is_the_same_however_rows_are_split(large, seed):
    rng = np.random.default_rng(seed)
    cuts = [0, 0, *np.sort(rng.integers(40_000, size=70)).tolist(), 40_000]
    parts = [
        pickle.loads(pickle.dumps(large.evidence(start, stop - start, key=["order_id"])))
        for start, stop in pairwise(cuts)
    ]
    merged, whole = (
        report.merge(parts[i] for i in rng.permutation(len(parts))),
        large.evidence(key=["order_id"]),
    )
    for name in ("rows", "reasons", "unscored_reasons", "faults", "normal_rows", "listing"):
        assert getattr(merged, name) == getattr(whole, name), name
    np.testing.assert_array_equal(merged.scores, whole.scores)
    assert merged.groups.breakdowns() == whole.groups.breakdowns()
    assert (merged.sample.table, merged.sample.cells) == (whole.sample.table, whole.sample.cells)


def test_evidence_agrees_with_pandas(large):
    found, frame = large.evidence(), large.written().to_pandas()
    outliers = frame[frame["is_outlier"].eq(True)]
    assert (found.rows, found.scored, found.outliers) == (40_000, 39_999, 2000)
    assert found.reasons == outliers["outlier_reason"].astype(str).value_counts().to_dict()
    worst = outliers.sort_values("outlier_score", ascending=False, kind="stable")[:50]
    assert [cell["position"] for cell in found.listing.worst_cells] == worst.index.tolist()
    assert found.listing.values["order_id"].to_pylist() == worst["order_id"].tolist()
    (plot,) = plots(found, large.model)
    for points, n in ((plot.normal, 2375), (plot.outliers, 830)):
        assert len(points.position) == pytest.approx(n, abs=25) and 18_000 < points.position.mean() < 22_000
        np.testing.assert_array_equal(points.observed, frame["price"][points.position])
        np.testing.assert_allclose(points.expected, frame["outlier_expected"][points.position])
    by_shop = frame.groupby("shop")["is_outlier"].agg(["count", "sum"])
    assert sorted(tuple(row.values()) for row in found.groups.counts["shop",].to_pylist()) == list(
        by_shop.itertuples()
    )


def test_evidence_does_not_keep_a_batchs_dictionary(large):
    notes = pa.array([f"{i:0100}" for i in range(40_000)]).dictionary_encode()
    noted = large._replace(table=large.table.append_column("note", notes))
    assert len(pickle.dumps(noted.evidence(0, 500))) < 150_000


def test_too_many_groups_are_dropped_whatever_the_batches(large, monkeypatch):
    monkeypatch.setattr(rates, "MOST_GROUPS", 1000)
    parts = [large.evidence(start, 800, group_by=["order_id"]) for start in (0, 800)]
    assert parts[0].groups.counts["order_id",].num_rows == 800
    assert report.merge(parts).groups.counts == {("order_id",): None}


def test_a_column_in_another_letter_case_is_still_the_one_at_fault(run):
    renamed = run.scoring(run.table.rename_columns({"price": "PRICE "}))
    evidence = renamed.evidence().concluded(run.model)
    assert not evidence.causes.causes and "price" in report.worst_rows(evidence, run.model)[0].values


def test_the_digest_is_json_without_cell_values(run):
    digest = run.evidence().digest(run.cutoff)
    text = json.dumps(digest, allow_nan=False)
    assert {row["row"] for row in digest["worst_rows"]} == set(range(1, 600, 50))
    assert digest["unscored_reasons"] == {"missing_target": 1}
    assert not [cell for row in run.table.to_pylist() for cell in row.values() if cell and str(cell) in text]


@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
@pytest.mark.parametrize("cutoff", [-1, 0, 3, np.inf])
def test_bars_hold_every_score_on_its_side_of_the_cutoff(scale, cutoff):
    score = np.append(scale * np.random.default_rng(0).standard_t(3, 5000), [0, 1e300])
    cutoff *= scale
    bars = histogram.bars(histogram.tally(score, score > cutoff), cutoff)
    json.dumps(bars, allow_nan=False)
    edges, total = np.array(bars["edges"]), np.add(bars["normal"], bars["outliers"])
    assert (sum(bars["normal"]), sum(bars["outliers"])) == ((score <= cutoff).sum(), (score > cutoff).sum())
    assert len(total) < 130 and not np.multiply(bars["normal"], bars["outliers"]).any()
    exact = [(score <= edge).sum() for edge in edges[1:-1]]
    np.testing.assert_allclose(total.cumsum()[:-1], exact, atol=20)


def test_the_plot_for_prefect_is_a_small_png_of_both_kinds_of_row(run):
    kind, data = report.score_plot(run.evidence().digest(run.cutoff)["histogram"]).split(",")
    image = Image.open(io.BytesIO(base64.b64decode(data)))
    assert (kind, image.format) == ("data:image/png;base64", "PNG") and len(data) < 40_000
    below_legend = np.array(image.convert("RGB"))[60:]
    normal, outliers = (
        np.flatnonzero((below_legend == ImageColor.getrgb(colour)).all(axis=2).any(axis=0))
        for colour in (charts.NORMAL, charts.OUTLIER)
    )
    assert normal.max() < outliers.min()


def test_a_large_bad_group_is_shown_before_small_unlucky_ones():
    counts = pa.table(
        {
            "key0": range(300),
            "scored": [5000, 50_000] + [2] * 298,
            "outliers": [500, 900] + [1] * 20 + [0] * 278,
        }
    )
    shown, others = rates.breakdown(counts)
    assert [group for group in shown if group.high] == [("0", 5000, 500, True)]
    assert sum(group.outliers for group in (*shown, others)) == 1420


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        (pa.array([2**63 - 1, None]), ["9223372036854775807", "(missing)"]),
        (pa.array([0.1, 1234567.0], pa.float32()), ["0.1", "1234567"]),
        (pa.array([-np.inf, np.nan, 1e300, -0.0]), ["-∞", "(missing)", "1e+300", "0"]),
        (pa.array([decimal.Decimal("1.50")]), ["1.50"]),
        (pa.array([datetime.datetime(9999, 12, 31)], pa.timestamp("us")), ["9999-12-31 00:00:00"]),
        (pa.array([1], pa.timestamp("ns")), ["1970-01-01 00:00:00.000000001"]),
        (pa.array([5], pa.duration("ns")), ["5 ns"]),
        (pa.array(["x" * 999]), ["x" * 39 + "…" + "x" * 20]),
    ],
)
def test_cells_are_shown_faithfully(values, texts):
    assert words.cells(pa.chunked_array([values])) == texts


def test_percentages_never_round_to_none_or_all():
    assert [words.percent(n, 10**6) for n in (0, 1, 25_000, 999_999, 10**6)] == [
        "0%",
        "0.0001%",
        "2.5%",
        ">99.9%",
        "100.0%",
    ]
