"""One way to say what a numeric column should hold, and the least change of it that counts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outlier_core.findings.nights.parts.groups import ordering
from outlier_core.numerics.robust import thinned

LOOSE = 0.5  # a model that leaves more of a column's spread says little of each row
RULE = 0.01  # and one that leaves less is a rule
MOST_EVIDENCE = 3  # nats from one row, which may be wrong by itself
_POSITIVE_SHARE = 0.95
_FINEST = 0.1  # of the least change that counts
_FAR = 5  # spreads
_PROBE_ROWS = 2000
_LEAST_CHANGE = 0.22  # as the log of a ratio: prices and rates honestly move by a fifth overnight
_SPREADS = 0.75, 2  # of the values, between which the least change lies in a column that is not in logs
_LOOSE_CHANGE = 2.5  # times that in small counts, and in the magnitudes of a column around zero
_SPARSE, _SPARSE_CHANGE = 0.7, 2.3  # a column that is mostly absent or zero, as rain is, must move tenfold
_TIGHT, _TIGHT_CHANGE = 0.08, 0.5  # where the other columns leave so little of the spread, so much of it


@dataclass(frozen=True, eq=False)
class View:
    column: str
    logs: bool
    values: np.ndarray  # of their magnitudes, if in logs
    residuals: np.ndarray  # NaN where there is no expectation
    predictors: frozenset[str]
    scale: float  # of the residuals within a night
    unexplained: float  # that scale over the one with no predictors
    centre: float  # of the values
    spread: float
    related: bool = False  # whether other numbers are among the predictors
    coarse: bool = False  # whether the values are a few whole numbers
    signed: bool = False  # whether the logs are of a column that is often negative

    @cached_property
    def order(self) -> np.ndarray:
        return ordering(self.residuals)

    @cached_property
    def expected(self) -> np.ndarray:
        return self.values - self.residuals

    @property
    def bounded(self) -> np.ndarray:
        """The values about their centre, with the wildest drawn in."""
        return np.clip(self.values - self.centre, -_FAR * self.spread, _FAR * self.spread)

    @cached_property
    def quartiles(self) -> np.ndarray:
        """Of the older rows' values."""
        return np.nanquantile(thinned(self.values[: len(self.values) // 2], _PROBE_ROWS), [0.25, 0.5, 0.75])

    @property
    def is_rule(self) -> bool:
        """Whether the other numbers fix it, but for rounding."""
        return self.related and self.scale < RULE * self.spread

    @property
    def is_tight(self) -> bool:
        return self.related and self.scale < _TIGHT * self.spread

    @cached_property
    def least_change(self) -> float:
        """The smallest move of a whole night that is a fault, however steady the earlier nights are."""
        change = _LEAST_CHANGE
        if np.isnan(self.values[: len(self.values) // 4]).mean() > _SPARSE:
            change = _SPARSE_CHANGE
        elif (self.signed and self.unexplained > LOOSE) or (self.coarse and not self.is_tight):
            change *= _LOOSE_CHANGE
        if not self.logs:
            least, most = _SPREADS
            is_about_zero = abs(self.centre) < self.spread / 2 and not self.is_tight
            change = (
                np.clip(change * abs(self.centre) / self.spread, most if is_about_zero else least, most)
                * self.spread
            )
        return float(change * (_TIGHT_CHANGE if self.is_tight else 1))

    @property
    def least_scale(self) -> float:
        """The scale, but no finer than tells a fault from a sound row."""
        return max(self.scale, _FINEST * self.least_change)

    def misfit(self, residuals: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """The evidence, in nats, that each value is any other row's of a night that lies about `centres`."""
        scale = self.least_scale
        anywhere = log_density(self.values - centres, max(self.scale / self.unexplained, scale))
        return np.nan_to_num(np.clip(anywhere - log_density(residuals, scale), -MOST_EVIDENCE, MOST_EVIDENCE))

    def natural(self, values: np.ndarray) -> np.ndarray:
        return np.exp(values) if self.logs else values

    def scaled(self, values: np.ndarray) -> np.ndarray:
        return magnitudes(values) if self.logs else values


Views = dict[str, list[View]]  # of each numeric column; the one by its categories alone comes first


def log_density(residuals: np.ndarray, scale: float) -> np.ndarray:
    """Of a Student t(4), but for a constant."""
    return -2.5 * np.log1p((residuals / scale) ** 2 / 4) - np.log(scale)


def is_positive(holds: np.ndarray) -> bool:
    """Whether a test of the values' sign holds but for a few refunds or strays."""
    return bool(holds.sum() >= _POSITIVE_SHARE * len(holds))


def magnitudes(values: np.ndarray) -> np.ndarray:
    return np.log(np.abs(np.where(values == 0, np.nan, values)))
