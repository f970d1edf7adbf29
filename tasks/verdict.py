"""The verdict artifact's Markdown, from a run's summary."""

import re
import shlex
from collections.abc import Sequence
from urllib.parse import quote

from outlier_core.errors import printable
from outlier_core.job import Notes
from outlier_core.report import score_plot
from outlier_core.stages.assessment import REASONS
from prefect_outliers.tasks import naming
from prefect_outliers.tasks.wording import choices, headline

MOST_LISTED = 50


def verdict_markdown(summary: Notes, base_url: str = "", accept_form: str = "") -> str:
    """`summary` is as `shown_summary` gives it. `accept_form` is the address of that flow's form, if any."""
    targets = ", ".join(map(_literal, naming.targets_of(summary))) or "every column"
    counts = {name.capitalize(): summary[name] for name in ("rows", "scored", "unscored", "outliers")}
    reasons = [f"{count:,}: {reason_in_words(name)}" for name, count in summary["reasons"].items()]
    failures = summary["validation"]["failures"]
    sections = [
        f"## {headline(summary)}",
        f"Checked {targets} in {_literal(summary['source'])}.",
        _incidents(summary.get("incidents", [])),
        _bullets(
            "Failed checks",
            [_literal(failure) for failure in failures if not failure.startswith("Incident ")],
        ),
        _bullets("Causes", [_literal(cause["message"]) for cause in summary["causes"]]),
        _bullets("Evidence", _evidence(summary, base_url)),
        _what_next(summary, accept_form),
        _count_table("Counts", counts),
        _bullets("Columns at fault", [f"{_literal(name)}: {n:,}" for name, n in summary["columns"].items()]),
        _bullets("Reasons", reasons),
        f"### Scores\n\n![The outlier scores, and the cut-off]({score_plot(summary['histogram'])})",
        *_model(summary["model"]),
    ]
    return "\n\n".join(filter(None, sections))


def reason_in_words(reason: str) -> str:
    return REASONS.get(reason, reason)


def _incidents(incidents: list[Notes]) -> str:
    lines = [
        f"{number}. **{one['kind'].replace('_', ' ').capitalize()}**: {_literal(one['message'])}"
        for number, one in enumerate(incidents[:MOST_LISTED], 1)
    ]
    return "### Incidents\n\n" + "\n".join(lines) if lines else ""


def _what_next(summary: Notes, accept_form: str) -> str:
    """Only where accepting could make the run pass, which it cannot if a suite of the user's own failed."""
    too_many = (summary["outlier_rate"] or 0) > summary["settings"]["max_outlier_rate"]
    if summary["verdict"] == "passed" or not (summary.get("incidents") or too_many):
        return ""
    findings = "--incidents all" if summary.get("incidents") else "--rows all"
    command = _literal(f"prefect-outliers accept {shlex.quote(summary['out'])} {findings}")
    how = f"[accept it]({accept_form}), or run {command}" if accept_form else f"accept it with {command}"
    return f"### What next\n\nIf the data is wrong, mend it. If it is right, {how}. Then retry this run."


def _evidence(summary: Notes, base_url: str) -> list[str]:
    out, data_docs = summary["out"], summary["validation"]["data_docs"]
    lines = [f"Report: {_address(f'{out}/report.html', naming.report_link(out, base_url))}"]
    if data_docs:
        lines.append(f"Data Docs: {_address(data_docs, data_docs if data_docs.startswith('http') else '')}")
    withheld = "".join(f", without {name}/" for name in summary["withheld"])
    return [*lines, f"Output: {_literal(out)}{withheld}"]


def _address(place: str, link: str) -> str:
    return _literal(place) + (f" ([open]({quote(link, safe=':/%?=&#@+,;')}))" if link else "")


def _model(model: Notes) -> list[str]:
    rounds = enumerate(model.get("rounds", []), 1)
    return [
        f"### Model\n\n{_literal(choices(model))}",
        _bullets("Variables selected", [_literal(name) for name in model.get("selected_features", [])]),
        _bullets(
            "Left out", [f"{_literal(name)}: {_literal(why)}" for name, why in model["left_out"].items()]
        ),
        _bullets("Rounds of the ensemble", [f"Round {n}: {aside:,} rows set aside" for n, aside in rounds]),
    ]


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
