"""Nights through the flow: a fault never becomes the baseline, and a schedule finds its history."""

import json
from datetime import UTC, datetime

from tables.feeds import FIRST, day, orders

from prefect_flows.harness import eventually, finished, logs, running, runs_into, task_states, write
from prefect_outliers.flows import detect_outliers


def test_forty_nights_with_an_incident_that_outlasts_the_window(server, tmp_path, no_charts):
    faulty, outcomes = range(7, 38), []
    for number in range(40):
        # The source is overwritten, so nothing but the outputs remembers the good nights.
        source = write(tmp_path / "latest.parquet", orders(number, york=100 if number in faulty else 1))
        options = {"learner": "linear", "split": True, "max_outlier_rate": 1, "date": day(number)}
        state = detect_outliers(source, "price", str(tmp_path / "{date}"), **options, return_state=True)
        out = tmp_path / str(day(number))
        incidents = json.loads((out / "incidents.json").read_text())["incidents"]
        found = [(one["kind"], one["column"], one["where"]["levels"], one["since"]) for one in incidents]
        outcomes.append((state.is_completed(), (out / "clean").exists(), found))

    failure = (False, False, [("unit", "price", ["York"], str(day(faulty[0])))])
    assert outcomes == [failure if number in faulty else (True, True, []) for number in range(40)]


def test_a_schedule_checks_yesterday_against_the_nights_before(server, client, tmp_path):
    today = (datetime.now(UTC).date() - FIRST).days
    for number in range(today - 9, today + 1):  # today's too, in case midnight passes
        write(tmp_path / f"in/{day(number)}.parquet", orders(number, york=100 if number >= today - 1 else 1))
    serve = ["serve", "in/{date-1}.parquet", "--out=checked/{date-1}", "--cron", "* * * * * */20"]
    env = server.env | {"PREFECT_RUNNER_POLL_FREQUENCY": "1"}

    with running("prefect-outliers", *serve, "--target=price", env=env, cwd=tmp_path, log=tmp_path / "log"):
        fired = eventually(lambda: runs_into(tmp_path / "checked" / "{date-1}"))[0]
        (schedule,) = client.read_deployment_schedules(fired.deployment_id)
        client.update_deployment_schedule(fired.deployment_id, schedule.id, active=False)
        state = finished(fired.id).state
        log = logs(fired.id)
        assert task_states(fired.id)["compare_nights"] == "Completed"
    name = client.read_deployment(fired.deployment_id).name
    accepting = client.read_deployment_by_name(f"accept-findings/{name}")
    client.delete_deployment(fired.deployment_id)
    assert accepting.parameters["out"] == f"{tmp_path}/checked/{{date}}"

    night = day((fired.expected_start_time.astimezone(UTC).date() - FIRST).days - 1)
    summary = json.loads((tmp_path / "checked" / str(night) / "summary.json").read_text())
    assert fired.auto_scheduled and summary["history"]["from_source"] >= 8
    assert state.is_failed() and "price is 100 times" in state.message and "York" not in state.message
    assert "NoneType: None" not in log and "Engine execution" not in (tmp_path / "log").read_text()
