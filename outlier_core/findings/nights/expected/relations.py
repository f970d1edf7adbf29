"""Light models of each numeric column: by its categories alone, and by the other numbers as well."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from outlier_core.findings.nights.expected.level_means import (
    LEAST_GAIN,
    Fit,
    LevelMeans,
    Lookup,
    quartile_scale,
)
from outlier_core.findings.nights.expected.slopes import Line, Slopes
from outlier_core.findings.nights.expected.views import RULE, View, is_positive, magnitudes
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.numerics.robust import median, median_and_scale, thinned

_FIT_ROWS, _LEAST_FIT_ROWS = 3000, 20  # on which predictors are chosen and slopes fitted
_RELATED_GAIN = 0.8  # the other numbers must bring the residuals' scale below this share
_SUM_GAIN = 0.5  # of the scale in logs, which may yet shrink by look-ups
_KEY_GAIN = 0.4  # of a column's variance, which a whole number must explain to be taken for its key
_BY_AMOUNT = 0.2  # of that, which its size may explain
_SKEW, _RANGE = 1.25, 3  # a column is taken in logs if its upper tail is so much longer, over such a ratio
_TAILS = 0.05, 0.95
_NINETY_PERCENT = 3.29  # of a normal lie within so many scales; a long tail makes its column wider
_FURTHEST = 1e6  # spreads from the centre, so that running sums stay exact enough


class Relations:
    def __init__(self, scope: Scope, teaching: int) -> None:
        """The first `teaching` nights are those that the models learn from."""
        self._scope, self._stack = scope, scope.stack
        stack = scope.stack
        self._rows = thinned(np.arange(stack.starts[teaching]), _FIT_ROWS)
        self._numbers = {}
        for name, values in stack.numbers.items():
            usable = scope.comparable(name) & ~scope.dead.get(name, np.False_)
            self._numbers[name] = np.where(usable, values, np.nan)
        self._means = LevelMeans(stack, self._rows)
        self._slopes = Slopes(self._numbers, stack.night, self._rows)

    def views(self, name: str) -> list[View]:
        """The column by its categories comes first."""
        sample = self._sample(self._numbers[name])
        tonight = self._numbers[name][self._stack.tonight]
        # As in a first frost.
        has_crossed_zero = not is_positive(~(tonight < 0)) and not is_positive(~(tonight > 0))
        is_signed = not is_positive(sample >= 0) or has_crossed_zero
        own, fit = self._own(name, logs=not is_signed and _is_skewed(sample))
        if own is None or fit is None:
            return []
        related = self._related(own, fit)
        sizes = self._magnitudes(name, related) if is_signed else None
        return [view for view in (own, related, sizes) if view]

    def _magnitudes(self, name: str, related: View | None) -> View | None:
        """Around zero, a factor shows in these. Under a rule, each row has an expected one."""
        sizes, _ = self._own(name, logs=True)
        if sizes and related and related.is_rule:
            fit = self._means.fit(sizes.values - magnitudes(related.expected), [], sizes.spread)
            sizes = _refitted(sizes, fit, related.predictors)
        return sizes and replace(sizes, signed=True)

    def associates(self, name: str) -> set[str]:
        """The columns that each explain a fair share of this one, and so may be in any model of it."""
        y = np.nan_to_num(self._slopes.centred(self._numbers[name]))
        categories = {one.column for one in self._means.lookups if self._means.gain(one, y) > LEAST_GAIN}
        return categories | self._slopes.associates(y)

    def _sample(self, values: np.ndarray) -> np.ndarray:
        return values[self._rows][np.isfinite(values[self._rows])]

    def _labels(self, name: str, y: np.ndarray) -> list[Lookup]:
        """The categories; and the whole numbers that explain much of y as names, not as amounts."""
        centred = np.nan_to_num(self._slopes.centred(y))

        def is_label(lookup: Lookup) -> bool:
            if lookup.column not in self._numbers:
                return True
            if (gain := self._means.gain(lookup, centred)) < _KEY_GAIN:
                return False
            amounts = np.nan_to_num(self._slopes.centred(self._numbers[lookup.column]))
            return bool(np.corrcoef(amounts, centred)[0, 1] ** 2 < _BY_AMOUNT * gain)

        return [one for one in self._means.lookups if one.column != name and is_label(one)]

    def _own(self, name: str, logs: bool) -> tuple[View | None, Fit | None]:
        y = magnitudes(self._numbers[name]) if logs else self._numbers[name]
        sample = self._sample(y)
        if len(sample) < _LEAST_FIT_ROWS or sample.min() == sample.max():
            return None, None
        centre, spread = median_and_scale(sample)
        y = np.clip(y, centre - _FURTHEST * spread, centre + _FURTHEST * spread)
        fit, plain = self._means.fit(y, self._labels(name, y), spread), self._means.fit(y, [], spread)
        if fit.outdated is not None:
            self._scope.note_odd_rows(name, fit.outdated)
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
            spread=max(spread, np.ptp(np.quantile(older, _TAILS)) / _NINETY_PERCENT),
            coarse=name in self._stack.codes,
        )
        return view, fit

    def _related(self, own: View, own_fit: Fit) -> View | None:
        """The hour takes no part, since it moves against the other columns when the clocks change."""
        unwanted = (own.column, *self._stack.times)
        first = [one for one in own_fit.lookups if one.column not in unwanted][:1]
        line = self._slopes.line(own.column, own.values, first, own.scale)
        if own.logs:
            line = self._line_or_sum(own, line)
        if line is None:
            return None
        unwanted += tuple(self._stack.keys.keys() - own.predictors)
        lookups = [one for one in self._means.lookups if one.column not in unwanted]
        fit = self._means.fit(own.values - line.values, lookups, own.spread)
        if fit.scale >= _RELATED_GAIN * own.scale and line.scale > RULE * own.spread:
            return None
        return _refitted(own, fit, [*line.predictors, *(lookup.column for lookup in fit.lookups)])

    def _line_or_sum(self, own: View, line: Line | None) -> Line | None:
        """A column that is taken in logs may yet be a sum of others, as a balance or a bill is."""
        values, rows = self._numbers[own.column], self._rows
        total = self._slopes.line(own.column, values, [], np.exp(own.centre) * own.scale)
        if total is None:
            return line
        rest = self._sample(values - total.values)
        total = Line(magnitudes(total.values + (median(rest) if len(rest) else 0)), total.predictors)
        left = quartile_scale(own.values[rows] - total.values[rows])
        return (
            total._replace(scale=left)
            if left < _SUM_GAIN * min(own.scale, line.scale if line else np.inf)
            else line
        )


def _refitted(own: View, fit: Fit, predictors: Iterable[str]) -> View:
    return replace(
        own,
        residuals=fit.residuals,
        predictors=frozenset(predictors),
        scale=fit.scale,
        unexplained=own.unexplained * fit.scale / own.scale,
        related=True,
    )


def _is_skewed(sample: np.ndarray) -> bool:
    if not (sample > 0).any():
        return False
    low, middle, high = np.quantile(sample[sample > 0], [_TAILS[0], 0.5, _TAILS[1]])
    return bool(high - middle > _SKEW * (middle - low) and high > _RANGE * low)
