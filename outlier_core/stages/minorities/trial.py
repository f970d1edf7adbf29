"""A quick model of a minority's rows alone, which shows how well they can be predicted."""

from typing import NamedTuple

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.robust import thinned
from outlier_core.numerics.transform import Transform
from outlier_core.stages.learners.design import COMMON_ROWS
from outlier_core.stages.minorities.rules import EXPECTED, SCALED, Rule, columns_of
from outlier_core.stages.minorities.segments import Predict, own_features
from outlier_core.stages.policy import USUAL_SHARE
from outlier_core.stages.screening import screen

TRIAL_ROWS = 3000
_LEAST_SLOPE_ROWS = 5  # fewer can give only a mean
_FEW_ROWS = 40  # so few may do better with just the majority's prediction and the rule's own columns


class OwnProblem(NamedTuple):
    features: Features
    sign: int  # that the target is given
    errors: np.ndarray  # held out, of up to TRIAL_ROWS rows; infinite where the trial rejects the row


def own_problem(rule: Rule, features: Features, y: np.ndarray, predict: Predict, seed: int) -> OwnProblem:
    own, sign = own_features(rule, features, predict), -1 if np.median(y) < 0 else 1
    simplest = {EXPECTED[0], SCALED[0]}
    varying = set(columns_of(tuple(each for each in rule if each.low < each.high or each.negated)))
    if len(y) < _LEAST_SLOPE_ROWS:
        choices = [own.only(set())]
    elif len(y) < COMMON_ROWS:
        choices = [own.only(simplest)]
    elif len(y) < _FEW_ROWS:
        choices = [own.only(simplest), own.only(simplest | varying), own]
    else:
        choices = [own]
    rows = thinned(np.arange(len(y)), TRIAL_ROWS)
    tried = (OwnProblem(some, sign, _errors(some.take(rows), sign * y[rows], seed)) for some in choices)
    return min(tried, key=_priced_error)


def _priced_error(trial: OwnProblem) -> float:
    """That of four rows in five. Among so few, some of many columns predict well by chance."""
    n, width = len(trial.errors), len(trial.features.numbers) + len(trial.features.codes)
    return float(np.sort(trial.errors)[n * 4 // 5] * n ** (width / n))


def _errors(features: Features, y: np.ndarray, seed: int) -> np.ndarray:
    target = Transform.learn(y)
    at_mass = np.isin(y, target.point_masses)
    errors = np.full(len(y), 0.0 if at_mass.mean() >= USUAL_SHARE else np.inf)
    screened = screen(features.take(~at_mass), y[~at_mass], target, seed, with_products=True)
    errors[~at_mass] = np.where(screened.suspects, np.inf, screened.errors(y[~at_mass]))
    return errors
