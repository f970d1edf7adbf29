"""Why a row is flagged, in a word."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from outlier_core.columns.features import Features, Key
from outlier_core.numerics.robust import is_placeholder
from outlier_core.numerics.slips import Slips
from outlier_core.stages.assessment import NUMBER_REASONS, Assessment

_CODE = {reason: code for code, reason in enumerate(NUMBER_REASONS)}


@dataclass(frozen=True)
class Explainer:
    placeholders: np.ndarray  # target values that recur among the sample's outliers and hardly elsewhere
    fences: dict[Key, tuple[float, float]]  # beyond these a feature is far from the normal rows
    usual_decades: tuple[int, ...] = ()  # powers of ten that the sample's outliers are off by only by chance

    @classmethod
    def learn(cls, features: Features, y: np.ndarray, flagged: np.ndarray, columns: set[str]) -> "Explainer":
        values, counts = np.unique(y[flagged], return_counts=True)
        good = np.sort(y[~flagged])
        elsewhere = np.searchsorted(good, values, "right") - np.searchsorted(good, values, "left")
        recurs = (counts >= max(3, 0.05 * flagged.sum())) & (counts > elsewhere)
        rows = np.flatnonzero(~flagged)[:: max(1, len(good) // 4000)]
        fences = {}
        for key, column in features.numbers.items():
            if key[0] in columns:
                ordered = np.sort(column[rows])
                ordered = ordered[~np.isnan(ordered)]
                if len(ordered):
                    low, high = ordered[len(ordered) // 1000], ordered[-1 - len(ordered) // 1000]
                    fences[key] = (float(low - (high - low) / 4), float(high + (high - low) / 4))
        return cls(values[recurs], fences)

    def knowing(self, y: np.ndarray, expected: np.ndarray, low: np.ndarray, high: np.ndarray) -> "Explainer":
        """With what the sample's outliers say of slipped decimal points."""
        y = np.where(self._is_placeholder(y), np.nan, y)
        return replace(self, usual_decades=Slips.of(y, expected, low, high).by_chance())

    def _is_placeholder(self, y: np.ndarray) -> np.ndarray:
        return np.isin(y, self.placeholders) | is_placeholder(y)

    def far(self, features: Features, suspects: np.ndarray) -> np.ndarray:
        beyond = np.zeros(features.n_rows, bool)
        for key, (low, high) in self.fences.items():
            beyond |= (features.numbers[key] < low) | (features.numbers[key] > high)
        return beyond & suspects

    def reasons(
        self,
        assessment: Assessment,
        flagged: np.ndarray,
        expected: np.ndarray,
        low: np.ndarray,
        high: np.ndarray,
    ) -> pa.DictionaryArray:
        rows = np.flatnonzero(flagged)
        y, expected = assessment.observed[rows], expected[rows]
        slipped = Slips.of(y, expected, low[rows], high[rows]).besides(self.usual_decades)
        first_that_holds = {
            "placeholder": self._is_placeholder(y),
            "power_of_ten": slipped,
            "far_features": assessment.far[rows] | ~((y < low[rows]) | (y > high[rows])),
            "too_high": y > expected,
        }
        codes = np.full(len(flagged), -1, np.int8)
        codes[rows] = np.select(
            list(first_that_holds.values()), [_CODE[reason] for reason in first_that_holds], _CODE["too_low"]
        )
        codes[np.isnan(assessment.score)] = _CODE["missing_target"]
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), pa.array(list(NUMBER_REASONS)))
