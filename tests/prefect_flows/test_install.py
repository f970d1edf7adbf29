"""The package as users get it: from a wheel or a git URL, away from the checkout."""

import os
import re
import shutil
import sqlite3
import subprocess
import zipfile
from contextlib import closing

import pytest

from outlier_core.settings import STAGES
from prefect_flows.harness import PLANTED, ROOT, flagged, run, runs_into, task_states

PACKAGES = {
    "outlier_core": "outlier_core",
    "flows": "prefect_outliers/flows",
    "tasks": "prefect_outliers/tasks",
}


@pytest.fixture
def project(tmp_path):
    """A copy, so that no build leaves files in the checkout or picks up stale ones."""
    copy = tmp_path / "project"
    for folder in (*PACKAGES, "deployments", "tests"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


@pytest.fixture
def wheel(project):
    built = run("python", "-m", "build", "--no-isolation", project)
    assert built.returncode == 0, built.stderr
    return next((project / "dist").glob("*.whl"))


def detect_with(requirement, source, out, env, tmp_path):
    """Install into an empty folder, run the command from there, and check that it said nothing stray."""
    site = tmp_path / "site"
    alone = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    installed = run("python", "-m", "pip", "install", *alone, "--target", site, requirement)
    assert installed.returncode == 0, installed.stderr
    how = {"env": env | {"PYTHONPATH": str(site)}, "cwd": tmp_path}
    where = "import outlier_core as a, prefect_outliers.flows as b; print(a.__file__, b.__file__)"
    assert run("python", "-c", where, **how).stdout.count(str(site)) == 2

    done = run(site / "bin" / "prefect-outliers", "detect", source, "--target=price", f"--out={out}", **how)

    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("\nPassed")
    assert flagged(out) == PLANTED
    return [line for line in done.stderr.splitlines() if not re.fullmatch(r"  \w+ +[\d.]+ s", line)]


def test_the_wheel_holds_every_file_and_no_top_level_flows_or_tasks(project, wheel):
    held = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}

    assert held == {
        f"{package}/{path.relative_to(project / folder).as_posix()}"
        for folder, package in PACKAGES.items()
        for path in (project / folder).rglob("*")
        if path.is_file()
    }


def test_a_wheel_runs_on_an_embedded_server_that_keeps_the_history(wheel, source, out, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    # Prefect itself would refuse to start a server under any profile but its default one.
    (home / "profiles.toml").write_text('active = "mine"\n[profiles.mine]\n')

    (home / "prefect.db").write_bytes(b"the user's own")
    own = {"PREFECT_HOME": str(home), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    own["PREFECT_API_DATABASE_CONNECTION_URL"] = f"sqlite+aiosqlite:///{home}/prefect.db"

    starting, showing = detect_with(wheel, source, out, os.environ | own, tmp_path)

    assert "embedded" in starting
    assert (home / "prefect.db").read_bytes() == b"the user's own"
    embedded_home = re.search(r"PREFECT_HOME=(\S+) .* prefect server start", showing)[1]
    with closing(sqlite3.connect(f"{embedded_home}/prefect.db")) as database:
        tasks = dict(database.execute("select name, state_name from task_run"))
        events = [name for (name,) in database.execute("select event from events")]
    assert [tasks[name] for name in (*STAGES, "publish")] == ["Completed"] * 5
    assert "prefect-outliers.run.passed" in events


def test_a_git_url_runs_on_the_configured_server(server, project, source, out, tmp_path):
    git = [
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgsign=false",
    ]
    for command in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        subprocess.run([*git, *command], cwd=project, check=True, capture_output=True)

    assert detect_with(f"git+{project.as_uri()}", source, out, server.env, tmp_path) == []

    (flow_run,) = runs_into(out)
    assert set(STAGES) < set(task_states(flow_run.id))
