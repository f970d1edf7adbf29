"""A model of their own for rows that a rule singles out: discounts, a second currency, refunds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.stages.assessment import Assessment
from outlier_core.stages.minorities.rules import EXPECTED, SCALED, Rule, columns_of, covered
from outlier_core.stages.routing import Routed
from outlier_core.stages.scorer import Scorer

Predict = Callable[[Features], np.ndarray]  # the majority's expected target


def mirrored(rule: Rule, features: Features) -> Features:
    """With the sign changed of any feature that the rule finds negative: a refund mirrors a sale."""
    changed = {c.key: -features.numbers[c.key] for c in rule if c.is_negative and not c.key[1]}
    return replace(features, numbers=features.numbers | changed)


def own_features(rule: Rule, features: Features, predict: Predict) -> Features:
    """A minority has few rows to learn from, so it may start from the majority's prediction."""
    features = mirrored(rule, features)
    usual = {
        c.key: np.full(features.n_rows, c.low) for c in rule if c.negated and not c.key[1]
    }  # no discount
    expected = predict(replace(features, numbers=features.numbers | usual))
    extra = {EXPECTED: expected}
    if usual:
        extra[SCALED] = expected * features.numbers[next(iter(usual))]
    return replace(features, numbers=features.numbers | extra)


def prediction_of(scorer: Scorer) -> Predict:
    """NaN where the scorer lacks a feature, so that a model which reads the prediction knows it."""

    def predict(features: Features) -> np.ndarray:
        expected = scorer.expected(scorer.assess_in_pieces(features, np.full(features.n_rows, np.nan)))
        for values in features.only(scorer.selected()).numbers.values():
            expected[np.isnan(values)] = np.nan
        return np.where(np.isfinite(expected), expected, np.nan)

    return predict


@dataclass(frozen=True)
class Negated(Routed):
    """Models minus the target, so that negative amounts can be logged."""

    inner: Scorer

    def scorers(self) -> tuple[Scorer, ...]:
        return (self.inner,)

    def assess(self, features: Features, y: np.ndarray) -> Assessment:
        return self.inner.assess(features, -y)._replace(observed=np.array(y))

    def expected(self, assessment: Assessment) -> np.ndarray:
        return -self.inner.expected(assessment)

    def accepted(self, assessment: Assessment, cutoff: float) -> tuple[np.ndarray, np.ndarray]:
        low, high = self.inner.accepted(assessment, cutoff)
        return -high, -low


@dataclass(frozen=True)
class Segmented(Routed):
    """A row goes to the scorer of the first rule that covers it, or else to the majority's."""

    majority: Scorer
    rules: tuple[Rule, ...]
    own: tuple[Scorer, ...]
    sizes: tuple[int, ...]  # fitted rows under each rule

    def scorers(self) -> tuple[Scorer, ...]:
        return (self.majority, *self.own)

    def with_main(self, main: Scorer) -> Scorer:
        return replace(self, majority=self.majority.with_main(main))

    def assess(self, features: Features, y: np.ndarray) -> Assessment:
        result = self.marked(0, self.majority.assess(features, y))
        numbers = segment_numbers(self.rules, features)
        for number, (rule, scorer) in enumerate(zip(self.rules, self.own, strict=True), 1):
            if len(rows := np.flatnonzero(numbers == number)):
                some = own_features(rule, features.take(rows), prediction_of(self.majority))
                result.put(rows, self.marked(number, scorer.assess(some, y[rows])))
        return result

    def columns(self) -> set[str]:
        return super().columns() - {EXPECTED[0], SCALED[0]}

    def selected(self) -> set[str]:
        in_rules = {name for rule in self.rules for name in columns_of(rule)}
        return (super().selected() | in_rules) - {EXPECTED[0], SCALED[0]}

    def describe(self) -> dict[str, Any]:
        described = super().describe()
        mine = [
            {"columns": columns_of(rule), "rows": size}
            for rule, size in zip(self.rules, self.sizes, strict=True)
        ]
        return described | {"segments": mine + described.get("segments", [])}


def segment_numbers(rules: tuple[Rule, ...], features: Features) -> np.ndarray:
    """For each row, the first rule that covers it, counted from 1; or 0."""
    numbers = np.zeros(features.n_rows, int)
    for number, rule in enumerate(rules, 1):
        numbers[(numbers == 0) & covered(rule, features)] = number
    return numbers
