"""The matrix that ridge, kernel and users' own learners see."""

from dataclasses import dataclass, replace

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.stages.learners.design import Design

_MOST_AXES = 300
_LEEWAY = 1.5  # times the fitted rows' extent on an axis


@dataclass(frozen=True)
class Inputs:
    """A design whose numbers have unit variance and are held near the bulk, so that no row runs away."""

    design: Design
    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    axes: np.ndarray  # (numbers, k): their principal axes; none if there are too many numbers
    extent: np.ndarray  # (2, k): how far the fitted rows go along each

    @classmethod
    def learn(cls, design: Design, features: Features) -> "Inputs":
        some = features.thinned(4000)
        X = np.sort(design.matrix(some), axis=0)
        low, high = X[len(X) // 200], X[-1 - len(X) // 200]
        reach = np.where(high > low, high - low, np.maximum(X[-1] - X[0], 1))
        low, high = low - reach, high + reach
        X = np.clip(X, low, high)
        scale = np.maximum(X.std(axis=0), np.minimum(np.ptp(X, axis=0), high - low) / 12)
        scale[len(design.terms) :] = 1
        p = len(design.terms)
        scale[scale <= 0] = 1
        inputs = cls(design, low, high, X.mean(axis=0), scale, np.empty((p, 0)), np.empty((2, 0)))
        if not 1 < p <= _MOST_AXES:
            return inputs
        only_numbers = Design(design.terms, (), ())
        numbers = replace(inputs, design=only_numbers, mean=inputs.mean[:p], scale=inputs.scale[:p]).matrix(
            features
        )
        axes = np.linalg.eigh(numbers.T @ numbers)[1]
        along = numbers @ axes
        return replace(inputs, axes=axes, extent=_LEEWAY * np.array([along.min(axis=0), along.max(axis=0)]))

    def matrix(self, features: Features) -> np.ndarray:
        X = self.design.matrix(features)
        p = len(self.design.terms)
        np.clip(X[:, :p], self.low[:p], self.high[:p], out=X[:, :p])
        X[:, :p] /= self.scale[:p]
        X -= self.mean / self.scale
        # Nearly collinear columns, such as a date and its month, get large slopes that cancel only as long as
        # the columns stay in step. So rows are also held within the fitted extent on each axis.
        along = self.axes.T @ X[:, :p].T
        rows = np.flatnonzero(
            ((along < self.extent[0, :, None]) | (along > self.extent[1, :, None])).any(axis=0)
        )
        along = along[:, rows].T
        X[rows, :p] += (np.clip(along, *self.extent) - along) @ self.axes.T
        return X
