"""detect_outliers and score_outliers, called from Python against a real server."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import fields
from pathlib import Path
from unittest.mock import ANY

import cloudpickle
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from prefect import flow
from prefect.client.schemas.filters import LogFilter
from prefect.exceptions import ParameterTypeError
from pydantic import ValidationError

from outlier_core import OutlierDetector, job
from outlier_core.errors import InputError, MissingDataError, ValidationFailedError
from outlier_core.job import Request
from outlier_core.models import pipeline
from outlier_core.settings import STAGES, Settings
from outlier_core.validation import Checks
from prefect_flows.harness import (
    PLANTED,
    ROOT,
    artifacts,
    event_of,
    eventually,
    flagged,
    logs,
    run,
    run_id,
    runs_into,
    sales,
    task_states,
    write,
)
from prefect_outliers import tasks
from prefect_outliers.flows import detect_outliers, score_outliers
from prefect_outliers.tasks import OutlierSettings, progress
from prefect_outliers.tasks.failures import Fault

pytestmark = pytest.mark.usefixtures("no_charts")


def test_a_run_shows_its_tasks_artifacts_and_event(client, source, out):
    state = detect_outliers(source, "price", out, return_state=True)

    assert flagged(out) == PLANTED
    assert state.result() == json.loads(Path(out, "summary.json").read_text()) | {"timings": ANY}
    assert state.message == "Passed: 4 outliers in 400 scored rows (1.0%)."
    states = task_states(run_id(state))
    assert list(states) == ["plan", "sample", *STAGES, "score", "write", "validate", "report", "publish"]
    assert set(states.values()) == {"Completed"}

    shown = artifacts(run_id(state))
    assert sorted(row["row"] - 1 for row in json.loads(shown["table"].data)) == PLANTED
    for part in (
        "# Passed",
        "| 400 | 400 | 0 | 4 |",
        "data:image/png",
        "- ` size `\n- ` age `",
        "- Round 1:",
    ):
        assert part in shown["markdown"].data

    event = event_of(client, out)
    assert event["event"] == "prefect-outliers.run.passed"
    assert (event["payload"]["rows"], event["payload"]["outliers"]) == (400, 4)
    assert f"prefect.flow-run.{run_id(state)}" in [each["prefect.resource.id"] for each in event["related"]]


@pytest.mark.parametrize("method", ["auto", "elo", "dbrm-lasso"])
def test_the_flow_gives_the_estimators_scores_through_the_methods_own_stages(server, source, out, method):
    state = detect_outliers(source, "price", out, method=method, on_failure="warn", return_state=True)

    detector = OutlierDetector(method).fit(sales().drop_columns("price"), sales()["price"])
    assert pq.read_table(Path(out, "flags"))["outlier_score"].to_pylist() == detector.outlier_scores_.tolist()
    stages = tuple(name for name in STAGES if task_states(run_id(state))[name] != "Skipped")
    assert stages == pipeline.stages_of(Settings("price", method=method))


def test_the_flows_and_the_job_do_the_same_steps(server, source, out):
    def steps_of(**what):
        names = []
        job.run(Request(source, f"{out}-job", **what), lambda name, work: names.append(name) or work())
        return names

    detected = detect_outliers(source, "price", out, return_state=True)
    scored = score_outliers(source, out, f"{out}-scored", return_state=True)

    assert list(task_states(run_id(detected))) == steps_of(settings=Settings("price"))
    assert list(task_states(run_id(scored))) == steps_of(model=out)


def test_the_example_puts_a_task_of_its_own_between_the_steps(server, tmp_path):
    done = run("python", ROOT / "deployments" / "own_flow.py", env=server.env, cwd=tmp_path)

    assert done.returncode == 0, done.stderr
    assert "The price depends on" in done.stdout + done.stderr
    assert len(flagged(tmp_path / "own-flow-output" / "checked")) > 0


def test_a_flow_of_ones_own_fails_with_its_validation_after_publishing(server, source, out):
    @flow
    def mine():
        with tasks.plan(source, out, target="price", max_outlier_rate=0.001) as run:
            fitting = tasks.screen_candidates.with_options(retries=1)(tasks.sample.submit(run))
            fitting = tasks.refit_on_normal(tasks.fit_penalized(tasks.repeat_ensemble(fitting)))
            tasks.publish(tasks.validate(tasks.write(tasks.score(fitting))))

    with pytest.raises(ValidationFailedError):
        mine()
    assert flagged(out) == PLANTED


def test_a_failed_validation_fails_the_run_after_the_evidence(client, source, out):
    state = detect_outliers(source, "price", out, max_outlier_rate=0.001, split=True, return_state=True)

    assert (state.name, state.message.split(":")[0]) == ("Failed", "Validation failed")
    with pytest.raises(ValidationFailedError):
        state.result()
    assert flagged(out) == PLANTED
    assert not Path(out, "clean").exists()
    states = task_states(run_id(state))
    assert [states[name] for name in ("validate", "report", "publish")] == [
        "Failed",
        "Completed",
        "Completed",
    ]
    assert "Traceback" not in logs(run_id(state))
    errors = client.read_logs(LogFilter(flow_run_id={"any_": [run_id(state)]}, level={"ge_": 40}))
    assert any(
        line.task_run_id and "clean/ is withheld; with on_failure warn" in line.message for line in errors
    )
    assert "## Failed checks" in artifacts(run_id(state))["markdown"].data
    assert event_of(client, out)["event"] == "prefect-outliers.run.failed"


def test_a_failed_validation_only_warns_if_asked(client, source, out):
    state = detect_outliers(
        source, "price", out, max_outlier_rate=0.001, on_failure="warn", return_state=True
    )

    assert state.is_completed()
    assert state.result()["validation"]["failures"][0] in logs(run_id(state))
    assert event_of(client, out)["event"] == "prefect-outliers.run.warned"


def test_scoring_catches_a_night_that_a_refit_absorbs(server, source, out, tmp_path):
    detect_outliers(source, "price", out)
    night = sales(seed=1)
    night = night.set_column(3, "price", pa.array(night["price"].to_numpy() + 50))
    wrong = write(tmp_path / "night.parquet", night)

    assert detect_outliers(wrong, "price", str(tmp_path / "refit"))["verdict"] == "passed"
    with pytest.raises(ValidationFailedError):
        score_outliers(wrong, out, str(tmp_path / "scored"))
    assert len(flagged(tmp_path / "scored")) == 400


@pytest.mark.parametrize(
    ("path", "target", "error", "heading"),
    [
        ("absent", "price", MissingDataError, "Missing data"),
        ("sales.parquet", "prise", InputError, "Bad input"),
    ],
)
def test_wrong_input_fails_at_once_with_no_traceback(server, source, out, path, target, error, heading):
    state = detect_outliers(str(Path(source).with_name(path)), target, out, return_state=True)

    assert state.message.startswith(f"{heading}: ")
    with pytest.raises(error):
        state.result()
    assert task_states(run_id(state), last="plan") == {"plan": "Failed"}
    assert "Traceback" not in logs(run_id(state))


def test_a_fault_of_ours_says_so_and_is_not_retried(server, source, out, monkeypatch):
    calls = []
    monkeypatch.setattr(pipeline, "_fit", lambda state: calls.append(state) or 1 / 0)
    state = detect_outliers(source, "price", out, return_state=True)

    assert state.message.startswith("Fault in prefect-outliers: ZeroDivisionError")
    assert "pipeline.py" in state.message
    with pytest.raises(Fault):
        state.result()
    assert len(calls) == 1


def test_long_work_shows_a_bar_that_ends_full(server, source, out, monkeypatch):
    monkeypatch.setattr(progress, "PROGRESS_SECONDS", 0)
    state = detect_outliers(source, "price", out, return_state=True)

    assert artifacts(run_id(state))["progress"].data == 100


def test_a_second_run_into_one_output_waits_for_the_first(client, source, out, tmp_path):
    later = write(tmp_path / "later.parquet", sales(450))
    second = []

    def hold_until_the_second_waits(name, work):
        if name == "write":
            second.append(pool.submit(copy_context().run, detect_outliers, later, "price", out))
            (waiting,) = eventually(lambda: runs_into(out))
            its_log = LogFilter(flow_run_id={"any_": [waiting.id]})
            eventually(lambda: any("Waiting" in line.message for line in client.read_logs(its_log)))
            assert not second[0].done()
        return work()

    with ThreadPoolExecutor(1) as pool:
        job.run(Request(source, out, Settings("price")), hold_until_the_second_waits)

    assert second[0].result()["rows"] == pq.read_table(Path(out, "flags")).num_rows == 450


def test_the_form_and_the_block_hold_every_option_once():
    options = {field.name for kind in (Settings, Checks, Request) for field in fields(kind)}
    form = detect_outliers.parameters.properties

    assert sorted([*form, *OutlierSettings.model_fields]) == sorted(options - {"checks", "model"})
    assert all(field["description"] for field in form.values())
    assert [name for name, field in form.items() if "anyOf" in field] == ["target"]
    assert detect_outliers.parameters.required == ["source", "out"]


def test_the_server_registers_the_block_and_a_saved_one_applies(client, source, out):
    assert client.read_block_type_by_slug("outlier-settings").name == "Outlier Settings"
    OutlierSettings(seed=5, keep=["size"], penalty=0.25).save("narrow")

    summary = detect_outliers(source, "price", out, settings=OutlierSettings.load("narrow"))

    assert (summary["settings"]["seed"], summary["settings"]["penalty"]) == (5, 0.25)
    assert pq.read_table(Path(out, "flags")).column_names[:2] == ["size", "is_outlier"]


def test_wrong_parameters_are_refused(server, source, out):
    with pytest.raises(ParameterTypeError, match="max_outlier_rate"):
        detect_outliers(source, "price", out, max_outlier_rate=5)
    with pytest.raises(ValidationError, match="sead"):
        OutlierSettings(sead=1)


def test_the_form_takes_paths_pasted_text_and_names_with_commas(server, tmp_path):
    table = sales().rename_columns(["size", "age", "noise, dB", "price"])
    source, out = Path(write(tmp_path / "in.parquet", table)), tmp_path / "out"

    summary = detect_outliers(source, "price", f"{out}\n", features=["size, age", "noise, dB", ""])

    assert summary["settings"]["features"] == ["size", "age", "noise, dB"]
    assert score_outliers(f"{source}\r\n", out, tmp_path / "scored")["outliers"] == 4


def test_the_flows_can_be_pickled_as_serve_does():
    for each in (detect_outliers, score_outliers):
        assert cloudpickle.loads(cloudpickle.dumps(each)).name == each.name
