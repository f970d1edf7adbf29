"""The command line's grammar. Standard library only, so that `--help` answers at once."""

import argparse
import csv
from dataclasses import fields
from typing import Any, get_args

from outlier_core.settings import LEARNERS, METHODS, Settings
from outlier_core.validation import Checks, OnFailure, WhichRows
from prefect_outliers.tasks.options import HELP

_EPILOG = "Exit status: 0 done; 1 validation failed; 2 the input or the call is wrong; 3 anything else."
_DEFAULTS = {field.name: field.default for kind in (Settings, Checks) for field in fields(kind)}
_DEFAULTS |= {"penalty": "tuned", "l1_ratio": "the method's own"}


def _names(text: str) -> list[str]:
    """A,B as two names; "A,B" in double quotes as one."""
    return next(csv.reader([text], skipinitialspace=True))


_NAMES: dict[str, Any] = {"type": _names, "action": "extend", "metavar": "A,B"}
_SHARE = {"type": float, "metavar": "SHARE"}
_COUNT = {"type": int, "metavar": "N"}
_SWITCH = {"action": "store_true"}

_GROUPS: dict[str, dict[str, dict[str, Any]]] = {
    "detection": {
        "features": _NAMES,
        "exclude": _NAMES,
        "group_by": _NAMES,
        "method": {"choices": METHODS, "metavar": "M", "help": f"One of {', '.join(METHODS)}."},
        "learner": {"choices": LEARNERS},
        "sensitivity": {"type": float, "metavar": "Q"},
        "seed": _COUNT,
    },
    "output": {"keep": _NAMES, "split": _SWITCH},
    "validation": {
        "max_outlier_rate": _SHARE,
        "min_scored_share": _SHARE,
        "on_failure": {"choices": get_args(OnFailure)},
        "gx_project": {"metavar": "DIR"},
        "gx_suite": {"metavar": "NAME"},
        "gx_checkpoint": {"metavar": "NAME"},
        "gx_rows": {"choices": get_args(WhichRows)},
    },
    "tuning": {
        "candidate_share": _SHARE,
        "penalty": {"type": float, "metavar": "ALPHA"},
        "l1_ratio": _SHARE,
        "n_submodels": _COUNT,
        "max_components": _COUNT,
        "max_rounds": _COUNT,
        "check_features": _SWITCH,
    },
    "running": {
        "dask": {"metavar": "ADDRESS"},
        "settings": {"metavar": "BLOCK"},
        "no_prefect": {**_SWITCH, "help": "Run the same job with no Prefect server."},
    },
}
_MAIN: dict[str, dict[str, Any]] = {
    "target": {"metavar": "COLUMN"},
    "model": {"metavar": "EARLIER_DIR"},
    "out": {"metavar": "DIR"},
}


def _add(group: Any, name: str, **how: Any) -> None:
    text = how.pop("help", None) or HELP[name]
    if type(default := _DEFAULTS.get(name)) in (int, float, str) and default != "":
        text += f" Default: {default}."
    group.add_argument(f"--{name.replace('_', '-')}", help=text, **how)


def _add_groups(command: argparse.ArgumentParser, *titles: str, without: str = "") -> None:
    for title in titles:
        group = command.add_argument_group(title)
        for name, how in _GROUPS[title].items():
            if name != without:
                _add(group, name, **how)


def parser() -> argparse.ArgumentParser:
    """Options that were not given are absent from the result, so their defaults live in one place."""
    root = argparse.ArgumentParser(
        prog="prefect-outliers",
        description="Find the rows of a table whose target does not fit the other columns.",
        epilog=_EPILOG,
    )
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, usage: str, *required: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name,
            prog=f"{root.prog} {name}",
            help=purpose,
            description=purpose,
            usage=f"%(prog)s {usage}[options]",
            epilog=_EPILOG,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        if required:
            sub.add_argument("source", metavar="SOURCE", help=HELP["source"])
        for option in required:
            _add(sub, option, required=True, **_MAIN[option])
        return sub

    detect = command(
        "detect", "Fit a model and flag a table's rows.", "SOURCE --target COLUMN --out DIR ", "target", "out"
    )
    _add_groups(detect, *_GROUPS)

    score = command(
        "score", "Judge new rows by a saved model.", "SOURCE --model EARLIER_DIR --out DIR ", "model", "out"
    )
    _add_groups(score, "output", "validation", "running")

    serve = command(
        "serve",
        "Run detect or score on a schedule.",
        "SOURCE (--target COLUMN | --model EARLIER_DIR) --out DIR --cron LINE ",
        "out",
    )
    either = serve.add_mutually_exclusive_group(required=True)
    for option in ("target", "model"):
        _add(either, option, **_MAIN[option])
    _add(serve, "cron", required=True, metavar="LINE", help="When to run: '0 2 * * *' is 02:00 every night.")
    _add(serve, "timezone", default="UTC", metavar="ZONE", help="Of the cron line and {date}. Default: UTC.")
    _add(serve, "name", default="", help="The deployment's name. Default: made from the target and DIR.")
    _add_groups(serve, *_GROUPS, without="no_prefect")

    compare = command("compare", "Try every method on a table.", "SOURCE --target COLUMN ", "target")
    _add(compare, "methods", **_NAMES, help=f"Only these, of {', '.join(METHODS)}.")
    _add_groups(compare, "detection", "tuning", without="method")

    demo = command("demo", "Run the flow on a generated table with planted errors.", "")
    _add(demo, "out", default="demo-output", metavar="DIR", help="Default: demo-output.")
    _add(demo, "no_prefect", **_GROUPS["running"]["no_prefect"])
    return root
