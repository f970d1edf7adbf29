"""report.html: one file, with no script and nothing to fetch. Jinja escapes every value in it."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, date, datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from outlier_core.columns import words
from outlier_core.columns.survey import IDENTIFIER
from outlier_core.report import charts, facts, histogram
from outlier_core.report.evidence import Evidence
from outlier_core.report.plots import plots
from outlier_core.report.spreadsheet import workbook
from outlier_core.report.worst import WorstRow, worst_rows
from outlier_core.stages.assessment import REASONS

if TYPE_CHECKING:
    from jinja2 import Template

    from outlier_core.findings.nights import Comparison
    from outlier_core.models.protocol import AnyModel

MOST_VALUES = 24  # of one row
_MOST_IDENTIFYING = 6  # of those values, so that the ones that explain the row have room
MOST_SERIES = 4


def render(
    evidence: Evidence,
    model: AnyModel,
    *,
    source: str,
    cutoff: float,
    validation: dict[str, Any],
    columns: Sequence[str] = (),
    notes: Sequence[str] = (),
    night: date | None = None,
    comparison: Comparison | None = None,
    model_source: str = "",
) -> str:
    """`validation` is `Validation.summary()`; `model_source` names the earlier run that `score` used."""
    about, key = model.describe(), list(evidence.listing.keys)
    incidents = comparison.incidents if comparison else []
    return (
        _template()
        .render(
            evidence=evidence,
            about=about,
            key=key,
            source=source,
            source_name=Path(*Path(source).parts[-2:]),
            model_source=model_source,
            night=night,
            today=datetime.now(UTC).date(),
            validation=validation,
            failures=facts.other_failures(validation, incidents),
            incidents=incidents,
            n_nights=comparison.nights if comparison else 0,
            notes=notes,
            series=comparison.series[:MOST_SERIES] if comparison else [],
            plots=plots(evidence, model),
            scores=histogram.bars(evidence.scores, cutoff),
            worst=[_trimmed(row, about, evidence) for row in worst_rows(evidence, model)],
            breakdowns=evidence.groups.breakdowns() if evidence.outliers else {},
            facts=facts.facts(about),
            roles=facts.roles(about, columns or evidence.listing.values.column_names, key),
        )
        .lstrip()
    )


def _trimmed(row: WorstRow, about: dict[str, Any], evidence: Evidence) -> WorstRow:
    """Keep the values that help most to find the row and to judge it."""
    suspects = [name for cell in row.cells for name in (cell.column, cell.alternative)]
    identifiers = [name for name, why in about["left_out"].items() if why == IDENTIFIER]
    groups = [name for names in evidence.groups.counts for name in names]
    identifying = [*identifiers, *groups][:_MOST_IDENTIFYING]
    predictors = [
        name for each in suspects for name in about.get("columns", {}).get(each, {}).get("predictors", [])
    ]
    wanted = dict.fromkeys(
        [*suspects, *identifying, *(name for name, _ in row.drivers), *predictors, *row.values]
    )
    kept = [name for name in wanted if name in row.values and name not in evidence.listing.keys][:MOST_VALUES]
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
    environment.filters.update(
        figure=words.figure,
        short=words.shorten,
        name=words.name,
        count="{:,}".format,
        counted=words.counted,
        day="{0.day} {0:%B %Y}".format,
        workbook=workbook,
    )
    environment.globals.update(percent=words.percent, REASONS=REASONS, charts=charts)
    return environment.get_template("page.html")
