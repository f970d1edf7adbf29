"""The options that the run form, the Block and the command line share. Standard library only."""

from collections.abc import Mapping
from dataclasses import fields
from datetime import date
from typing import Any

from outlier_core.job import Request
from outlier_core.settings import Settings
from outlier_core.validation import Checks

DATE = "{date}"
_DATED = ("source", "out", "model")

HELP = {
    "source": "A Parquet file, folder, glob or URL. {date} stands for the run's date.",
    "target": "The numeric column to check against the others.",
    "out": "The folder or URL for the results; a rerun replaces them. {date} stands for the run's date.",
    "model": "The output folder of an earlier run, whose model judges these rows.",
    "features": "The columns that explain the target. Empty means every usable column.",
    "exclude": "Columns never to use as features.",
    "group_by": "Give each group of these columns its own model.",
    "method": "auto runs the four stages; the others are the papers' methods and their rivals.",
    "learner": "The model of normal rows. auto picks the one that predicts them best.",
    "sensitivity": "The chance that a table with no errors gets any flag. Higher flags more.",
    "max_outlier_rate": "Validation fails when more than this share of the scored rows is flagged.",
    "on_failure": "Whether a failed validation fails the run or only warns.",
    "split": "Also write clean/ and quarantine/.",
    "settings": "A saved Outlier Settings block, for the rarer options.",
    "seed": "The same input and seed give the same flags.",
    "keep": "The input columns to carry into flags/. Empty means all.",
    "dask": "The address of a Dask scheduler on which to score, write and fit groups.",
    "min_scored_share": "Validation fails when less than this share of the rows could be scored.",
    "gx_project": "The folder of your own Great Expectations project.",
    "gx_suite": "A suite of that project, to run as well.",
    "gx_checkpoint": "A checkpoint of that project, to run instead of a suite.",
    "gx_rows": "The rows that your suite or checkpoint sees.",
    "candidate_share": "dbrm-lasso, dbrm-enet: the share of rows that may get a shift.",
    "penalty": "Penalized methods: the strength of the penalty.",
    "l1_ratio": "Penalized methods: 1 is the lasso, less is the elastic net.",
    "n_submodels": "elo: the sub-models in each round.",
    "max_components": "PLS: the most components to try.",
    "max_rounds": "The most rounds of the repeated ensemble.",
    "check_features": "three-sigma, hampel: also test each numeric feature.",
}


def build(kind: type, options: Mapping[str, Any]) -> Any:
    """A `Settings`, `Checks` or `Request` from those of the flat options that are its fields."""
    given = {field.name: options[field.name] for field in fields(kind) if field.name in options}
    return kind(**{name: tuple(value) if isinstance(value, list) else value for name, value in given.items()})


def build_request(options: Mapping[str, Any]) -> Request:
    """Fit a model if the options name a target; otherwise score by the model that they name."""
    settings = build(Settings, options) if "target" in options else None
    return build(Request, {**options, "settings": settings, "checks": build(Checks, options)})


def is_dated(options: Mapping[str, Any]) -> bool:
    return any(DATE in options.get(name, "") for name in _DATED)


def on_date(options: Mapping[str, Any], day: date) -> dict[str, Any]:
    """The options with `day` in place of {date} in each path. Other braces are part of the path."""
    return {
        name: value.replace(DATE, day.isoformat()) if name in _DATED else value
        for name, value in options.items()
    }
