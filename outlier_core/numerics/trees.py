"""Boosted trees, cross-fitted: every row is predicted by trees that did not see it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from outlier_core.numerics.threads import in_threads

_CHUNK = 10  # trees between looks at the held-out loss


@dataclass(frozen=True)
class Forest:
    """The mean of one or more boosters, kept in XGBoost's stable binary JSON."""

    boosters: tuple[np.ndarray, ...]

    @cached_property
    def _loaded(self) -> list[Any]:
        import xgboost

        # One thread each: callers run batches side by side, and sums then never depend on the cores.
        return [xgboost.Booster({"nthread": 1}, model_file=bytearray(raw.tobytes())) for raw in self.boosters]

    def __getstate__(self) -> dict[str, Any]:
        return {"boosters": self.boosters}

    def predict(self, X: np.ndarray) -> np.ndarray:
        X = np.ascontiguousarray(X, np.float32)
        return np.mean([booster.inplace_predict(X) for booster in self._loaded], axis=0, dtype=float)


class Objective(NamedTuple):
    """Functions of some rows' positions and of the trees' current output for them."""

    derivatives: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]  # gradient and hessian
    loss: Callable[[np.ndarray, np.ndarray], float]  # the sum over the rows


class Boosting:
    """One booster for each fold. Each call of `grow` goes on from the trees so far."""

    def __init__(self, X: np.ndarray, folds: np.ndarray, seed: int, **parameters: float) -> None:
        self._X = np.ascontiguousarray(X, np.float32)
        self._parameters = {
            "nthread": 1,
            "seed": seed % 2**31,
            "seed_per_iteration": True,
            "base_score": 0,
        } | parameters
        self._folds = in_threads(lambda fold: self._fold(folds == fold), range(folds.max() + 1))
        self.held_out = np.zeros(len(X))

    def _fold(self, held: np.ndarray) -> tuple[Any, Any, np.ndarray, np.ndarray]:
        import xgboost

        bins = int(self._parameters.get("max_bin", 256))
        data = xgboost.QuantileDMatrix(self._X[~held], nthread=1, max_bin=bins)
        return xgboost.Booster(self._parameters, [data]), data, np.flatnonzero(~held), np.flatnonzero(held)

    def grow(self, objective: Callable[[np.ndarray], Objective], most: int, least_gain: float) -> None:
        """Add up to `most` trees, while each ten of them lower the mean held-out loss by `least_gain`.

        `objective` is built anew from the held-out output before each ten.
        """
        everyone = np.arange(len(self._X))
        for _ in range(most // _CHUNK):
            current = objective(self.held_out)
            before = current.loss(everyone, self.held_out)
            in_threads(lambda fold, current=current: self._chunk(current, *fold), self._folds)  # type: ignore[misc]
            if before - current.loss(everyone, self.held_out) < least_gain * len(everyone):
                break

    def _chunk(
        self, objective: Objective, booster: Any, data: Any, train: np.ndarray, held: np.ndarray
    ) -> None:
        first = booster.num_boosted_rounds()
        for tree in range(first, first + _CHUNK):
            with np.errstate(all="ignore"):
                output = booster.predict(data, output_margin=True, training=True, validate_features=False)
                gradient, hessian = objective.derivatives(train, output)
            booster.boost(data, tree, grad=gradient, hess=hessian)
        self.held_out[held] += booster.inplace_predict(self._X[held], iteration_range=(first, first + _CHUNK))

    def held_out_at(self, rows: np.ndarray, X: np.ndarray) -> np.ndarray:
        """Predictions for X, each by the trees that did not see the row at the same place in `rows`."""
        output = np.zeros(len(rows))
        for booster, _, _, held in self._folds:
            mine = np.isin(rows, held)
            output[mine] = booster.inplace_predict(X[mine])
        return output

    def gains(self) -> np.ndarray:
        """Each column's share of the loss that the splits removed."""
        total = np.zeros(self._X.shape[1])
        for booster, *_ in self._folds:
            for name, gain in booster.get_score(importance_type="total_gain").items():
                total[int(name[1:])] += gain
        return total / (total.sum() or 1)

    def forest(self) -> Forest:
        """With many rows the folds' boosters are all but equal, and one of them predicts in half the time."""
        folds = self._folds if len(self._X) < 20_000 else self._folds[:1]
        return Forest(tuple(np.frombuffer(booster.save_raw("ubj"), np.uint8) for booster, *_ in folds))
