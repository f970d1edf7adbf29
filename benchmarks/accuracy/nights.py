"""`check_table` on dated feeds replayed night by night: the exam's, the river's, and others."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.accuracy import feeds
from benchmarks.exam import nights as exam
from benchmarks.exam.public import available
from benchmarks.pages import markdown, parser, publish
from outlier_core.columns.frames import as_table
from outlier_core.findings.nights import Night, compare_night
from outlier_core.settings import Settings

FIGURES = ["caught", "caught_and_named", "false_alarm"]
HEADER = [
    "Feed",
    "Incidents caught",
    "With the column named",
    "Untouched nights failed",
    "Their rows flagged",
]
LASTED = (0, 2, 10)  # nights before the one that is checked


def incidents_alone(night: pd.DataFrame, history: list[pd.DataFrame]) -> exam.Verdict:
    """The comparison of nights, without the model of single cells."""
    table = as_table(night)
    earlier = [Night.of(as_table(one)) for one in history]
    incidents = compare_night(Night.of(table), earlier, Settings(())).incidents
    flagged = {row for one in incidents for row in np.flatnonzero(one.covers(table))}
    return exam.Verdict(
        not incidents, frozenset(one.column for one in incidents if one.column), frozenset(flagged)
    )


def replay_other(feed: exam.Feed, seed: int, check: exam.Check) -> pd.DataFrame:
    """As the exam's replay, with each of the other kinds of incident twice."""
    nights, rng, results = feed.nights(), np.random.default_rng(seed), []
    later, kinds = np.arange(exam.HISTORY, len(nights)), 2 * feeds.KINDS
    for trial, at in enumerate(rng.choice(later, len(kinds), replace=len(later) < len(kinds))):
        history, began = nights[at - exam.HISTORY : at], LASTED[trial % len(LASTED)]
        honest = check(nights[at], history)
        spoil, columns = feeds.incident(kinds[trial], feed, nights[at], rng)
        *earlier, spoiled = map(spoil, nights[at - began : at + 1])
        verdict = check(spoiled, history[: exam.HISTORY - began] + earlier)
        is_named = not columns or (bool(columns & verdict.columns) and len(verdict.columns) <= 2)
        results.append(
            {
                "caught": not verdict.passed,
                "caught_and_named": not verdict.passed and is_named,
                "false_alarm": not honest.passed,
                "good_rows_flagged_%": 100 * len(honest.flagged) / len(nights[at]),
            }
        )
    return pd.DataFrame(results)


def table(results: dict[str, pd.DataFrame]) -> str:
    def line(name: str, trials: pd.DataFrame) -> list[str]:
        shares = [f"{100 * trials[figure].mean():.1f}%" for figure in FIGURES]
        return [name, *shares, f"{trials['good_rows_flagged_%'].mean():.2f}%"]

    lines = [line(name, trials) for name, trials in results.items()]
    return markdown(HEADER, [*lines, line("**All**", pd.concat(results))])


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument(
        "parts", nargs="*", metavar="PART", help="exam, river, other, trades or unseen; default: all"
    )
    options.add_argument("--seeds", type=int, default=1)
    options.add_argument("--incidents-alone", action="store_true", help="leave out the model of single cells")
    arguments = options.parse_args()
    check = incidents_alone if arguments.incidents_alone else exam.product
    replays = {
        "exam": {name: partial(exam.replay, feed, trials=20) for name, feed in exam.FEEDS.items()},
        **{
            part: {name: partial(replay_other, feed) for name, feed in some.items()}
            for part, some in {"other": feeds.FEEDS, "trades": feeds.TRADES, "unseen": feeds.UNSEEN}.items()
        },
    }
    for part in arguments.parts or [*replays, "river"]:
        if part in replays:
            results = {
                name: pd.concat([replay(seed=seed, check=check) for seed in range(arguments.seeds)])
                for name, replay in replays[part].items()
            }
            publish("accuracy", f"nights-{part}", table(results), arguments.write)
        elif available("river"):
            found = exam.river(check)
            shares = [[f"{100 * found['caught']:.0f}%", f"{100 * found['false_alarm']:.1f}%"]]
            publish(
                "accuracy",
                "nights-river",
                markdown(["Bad nights caught", "Good nights failed"], shares),
                arguments.write,
            )
