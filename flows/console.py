"""What the command line shows: progress on stderr, results on stdout."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Self

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn
from rich.table import Column, Table

from outlier_core.columns.words import counted, number
from outlier_core.errors import printable
from outlier_core.job import Result
from outlier_core.report import WorstRow, worst_rows
from outlier_core.report.facts import notes, other_failures
from outlier_core.sources.names import listed
from prefect_outliers.tasks.watching import Watcher
from prefect_outliers.tasks.wording import WAITING, choices, headline

if TYPE_CHECKING:
    from outlier_core.compare import MethodResult

WORST_SHOWN = 8
_WORDS = ("method", "file", "column", "reason", "or else", "driven by")  # the other columns hold numbers
_SPARE = ("file", "driven by", "score", "or else", "accepted")  # left out in turn, until the table fits
_WHOLE_LETTERS = 24  # a cell up to this long, such as a number, is never folded
_LOG_WIDTH = 200  # a log has no right edge
_TABLES = ("cells", "flags", "clean", "quarantine", "repaired")
_STYLES = {"passed": "bold green", "warned": "bold yellow", "failed": "bold red"}


def _console(stderr: bool = False) -> Console:
    """Names and cells are text, never Rich's markup."""
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _LOG_WIDTH
    return console


class Display(Watcher):
    """A line for each finished step and, in a terminal, a bar for the one that is running."""

    def __init__(self) -> None:
        self.steps_begun = 0
        self._console = _console(stderr=True)
        self._bars = Progress(
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            console=self._console,
            transient=True,
            refresh_per_second=5,
            disable=not self._console.is_terminal,
        )
        self._bar = self._bars.add_task("starting", total=None)

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._bars.stop()

    def say(self, line: str) -> None:
        self._console.print(line, style="dim", soft_wrap=True)

    def step(self, name: str, work: Callable[[], Any]) -> Any:
        self.steps_begun += 1
        self._bars.remove_task(self._bar)
        self._bar = self._bars.add_task(name, total=None)
        start = time.perf_counter()
        made = work()
        took = getattr(made, "spared", "") or f"{time.perf_counter() - start:.1f} s"
        self.say(f"  {name:<18}{took:>8}")
        return made

    def progress(self, step: str, done: int, total: int) -> None:
        if step == "wait":
            self.say(WAITING)
        else:
            self._bars.update(self._bar, description=printable(step), completed=done, total=total)


def print_result(result: Result) -> None:
    """The verdict, then what explains it, from the most general to single rows."""
    console, summary, evidence = _console(), result.summary, result.evidence
    about, incidents = summary["model"], result.comparison.incidents if result.comparison else []

    def say(line: str, style: str = "") -> None:
        console.print(printable(line), style=style, soft_wrap=True)

    console.print(f"\n{headline(summary)}", style=_STYLES[summary["verdict"]])
    for count, incident in enumerate(incidents, 1):
        say(f"Incident {count}: {incident.message}", "bold")
    if summary["verdict"] == "warned":  # a failed run's error names them
        for failure in other_failures(summary["validation"], incidents):
            say(failure)
    for cause in evidence.causes.causes:
        say(f"Cause: {cause.message}.", "bold")
    if evidence.causes.causes and evidence.causes.left_over:
        say(f"No rule explains the other {counted(evidence.causes.left_over, 'flag')}.")
    if len(about["targets"]) > 1:
        if counts := [f"{name!r} {count:,}" for name, count in summary["columns"].items()]:
            say(f"Flagged cells by column: {_some(counts)}.")
        say(f"Checked {counted(len(about['targets']), 'column')}.")
    else:
        used = (
            listed([name for name in about["selected_features"] if name not in about["targets"]])
            or "no other column"
        )
        say(f"Checked {about['targets'][0]!r} by {used} ({choices(about)}).")
    if result.comparison and result.comparison.nights:
        say(f"Compared with {counted(result.comparison.nights, 'earlier night')}.")
    if left_out := [f"{name!r} ({why})" for name, why in about["left_out"].items()]:
        say(f"Left out {_some(left_out)}.")
    for note in notes(summary, summary["input"]["retyped"]):
        say(note, "yellow")
    if rows := worst_rows(evidence, result.model, WORST_SHOWN):
        key = " | ".join(evidence.listing.keys)
        console.print(_worst_table(rows, key, len(about["targets"]) > 1, console.width))
    tables = ", ".join(f"{name}/" for name in _TABLES if name in summary["outputs"])
    say(f"Wrote {tables} and the report: {summary['out']}/report.html")


def _some(items: list[str]) -> str:
    more = f" and {len(items) - WORST_SHOWN:,} more" if len(items) > WORST_SHOWN else ""
    return ", ".join(items[:WORST_SHOWN]) + more


def _worst_table(rows: list[WorstRow], key: str, many_targets: bool, width: int) -> Table:
    lines = [
        [
            (key, row.key) if key else ("row", f"{row.row:,}"),
            ("file", row.file),
            ("column", cell.column if many_targets else ""),
            ("observed", cell.observed),
            ("expected", cell.expected),
            ("accepted", cell.accepted),
            ("score", cell.score),
            ("reason", cell.reason),
            ("or else", cell.alternative),
            ("driven by", ", ".join(name for name, _ in row.drivers[:2])),
        ]
        for row in rows
        for cell in row.cells
    ]
    titles = [title for title, _ in lines[0]]
    cells = {j: [printable(line[j][1] or "") for line in lines] for j in range(len(titles))}
    widths = {j: max(map(cell_len, [titles[j], *cells[j]])) for j in cells if any(cells[j])}
    for title in _SPARE:
        if sum(widths.values()) + 2 * len(widths) > width:
            widths.pop(titles.index(title, 1), None)
    table = _table(*(printable(titles[j]) for j in widths))
    for column, longest in zip(table.columns, widths.values(), strict=True):
        column.no_wrap = longest <= _WHOLE_LETTERS
    for row in zip(*(cells[j] for j in widths), strict=True):
        table.add_row(*row)
    return table


def print_comparison(lines: Iterable[MethodResult], n_sampled: int, n_rows: int) -> None:
    table = _table("method", "flagged", "agreement", "seconds", "held-out MAE", "held-out RMSE")
    refusals, learner = [], None
    with _console(stderr=True).status("Comparing") as status:
        for line in lines:
            status.update(f"Comparing: {line.method} is done")
            if line.refusal:
                refusals.append(f"{line.method} was not run: {printable(line.refusal)}")
                continue
            learner = line.final_learner
            table.add_row(
                line.method,
                "" if line.flagged is None else f"{line.flagged:,}",
                "" if line.agreement is None else f"{line.agreement:.0%}",
                "" if line.seconds is None else f"{line.seconds:.2f}",
                number(line.held_out_mae),
                number(line.held_out_rmse),
            )
    console = _console()
    sampled = f"a sample of {n_sampled:,} of the" if n_sampled < n_rows else "all"
    console.print(f"Compared on {sampled} {n_rows:,} rows.", table)
    console.print("Agreement: of the rows that the method or auto flags, the share that both flag.")
    console.print(
        f"Held-out error: of learner {learner}, fitted after cleaning, on rows that nothing cleaned."
    )
    for refusal in refusals:
        console.print(refusal)


def _table(*titles: str) -> Table:
    columns = [
        Column(title, justify="left" if title in _WORDS else "right", overflow="fold") for title in titles
    ]
    return Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
