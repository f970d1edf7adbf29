"""The steps as plain functions, called in and out of order."""

import json
import zipfile
from pathlib import Path

import pytest
from tables.support import detect, request, score, snapshot, write

from outlier_core.errors import InputError
from outlier_core.run import steps
from outlier_core.run.outputs import folder
from outlier_core.settings import STAGES


def test_a_step_out_of_order_says_what_it_takes(source, out):
    with steps.plan(request(source, out)) as plan:
        fitting = steps.sample(plan)
        with pytest.raises(InputError, match="result of repeat_ensemble, and was given that of sample"):
            steps.stage("fit_penalized", fitting)
        for unfinished in (plan, fitting):
            with pytest.raises(InputError, match="result of refit_on_normal"):
                steps.score(unfinished)
        with pytest.raises(InputError, match="was given a str"):
            steps.write("scores")
        for name in STAGES:
            fitting = steps.stage(name, fitting)
        with pytest.raises(InputError, match="publish takes the result of report or validate"):
            steps.publish(steps.write(steps.score(fitting)))

    with pytest.raises(InputError, match="inside the block"):
        steps.score(fitting)
    assert not out.exists()


def test_a_dated_output_is_replaced_by_another_runs_only_if_asked(source, table, tmp_path):
    night, other = tmp_path / "checked" / "2025-03-09", write(table, tmp_path / "other.parquet")
    detect(source, night)
    detect(source, night, target="Y", seed=1)
    before = snapshot(night)

    with pytest.raises(InputError, match=r"the source .*in\.parquet.*--replace"):
        detect(other, night)
    with pytest.raises(InputError, match="the target 'y'"):
        detect(source, night, target="size")
    assert snapshot(night) == before
    assert detect(other, night, replace=True)["source"] == str(other)


def test_the_output_of_the_first_release_still_scores_and_is_replaced(tmp_path):
    night, rows = tmp_path / "2025-03-09", tmp_path / "rows.parquet"
    with zipfile.ZipFile(Path(__file__).parents[1] / "detection/saved/1-linear.zip") as saved:
        saved.extractall(night / "model", ["model.json", "arrays.npz"])
        saved.extract("flags.parquet", night / "clean")
        saved.extract("rows.parquet", tmp_path)
    summary = {"format": 1, "source": str(rows), "settings": {"target": "y"}, "model": {"target": "y"}}
    (night / "summary.json").write_text(json.dumps(summary))
    (night / ".prefect-outliers.json").write_text(json.dumps({"format": 1, "files": list(snapshot(night))}))

    assert score(rows, night, tmp_path / "scored")["outliers"] > 0
    assert "cells" in detect(rows, night)["outputs"]
    assert not (night / "clean").exists()


def test_a_plan_used_without_its_block_is_refused_and_frees_the_output(source, out, monkeypatch):
    monkeypatch.setattr(folder, "WAIT_SECONDS", 0)
    plan = steps.plan(request(source, out))
    with pytest.raises(InputError, match="inside the block"):
        steps.sample(plan)
    assert detect(source, out)["verdict"] == "passed"
