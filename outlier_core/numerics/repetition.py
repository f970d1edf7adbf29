"""Kaneko's loop: learn from the normal rows, judge all rows, and go round until nothing changes."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

Result = TypeVar("Result")


def repeat_until_stable(
    one_round: Callable[[np.ndarray], tuple[np.ndarray, Result]],
    aside: np.ndarray,
    most: int,
    tolerance: int = 0,
) -> tuple[list[np.ndarray], Result]:
    """`one_round` maps the rows set aside (bool) to those set aside next, and a result of its own.

    Stops when a round ends within `tolerance` rows of any earlier state, which also ends cycles.
    Returns the rows set aside after each round, and the last round's result.
    """
    history = [aside]
    for _ in range(most):
        aside, result = one_round(aside)
        settled = any(np.count_nonzero(aside != earlier) <= tolerance for earlier in history)
        history.append(aside)
        if settled:
            break
    return history[1:], result
