"""The timings of one target. Each function yields lines of the result's table."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.bench import Bench
from benchmarks.speed.measure import Figures
from benchmarks.speed.peers import first_release

US = "prefect-outliers"
COPY = "pyarrow, read and rewrite"
TARGET = ("--target", "y")
MOST_MEBIBYTES = 1536


class Line(NamedTuple):
    tool: str
    figures: Figures
    remark: str = ""


Lines = Iterator[Line]


def beside_target(finding: str, target: str, met: bool) -> str:
    return f"{finding} (target {target}): {'met' if met else '**missed**'}"


def against(
    bench: Bench, table: Path, peers: tuple[str, ...], times: float, *options: str, tool: str = "detector"
) -> Lines:
    theirs = []
    for name in peers:
        figures, earlier = bench.peer(table, name)
        theirs.append(figures.seconds)
        yield Line(name, figures, "from an earlier run on this machine" if earlier else "")
    ours = bench.in_memory(table, tool, *options)
    ratio = min(theirs) / ours.seconds
    yield Line(US, ours, beside_target(f"{ratio:.1f} times as fast", str(times), ratio >= times))


def linear(bench: Bench, rows: int, times: int) -> Lines:
    peers = ("lmrob", "ltsReg") if rows < 1_000_000 else ("lmrob",)  # there, ltsReg takes five times as long
    return against(bench, bench.synthetic(rows), peers, times, "learner=linear")


def exam(bench: Bench, family: str, peer: str, times: int) -> Lines:
    return against(bench, bench.exam(family), (peer,), times)


def command(
    bench: Bench, rows: int, *options: str, target: tuple[str, ...] = TARGET, times: float = 0, **shape: float
) -> Lines:
    table = bench.synthetic(rows, **shape)
    copy = bench.copy(table)
    yield Line(COPY, copy)
    ours = bench.command("detect", table, *target, *options)
    remark = f"{ours.seconds / copy.seconds:.1f} times the copy"
    if times:
        memory = beside_target("Memory", f"{MOST_MEBIBYTES:,} MiB", ours.mebibytes <= MOST_MEBIBYTES)
        remark = f"{beside_target(remark, str(times), ours.seconds <= times * copy.seconds)}. {memory}"
    yield Line(US, ours, remark)


def memory(bench: Bench) -> Lines:
    small = bench.command("detect", bench.synthetic(10_000_000), *TARGET)
    yield Line("a fifth of the rows", small)
    large = bench.command("detect", bench.synthetic(50_000_000), *TARGET)
    ratio = large.mebibytes / small.mebibytes
    yield Line(US, large, beside_target(f"{ratio:.2f} times the memory", "1.25", ratio <= 1.25))


def flow(bench: Bench) -> Lines:
    table = bench.synthetic(100_000)
    alone = bench.command("detect", table, *TARGET)
    yield Line("with --no-prefect", alone)
    with bench.server() as api:
        served = bench.command("detect", table, *TARGET, api=api)
    more = served.seconds - alone.seconds
    yield Line("as a flow", served, beside_target(f"{more:.1f} s more", "3 s", more <= 3))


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


def since_first_release(bench: Bench, table: Path, times: int, *options: str) -> Lines:
    before = bench.in_memory(table, "detector", *options, PYTHONPATH=str(first_release()))
    yield Line("release 0.1", before)
    ours = bench.in_memory(table, "detector", *options)
    ratio = before.seconds / ours.seconds
    yield Line(US, ours, beside_target(f"{ratio:.1f} times as fast", str(times), ratio >= times))


def ames(bench: Bench) -> Lines:
    return since_first_release(bench, bench.exam("real-ames"), 3)


def curved_groups(bench: Bench) -> Lines:
    table = bench.synthetic(240_000, columns=5, curved=True, groups=400)
    return since_first_release(bench, table, 5, "group_by=group")
