"""Scheduled and deployed runs, executed by real runner and worker processes."""

import os
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pyarrow.parquet as pq
from prefect import flow
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.filters import DeploymentFilter
from prefect.client.schemas.schedules import CronSchedule
from prefect.events import emit_event
from prefect.flow_engine import run_flow
from prefect.states import Scheduled
from tables.support import detect
from tables.test_object_store import bucket, endpoint  # noqa: F401

from prefect_flows.harness import (
    PLANTED,
    ROOT,
    eventually,
    finished,
    flagged,
    run,
    running,
    runs_into,
    sales,
    write,
)
from prefect_outliers.flows import detect_outliers
from prefect_outliers.flows.served_block import update_block
from prefect_outliers.tasks import OutlierSettings


def test_serve_fires_on_its_schedule_and_backfills_by_the_schedules_date(server, client, tmp_path):
    # A zone in which it is not the day that it is in UTC.
    zone = ZoneInfo("Pacific/Kiritimati" if datetime.now(UTC).hour >= 11 else "Etc/GMT+12")
    write(tmp_path / "sales.parquet", sales())
    write(tmp_path / "2024-03-09" / "part.parquet", sales(450))
    serve = [
        "serve",
        "sales.parquet",
        "--target=price",
        "--out=checked/{date}",
        "--seed=3",
        "--name=every-night",
    ]
    serve += ["--cron", "* * * * * */20", "--timezone", zone.key]
    env = server.env | {"PREFECT_RUNNER_POLL_FREQUENCY": "1"}

    with running("prefect-outliers", *serve, env=env, cwd=tmp_path, log=tmp_path / "log"):
        fired = eventually(lambda: runs_into(tmp_path / "checked" / "{date}"))[0]
        (schedule,) = client.read_deployment_schedules(fired.deployment_id)
        client.update_deployment_schedule(fired.deployment_id, schedule.id, active=False)
        late_evening = datetime(2024, 3, 9, 23 if zone.key.startswith("Etc") else 1, tzinfo=zone)
        backfill = client.create_flow_run_from_deployment(
            fired.deployment_id,
            parameters={"source": str(tmp_path / "{date}")},
            state=Scheduled(scheduled_time=late_evening),
        )
        assert finished(fired.id).state.is_completed()
        assert finished(backfill.id).state.is_completed()
    client.delete_deployment(fired.deployment_id)

    assert fired.auto_scheduled
    tonight = tmp_path / "checked" / str(fired.expected_start_time.astimezone(zone).date())
    assert flagged(tonight) == PLANTED
    assert '"seed": 3' in (tonight / "summary.json").read_text()
    assert late_evening.astimezone(UTC).day != 9
    assert '"rows": 450' in (tmp_path / "checked" / "2024-03-09" / "summary.json").read_text()


def test_serve_scores_by_a_saved_model_with_the_edits_to_its_block(server, client, source, out, tmp_path):
    detect(source, out, target="price")
    write(tmp_path / "new.parquet", sales(seed=1))
    update_block("served-saved", OutlierSettings(keep=["size"]), is_needed=True)  # as an earlier start did
    OutlierSettings(keep=["age"]).save("served-saved", overwrite=True)
    serve = ["serve", "new.parquet", "--model=out", "--out=scored", "--keep=size", "--name=saved"]
    env = server.env | {"PREFECT_RUNNER_POLL_FREQUENCY": "1"}

    with running(
        "prefect-outliers", *serve, "--cron=0 0 29 2 *", env=env, cwd=tmp_path, log=tmp_path / "log"
    ):
        named = DeploymentFilter(name={"any_": ["saved"]})
        eventually(lambda: len(client.read_deployments(deployment_filter=named)) == 2)
        deployment = client.read_deployment_by_name("score-outliers/saved")
        assert finished(client.create_flow_run_from_deployment(deployment.id).id).state.is_completed()

    assert flagged(tmp_path / "scored") == PLANTED
    assert pq.read_table(tmp_path / "scored" / "flags").column_names[:2] == ["age", "is_outlier"]
    assert "Keeping the edits to keep" in (tmp_path / "log").read_text()


def test_a_subflow_takes_the_date_of_the_run_that_called_it(client, source, tmp_path):
    @flow
    def parent():
        detect_outliers(source, "price", str(tmp_path / "{date}" / "{other}"))

    nightly = DeploymentScheduleCreate(
        schedule=CronSchedule(cron="0 2 * * *", timezone="Asia/Tokyo"), active=False
    )
    deployment = client.create_deployment(client.create_flow(parent), "parent", schedules=[nightly])
    due = Scheduled(scheduled_time=datetime(2024, 2, 28, 17, tzinfo=UTC))

    run_flow(parent, client.create_flow_run_from_deployment(deployment, state=due))

    assert flagged(tmp_path / "2024-02-29" / "{other}") == PLANTED


def test_a_process_worker_runs_what_prefect_yaml_deploys(server, client, source, out, tmp_path, bucket):  # noqa: F811
    login = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
    how = {"env": server.env | login | {"PREFECT_WORKER_QUERY_SECONDS": "1"}, "cwd": tmp_path}
    worker = ["worker", "start", "--pool", "outliers", "--type", "process", "--install-policy", "never"]
    deploy = ["--no-prompt", "deploy", "--all", "--prefect-file", ROOT / "deployments" / "prefect.yaml"]

    with running("prefect", *worker, log=tmp_path / "log", **how):
        eventually(lambda: "outliers" in [pool.name for pool in client.read_work_pools()])
        deployed = run("prefect", *deploy, **how)
        assert deployed.returncode == 0, deployed.stdout + deployed.stderr
        names = DeploymentFilter(name={"any_": ["nightly", "accept", "on-demand", "on-event"]})
        found = {each.name: each for each in client.read_deployments(deployment_filter=names)}
        assert found["nightly"].parameters["out"] == "/data/checked/{date-1}"
        assert found["nightly"].schedules[0].schedule.timezone == "Europe/London"
        assert found["accept"].parameters["out"] == "/data/checked/{date}"
        client.delete_deployment(found["nightly"].id)

        def ask(source, out, **variables):
            parameters = {"source": source, "target": "price", "out": out}
            return client.create_flow_run_from_deployment(
                found["on-demand"].id, parameters=parameters, job_variables=variables
            )

        bucket.put("in.parquet", sales())
        lasting = ask(source, "out", working_dir=str(tmp_path))
        stored = ask(bucket.url("in.parquet"), bucket.url("checked"))
        passing = ask(source, "checked/nox")
        assert finished(lasting.id).state.is_completed()
        assert finished(stored.id).state.is_completed()
        assert bucket.table("checked/flags/")["is_outlier"].to_pylist().count(True) == len(PLANTED)
        assert finished(passing.id).state.message.startswith("Bad input: out is the relative path")

        assert found["on-event"].parameters == {"model": "/data/checked/reference"}
        client.request("PATCH", f"/deployments/{found['on-event'].id}", json={"parameters": {"model": out}})
        landed = {"source": write(tmp_path / "new.parquet", sales(seed=1)), "out": f"{out}-scored"}
        emit_event("table.landed", {"prefect.resource.id": "table.deliveries"}, payload=landed)
        (triggered,) = eventually(lambda: runs_into(landed["out"]))
        assert finished(triggered.id).state.is_completed()

    assert flagged(out) == flagged(landed["out"]) == PLANTED
