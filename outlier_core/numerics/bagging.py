"""An ensemble of least-squares fits, batched on the Gram matrices of blocks of rows."""

import numpy as np

from outlier_core.numerics.least_squares import solve, steadied

_SIDE = 5
# Blocks sit on a 5 x 5 grid and each sub-model leaves out one line of it, of any slope. So five
# sub-models miss each block, and no two of those miss another block in common.
_ROW, _COLUMN = np.divmod(np.arange(_SIDE**2), _SIDE)
_MISSED_BY = np.array([slope * _SIDE + (_COLUMN + slope * _ROW) % _SIDE for slope in range(_SIDE)]).T
_SEES = np.array([np.all(sub_model != _MISSED_BY, axis=1) for sub_model in range(_SIDE**2)])


class LinearEnsemble:
    def __init__(self, A: np.ndarray, rng: np.random.Generator) -> None:
        n, blocks = len(A), _SIDE**2
        self._n = n
        self._rows = rng.permutation(-(-n // blocks) * blocks).reshape(blocks, -1)  # n and above are padding
        self._A = np.ascontiguousarray(A).take(self._rows, axis=0, mode="clip")

    def held_out(self, z: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's median prediction by the sub-models that did not see it, and its variance.

        Also the coefficients of the fit to all the rows. `weights` are inverse variances, or 0.
        """
        weights = weights.take(self._rows, mode="clip") * (self._rows < self._n)
        weighted = self._A * np.sqrt(weights)[..., None]
        grams = weighted.mT @ weighted
        moments = ((z.take(self._rows, mode="clip") * np.sqrt(weights))[:, None] @ weighted)[:, 0]
        whole = grams.sum(axis=0)
        coef = solve(whole, moments.sum(axis=0))
        # A trace of the whole fit settles what a sub-model's own rows leave open, such as a rare column.
        sees = _SEES + 1e-6
        sub_models = solve(np.tensordot(sees, grams, 1), sees @ moments)
        prediction = np.sort(self._A @ sub_models[_MISSED_BY].mT, axis=-1)[..., _SIDE // 2]
        leverage = np.abs(np.einsum("bij,bij->bi", self._A @ np.linalg.inv(steadied(whole)), self._A))
        results = np.empty((2, self._rows.size))
        results[:, self._rows] = prediction, leverage / np.maximum(1 - weights * leverage, 1e-9)
        return results[0, : self._n], results[1, : self._n], coef
