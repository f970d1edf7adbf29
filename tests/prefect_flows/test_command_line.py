"""The command, as a user types it."""

import json
import os
import re
import socket
import threading
from dataclasses import fields
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pyarrow as pa
import pytest
from prefect.settings import PREFECT_API_URL, temporary_settings

from outlier_core.job import Request
from outlier_core.models import pipeline
from outlier_core.run.request import build_request
from outlier_core.settings import Settings
from outlier_core.validation import Checks
from prefect_flows.harness import PLANTED, flagged, run, sales, write
from prefect_outliers.flows import console
from prefect_outliers.flows.arguments import parser
from prefect_outliers.flows.cli import main
from prefect_outliers.tasks import OutlierSettings

pytestmark = pytest.mark.usefixtures("no_charts")

EVERY_OPTION = """
    --features a,b --features "c,d" --exclude e --group-by f --method elo --learner pls
    --sensitivity 0.2 --seed 4 --key h --keep g
    --show-values --base-url https://example.invalid
    --split --replace --max-outlier-rate 0.3 --min-scored-share 0.9
    --on-failure warn --gx-project p --gx-suite s --gx-rows all --candidate-share 0.1 --penalty 2
    --l1-ratio 0.5 --n-submodels 7 --max-components 3 --max-rounds 2 --check-features --dask
    scheduler --date 2027-01-31 --history 7 --date-column h --repair
"""


@pytest.fixture
def detect(source, out, monkeypatch):
    monkeypatch.setenv("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")  # main would leave it set
    return ["detect", source, "--target", "price", "--out", out]


def imports_of(*arguments):
    done = run("prefect-outliers", *arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 0, done.stderr
    return {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}


def test_help_imports_no_library():
    loaded = imports_of("detect", "--help")

    assert "argparse" in loaded
    assert not loaded & {"prefect", "pydantic", "numpy", "pyarrow", "pandas", "sklearn", "rich"}


def test_no_prefect_never_imports_prefect(detect, out):
    assert "prefect" not in imports_of(*detect, "--no-prefect")
    assert flagged(out) == PLANTED


def test_every_setting_has_an_option_that_reaches_the_request(detect):
    options = vars(parser().parse_args([*detect, *EVERY_OPTION.split()]))
    del options["command"]
    request = build_request(options)

    assert request.settings.features == ("a", "b", "c,d")
    untouched = [
        field.name
        for given, kind in ((request, Request), (request.settings, Settings), (request.checks, Checks))
        for field in fields(kind)
        if getattr(given, field.name) == field.default
    ]
    assert untouched == ["model", "gx_checkpoint"]


def test_it_shows_progress_then_the_verdict_and_the_worst_rows(detect, capsys):
    assert main([*detect, "--no-prefect"]) == 0

    shown = capsys.readouterr()
    assert "repeat_ensemble" in shown.err
    assert "Passed: 4 outliers in 400 scored rows (1.0%)." in shown.out
    assert sorted(int(row) - 1 for row in re.findall(r"^ +(\d+) .* to ", shown.out, re.M)) == PLANTED


def test_a_narrow_terminal_leaves_out_columns_rather_than_break_numbers(detect, capsys, monkeypatch):
    monkeypatch.setattr(console, "_LOG_WIDTH", 44)
    assert main([*detect, "--no-prefect"]) == 0

    rows = re.findall(r"^ +(\d+) +-?[\d.]+ +-?[\d.]+ +too_high *$", capsys.readouterr().out, re.M)
    assert sorted(int(row) - 1 for row in rows) == PLANTED


def test_names_stay_text_in_the_terminal(tmp_path, out, capsys):
    table = sales().rename_columns(["[/bold]\x1b[2J", ":smile:", "noise", "price"])
    source = write(tmp_path / "names.parquet", table)

    assert main(["detect", source, "--target=price", f"--out={out}", "--no-prefect"]) == 0

    shown = capsys.readouterr().out
    assert "\x1b" not in shown
    assert r"[/bold]\x1b[2J" in shown
    assert ":smile:" in shown


@pytest.mark.parametrize(
    ("extra", "status", "message"),
    [
        (["--max-outlier-rate=0.001"], 1, "Validation failed: "),
        (["--max-outlier-rate=0.001", "--on-failure=warn"], 0, "Validation failed (warning only)"),
        (["--target=prise"], 2, "Did you mean 'price'?"),
        (["--sensitivity=2"], 2, "sensitivity must be above 0 and below 1"),
        (["--penalty=0"], 2, "penalty must be above 0"),
        (["--settings=absent"], 2, "block"),
    ],
)
@pytest.mark.parametrize("mode", [["--no-prefect"], []], ids=["no-prefect", "flow"])
def test_exit_status(server, detect, capsys, mode, extra, status, message):
    assert main([*detect, *mode, *extra]) == status

    shown = "".join(capsys.readouterr())
    assert message in shown
    assert "Traceback" not in shown


def test_a_fault_shows_its_own_message_in_the_terminal(server, detect, capsys, monkeypatch):
    monkeypatch.setattr(pipeline, "_fit", lambda state: 1 / 0)

    assert main(detect) == 3
    assert "Fault in prefect-outliers: division by zero" in capsys.readouterr().err


def test_options_override_a_saved_block(server, detect, out):
    OutlierSettings(seed=5, max_rounds=9).save("shared")

    assert main([*detect, "--settings=shared", "--seed=6"]) == 0

    settings = json.loads(Path(out, "summary.json").read_text())["settings"]
    assert (settings["seed"], settings["max_rounds"]) == (6, 9)


def test_score_judges_new_rows_and_names_a_missing_column(detect, out, tmp_path, capsys):
    main([*detect, "--no-prefect"])
    score = ["score", "--model", out, "--out", str(tmp_path / "scored" / "{date}"), "--no-prefect"]
    days = {datetime.now(UTC).date()}

    assert main([*score, write(tmp_path / "new.parquet", sales(seed=1))]) == 0
    (written,) = (tmp_path / "scored").glob("2*")
    assert written.name in map(str, days | {datetime.now(UTC).date()})
    assert flagged(written) == PLANTED

    assert main([*score, write(tmp_path / "new.parquet", sales().drop_columns("age"))]) == 2
    assert "'age'" in capsys.readouterr().err


def test_compare_prints_a_line_for_each_method(source, capsys):
    assert main(["compare", source, "--target=price", "--methods=auto,lts"]) == 0

    shown = capsys.readouterr().out
    assert re.search(r"^ *auto +4 +100% ", shown, re.M)
    assert re.findall(r"^ *(no cleaning|lts|elo) ", shown, re.M) == ["no cleaning", "lts"]
    assert main(["compare", source, "--target=price", "--methods=magic"]) == 2


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--cron=0 2 * * *"], "prefect server start"),
        (["--cron=nightly"], "not a cron line"),
        (["--cron=0 2 * * *", "--timezone=Paris"], "no time zone 'Paris'"),
    ],
)
def test_serve_says_what_it_lacks(detect, capsys, extra, message):
    assert main(["serve", *detect[1:], *extra]) == 2
    assert message in capsys.readouterr().err


def test_a_server_that_is_down_is_named_without_a_traceback(detect):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{reserved.getsockname()[1]}/api"
        done = run("prefect-outliers", *detect, env=os.environ | {"PREFECT_API_URL": address})

    assert done.returncode == 3
    assert f"No Prefect server answers at {address}" in done.stderr
    assert "prefect server start" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_server_that_wants_a_password_says_how_to_give_one(detect, capsys):
    class Guarded(BaseHTTPRequestHandler):
        """As Prefect's server does, it answers the health check to anyone."""

        def do_GET(self):
            self.send_response(200 if self.path.endswith("/health") else 401)
            self.end_headers()

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Guarded) as guarded:
        threading.Thread(target=guarded.serve_forever, daemon=True).start()
        with temporary_settings({PREFECT_API_URL: f"http://127.0.0.1:{guarded.server_port}/api"}):
            assert main(detect) == 3
        guarded.shutdown()

    said = capsys.readouterr().err
    assert "PREFECT_API_AUTH_STRING" in said and "Traceback" not in said and "Fault" not in said


def test_the_demo_passes_the_good_night_and_names_the_bad_ones_incident(server, detect, out, capsys):
    assert main(["demo", "--out", out]) == 0

    good, bad = capsys.readouterr().out.split("The next night")
    found, false = re.search(r"Found (\d+) of the 15 .* flagged (\d+) of", good).groups()
    assert "Passed" in good
    assert int(found) >= 14
    assert int(false) <= 2
    assert re.search(r"Incident 1: weight_kg is 1,000 times .* depot is Leeds", bad)
    assert "Incident 2" not in bad
    assert [path.parent.name for path in Path(out).glob("checked/*/clean")] == ["2025-03-24"]


def test_the_demo_never_overwrites_another_table(tmp_path):
    mine = Path(write(tmp_path / "deliveries" / "2025-03-03.parquet", pa.table({"mine": [1]})))
    before = mine.read_bytes()

    assert main(["demo", "--out", str(tmp_path), "--no-prefect"]) == 2
    assert mine.read_bytes() == before


def test_a_file_name_cannot_steer_the_terminal(tmp_path, out, capsys):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "\x1b[2J\x9b.parquet").write_bytes(b"PAR1 damaged")

    assert main(["detect", str(tmp_path / "in"), "--target=price", f"--out={out}", "--no-prefect"]) == 2
    assert r"\x1b[2J\x9b.parquet" in capsys.readouterr().err


def test_telemetry_is_off_before_prefect_is_imported():
    code = """if True:
        import os, sys
        from prefect_outliers.flows.cli import main

        def stop_at_prefect(event, arguments):
            if event == "import" and arguments[0] == "prefect":
                print(os.environ["DO_NOT_TRACK"], flush=True)
                os._exit(0)

        sys.addaudithook(stop_at_prefect)
        main(["serve", "in", "--target=y", "--out=out", "--cron=0 2 * * *"])
    """
    assert run("python", "-c", code, env=os.environ | {"DO_NOT_TRACK": ""}).stdout == "1\n"


def test_sigterm_ends_the_command_in_good_order(detect):
    """So that what must end with it, such as the embedded server, does."""
    code = """if True:
        import signal, sys
        from outlier_core import job
        from prefect_outliers.flows.cli import main

        job.run = lambda *arguments: signal.raise_signal(signal.SIGTERM)
        sys.exit(main(sys.argv[1:]))
    """
    done = run("python", "-c", code, *detect, "--no-prefect")
    assert (done.returncode, done.stderr) == (3, "Interrupted.\n")


def test_targets_are_optional_and_repeatable(server, tmp_path, out):
    source = write(tmp_path / "in.parquet", sales().rename_columns(["size", "age", "noise", "Price, EUR"]))

    def targets(*options):
        assert main(["detect", source, f"--out={out}", *options]) == 0
        return json.loads(Path(out, "summary.json").read_text())["settings"]["target"]

    assert targets("--key=noise") == []
    assert flagged(out) == PLANTED
    assert targets("--target=Price, EUR", "--no-prefect") == "Price, EUR"
    assert targets("--target=Price, EUR", "--target=size,age") == ["Price, EUR", "size", "age"]
