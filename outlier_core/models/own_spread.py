"""What the target can be, whatever the other columns say: the bound on a row that they say little of."""

from dataclasses import dataclass

import numpy as np

from outlier_core.numerics.robust import median


@dataclass(frozen=True)
class OwnSpread:
    """The range of the normal rows, with exponential tails: on a log scale, if all were positive.

    One new row in n lies beyond the extremes of n, which sets how fast the tails fall.
    """

    lowest: float
    middle: float
    highest: float
    edge_score: float  # of a value at an extreme

    @classmethod
    def learn(cls, y: np.ndarray) -> "OwnSpread":
        return cls(float(y.min()), median(y), float(y.max()), float(np.log10(len(y) + 1)))

    def score(self, y: np.ndarray) -> np.ndarray:
        """-log10 of the chance of a value so far out; 0 inside the range, and NaN for a missing one."""
        middle, reach = self._scaled()
        distance = self._forward(y) - middle
        relative = np.abs(distance) / np.where(distance < 0, *reach)
        return np.where(relative <= 1, 0, self.edge_score * relative)

    def limits(self, score: float) -> tuple[float, float]:
        """The lowest and highest value whose score is at most `score`."""
        middle, reach = self._scaled()
        ends = middle + np.array([-1, 1]) * reach * max(score / self.edge_score, 1)
        low, high = np.exp(ends) if self.lowest > 0 else ends
        return float(low), float(high)

    def width(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Of each range, as a multiple of the target's own. What lies below a positive target is no width."""
        if self.lowest > 0:
            low = np.maximum(low, self.lowest)
        return (self._forward(high) - self._forward(low)) / self._scaled()[1].sum()

    def _forward(self, y: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(y, 0)) if self.lowest > 0 else y

    def _scaled(self) -> tuple[float, np.ndarray]:
        """The middle, and the distance to each extreme. A target that stops at its middle may go further."""
        lowest, middle, highest = self._forward(np.array([self.lowest, self.middle, self.highest]))
        least = (highest - lowest) / 10 or np.finfo(float).eps * (abs(middle) or 1)
        return middle, np.maximum([middle - lowest, highest - middle], least)
