"""What is timed, beside what, and the target. Each entry yields lines of the result's table."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from bench import Bench
from measure import Figures

from outlier_core.settings import METHODS

US = "prefect-outliers"
COPY = "pyarrow, read and rewrite"
TARGET = ("--target", "y")
MOST_MEBIBYTES = 1536


class Line(NamedTuple):
    tool: str
    figures: Figures
    remark: str = ""


Lines = Iterator[Line]


def _judged(finding: str, target: str, met: bool) -> str:
    return f"{finding} (target {target}): {'met' if met else '**missed**'}"


def _against(bench: Bench, table: Path, peers: tuple[str, ...], times: int, *options: str) -> Lines:
    theirs = []
    for name in peers:
        figures, earlier = bench.peer(table, name)
        theirs.append(figures.seconds)
        yield Line(name, figures, "from an earlier run on this machine" if earlier else "")
    ours = bench.in_memory(table, "detector", *options)
    ratio = min(theirs) / ours.seconds
    yield Line(US, ours, _judged(f"{ratio:.1f} times as fast", str(times), ratio >= times))


def linear(bench: Bench, rows: int, times: int) -> Lines:
    return _against(bench, bench.synthetic(rows), ("lmrob", "ltsReg"), times, "learner=linear")


def exam(bench: Bench, family: str, peer: str, times: int) -> Lines:
    return _against(bench, bench.exam(family), (peer,), times)


def command(bench: Bench, rows: int, *options: str, times: int = 0, **shape: float) -> Lines:
    table = bench.synthetic(rows, **shape)
    copy = bench.copy(table)
    yield Line(COPY, copy)
    ours = bench.command("detect", table, *TARGET, *options)
    remark = f"{ours.seconds / copy.seconds:.1f} times the copy"
    if times:
        memory = _judged("Memory", f"{MOST_MEBIBYTES:,} MiB", ours.mebibytes <= MOST_MEBIBYTES)
        remark = f"{_judged(remark, str(times), ours.seconds <= times * copy.seconds)}. {memory}"
    yield Line(US, ours, remark)


def memory(bench: Bench) -> Lines:
    small = bench.command("detect", bench.synthetic(10_000_000), *TARGET)
    yield Line("a fifth of the rows", small)
    large = bench.command("detect", bench.synthetic(50_000_000), *TARGET)
    ratio = large.mebibytes / small.mebibytes
    yield Line(US, large, _judged(f"{ratio:.2f} times the memory", "1.25", ratio <= 1.25))


def flow(bench: Bench) -> Lines:
    table = bench.synthetic(100_000)
    alone = bench.command("detect", table, *TARGET)
    yield Line("with --no-prefect", alone)
    with bench.server() as api:
        served = bench.command("detect", table, *TARGET, api=api)
    more = served.seconds - alone.seconds
    yield Line("as a flow", served, _judged(f"{more:.1f} s more", "3 s", more <= 3))


def growth(bench: Bench, rows: int, tool: str, *options: str) -> Lines:
    small = bench.in_memory(bench.synthetic(rows // 10), tool, *options)
    yield Line("a tenth of the rows", small)
    large = bench.in_memory(bench.synthetic(rows), tool, *options)
    yield Line(US, large, f"{large.seconds / small.seconds:.1f} times the time")


def score(bench: Bench) -> Lines:
    table, model = bench.synthetic(1_000_000), bench.scratch / "model"
    yield Line("detect", bench.command("detect", table, *TARGET))
    shutil.copytree(bench.out / "model", model, dirs_exist_ok=True)
    yield Line("score", bench.command("score", table, "--model", model))


def compare(bench: Bench) -> Lines:
    yield Line(US, bench.command("compare", bench.synthetic(5_000), *TARGET))


def _entry(
    work: str, function: Callable[..., Lines], *args: object, **kwargs: object
) -> tuple[str, Callable]:
    return work, lambda bench: function(bench, *args, **kwargs)


TARGETS = {
    "linear-5k": _entry("Linear learner, 5,000 x 20", linear, 5_000, 3),
    "linear-100k": _entry("Linear learner, 100,000 x 20", linear, 100_000, 10),
    "linear-1m": _entry("Linear learner, 1,000,000 x 20", linear, 1_000_000, 30),
    "diamonds": _entry("Default, diamonds", exam, "real-diamonds", "cleanlab", 10),
    "flights": _entry("Default, flights", exam, "real-flights", "cleanlab", 10),
    "wide": _entry("Default, 100 x 500", exam, "wide", "sparseLTS", 20),
    "command-linear": _entry("Command, 10,000,000 x 20, linear", command, 10_000_000, times=3),
    "command-curved": _entry("Command, 10,000,000 x 20, curved", command, 10_000_000, times=7, curved=True),
    "memory": _entry("Command, 50,000,000 x 20, linear", memory),
    "flow": _entry("Command on a running server, 100,000 x 20", flow),
}
OTHERS = {
    **{
        f"method-{name}": _entry(f"`{name}`, 10,000 x 20", growth, 10_000, "detector", f"method={name}")
        for name in METHODS
    },
    "expectation": _entry("The Expectation, 1,000,000 x 20", growth, 1_000_000, "expectation"),
    "drop-outliers": _entry("`drop_outliers`, 1,000,000 x 20", growth, 1_000_000, "drop_outliers"),
    "score": _entry("`score`, 1,000,000 x 20", score),
    "compare": _entry("`compare`, 5,000 x 20", compare),
    "split": _entry("`--split`, 1,000,000 x 20", command, 1_000_000, "--split"),
    "few-rows": _entry("100 x 20", command, 100),
    "many-columns": _entry("10,000 x 2,000", command, 10_000, columns=2_000),
    "many-groups": _entry(
        "5,000 groups, 1,000,000 x 5", command, 1_000_000, "--group-by", "group", columns=5, groups=5_000
    ),
    "many-files": _entry("5,000 files, 1,000,000 x 20", command, 1_000_000, files=5_000),
    "one-row-group": _entry("One row group, 5,000,000 x 20", command, 5_000_000, one_row_group=True),
    "long-text": _entry("5,000 characters a row, 200,000 x 20", command, 200_000, text=5_000),
    "many-outliers": _entry("30% outliers, 1,000,000 x 20", command, 1_000_000, wrong=0.3),
}
