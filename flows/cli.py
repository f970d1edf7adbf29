"""The `prefect-outliers` command. Each command imports what it needs: `--help` must not wait for it."""

import atexit
import gc
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import fields
from functools import cache, partial
from pathlib import Path
from typing import Any

from outlier_core import job, validation
from outlier_core.errors import InputError, OutlierError, printable
from outlier_core.run.dates import filled, is_dated, today
from outlier_core.run.request import build, build_request
from outlier_core.run.reviews.request import Acceptance
from outlier_core.settings import METHODS, Settings
from prefect_outliers.flows.arguments import parser
from prefect_outliers.tasks.failures import explain


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    # Prefect starts its analytics as it is imported.
    os.environ.update(DO_NOT_TRACK="1", PREFECT_SERVER_ANALYTICS_ENABLED="false")
    options = vars(parser().parse_args(argv))
    _tune_process()
    try:
        _COMMANDS[options.pop("command")](**options)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 3
    except Exception as error:
        if not isinstance(error, OutlierError):
            print(printable(traceback.format_exc(), keep="\n"), file=sys.stderr)
        message, status = explain(error)
        print(printable(message, keep="\n"), file=sys.stderr)
        return status
    return 0


def _tune_process() -> None:
    """For a process that is ours alone, before the libraries are loaded."""
    if threading.current_thread() is threading.main_thread():
        # As Ctrl-C, which stops the embedded server.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the run has threads of its own, and idle ones spin
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "10000")  # ms: Arrow reuses a batch's memory for the next
    gc.set_threshold(100_000)  # the imports make many objects and no garbage
    atexit.register(gc.freeze)  # spares a last collection over all of them


def _hide_prefects_log() -> None:
    """Before Prefect is imported. Its log still goes to its server; here it would only repeat the display."""
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")


def _run(no_prefect: bool = False, **options: Any) -> None:
    """detect and score."""
    if "settings" not in options:
        request = build_request(options)  # a wrong option is refused before any server starts
    elif no_prefect:
        raise InputError("--settings names a block on a Prefect server, so it cannot go with --no-prefect.")
    validation.warm_up()
    from prefect_outliers.flows.console import Display, print_result

    with Display() as display:
        if no_prefect:
            display.result = job.run(request, display.step, display.progress)
        else:
            _hide_prefects_log()
            from prefect_outliers.flows.launch import run_flow

            run_flow(options, display)
    if display.result:
        print_result(display.result)
        display.result.raise_if_failed()
    if display.error:
        raise display.error


def _serve(cron: str, timezone: str, name: str, **options: Any) -> None:
    unused = [field.name for field in fields(Settings) if field.name in options and field.name != "key"]
    if "model" in options and unused:
        raise InputError(f"--model fits nothing, so it cannot go with --{unused[0].replace('_', '-')}.")
    if options.get("date") and not is_dated(options["date"]):
        raise InputError(
            "A schedule with a fixed --date would check one night for ever. Give {date-1}, or none."
        )
    if "settings" not in options:
        build_request(options)
    from prefect_outliers.flows.launch import serve

    serve(options, cron, timezone, name)


def _accept(**options: Any) -> None:
    asked = Acceptance(**options)
    from outlier_core.run.reviews.accept import accept
    from prefect_outliers.tasks.wording import WAITING, review_outcome

    say_once = cache(lambda: print(WAITING, file=sys.stderr))
    print(printable(review_outcome(accept(asked, say_once))))


def _compare(methods: Sequence[str] = METHODS, **options: Any) -> None:
    for method in methods:
        build(Settings, {**options, "method": method})
    from outlier_core.compare import compare_methods
    from prefect_outliers.flows.console import print_comparison

    sample, settings, n_rows = job.read_sample(filled(options["source"], today()), build(Settings, options))
    print_comparison(compare_methods(sample, settings, methods), sample.num_rows, n_rows)


def _demo(out: str, no_prefect: bool = False) -> None:
    from prefect_outliers.flows import demo

    demo.write_feed(Path(out))
    with ExitStack() as stack:
        if not no_prefect:  # one server for both nights
            _hide_prefects_log()
            from prefect_outliers.flows import server

            stack.enter_context(server.reached(partial(print, file=sys.stderr)))
        demo.show(Path(out), partial(_run, no_prefect))


_COMMANDS: dict[str, Callable[..., None]] = {
    "detect": _run,
    "score": _run,
    "serve": _serve,
    "accept": _accept,
    "compare": _compare,
    "demo": _demo,
}
