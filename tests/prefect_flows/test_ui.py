"""The Prefect UI, in headless Chromium."""

import json
from pathlib import Path

import pyarrow as pa
import pytest
from prefect.client.schemas.filters import DeploymentFilter

from prefect_flows.harness import (
    PLANTED,
    artifacts,
    eventually,
    finished,
    flagged,
    run_id,
    running,
    runs_into,
    sales,
    write,
)
from prefect_outliers.flows import detect_outliers
from prefect_outliers.tasks import OutlierSettings

AWKWARD = [
    "<b>bold</b><img src=x onerror=alert(1)>",
    "**a** | _b_ \\| [c](/d)",
    "`e` ``f`` www.example.invalid",
    "# g &amp; ![h](/i)",
]


@pytest.mark.parametrize("block", [None, "from-the-form"])
def test_a_run_starts_from_the_form(server, client, page, source, out, tmp_path, block):
    name = f"form-{block}".lower()
    serve = ["serve", "unused", "--target=unused", "--out=unused", "--cron=0 0 29 2 *", f"--name={name}"]
    env = server.env | {"PREFECT_RUNNER_POLL_FREQUENCY": "1"}
    if block:
        OutlierSettings(seed=8).save(block, _sync=True)  # Playwright keeps an event loop running

    with running("prefect-outliers", *serve, env=env, cwd=tmp_path, log=tmp_path / "log"):
        named = DeploymentFilter(name={"any_": [name]})
        (deployment,) = eventually(lambda: client.read_deployments(deployment_filter=named))
        page.goto(f"/v2/deployments/deployment/{deployment.id}/run")
        for field, value in {"source": source, "target": "price", "out": out}.items():
            page.get_by_role("textbox", name=field, exact=True).fill(value)
        page.get_by_role("button", name="Select learner").click()
        page.get_by_role("option", name="linear").click()
        page.get_by_role("switch", name="split").click()
        if block:
            page.get_by_role("button", name="Select a block").click()
            page.get_by_role("option", name=block).click()
        rate = page.get_by_role("spinbutton", name="max_outlier_rate")
        rate.fill("5")
        assert rate.evaluate("field => field.validity.rangeOverflow")
        rate.fill("0.02")
        page.get_by_role("button", name="Submit").click()

        (started,) = eventually(lambda: runs_into(out))
        assert finished(started.id).state.is_completed()

    settings = json.loads(Path(out, "summary.json").read_text())["settings"]
    assert (settings["learner"], settings["seed"]) == ("linear", 8 if block else 0)
    assert flagged(out) == PLANTED
    assert Path(out, "clean").is_dir()


def test_names_and_cells_stay_text(page, tmp_path, out):
    size, age, constant, target = AWKWARD
    table = sales().drop_columns("noise").rename_columns([size, age, target])
    table = table.append_column(constant, pa.array([1] * 400)).append_column("shop", pa.array(AWKWARD * 100))
    source = write(tmp_path / "<i>|*sales*.parquet", table)

    state = detect_outliers(source, target, out, group_by=["shop"], return_state=True)

    page.goto(f"/v2/artifacts/artifact/{artifacts(run_id(state))['markdown'].id}")
    shown = page.get_by_test_id("markdown-display")
    shown.get_by_role("heading", name="Variables selected").wait_for()
    assert {*AWKWARD, source} <= set(shown.locator("code").all_text_contents())
    assert shown.locator("a, b, i, em, strong").count() == 0
    assert shown.locator("img").evaluate_all("images => images.map(image => image.naturalWidth > 0)") == [
        True
    ]

    page.set_content(Path(out, "report.html").read_text())
    assert all(name in page.locator("body").text_content() for name in AWKWARD)
    assert page.locator("img[src=x], [onerror]").count() == 0
