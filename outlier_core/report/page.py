"""report.html: one file, with no script and nothing to fetch. Jinja escapes every value in it."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from outlier_core.columns import words
from outlier_core.report import charts, histogram
from outlier_core.report.evidence import Evidence
from outlier_core.report.facts import facts
from outlier_core.report.rates import breakdown
from outlier_core.report.worst import WorstRow, worst_rows
from outlier_core.stages.assessment import REASONS

if TYPE_CHECKING:
    from jinja2 import Template

    from outlier_core.models.column import Model

MOST_VALUES = 24  # of one row


def render(
    evidence: Evidence,
    model: Model,
    *,
    source: str,
    cutoff: float,
    validation: dict[str, Any],
    model_source: str = "",
) -> str:
    """`validation` is `Validation.summary()`; `model_source` names the earlier run that `score` used."""
    about = model.describe()
    left_out: dict[str, list[str]] = {}
    for name, why in about["left_out"].items():
        left_out.setdefault(why, []).append(name)
    grouping = [name for names in evidence.groups for name in names]
    identifying = [*left_out.get("an identifier", []), *grouping]
    outliers = evidence.outliers_to_plot(about["target"])
    return (
        _template()
        .render(
            evidence=evidence,
            about=about,
            facts=facts(about),
            source=source,
            source_name=Path(*Path(source).parts[-2:]),
            model_source=model_source,
            validation=validation,
            drawn=(len(evidence.normal_points), len(outliers)),
            by_row=bool(np.isnan(np.r_[evidence.normal_points, outliers]["expected"]).all()),
            scatter=charts.scatter_plot(evidence.normal_points, outliers),
            scores=charts.score_plot(histogram.bars(evidence.scores, cutoff), dpi=200),
            worst=[_trimmed(row, about["target"], identifying) for row in worst_rows(evidence, model)],
            breakdowns={
                " / ".join(names): breakdown(counts)
                for names, counts in evidence.groups.items()
                if counts is not None and counts.num_rows > 1 and evidence.outliers
            },
            left_out=left_out,
        )
        .lstrip()
    )


def _trimmed(row: WorstRow, target: str, identifying: list[str]) -> WorstRow:
    """Keep the values that help most to find the row and to judge it."""
    wanted = dict.fromkeys([*identifying[:6], *(name for name, _ in row.drivers), *row.values])
    names = [name for name in wanted if name != target and name in row.values]
    kept = set(names[:MOST_VALUES])
    return row._replace(values={name: value for name, value in row.values.items() if name in kept})


@cache
def _template() -> Template:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=words.number, short=words.shorten, count="{:,}".format)
    environment.globals.update(
        percent=words.percent,
        REASONS=REASONS,
        NORMAL=charts.NORMAL,
        OUTLIER=charts.OUTLIER,
    )
    return environment.get_template("page.html")
