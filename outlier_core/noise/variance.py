"""The variance of a good row's noise."""

from dataclasses import dataclass

import numpy as np

from outlier_core.features.table import Features, Key
from outlier_core.learners.levels import LevelEffects


@dataclass(frozen=True)
class Noise:
    base: float
    blanks: dict[Key, float]  # variance that is added where this feature is missing
    levels: tuple[LevelEffects, ...]

    def predict(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        offset, variance = np.zeros(features.n_rows), self.base + blank_variance(self.blanks, features)
        for level in self.levels:
            effect, uncertainty = level.predict(features)
            offset += effect
            variance += uncertainty
        return offset, variance


def blank_variance(blanks: dict[Key, float], features: Features) -> np.ndarray:
    variance = np.zeros(features.n_rows)
    for key, cost in blanks.items():
        variance[np.isnan(features.numbers[key])] += cost
    return variance
