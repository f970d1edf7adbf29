"""Seeded tables whose wrong rows are known."""

import numpy as np
import pandas as pd

from outlier_core import OutlierDetector

PLANTED = np.arange(10, 15)


class Draw:
    """Four normal features, a plane through three of them, and unit noise."""

    def __init__(self, n=400, seed=0):
        self.n, self.rng = n, np.random.default_rng(seed)
        self.X = pd.DataFrame(self.rng.normal(size=(n, 4)), columns=list("abcd"))
        self.a, self.b, self.c, self.d = self.X.to_numpy().T
        self.line, self.noise = 10 + 3 * self.a - 2 * self.b + self.c, self.rng.normal(size=n)
        self.y = self.line + self.noise

    def sometimes(self, share):
        return self.rng.random(self.n) < share


def spoiled(y, by=14.0, times=1.0):
    y = np.array(y, float)
    y[PLANTED] = y[PLANTED] * times + by
    return y


def put(values, rows, value):
    values = np.array(values, object if isinstance(value, str) else float)
    values[rows] = value
    return values


def finds(X, y, wrong=PLANTED, strays=1, **settings):
    """Asserts that the detector flags `wrong` and at most `strays` other rows, and returns it."""
    detector = OutlierDetector(**settings).fit(X, y)
    flagged = set(np.flatnonzero(detector.outlier_mask_))
    assert set(wrong) <= flagged
    assert len(flagged - set(wrong)) <= strays
    return detector
