"""Theta-IPOD (She and Owen, 2011): a thresholded shift for every row, from a robust start."""

import numpy as np

from outlier_core.numerics.least_squares import LeastSquares, with_intercept
from outlier_core.numerics.robust import LEAST_SCALE
from outlier_core.papers import lts
from outlier_core.papers.problem import plain_problem
from outlier_core.papers.residuals import ResidualScorer, residual_scale
from outlier_core.stages.state import FitState

_THRESHOLDS = np.geomspace(20, 0.6, 40)  # in scaled MADs of the start's residuals
_MAX_STEPS = 200
_LEAST_ROOM = 1e-6  # for a row that alone decides a coefficient, and so has a leverage of 1
_TOLERANCE = 1e-6  # the last step's change in the fitted values, in thresholds
_SEARCH_TOLERANCE = 0.03  # the BIC then errs by far less than one shift costs


class Ipod:
    """One table, ready to be fitted at many thresholds."""

    def __init__(self, A: np.ndarray, y: np.ndarray, hard: bool) -> None:
        least_squares = LeastSquares.fit(A, y, np.ones(len(y)))
        self.A, self.y, self.hard = np.asfortranarray(A), y, hard
        self.inverse = least_squares.root @ least_squares.root.T
        # Row i's threshold is t * room_i.
        self.room = np.sqrt(np.maximum(1 - least_squares.leverage(A), _LEAST_ROOM))

    def unshifted(self, coef: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
        """What the shifts leave of the residuals, and which rows have one."""
        residuals, reach = self.y - self.A @ coef, threshold * self.room
        shifted = np.abs(residuals) > reach
        if self.hard:
            return residuals * ~shifted, shifted
        return np.minimum(np.maximum(residuals, -reach), reach), shifted

    def fit(self, start: np.ndarray, threshold: float, tolerance: float = _TOLERANCE) -> np.ndarray:
        """Alternate between thresholding the residuals and least squares on y less the shifts."""
        coef = start.copy()
        for _ in range(_MAX_STEPS):
            pull = self.unshifted(coef, threshold)[0] @ self.A
            step = self.inverse @ pull
            coef += step
            if step @ pull <= (tolerance * threshold) ** 2:  # the squared change in the fitted values
                break
        return coef

    def tune(self, start: np.ndarray) -> float:
        """The threshold that the modified BIC chooses, among those that shift at most half of the rows."""
        n, free = len(self.y), len(self.y) - self.A.shape[1]
        residuals = (self.y - self.A @ start) / self.room
        thresholds = residual_scale(residuals) * _THRESHOLDS
        thresholds = np.r_[2 * max(np.abs(residuals).max(), thresholds[0]), thresholds]
        criteria: list[float] = []
        coef = start
        for threshold in thresholds:
            # The soft problem is convex, so the last solution serves as a start, and is nearer.
            coef = self.fit(start if self.hard or len(criteria) < 2 else coef, threshold, _SEARCH_TOLERANCE)
            left, shifted = self.unshifted(coef, threshold)
            if criteria and shifted.sum() > n / 2:
                break
            variance = max(left @ left / free, LEAST_SCALE**2)
            criteria.append(free * np.log(variance) + (shifted.sum() + 1) * (np.log(free) + 1))
        # The criterion falls again as the shifts near half of the rows, so the authors take a local
        # minimum. Here it is the one that the curve climbs furthest out of.
        bic = np.round(criteria, 1)
        climb = np.maximum.accumulate(bic[::-1])[::-1] - bic
        return float(thresholds[climb.argmax() if climb.any() else bic.argmin()])


def fit_penalized(state: FitState) -> FitState:
    problem, settings, start = plain_problem(state), state.settings, state.work
    ipod = Ipod(with_intercept(problem.X), problem.z, hard=settings.method == "ipod-hard")
    threshold = ipod.tune(start) if settings.penalty is None else settings.penalty / problem.target.unit
    coef = ipod.fit(start, threshold)
    scorer = ResidualScorer.linear(problem, coef, threshold, 1.0)
    verdict = scorer.against(ipod.A @ coef, state.y, ipod.room)
    return state.concluded(scorer, verdict, learner="linear", penalty=threshold * problem.target.unit)


STAGES = {"screen_candidates": lts.screen_candidates, "fit_penalized": fit_penalized}
