"""The blend of a classifier's learners, fitted together with the share of labels that are flipped."""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, ndtri

from outlier_core.models.table.labels.classifier import blended

_SHARPEST = 12.0  # the prior's deviation of what a learner adds to the log odds
_INTERCEPT_SIZE = 5.0  # and of a class's intercept
_NO_FLIPS = 3e-5  # not quite none, so that one flip does not blunt the blend
_USUAL_FLIPS = 0.02  # assumed for a named label whose rows can neither prove flips nor rule them out
_MOST_FLIPS = 0.1  # a label that is wrong more often than this is simply hard to predict
_SUREST_SHARE, _SUREST_ROWS = 0.25, 400  # enough rows to show a rate of one in a hundred
_RULED_OUT = 0.05  # the chance of so few surprises among them, were flips as common as usual
_LEAST_RECALL = 0.2  # of a class's rows must be predicted, for it to be recognised
_BLUNT, _SHARP = 2, 8  # starts. A blunt blend with no flips is a peak of its own


class Blend(NamedTuple):
    weights: np.ndarray  # one for each learner, then an intercept for each class
    flips: float
    loss: float
    trust: np.ndarray  # each row's chance that its label is right


def fit_blend(scores: list[np.ndarray], y: np.ndarray, sensitivity: float, named: bool) -> Blend:
    """Where classes overlap, flips and honest surprises look alike, and the rows allow many rates."""
    free = _best(scores, y, _NO_FLIPS, _MOST_FLIPS)
    if not named:
        return free._replace(flips=0.0)
    none = _fitted(scores, y, _BLUNT, _NO_FLIPS, _NO_FLIPS)
    if none.loss - free.loss > ndtri(sensitivity) ** 2 / 2:  # the test of a likelihood ratio
        return free
    if _may_hide_flips(blended(none.weights, scores), y):
        return _best(scores, y, _USUAL_FLIPS, _USUAL_FLIPS)
    return free._replace(flips=0.0)


def _may_hide_flips(log_chances: np.ndarray, y: np.ndarray) -> bool:
    """Whether labels differ from the predicted class even where that is least in doubt.

    Unless two classes can be recognised, that is only the rarer class, which would all be taken for flips.
    """
    is_right = log_chances.argmax(axis=1) == y
    recalls = np.bincount(y, is_right) / np.bincount(y)
    order = np.argsort(-log_chances.max(axis=1), kind="stable")
    surest = order[: max(int(_SUREST_SHARE * len(y)), min(_SUREST_ROWS, len(y) // 2))]
    chance_of_so_few = bdtr(np.count_nonzero(~is_right[surest]), len(surest), _USUAL_FLIPS)
    return bool(
        np.sort(recalls)[-2] > _LEAST_RECALL and chance_of_so_few > _RULED_OUT and not is_right[surest].all()
    )


def _best(scores: list[np.ndarray], y: np.ndarray, least: float, most: float) -> Blend:
    return min((_fitted(scores, y, start, least, most) for start in (_BLUNT, _SHARP)), key=lambda b: b.loss)


def _fitted(scores: list[np.ndarray], y: np.ndarray, sharpness: float, least: float, most: float) -> Blend:
    """The likeliest blend, with a rate of flips from `least` to `most`."""
    from scipy.optimize import minimize  # a tenth of a second to import, and most runs never get here

    S, k = np.array(scores), scores[0].shape[1]
    Y, sizes = np.eye(k)[y], np.maximum(S.std(axis=(1, 2)), 1e-9)
    # A weak prior keeps the blend finite where the classes do not overlap at all.
    stiffness = np.r_[sizes / _SHARPEST, np.full(k, 1 / _INTERCEPT_SIZE), 0]

    def parts(point: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
        """The classes' chances; that of the row's own; the rate; and the chance of seeing the row's label."""
        chances, rate = np.exp(blended(point[:-1], scores)), float(np.exp(point[-1]))
        own = chances[np.arange(len(y)), y]
        return chances, own, rate, (1 - rate) * own + rate * (1 - own) / (k - 1)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        chances, own, rate, seen = parts(point)
        pull = ((1 - rate - rate / (k - 1)) * own / seen)[:, None] * (Y - chances)
        by_rate = np.sum(((1 - own) / (k - 1) - own) / seen) * rate
        slope, stretch = np.r_[np.tensordot(S, pull, 2), pull.sum(axis=0), by_rate], point * stiffness
        return float(stretch @ stretch / 2 - np.log(seen).sum()), stretch * stiffness - slope

    start = np.r_[sharpness / len(S) / sizes, np.zeros(k), np.log(np.clip(_USUAL_FLIPS, least, most))]
    bounds = [*[(0, None)] * len(S), *[(None, None)] * k, (np.log(least), np.log(most))]
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 60})
    _, own, rate, seen = parts(best.x)
    return Blend(best.x[:-1], rate, best.fun, np.maximum((1 - rate) * own / seen, 1e-3))
