"""What Prefect shows of a run: its names, its addresses, and only its latest attempt."""

import json
from pathlib import Path

import pytest
from prefect import flow
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.filters import ArtifactFilter

from prefect_flows.harness import PLANTED, run_id, sales, write
from prefect_outliers.flows import detect_outliers
from prefect_outliers.flows.served_block import update_block
from prefect_outliers.tasks import OutlierSettings, naming, progress

pytestmark = pytest.mark.usefixtures("no_charts")


def summary_of(source, target):
    return {"source": source, "settings": {"target": target}, "model": {}}


def test_keys_tell_tables_and_targets_apart_and_join_nights():
    different = [
        summary_of(source, target)
        for source in ("/a/sales/2025-03-09", "/b/sales/2025-03-09", "/a/売上.parquet", "/a/返品.parquet")
        for target in ("価格", "цена", "price", "Price", [], ["price", "size"])
    ]
    assert len({naming.key(summary) for summary in different}) == len(different)
    monday, tuesday = (summary_of(f"/a/sales/2025-03-{day}/*.parquet", "price") for day in (10, 11))
    assert naming.key(monday) == naming.key(tuesday)
    assert naming.title(monday) == "price in sales"


@pytest.mark.parametrize(
    ("out", "base_url", "folder"),
    [
        ("/data/checked", "https://example.invalid/c/", "c"),
        ("/data/checked/2025-03-09", "https://example.invalid/c", "c/2025-03-09"),
        ("s3://lake/day=2025-03-09/a b", "https://example.invalid/c", "c/day%3D2025-03-09/a%20b"),
        ("/data/checked/2025-03-09", "https://example.invalid/{date}/c", "2025-03-09/c"),
    ],
)
def test_a_base_url_leads_to_each_nights_report(out, base_url, folder):
    assert naming.report_link(out, base_url) == f"https://example.invalid/{folder}/report.html"


def test_a_retry_shows_only_its_own_artifacts(client, source, out, monkeypatch):
    monkeypatch.setattr(progress, "PROGRESS_SECONDS", 0)
    attempts = []

    @flow(retries=1)
    def nightly():
        attempts.append(create_markdown_artifact("Mine.", key="outliers-of-my-own"))
        if len(attempts) == 2:
            write(Path(source), sales().filter([row not in PLANTED for row in range(400)]))
        return detect_outliers.fn(source, "price", out, max_outlier_rate=0).result()

    state = nightly(return_state=True)

    assert json.loads(Path(out, "summary.json").read_text())["outliers"] == 0
    shown = client.read_artifacts(artifact_filter=ArtifactFilter(flow_run_id={"any_": [run_id(state)]}))
    assert {artifact.id for artifact in shown} > set(attempts)
    ours = sorted(artifact.description for artifact in shown if artifact.type and artifact.id not in attempts)
    assert ours[0].startswith("Passed: 0 outliers")
    assert ours.count("outliers: write") == 1 and len(set(ours)) == len(ours)


def test_restarting_serve_keeps_edits_to_its_block_and_applies_new_options(server):
    def restart(**options):
        found = update_block("served-restarted", OutlierSettings(**options), bool(options))
        block = OutlierSettings.load("served-restarted")
        return found[1], (block.seed, block.min_scored_share, block.keep)

    assert update_block("served-restarted", OutlierSettings(), False) == (False, [])
    assert restart(seed=1, keep=["a"]) == ([], (1, 0.5, ["a"]))
    OutlierSettings(seed=2, min_scored_share=0.9, keep=["a"]).save("served-restarted", overwrite=True)

    assert restart(seed=1, keep=["a"]) == (["seed", "min_scored_share"], (2, 0.9, ["a"]))
    assert restart(seed=3, keep=["a"]) == (["min_scored_share"], (3, 0.9, ["a"]))
    assert restart() == (["min_scored_share"], (0, 0.9, []))
