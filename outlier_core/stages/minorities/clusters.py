"""Rows that are odd in their features too, as a faulty batch is, or a feature in the wrong unit."""

import numpy as np

from outlier_core.numerics.least_squares import LeastSquares, with_intercept
from outlier_core.numerics.robust import median

_DISTANT = 1.5  # times the leverage that only one in a hundred of the other rows has
_TIGHT, _MOST_COLUMNS = 0.5, 0.75  # of the others' spread, in this share of the columns
_FILLED = 0.7  # of a stretch of time
_MOST_CODES = 2
_GAP = 2.5  # times the stretch that as many rows take up inside the group; even density gives 1
_FAR = 3.0  # times the others' range. A tenfold feature lies further, and bulk orders or overtime do not.


def is_cluster(X: np.ndarray, others: np.ndarray) -> bool:
    """Whether the rows of X lie far from the others, or close together in most columns."""
    if not X.size or not others.size:
        return False
    A = with_intercept(others)
    fit = LeastSquares.fit(A, np.zeros(len(A)), np.ones(len(A)))
    distant = median(fit.leverage(with_intercept(X))) > _DISTANT * np.quantile(fit.leverage(A), 0.99)
    spread, usual = (np.subtract(*np.quantile(rows, [0.85, 0.15], axis=0)) for rows in (X, others))
    return bool(distant or (X.shape[1] > 1 and np.mean(spread < _TIGHT * usual) > _MOST_COLUMNS))


def fills_a_stretch(marked: np.ndarray) -> bool:
    """Of rows in the order of time: whether most of those amid the marked ones are marked too."""
    first, last = np.quantile(np.flatnonzero(marked), [0.2, 0.8]).astype(int)
    return bool(marked[first : last + 1].mean() > _FILLED)


def stands_apart(values: np.ndarray, others: np.ndarray) -> bool:
    """Whether a feature's values lie beyond a gap, instead of going on where the others end.

    One or two values alone never do: they are codes, or stand-ins such as -1.
    """
    values, others = values[~np.isnan(values)], others[~np.isnan(others)]
    if not len(others) or len(np.unique(values)) <= _MOST_CODES:
        return False
    if median(values) < median(others):
        values, others = -values, -others
    near, middle, far = np.quantile(values, [0.25, 0.5, 0.75])
    others = np.sort(others)
    edge = others[-1 - min(len(values), len(others)) // 4]
    step = np.diff(np.unique(np.r_[others, near])).min(initial=np.ptp(values))  # of whole numbers, say
    beyond_a_gap = near - edge > _GAP * (far - near + step)
    return bool(beyond_a_gap or middle - others[-1] > _FAR * (np.ptp(others) + step))
