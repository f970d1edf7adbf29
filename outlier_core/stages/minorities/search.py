"""Before rows are condemned together: does a column single them out, and can they be predicted?"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.robust import median, median_and_scale, thinned, trimmed_scale
from outlier_core.stages.learners.design import COMMON_ROWS, Design
from outlier_core.stages.minorities.clusters import fills_a_stretch, is_cluster, stands_apart
from outlier_core.stages.minorities.rules import (
    LEAST_BEYOND,
    LEAST_LABELLED,
    Condition,
    Rule,
    best_condition,
    columns_of,
    covered,
    ratio_keys,
    values_of,
)
from outlier_core.stages.minorities.segments import Predict, mirrored
from outlier_core.stages.minorities.trial import TRIAL_ROWS, own_problem
from outlier_core.stages.policy import CLEARLY_OUT_Z, LEAST_NOISE
from outlier_core.stages.state import FitState
from outlier_core.stages.work import Screened

_MOST_TRIES = 8  # rules of each kind, found or refused
_MOST_CONDITIONS = 3
_FEW_LEVELS = 30
_LEAST_REST = 0.3  # of the rows stay with the majority
# The share of a rule's rows that must be rejected. A level may differ in only some of its rows, as when it
# has its own slope. But a threshold or an hour that is often wrong describes a fault.
_LEAST_REJECTED_LABELLED, _LEAST_REJECTED = 0.1, 0.7
# A row is taken back if its own model, which has not seen it, errs a third as far as the majority's.
_CLOSER, _LEAST_TAKEN_BACK = 1 / 3, 0.6
# Or the minority is merely noisier: its model accepts nearly all of it, and explains most of its spread.
_LEAST_ACCEPTED, _MOST_UNEXPLAINED = 0.8, 0.1


@dataclass(frozen=True)
class Search:
    features: Features
    y: np.ndarray
    rejected: np.ndarray  # bool
    errors: np.ndarray  # of the majority's model, held out, in the target's units
    predict: Predict
    design: Design  # of the majority's linear model
    state: FitState  # of which only the settings and the groups matter
    # Screening's linear model of even noise also rejects the end of a curve, and a noisy level. So only the
    # final model's rejections, or an exact rule's, call for a threshold or for a merely noisier minority.
    final: bool = False
    exact: bool = False  # the majority follows a formula, so its edge may lie along a ratio of two columns

    @classmethod
    def of(cls, screened: Screened, y: np.ndarray, state: FitState) -> "Search":
        problem, residuals = screened.problem, screened.residuals
        rejected = np.abs(residuals) > CLEARLY_OUT_Z * trimmed_scale(residuals)
        errors, exact = screened.errors(y), trimmed_scale(residuals) < LEAST_NOISE
        return cls(
            problem.features, y, rejected, errors, screened.predict, problem.design, state, exact, exact
        )

    @cached_property
    def _searched(self) -> Features:
        """Where each of many levels has a rule of its own, the learners do better than a model for each."""
        many = {
            key[0] for key, count in self.features.n_levels.items() if count > _FEW_LEVELS and not self.final
        }
        return self.features.only(self.features.columns() - many - set(self.state.grouped_by))

    def rules(self) -> tuple[Rule, ...]:
        found: list[Rule] = []
        rest = np.ones(len(self.y), bool)
        for thresholds in (False, True) if self.final else (False,):  # a label is the likelier reason
            unexplained = self.rejected & rest
            for _ in range(_MOST_TRIES):
                rule, explains = self._next_rule(unexplained, rest, thresholds)
                rows = rest & covered(rule, self.features)
                if not rule or unexplained[rows].mean() < _LEAST_REJECTED_LABELLED:
                    break
                unexplained &= ~rows
                if explains:
                    found.append(rule)
                    rest &= ~rows
        return tuple(found)

    def _next_rule(self, marked: np.ndarray, rest: np.ndarray, thresholds: bool) -> tuple[Rule, bool]:
        """Conditions are added until the rule explains its rows, which is the second result."""
        if np.count_nonzero(marked) < LEAST_LABELLED:
            return (), False
        features = self._searched
        rule: Rule = ()
        rows, ratios = rest, ratio_keys(features) if thresholds and self.exact else []
        while len(rule) < _MOST_CONDITIONS and (
            condition := best_condition(features, marked, rows, thresholds, rule, ratios)
        ):
            rule, rows = (*rule, condition), rows & condition.holds(features)
            if self._explains(rule, rows, rest & ~rows):
                return rule, True
        return rule, False

    def _explains(self, rule: Rule, rows: np.ndarray, rest: np.ndarray) -> bool:
        labelled = not any(condition.is_threshold or condition.is_calendar for condition in rule)
        if self.rejected[rows].mean() < (
            _LEAST_REJECTED_LABELLED if labelled and self.final else _LEAST_REJECTED
        ):
            return False
        if rest.sum() < max(_LEAST_REST * len(rest), COMMON_ROWS) or self._is_cluster(rule, rows, rest):
            return False
        if self._is_stuck(rule, rows):
            return False
        some = thinned(np.flatnonzero(rows), TRIAL_ROWS)
        own = own_problem(
            rule, self.features.take(some), self.y[some], self.predict, self.state.settings.seed
        ).errors
        pooled, rejected = self.errors[some], self.rejected[some]
        taken_back = own[rejected] < _CLOSER * pooled[rejected]
        if taken_back.mean() >= _LEAST_TAKEN_BACK and median(own) <= median(pooled):
            return True
        predicted = median(own) <= _MOST_UNEXPLAINED * median_and_scale(self.y[some])[1]
        return bool(self.final and predicted and np.isfinite(own[rejected]).mean() >= _LEAST_ACCEPTED)

    def _is_stuck(self, rule: Rule, rows: np.ndarray) -> bool:
        """One value for a stretch of time, which is also a stretch of slow readings such as the weather."""
        labels = tuple(condition for condition in rule if not condition.is_threshold)
        if labels == rule or np.ptp(self.y[rows & self.rejected]):
            return False
        peers = covered(labels, self.features)
        times = (self.features.numbers[name, ""][peers] for name in self.features.dates())
        return any(fills_a_stretch((rows & self.rejected)[peers][np.argsort(each)]) for each in times)

    def _stands_apart(self, condition: Condition, inside: Features, outside: Features) -> bool:
        if condition.is_calendar or condition.negated or np.isnan(condition.low):
            return False
        values, others = values_of(condition.key, inside), values_of(condition.key, outside)
        if condition.low == condition.high:  # one of many far values is a slipped one, and no code
            rejected = values_of(condition.key, self.features)[self.rejected]
            far = rejected[
                (rejected < np.fmin.reduce(others, initial=np.nan))
                | (rejected > np.fmax.reduce(others, initial=np.nan))
            ]
            values = far if condition.low in far else values
        return stands_apart(values, others)

    def _is_cluster(self, rule: Rule, rows: np.ndarray, rest: np.ndarray) -> bool:
        """Whether the rows are odd in their features too, beyond what the rule accounts for."""
        if any(condition.key in self.features.codes for condition in rule):
            return False
        inside = mirrored(rule, self.features.take(rows & self.rejected))
        outside = self.features.take(rest & ~self.rejected)
        if any(self._stands_apart(condition, inside, outside) for condition in rule):
            return True
        # A few equal readings, such as three of 3.49, are chance and no code.
        named = set(columns_of(tuple(c for c in rule if not c.is_fraction or inside.n_rows >= LEAST_BEYOND)))
        others = Design(tuple(term for term in self.design.terms if not term.columns() & named), (), ())
        return is_cluster(*(others.matrix(part.thinned(TRIAL_ROWS)) for part in (inside, outside)))
