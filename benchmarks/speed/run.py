"""Time prefect-outliers beside its peers, on the same tables and cores, and print Markdown. For Linux.

    python -m benchmarks.speed.run                      # everything
    python -m benchmarks.speed.run targets              # or `others`
    python -m benchmarks.speed.run linear method-elo    # entries, by the start of their names

Learners are timed on a table in memory, after imports; commands from start to exit. A time is the quickest of
up to three runs. Memory is that of all the tool's processes, the table included. The whole run needs 30 GB of
disk under benchmarks/.data/, and frees it at the end.
"""

import argparse
import re
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.speed.bench import CORES, HERE, Bench
from benchmarks.speed.entries import OTHERS, TARGETS
from benchmarks.speed.lines import Line
from benchmarks.speed.measure import Failed

ENTRIES = TARGETS | OTHERS


def chosen(names: list[str]) -> list[str]:
    starts = [start for name in names for start in {"targets": TARGETS, "others": OTHERS}.get(name, [name])]
    for start in starts:
        if not any(name.startswith(start) for name in ENTRIES):
            sys.exit(f"No entry starts with {start!r}. There are: {', '.join(ENTRIES)}.")
    return [name for name in ENTRIES if not starts or name.startswith(tuple(starts))]


def hardware() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = processor[1] if processor else "an unnamed processor"
    return f"{CORES} cores of {name}, {psutil.virtual_memory().total / 2**30:.0f} GiB"


def cells(line: Line) -> list[str]:
    seconds, mebibytes, f1 = line.figures
    time_ = f"{seconds:.3g}" if seconds < 100 else f"{seconds:.0f}"
    return [line.tool, time_, f"{mebibytes:,.0f}", "" if f1 is None else f"{f1:.3f}", line.remark]


def show(*row: str) -> None:
    print("|", " | ".join(cell.replace("|", r"\|") for cell in row), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", help=", ".join(ENTRIES))
    parser.add_argument(
        "--scale", type=float, default=1, help="a share of the rows, to try the benchmark out"
    )
    parser.add_argument("--runs", type=int, default=3, help="at most; a first run includes late imports")
    parser.add_argument("--fresh", action="store_true", help="time the peers again, even if results are kept")
    options = parser.parse_args()
    names = chosen(options.names)

    reduced = (
        f" Rows are scaled by {options.scale:g}, so the targets do not apply." if options.scale != 1 else ""
    )
    print(f"On {hardware()}.{reduced}\n")
    show("Work", "Tool", "Seconds", "Peak MiB", "F1", "")
    show("---", "---", "--:", "--:", "--:", "---")
    data = HERE.parent / ".data"
    data.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="speed-", dir=data) as scratch:
        bench = Bench(Path(scratch), options.scale, options.runs, options.fresh)
        for name in names:
            work, lines = ENTRIES[name]
            start = time.perf_counter()
            try:
                for line in lines(bench):
                    show(work, *cells(line))
                    work = ""
            except Failed as failure:
                show(work, "", "", "", "", str(failure))
            print(f"{name} took {time.perf_counter() - start:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
