"""The Prefect UI, in headless Chromium."""

import json
from pathlib import Path

import pyarrow as pa
from prefect.client.schemas.filters import DeploymentFilter

from prefect_flows.harness import (
    PLANTED,
    artifacts,
    eventually,
    finished,
    flagged,
    markdown_on,
    run_id,
    running,
    sales,
    submit,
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


def test_runs_start_from_the_form(server, client, page, source, tmp_path):
    serve = ["serve", source, "--target=size", "--out=unused", "--cron=0 0 29 2 *", "--name=form"]
    env = server.env | {"PREFECT_RUNNER_POLL_FREQUENCY": "1"}
    OutlierSettings(seed=8).save("eight", _sync=True)  # Playwright keeps an event loop running

    def fill_in(out):
        page.goto(f"/v2/deployments/deployment/{deployment.id}/run")
        page.get_by_role("tabpanel", name="str").get_by_role("textbox").fill("price")  # the target
        page.get_by_role("textbox", name="out", exact=True).fill(str(tmp_path / out))

    with running("prefect-outliers", *serve, env=env, cwd=tmp_path, log=tmp_path / "log"):
        named = DeploymentFilter(name={"any_": ["form"]})
        eventually(lambda: len(client.read_deployments(deployment_filter=named)) == 2)
        deployment = client.read_deployment_by_name("detect-outliers/form")
        fill_in("plain")
        started = [submit(page)]

        fill_in("chosen")
        page.get_by_role("button", name="Select learner").click()
        page.get_by_role("option", name="linear").click()
        page.get_by_role("switch", name="split").click()
        page.get_by_role("button", name="Select a block").click()
        page.get_by_role("option", name="eight").click()
        rate = page.get_by_role("spinbutton", name="max_outlier_rate")
        rate.fill("5")
        assert rate.evaluate("field => field.validity.rangeOverflow")
        rate.fill("0.02")
        started.append(submit(page))

        assert [finished(each).state.name for each in started] == ["Completed"] * 2

    for out, expected in {"plain": ["auto", False, 0, 0.05], "chosen": ["linear", True, 8, 0.02]}.items():
        settings = json.loads((tmp_path / out / "summary.json").read_text())["settings"]
        assert [settings[name] for name in ("learner", "split", "seed", "max_outlier_rate")] == expected
        assert flagged(tmp_path / out) == PLANTED


def test_names_and_cells_stay_text(page, tmp_path, out):
    size, age, constant, target = AWKWARD
    table = sales().drop_columns("noise").rename_columns([size, age, target])
    table = table.append_column(constant, pa.array([1] * 400)).append_column("shop", pa.array(AWKWARD * 100))
    source = write(tmp_path / "<i>|*sales*.parquet", table)

    state = detect_outliers(source, target, out, group_by=["shop"], return_state=True)

    page.goto(f"/v2/artifacts/artifact/{artifacts(run_id(state))['markdown'].id}")
    shown = markdown_on(page, "Variables selected")
    assert {*AWKWARD, source} <= set(shown["code"])
    assert (shown["marked"], shown["pictures"]) == ([], [True])

    page.set_content(Path(out, "report.html").read_text())
    assert all(name in page.locator("body").text_content() for name in AWKWARD)
    assert page.locator("img[src=x], [onerror]").count() == 0
