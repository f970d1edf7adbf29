"""The three-sigma rule and the Hampel filter: one column at a time, with no model."""

from dataclasses import dataclass

import numpy as np

from outlier_core.columns.features import Features, Key
from outlier_core.numerics.robust import median_and_scale
from outlier_core.stages.assessment import Assessment
from outlier_core.stages.scorer import Scorer
from outlier_core.stages.state import FitState

LIMIT = 3.0  # standard deviations, or scaled MADs
_ROUNDING = 1e-15  # of a float: the spread of a column that is nearly all one value


@dataclass(frozen=True)
class BandScorer(Scorer):
    """A row's score is its largest distance from a column's centre, in that column's spreads."""

    target: tuple[float, float]  # centre and spread
    features: dict[Key, tuple[float, float]]

    def assess(self, features: Features, y: np.ndarray) -> Assessment:
        center, spread = self.target
        score = np.abs(y - center) / spread
        for key, (middle, width) in self.features.items():
            score = np.fmax(score, np.abs(features.numbers[key] - middle) / width)
        return Assessment.of(y, np.full(len(y), center), spread, score)

    def columns(self) -> set[str]:
        return {name for name, _ in self.features}

    def selected(self) -> set[str]:
        return set()

    def lowest_cutoff(self) -> float:
        return LIMIT


def _band(values: np.ndarray, method: str) -> tuple[float, float]:
    center, spread = median_and_scale(values)
    if method == "three-sigma" and spread:
        unit = np.abs(values - center).max()  # in this unit no square overflows
        scaled = (values - center) / unit
        center, spread = center + unit * scaled.mean(), unit * scaled.std(ddof=1)
    least_spread = _ROUNDING * (abs(center) or 1.0)
    return float(center), float(spread) or least_spread


def screen_candidates(state: FitState) -> FitState:
    method, bands = state.settings.method, {}
    if state.settings.check_features:
        for key, values in state.features.numbers.items():
            present = values[~np.isnan(values)]
            if len(present) and not key[1]:  # the hour of a timestamp is no column of the table
                bands[key] = _band(present, method)
    scorer = BandScorer(_band(state.y, method), bands)
    return state.concluded(scorer, scorer.assess(state.features, state.y))


STAGES = {"screen_candidates": screen_candidates}
