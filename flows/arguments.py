"""The command line's grammar. Standard library only, so that `--help` answers at once."""

import argparse
from dataclasses import Field
from typing import Any, get_args

from outlier_core.run.request import OPTIONS
from outlier_core.run.reviews.request import ACCEPT_OPTIONS, LAST
from outlier_core.settings import METHODS, Names, split_names
from prefect_outliers.tasks.options import BLOCK_HELP, plain_type

_EPILOG = "Exit status: 0 done; 1 validation failed; 2 the input or the call is wrong; 3 anything else."
_GROUPS = ("detection", "history", "output", "validation", "running", "tuning")  # the most used first

_BY_TYPE: dict[Any, dict[str, Any]] = {
    Names: {"type": split_names, "action": "extend", "metavar": "A,B"},
    float: {"type": float, "metavar": "SHARE"},
    int: {"type": int, "metavar": "N"},
    bool: {"action": "store_true"},
    str: {"metavar": "NAME"},
}
_NO_PREFECT = {**_BY_TYPE[bool], "help": "Run the same job with no Prefect server."}


def _as_declared(declared: Field) -> dict[str, Any]:
    """What argparse needs to know of an option."""
    about, choices = declared.metadata, get_args(declared.metadata.get("choices"))
    how: dict[str, Any] = {"choices": choices} if choices else dict(_BY_TYPE[plain_type(declared)])
    if declared.name == "target":  # split once the columns are known, since one may be called "Price, EUR"
        how = {"action": "append"}
    how["help"] = about["help"].replace("%", "%%")
    if "metavar" in about:
        how["metavar"] = about["metavar"]
        how["help"] += f" One of {', '.join(choices)}." if choices else ""
    default = about.get("unset", declared.default)
    if type(default) in (int, float, str) and default != "":
        how["help"] += f" Default: {default}."
    return how


def _add(group: Any, name: str, **how: Any) -> None:
    group.add_argument(
        f"--{name.replace('_', '-')}", **(_as_declared(OPTIONS[name]) if name in OPTIONS else {}) | how
    )


def _add_groups(command: argparse.ArgumentParser, *titles: str, without: str = "") -> None:
    """With no titles, every group."""
    for title in titles or _GROUPS:
        group = command.add_argument_group(title)
        for name, declared in OPTIONS.items():
            if declared.metadata["group"] == title and name != without:
                _add(group, name)
        if title == "running":
            _add(group, "settings", metavar="BLOCK", help=BLOCK_HELP)
            if without != "no_prefect":
                _add(group, "no_prefect", **_NO_PREFECT)


def parser() -> argparse.ArgumentParser:
    """Options that were not given are absent from the result, so their defaults live in one place."""
    root = argparse.ArgumentParser(
        prog="prefect-outliers",
        description="Find the values in a table that do not fit the other columns or the earlier nights.",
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
            sub.add_argument("source", metavar="SOURCE", help=OPTIONS["source"].metadata["help"])
        for option in required:
            _add(sub, option, required=True)
        return sub

    detect = command("detect", "Fit a model and flag a table's wrong cells.", "SOURCE --out DIR ", "out")
    _add(detect, "target")
    _add_groups(detect)

    score = command(
        "score", "Judge new rows by a saved model.", "SOURCE --model EARLIER_DIR --out DIR ", "model", "out"
    )
    _add_groups(score, "history", "output", "validation", "running")

    serve = command(
        "serve",
        "Run detect or score on a schedule.",
        "SOURCE [--target A,B | --model EARLIER_DIR] --out DIR --cron LINE ",
        "out",
    )
    either = serve.add_mutually_exclusive_group()
    for option in ("target", "model"):
        _add(either, option)
    _add(serve, "cron", required=True, metavar="LINE", help="When to run: '0 2 * * *' is 02:00 every night.")
    _add(serve, "timezone", default="UTC", metavar="ZONE", help="Of the cron line and {date}. Default: UTC.")
    _add(serve, "name", default="", help="The deployment's name. Default: made from the target and DIR.")
    _add_groups(serve, without="no_prefect")

    accept = command("accept", "Mark rows as true, or incidents as the new normal.", "DIR ")
    own = {name: _as_declared(declared) for name, declared in ACCEPT_OPTIONS.items()}
    accept.add_argument("out", metavar="DIR", help=own.pop("out")["help"])
    accept.add_argument("--from", dest="from_file", **own.pop("from_file"))
    own["undo"] |= {"nargs": "?", "const": LAST}
    for name, how in own.items():
        accept.add_argument(f"--{name}", **how)

    compare = command("compare", "Try every method on a table.", "SOURCE --target COLUMN ", "target")
    _add(compare, "methods", **_BY_TYPE[Names], help=f"Only these, of {', '.join(METHODS)}.")
    _add_groups(compare, "detection", "tuning", without="method")

    demo = command("demo", "Check a good night and a bad one of a generated feed.", "")
    _add(demo, "out", default="demo-output", help="Default: demo-output.")
    _add(demo, "no_prefect", **_NO_PREFECT)
    return root
