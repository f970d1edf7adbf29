"""The matrix and vector that the published methods work on, and the tables that they refuse."""

from typing import NoReturn

from outlier_core.errors import InputError
from outlier_core.numerics.transform import Transform
from outlier_core.stages.learners.design import Design
from outlier_core.stages.state import FitState
from outlier_core.stages.work import Problem

MAX_LEAST_SQUARES_COLUMNS = 500  # these methods solve thousands of p x p systems
_MOST_LEVELS, _LEVEL_CELLS = 300, 6_000_000  # each level is a dense column, so both are bounded
_ROWS_PER_LEVEL = 3  # with fewer, a level's own column would fit its errors


def plain_problem(state: FitState) -> Problem:
    """Every column as it is, and y about its median, over its MAD."""
    design, target = _design(state), Transform.standardising(state.y)
    return Problem(state.features, target, target.modelled(state.y), design, design)


def _design(state: FitState) -> Design:
    design = Design.learn(state.features, _ROWS_PER_LEVEL, min(_MOST_LEVELS, _LEVEL_CELLS // len(state.y)))
    if not design.keys:
        refuse(state, "needs a usable feature column, and the table has none", "hampel")
    return design


def least_squares_problem(state: FitState, rows_per_column: int = 1) -> Problem:
    """For the methods that start from an unpenalized fit on every column."""
    problem = plain_problem(state)
    n, p = problem.X.shape
    size = f"the features make {p:,} columns"
    if n <= rows_per_column * (p + 1) + 1:
        many = "more rows than" if rows_per_column == 1 else f"over {rows_per_column} times as many rows as"
        refuse(state, f"needs {many} columns, and {size} for {n:,} rows", "elo")
    if p > MAX_LEAST_SQUARES_COLUMNS:
        refuse(state, f"takes at most {MAX_LEAST_SQUARES_COLUMNS} columns, and {size}", "elo")
    return problem


def refuse(state: FitState, why: str, instead: str) -> NoReturn:
    raise InputError(f"Method {state.settings.method!r} {why}. Use method 'auto' or {instead!r}.")
