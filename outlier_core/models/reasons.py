"""Why a row is flagged, in a word."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from outlier_core.columns.features import Features, Key
from outlier_core.numerics.robust import NINES
from outlier_core.stages.assessment import REASONS, Assessment

_CODE = {reason: code for code, reason in enumerate(REASONS)}


@dataclass(frozen=True)
class Explainer:
    placeholders: np.ndarray  # target values that recur among the sample's outliers and hardly elsewhere
    fences: dict[Key, tuple[float, float]]  # beyond these a feature is far from the normal rows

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

    def far(self, features: Features, rows: np.ndarray) -> np.ndarray:
        far = np.zeros(features.n_rows, bool)
        for key, (low, high) in self.fences.items():
            values = features.numbers[key][rows]
            far[rows[(values < low) | (values > high)]] = True
        return far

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
        with np.errstate(all="ignore"):
            decades = np.log10(y / expected)
            mended = y / 10 ** np.round(decades)
            slipped = (np.abs(decades - np.round(decades)) < 0.15) & (np.abs(decades) > 0.5)
            # Where the range takes in zero, any modest outlier would fit once divided by ten.
            slipped &= (low[rows] * high[rows] > 0) | (np.abs(y - expected) > 2.5 * (high[rows] - low[rows]))
        first_that_holds = {
            "placeholder": np.isin(y, self.placeholders) | np.isin(y, NINES[np.abs(NINES) > 100]) | (y == 0),
            "power_of_ten": slipped & (low[rows] <= mended) & (mended <= high[rows]),
            "far_features": assessment.far[rows] | ~((y < low[rows]) | (y > high[rows])),
            "too_high": y > expected,
        }
        codes = np.full(len(flagged), -1, np.int8)
        codes[rows] = np.select(
            list(first_that_holds.values()), [_CODE[reason] for reason in first_that_holds], _CODE["too_low"]
        )
        codes[np.isnan(assessment.score)] = _CODE["missing_target"]
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), pa.array(list(REASONS)))
