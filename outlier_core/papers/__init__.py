"""The methods of Kaneko (2018) and of Choi, Park and Lee (2018), and the rivals that each paper names."""

from collections.abc import Mapping
from functools import partial

from outlier_core.errors import InputError
from outlier_core.papers import cv_error, dbrm, elo, ipod, lad, lts, ocsvm, univariate
from outlier_core.settings import Settings
from outlier_core.stages.state import FitState, Stage

TAKE_A_LEARNER = ("auto", "elo", "cv-error")

_STAGES: dict[str, Mapping[str, Stage]] = {
    "elo": elo.STAGES,
    "three-sigma": univariate.STAGES,
    "hampel": univariate.STAGES,
    "ocsvm": ocsvm.STAGES,
    "cv-error": cv_error.STAGES,
    "dbrm-lasso": dbrm.STAGES,
    "dbrm-enet": dbrm.STAGES,
    "lts": lts.STAGES,
    "lad-lasso": lad.STAGES,
    "ipod-hard": ipod.STAGES,
    "ipod-soft": ipod.STAGES,
}


def stages_for(settings: Settings) -> Mapping[str, Stage]:
    """The stages that a published method has work for, by name."""
    if settings.method not in TAKE_A_LEARNER and settings.learner not in ("auto", "linear"):
        raise InputError(
            f"Method {settings.method!r} has no choice of learner. Leave the learner at 'auto', "
            f"or use a method that has one: {', '.join(TAKE_A_LEARNER)}."
        )
    return {name: partial(_in_any_order, stage) for name, stage in _STAGES[settings.method].items()}


def _in_any_order(stage: Stage, state: FitState) -> FitState:
    """Folds and resamples go by position, so the rows are put in an order that depends on their values."""
    state = stage(state if state.origin else state.shuffled(keep_copies=True))
    return state.restored() if state.scorer else state
