"""What a run shows in the Prefect UI. Everything comes from its summary, which holds no cell values."""

import re
from collections.abc import Sequence

from prefect.artifacts import create_markdown_artifact, create_table_artifact

from outlier_core.errors import printable
from outlier_core.job import Notes
from outlier_core.report import score_plot
from prefect_outliers.tasks.wording import choices, headline, slug

MOST_LISTED = 50


def publish_artifacts(summary: Notes) -> None:
    """Keyed by the target, so that the Artifacts page keeps each one's history."""
    key = slug(f"outliers {summary['model']['target'][:80]}")
    if summary["worst_rows"]:
        create_table_artifact(
            [row | {"score": float(f"{row['score']:.4g}")} for row in summary["worst_rows"]],
            key=f"{key}-worst-rows",
            description="The worst rows by position, counting from 1. Their values are in report.html.",
        )
    create_markdown_artifact(verdict_markdown(summary), key=f"{key}-verdict", description=headline(summary))


def verdict_markdown(summary: Notes) -> str:
    model = summary["model"]
    counts = {name.capitalize(): summary[name] for name in ("rows", "scored", "unscored", "outliers")}
    sections = [
        f"## {headline(summary)}",
        f"Target {_literal(model['target'])} of {_literal(summary['source'])}. "
        f"The flags and report.html are in {_literal(summary['out'])}.",
        _bullets("Failed checks", [_literal(failure) for failure in summary["validation"]["failures"]]),
        _count_table("Counts", counts),
        _count_table("Reasons", summary["reasons"]),
        f"### Scores\n\n![The outlier scores, and the cut-off]({score_plot(summary['histogram'])})",
        f"### Model\n\n{_literal(choices(model))}",
        _bullets("Variables selected", [_literal(name) for name in model["selected_features"]]),
        _bullets(
            "Left out", [f"{_literal(name)}: {_literal(why)}" for name, why in model["left_out"].items()]
        ),
        _bullets(
            "Rounds of the ensemble",
            [f"Round {number}: {aside:,} rows set aside" for number, aside in enumerate(model["rounds"], 1)],
        ),
    ]
    return "\n\n".join(filter(None, sections))


def _literal(text: str) -> str:
    """A code span, in which no Markdown, HTML or bare link applies. Never put one in a table: | would."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {printable(text)} {fence}"


def _bullets(title: str, items: Sequence[str]) -> str:
    rest = [f"and {len(items) - MOST_LISTED:,} more, in summary.json"] if len(items) > MOST_LISTED else []
    lines = "\n".join(f"- {item}" for item in [*items[:MOST_LISTED], *rest])
    return lines and f"### {title}\n\n{lines}"


def _count_table(title: str, counts: dict[str, int]) -> str:
    rows = (counts, ["---"] * len(counts), [f"{count:,}" for count in counts.values()])
    return f"### {title}\n\n" + "\n".join(f"| {' | '.join(row)} |" for row in rows) if counts else ""
