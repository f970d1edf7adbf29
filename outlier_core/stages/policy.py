"""What the default method tries, and how hard, by the table's size and by what a linear fit leaves."""

from typing import Any, NamedTuple

import numpy as np

from outlier_core.numerics.ridge import MAX_KERNEL_RIDGE_ROWS

SUSPECT_Z = 3.0  # rows this many scales out are kept from the learners; only the last stage flags
CLEARLY_OUT_Z = 4.0  # one good row in 16,000 is this far out
USUAL_SHARE = 0.4  # a value that so many of a kind of row hold is what such rows are like, and no fault
HARMLESS_SHARE = 0.02  # so few rows of another kind do not disturb a robust fit
# Of the target's spread. A learner only approximates: where it seems closer than this, it has met a twin row.
LEAST_NOISE = 0.002
LEAST_CURVED_ROWS = 30  # fewer cannot tell a curve from an error
LEAST_TREE_ROWS = 150  # with fewer, a kernel predicts better than steps do
LEAST_PRUNED_ROWS = 3000  # with fewer, many weak columns together can be worth more than any test shows
LEAST_SCALE_TREE_ROWS = 3000  # with fewer, trees find no more in the noise's size than a line does
LARGE_ROWS = 30_000  # from here on, time counts for more than the last percent of accuracy
ROWS_PER_UNSETTLED = 300  # rounds end when no more than one row in so many still comes or goes
TRANSFORM_PRICE = 8.0  # log-likelihood that a transform, of the target or the features, must gain
ROWS_PER_COLUMN = 8  # least squares strains with fewer
_STEEP = 0.2  # of the target's spread, left by a plane
_SMALL_ROWS, _MEDIUM_ROWS = 1000, 4000  # the fewer the rows, the more folds and the smaller the steps


def requested_learners(learner: Any) -> list[str]:
    if learner == "trees":
        return ["ridge", "trees"]  # trees may start from the ridge
    return [learner if isinstance(learner, str) else type(learner).__name__]


def choose_linear_learners(crowded: bool) -> list[str]:
    return ["ridge"] if crowded else []


def choose_learners(n: int, curved: bool, crowded: bool, regime: bool) -> list[str]:
    """The learners to try against the linear model; none if that leaves nothing to explain."""
    if not (curved or crowded):
        return []
    names = ["ridge"]
    if n <= MAX_KERNEL_RIDGE_ROWS:
        names.append("kernel")
    if regime or (n >= LEAST_TREE_ROWS and (curved or "kernel" in names)):
        names.append("trees")
    return names


def fold_count(n: int) -> int:
    if n > LARGE_ROWS:
        return 2
    return 4 if n > _SMALL_ROWS else 5


def stack_rounds(n: int) -> int:
    """The rows set aside settle sooner where each one matters less."""
    return 2 if n > _SMALL_ROWS else 3


def kernel_waits(n: int, names: list[str]) -> bool:
    """A kernel costs the cube of the rows. With many, it is fitted once, to those that the trees accept."""
    return n > 2 * _SMALL_ROWS and {"kernel", "trees"} <= set(names)


def tree_parameters(n: int, n_columns: int) -> dict[str, float]:
    """XGBoost's. Columns are sampled so that a split chooses among about eight."""
    if n > LARGE_ROWS:
        return {"eta": 0.25, "max_depth": 7, "min_child_weight": 10, "max_bin": 256}
    columns = {"colsample_bynode": float(np.clip(8 / n_columns, 0.25, 0.75)) if n_columns > 2 else 1}
    if n > _MEDIUM_ROWS:
        return columns | {"eta": 0.15, "max_depth": 6, "min_child_weight": 10, "subsample": 0.8}
    if n > _SMALL_ROWS:
        return columns | {"eta": 0.2, "max_depth": 5, "min_child_weight": 6, "max_bin": 64}
    leaf = 4 if n >= LEAST_TREE_ROWS else 1
    return columns | {"eta": 0.12, "max_depth": 5, "min_child_weight": leaf, "max_bin": 64}


class TreeBudget(NamedTuple):
    most: int
    least_gain: float  # in mean held-out loss, for each ten trees


def tree_budget(n: int, first: bool) -> TreeBudget:
    """Where columns may yet be pruned, the first trees may be thrown away, so there are fewer of them."""
    if first:
        return TreeBudget(60 if n >= LEAST_PRUNED_ROWS else 150, 0.004)
    return TreeBudget(100 if n > LARGE_ROWS else 200, 0.002)


def trees_start_from_ridge(n: int, unexplained: float) -> bool:
    """Steps cannot follow a steep plane. But alone they err differently, which helps if it explains less."""
    return unexplained < _STEEP or n > LARGE_ROWS


def most_nonlinear_degrees(n: int) -> float:
    """Of the null. Such learners err far in a few places, too few to show in the central residuals."""
    return 12 if n < _SMALL_ROWS else 20
