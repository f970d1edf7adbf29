"""The likelihood of a rate, by which a search tells whether some rows have more marks than the rest."""

import numpy as np
from scipy.special import xlogy


def log_likelihood(marks: np.ndarray | int, rows: np.ndarray | int) -> np.ndarray:
    """Of so many marks among so many rows, at their own rate."""
    return xlogy(marks, marks) + xlogy(rows - marks, rows - marks) - xlogy(rows, rows)
