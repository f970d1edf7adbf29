"""The steps of a run, in order. Each is a plain function from one frozen reference to the next."""

from outlier_core.run.steps.comparing import compare_nights
from outlier_core.run.steps.finishing import publish, report, validate
from outlier_core.run.steps.flagging import score, write
from outlier_core.run.steps.learning import sample, stage
from outlier_core.run.steps.planning import plan
from outlier_core.run.steps.references import Draft, Fitting, Plan, Scores

__all__ = [
    "Draft",
    "Fitting",
    "Plan",
    "Scores",
    "compare_nights",
    "plan",
    "publish",
    "report",
    "sample",
    "score",
    "stage",
    "validate",
    "write",
]
