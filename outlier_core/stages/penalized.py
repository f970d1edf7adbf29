"""Stage 3, the final penalized fit: columns and outliers chosen together.

An adaptive lasso or elastic net, with a shift for each remaining suspect. The adaptive weights leave large
slopes and shifts all but unshrunk, and an extended BIC picks the penalty.
"""

import numpy as np

from outlier_core.numerics.least_squares import solve
from outlier_core.numerics.mean_shift import MeanShift
from outlier_core.settings import Settings
from outlier_core.stages.policy import SUSPECT_Z
from outlier_core.stages.work import Penalized, Repeated

_PATH = 2.0 ** np.arange(6, -3, -1)  # roughly the t^2 at which a column enters


def penalize(repeated: Repeated, settings: Settings) -> Penalized:
    suspects, spread = repeated.rounds[-1], np.sqrt(repeated.held_out.variance)
    A, z = repeated.matrix() / spread[:, None], (repeated.problem.z - repeated.held_out.offset) / spread
    n, p = len(z), A.shape[1] - 1
    model = MeanShift(A, z, suspects)
    pilot = model.coef = solve(model.gram, model.moment)
    # Everything below is in terms of the pilot's residuals, which stay exact when the fit is all but perfect.
    residual = z - A @ pilot
    pilot_squares = float(residual[~suspects] @ residual[~suspects])
    row_price, column_price = max(2 * np.log(n), SUSPECT_Z**2), np.log(n) / 2 + 2 * np.log(max(p, 1))
    if repeated.stack:  # a few learners, each known to predict: there is no search to pay for
        column_price = 0.0
    ridge = 1 / (settings.l1_ratio or 1) - 1

    def criterion(selected: np.ndarray, shifted: np.ndarray) -> float:
        """Of the unpenalized fit to these columns, without the shifted rows."""
        kept, back = np.r_[True, selected], model.A[~shifted]
        errors = residual[suspects][~shifted]
        gram, pull = model.gram + back.T @ back, errors @ back
        change = -pilot
        change[kept] = solve(gram[kept][:, kept], pull[kept] + gram[kept][:, ~kept] @ pilot[~kept])
        squares = pilot_squares + errors @ errors - 2 * change @ pull + change @ gram @ change
        return float(squares + column_price * selected.sum() + row_price * shifted.sum())

    slope_weights = 1 / np.maximum(np.abs(pilot[1:]), 1e-150) / n
    # Each penalized shift pulls on the slopes, and hundreds would pull the fit onto a cluster of them.
    # So, as in SCAD, the penalty falls to nothing for a row that is clearly out.
    size = np.maximum(np.abs(residual[suspects]), 1e-150)
    shift_l1 = row_price / size * np.clip(3 - 2 * size / np.sqrt(row_price), 0, 1) / n
    choices = {}
    for penalty in _PATH if settings.penalty is None else [settings.penalty]:
        fit = model.fit(
            penalty * slope_weights, shift_l1, ridge * penalty * n * slope_weights**2, tolerance=1e-2
        )
        choice = (fit.coef != 0, fit.shifts != 0)
        choices[choice[0].tobytes(), choice[1].tobytes()] = choice
    selected, shifted = min(choices.values(), key=lambda choice: criterion(*choice))
    if repeated.stack and settings.learner not in ("auto", "linear"):
        selected[-1] = True  # the learner that was asked for
    outliers = suspects.copy()
    outliers[suspects] = shifted
    return Penalized(repeated, outliers, selected)
