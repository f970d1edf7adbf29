"""From a failed night in the Prefect UI, through accepting it, to a passing retry."""

import json
from datetime import UTC, datetime, time

import pyarrow.parquet as pq
from prefect.client.schemas.filters import ArtifactFilter, DeploymentFilter
from prefect.states import Scheduled
from tables.feeds import day, orders

from prefect_flows.harness import (
    artifacts,
    event_of,
    eventually,
    finished,
    markdown_on,
    run_id,
    running,
    submit,
    write,
)
from prefect_outliers.flows import accept_findings, detect_outliers
from prefect_outliers.tasks import OutlierSettings

BAD = 8


def write_feed(folder):
    """On the last night, York's prices are in pence."""
    for number in range(BAD + 1):
        table = orders(number, york=100 if number == BAD else 1)
        keys = [f"order-{number}-{row}" for row in range(table.num_rows)]
        write(folder / f"{day(number)}.parquet", table.append_column("order", [keys]))
    return f"{folder}/{{date}}.parquet"


def test_a_failed_night_is_accepted_and_retried_in_the_ui(server, client, page, tmp_path):
    serve = ["serve", write_feed(tmp_path / "sales"), "--out=checked/{date}", "--key=order", "--split"]
    serve += ["--cron=0 0 29 2 *", "--name=morning", "--base-url=https://example.invalid/checked"]
    env = server.env | {"PREFECT_RUNNER_POLL_FREQUENCY": "1"}
    out = tmp_path / "checked" / str(day(BAD))

    with running("prefect-outliers", *serve, env=env, cwd=tmp_path, log=tmp_path / "log"):
        named = DeploymentFilter(name={"any_": ["morning"]})
        eventually(lambda: len(client.read_deployments(deployment_filter=named)) == 2)
        nightly = client.read_deployment_by_name("detect-outliers/morning")
        # A retry must keep this date.
        due = Scheduled(scheduled_time=datetime.combine(day(BAD), time(2), UTC))
        night = client.create_flow_run_from_deployment(nightly.id, state=due)
        assert finished(night.id).state.is_failed() and not (out / "clean").exists()

        page.goto(f"/v2/runs/flow-run/{night.id}")
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_role("link").filter(has_text="-verdict").click()
        verdict = markdown_on(page, "Incidents")
        assert "price is 100 times its usual value" in verdict["text"] and "York" not in verdict["text"]
        assert verdict["links"]["open"] == f"https://example.invalid/checked/{day(BAD)}/report.html"

        page.goto(verdict["links"]["accept it"])
        page.get_by_role("textbox", name="incidents").fill("1")
        page.get_by_role("textbox", name="note").fill("York is in pence now")
        assert finished(submit(page)).state.message.startswith("Accepted 1 incident")

        page.goto(f"/v2/runs/flow-run/{night.id}")
        page.get_by_role("button", name="Open menu").first.click()
        page.get_by_role("menuitem", name="Retry").click()
        page.get_by_role("alertdialog").get_by_role("button", name="Retry").click()
        eventually(lambda: client.read_flow_run(night.id).run_count == 2)
        assert finished(night.id).state.is_completed()

    assert pq.read_table(out / "clean").num_rows == 150
    assert json.loads((out / "review.json").read_text())["reviews"][0]["note"] == "York is in pence now"
    shown = client.read_artifacts(artifact_filter=ArtifactFilter(flow_run_id={"any_": [night.id]}))
    assert [each.description[:18] for each in shown if each.key] == ["Passed: 0 outliers"]


def test_levels_and_keys_are_shown_only_if_asked(client, tmp_path):
    source = write_feed(tmp_path / "sales")
    in_york = orders(BAD)["depot"].to_pylist().count("York")
    for asked in (False, True):
        out = f"{tmp_path}/{asked}/{day(BAD)}"
        options = {"key": ["order"], "date": day(BAD), "settings": OutlierSettings(show_values=asked)}
        state = detect_outliers(source, "price", out, **options, return_state=True)

        shown, event = artifacts(run_id(state)), event_of(client, out)
        (incident,) = event["payload"]["incidents"]
        assert (incident["kind"], incident["column"], incident["rows"]) == ("unit", "price", in_york)
        assert "price is 100 times" in event["payload"]["cause"]
        assert ["York" in str(each) for each in (shown["markdown"].data, event)] == [asked, asked]
        assert ("order-8-" in shown["table"].data) == asked
        assert "York" not in state.message + (tmp_path / out / "summary.json").read_text()

    refused = accept_findings(out, keys=["order-0-0"], return_state=True)
    assert refused.message.startswith("Bad input: In keys, item 1 matches no flagged row")
    assert accept_findings(out, rows="all", incidents=1)["rows"] == in_york
