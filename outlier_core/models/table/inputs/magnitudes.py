"""The log scale of a column that has both signs, as amounts do when some are refunds."""

from dataclasses import asdict, dataclass

import numpy as np

from outlier_core.numerics.transform import Transform

STRAY_NEGATIVES = 0.005  # of the rows: any more are data
_LEAST_NEGATIVES = 3  # rows: fewer show no rule of their own
_ONE_SIDED = 0.8  # of the rows have one sign, if the other marks a kind of row
_LONG_TAIL = 4  # the 95th percentile of the sizes over their median; 2.9 for a normal law


@dataclass(frozen=True)
class Magnitude(Transform):
    """The log of a value's size. A relation on this scale predicts the sign separately."""

    @classmethod
    def learn_if_any(cls, y: np.ndarray, rounding: Transform) -> "Magnitude | None":
        """None unless the values look like sizes with a sign, rather than a spread around zero."""
        negatives, positives = np.count_nonzero(y < 0), np.count_nonzero(y > 0)
        if negatives < _LEAST_NEGATIVES:
            return None
        middle, high = np.quantile(np.abs(y[y != 0]), [0.5, 0.95])
        if max(negatives, positives) < _ONE_SIDED * (negatives + positives) and high < _LONG_TAIL * middle:
            return None
        log = rounding.rescalings(np.abs(y))[-1]
        return cls(**asdict(log)) if log.power == 0 else None

    def forward(self, y: np.ndarray) -> np.ndarray:
        return super().forward(np.abs(y))

    def log_slope(self, y: np.ndarray) -> np.ndarray:
        return super().log_slope(np.abs(y))

    def nearest(self, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        return super().nearest(np.abs(y), z)
