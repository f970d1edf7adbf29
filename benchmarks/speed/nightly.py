"""The timings of every column, of nights with a history, and of the morning after."""

import shutil

import pyarrow.csv
import pyarrow.parquet as pq
from deltalake import write_deltalake

from benchmarks.exam.cells import TABLES
from benchmarks.speed.bench import Bench
from benchmarks.speed.lines import TARGET, US, Line, Lines, against, beside_target
from benchmarks.speed.measure import Figures

_QUIETLY = ("--no-prefect", "--on-failure", "warn")


def every_column(bench: Bench, name: str, rows: int, times: int) -> Lines:
    return against(bench, bench.untouched(name, rows), ("OutlierTree",), times, tool="check_table")


def eight_tables(bench: Bench) -> Lines:
    def total(each: list[Figures]) -> Figures:
        return Figures(sum(one.seconds for one in each), max(one.mebibytes for one in each))

    tables = [bench.untouched(name) for name in TABLES]
    theirs = total([bench.peer(table, "OutlierTree")[0] for table in tables])
    yield Line("OutlierTree", theirs)
    ours = total([bench.in_memory(table, "check_table") for table in tables])
    ratio = ours.seconds / theirs.seconds
    yield Line(US, ours, beside_target(f"{ratio:.1f} times its time", "4", ratio <= 4))


def night_of_flights(bench: Bench) -> Lines:
    return against(bench, bench.untouched("flights", 336_776), ("Evidently",), 1, tool="check_night")


def _night(source: str, date: str, *options: str) -> list:
    out = source.replace("feed-", "checked-")
    return ["detect", source, "--out", out, "--date", date, *options, *_QUIETLY]


def with_history(bench: Bench, rows: int, times: float = 0) -> Lines:
    """The earlier nights are checked first, as a schedule would have."""
    source, (*earlier, tonight) = bench.feed(29, rows)
    alone = bench.calls(_night(source, tonight, "--history", "0"))
    yield Line("with --history 0", alone)
    yield Line("first run, from the source", bench.calls(_night(source, tonight), runs=1))
    bench.calls(*(_night(source, date) for date in earlier), runs=1)
    ours = bench.calls(_night(source, tonight))
    ratio = ours.seconds / alone.seconds
    remark = f"{ratio:.1f} times the time"
    yield Line(US, ours, beside_target(remark, str(times), ratio <= times) if times else remark)


def backfill(bench: Bench) -> Lines:
    source, dates = bench.feed(365, 500)
    calls = [_night(source, date) for date in dates]
    first = bench.calls(*calls[:36], runs=1)
    yield Line("the first 36 nights", first)
    rest = bench.calls(*calls[36:], runs=1)
    whole = rest._replace(seconds=first.seconds + rest.seconds)
    yield Line(US, whole, f"{whole.seconds / first.seconds:.1f} times the time")


def morning_after(bench: Bench) -> Lines:
    table = bench.untouched("orders", 1_000_000)
    yield Line("detect", bench.command("detect", table))
    shutil.copytree(bench.out / "model", bench.scratch / "model-of-all")
    yield Line("score", bench.command("score", table, "--model", bench.scratch / "model-of-all"))
    yield Line("detect --repair", bench.command("detect", table, "--repair"))


def accept(bench: Bench) -> Lines:
    table, keys = bench.synthetic(1_000_000, columns=5, wrong=0.1), bench.scratch / "keys.csv"
    rows = pq.read_table(table / "table")
    keyed = bench.scratch / "keyed.parquet"
    pq.write_table(rows.append_column("id", [range(rows.num_rows)]), keyed)
    out = bench.scratch / "reviewed"
    detect = ["detect", keyed, "--out", out, *TARGET, "--key", "id", *_QUIETLY]
    yield Line("detect", bench.calls(detect))
    pyarrow.csv.write_csv(pq.read_table(out / "cells", columns=["id"]), keys)
    yield Line("accept", bench.calls(["accept", out, "--from", keys], runs=1))
    yield Line("detect again", bench.calls(detect))


def other_formats(bench: Bench) -> Lines:
    parquet = bench.synthetic(1_000_000) / "table"
    rows, csv, delta = pq.read_table(parquet), bench.scratch / "table.csv", bench.scratch / "delta"
    pyarrow.csv.write_csv(rows, csv)
    write_deltalake(delta, rows)
    for name, source in {"Parquet": parquet, "Delta": delta, "CSV": csv}.items():
        out = bench.scratch / f"out-{name}"
        yield Line(name, bench.calls(["detect", source, "--out", out, *TARGET, *_QUIETLY]))
