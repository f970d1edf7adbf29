"""Which rows have to be judged without one of the model's columns, and how usual that was in the fit."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from outlier_core.columns.features import UNSEEN, Features, Key

Gap = Literal["missing", "unseen", "far"]
Fences = Mapping[Key, tuple[float, float]]


@dataclass(frozen=True)
class Coverage:
    usual: dict[tuple[str, str], float]  # the share of the fitted rows with each gap
    tight: float  # a row with no more than this spread is seen well, however far out it lies

    @classmethod
    def learn(cls, features: Features, fences: Fences, spread: np.ndarray) -> "Coverage":
        usual: dict[tuple[str, str], float] = {
            (name, gap): float(rows.mean()) for name, gap, rows in gaps(features, fences, features.columns())
        }
        for (name, _), codes in features.codes.items():
            # Good and Turing: new rows bring new levels as often as the fitted ones brought lone levels.
            usual[name, "unseen"] += np.count_nonzero(np.bincount(codes[codes != UNSEEN]) == 1) / len(codes)
        return cls(usual, float(np.nan_to_num(3 * np.quantile(spread, 0.9))))


def gaps(features: Features, fences: Fences, names: Collection[str]) -> Iterator[tuple[str, Gap, np.ndarray]]:
    """Each gap that one of the named columns can have, with the rows that have it."""
    dated = {name for name, part in features.numbers if part}  # a later date is no gap: see `horizon`
    for (name, part), values in features.numbers.items():
        if name in names and not part:
            yield name, "missing", np.isnan(values)
            if (name, part) in fences and name not in dated:
                low, high = fences[name, part]
                yield name, "far", (values < low) | (values > high)
    for (name, _), codes in features.codes.items():
        if name in names:
            yield name, "unseen", codes == UNSEEN
