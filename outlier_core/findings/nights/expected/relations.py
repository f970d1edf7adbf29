"""Light models of each numeric column: by its categories alone, and by the other numbers as well."""

from dataclasses import replace

import numpy as np

from outlier_core.findings.nights.expected.level_means import LEAST_GAIN, Fit, LevelMeans
from outlier_core.findings.nights.expected.slopes import Slopes
from outlier_core.findings.nights.expected.views import View, is_positive, magnitudes
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.numerics.robust import median_and_scale, thinned

_FIT_ROWS, _LEAST_FIT_ROWS = 3000, 20  # on which predictors are chosen and slopes fitted
_RELATED_GAIN = 0.8  # the other numbers must bring the residuals' scale below this share
_SKEW, _RANGE = 1.25, 3  # a column is taken in logs if its upper tail is so much longer, over such a ratio
_NINETY_PERCENT = 3.29  # of a normal lie within so many scales; a long tail makes its column wider
_FURTHEST = 1e6  # spreads from the centre, so that running sums stay exact enough


class Relations:
    def __init__(self, scope: Scope) -> None:
        self._stack = stack = scope.stack
        self._rows = thinned(np.arange(stack.tonight.start), _FIT_ROWS)
        self._numbers = {}
        for name, values in stack.numbers.items():
            usable = stack.usable(name) & ~scope.newcomers & ~scope.dead.get(name, np.False_)
            self._numbers[name] = np.where(usable, values, np.nan)
        self._means = LevelMeans(stack, self._rows)
        self._slopes = Slopes(self._numbers, stack.night, self._rows)

    def views(self, name: str) -> list[View]:
        """The column by its categories comes first."""
        sample = self._sample(self._numbers[name])
        is_signed = not is_positive(sample >= 0)
        own, fit = self._own(name, logs=not is_signed and _is_skewed(sample))
        if own is None or fit is None:
            return []
        views = [own, self._related(own, fit)]
        if is_signed and (
            sizes := self._own(name, logs=True)[0]
        ):  # around zero, a factor shows in magnitudes
            views.append(replace(sizes, signed=True))
        return [view for view in views if view]

    def associates(self, name: str) -> set[str]:
        """The columns that each explain a fair share of this one, and so may be in any model of it."""
        y = np.nan_to_num(self._slopes.centred(self._numbers[name]))
        categories = {one.column for one in self._means.lookups if self._means.gain(one, y) > LEAST_GAIN}
        return categories | self._slopes.associates(y)

    def _sample(self, values: np.ndarray) -> np.ndarray:
        return values[self._rows][np.isfinite(values[self._rows])]

    def _own(self, name: str, logs: bool) -> tuple[View | None, Fit | None]:
        y = magnitudes(self._numbers[name]) if logs else self._numbers[name]
        sample = self._sample(y)
        if len(sample) < _LEAST_FIT_ROWS or sample.min() == sample.max():
            return None, None
        centre, spread = median_and_scale(sample)
        y = np.clip(y, centre - _FURTHEST * spread, centre + _FURTHEST * spread)
        lookups = [one for one in self._means.lookups if one.column not in (name, *self._stack.codes)]
        fit, plain = self._means.fit(y, lookups, spread), self._means.fit(y, [], spread)
        older = sample[: len(sample) // 2]
        view = View(
            name,
            logs,
            y,
            fit.residuals,
            predictors=frozenset(lookup.column for lookup in fit.lookups),
            scale=fit.scale,
            unexplained=fit.scale / plain.scale,
            centre=centre,
            spread=max(spread, np.ptp(np.quantile(older, [0.05, 0.95])) / _NINETY_PERCENT),
            coarse=name in self._stack.codes,
        )
        return view, fit

    def _related(self, own: View, own_fit: Fit) -> View | None:
        """The hour takes no part, since it moves against the other columns when the clocks change."""
        unwanted = (own.column, *self._stack.times)
        first = [one for one in own_fit.lookups if one.column not in unwanted][:1]
        line = self._slopes.line(own.column, own.values, first, own.scale)
        if line is None:
            return None
        lookups = [one for one in self._means.lookups if one.column not in unwanted]
        fit = self._means.fit(own.values - line.values, lookups, own.spread)
        if fit.scale >= _RELATED_GAIN * own.scale:
            return None
        return replace(
            own,
            residuals=fit.residuals,
            predictors=frozenset([*line.predictors, *(lookup.column for lookup in fit.lookups)]),
            scale=fit.scale,
            unexplained=own.unexplained * fit.scale / own.scale,
            related=True,
        )


def _is_skewed(sample: np.ndarray) -> bool:
    if not (sample > 0).any():
        return False
    low, middle, high = np.quantile(sample[sample > 0], [0.05, 0.5, 0.95])
    return bool(high - middle > _SKEW * (middle - low) and high > _RANGE * low)
