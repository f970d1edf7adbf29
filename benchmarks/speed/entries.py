"""What is timed, beside what, and the target."""

from collections.abc import Callable

from benchmarks.speed import lines, nightly
from benchmarks.speed.lines import Lines, command, compare, exam, flow, growth, linear, memory, score
from outlier_core.settings import METHODS


def _entry(
    work: str, function: Callable[..., Lines], *args: object, **kwargs: object
) -> tuple[str, Callable]:
    return work, lambda bench: function(bench, *args, **kwargs)


TARGETS = {
    "every-orders": _entry("`check_table`, 1,000,000 orders", nightly.every_column, "orders", 1_000_000, 2),
    "every-flights": _entry("`check_table`, all flights", nightly.every_column, "flights", 336_776, 1),
    "every-eight": _entry("`check_table`, the eight tables", nightly.eight_tables),
    "every-command": _entry("Command, no target, 10,000,000 x 20", command, 10_000_000, target=(), times=4),
    "night-flights": _entry("`check_table`, a night of flights and 28 before", nightly.night_of_flights),
    "night-million": _entry("Command, 1,000,000 rows a night", nightly.with_history, 1_000_000, 1.5),
    "ames": _entry("Default, ames", lines.ames),
    "groups": _entry("Default, 400 curved groups of 600 rows", lines.curved_groups),
    "linear-5k": _entry("Linear learner, 5,000 x 20", linear, 5_000, 3),
    "linear-100k": _entry("Linear learner, 100,000 x 20", linear, 100_000, 10),
    "linear-1m": _entry("Linear learner, 1,000,000 x 20", linear, 1_000_000, 30),
    "diamonds": _entry("Default, diamonds", exam, "real-diamonds", "cleanlab", 10),
    "flights": _entry("Default, flights", exam, "real-flights", "cleanlab", 10),
    "wide": _entry("Default, 100 x 500", exam, "wide", "sparseLTS", 20),
    "command-linear": _entry("Command, 10,000,000 x 20, linear", command, 10_000_000, times=1.5),
    "command-curved": _entry("Command, 10,000,000 x 20, curved", command, 10_000_000, times=3, curved=True),
    "memory": _entry("Command, 50,000,000 x 20, linear", memory),
    "flow": _entry("Command on a running server, 100,000 x 20", flow),
}
OTHERS = {
    "night-small": _entry("100 rows a night", nightly.with_history, 100),
    "backfill": _entry("365 nights of 500 rows, in one process", nightly.backfill),
    "morning": _entry("No target, 1,000,000 orders", nightly.morning_after),
    "accept": _entry("100,000 flags in 1,000,000 x 5", nightly.accept),
    "causes": _entry("1,000,000 flags in 5,000,000 x 5", command, 5_000_000, columns=5, wrong=0.2, groups=50),
    "formats": _entry("Sources, 1,000,000 x 20", nightly.other_formats),
    "every-200": _entry("No target, 10,000 x 200", command, 10_000, target=(), columns=199),
    "every-2000": _entry("No target, 10,000 x 2,000", command, 10_000, target=(), columns=1_999),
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
