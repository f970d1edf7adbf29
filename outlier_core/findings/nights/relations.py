"""Light models of each numeric column: by its categories alone, and by the other numbers as well.

Both are fitted within nights, so that what moves a whole night stays in the residuals, where it is compared
with how much nights usually move. Tonight teaches nothing, and no night is judged by its own level means.
"""

from dataclasses import dataclass

import numpy as np

from outlier_core.columns.times import DAY
from outlier_core.findings.nights.groups import ordering
from outlier_core.findings.nights.signals import Scope
from outlier_core.findings.nights.views import View, magnitudes
from outlier_core.numerics.least_squares import solve
from outlier_core.numerics.robust import cauchy_weights, median_and_scale, thinned

_FIT_ROWS = 3000  # on which predictors are chosen and slopes fitted
_MOST_LOOKUPS, _MOST_SLOPES, _MOST_CANDIDATES = 3, 4, 24
_LEAST_GAIN = 0.06  # the share of what is left unexplained that one more predictor must explain
_RELATED_GAIN = 0.8  # the other numbers must bring the residuals' scale below this share
_RECURRING_SHARE = 0.4  # of rows whose level is seen on another night too, in a category worth looking up
_PRESENT_SHARE = 0.7  # of rows in which a predictor must have a value
_POSITIVE_SHARE, _SKEW = (
    0.95,
    1.25,
)  # a column is modelled in logs if positive and its upper tail this much longer
_NINETY_PERCENT = 3.29  # of a normal lie within so many scales; a heavy tail makes its column wider
_FAR = 8  # scales from the centre, beyond which a value teaches nothing


@dataclass(frozen=True)
class _Lookup:
    column: str
    codes: np.ndarray  # from 0, with missing as a level
    size: int
    pairs: np.ndarray  # a code for each level in each night


@dataclass(frozen=True)
class _Fit:
    residuals: np.ndarray
    lookups: tuple[_Lookup, ...]
    scale: float


class Relations:
    def __init__(self, scope: Scope) -> None:
        stack = scope.stack
        self._stack, self._nights = stack, scope.nights
        self._earlier = np.arange(len(stack.night)) < stack.tonight.start
        self._rows = thinned(np.arange(stack.tonight.start), _FIT_ROWS)
        self._numbers = {
            name: np.where(
                stack.usable(name) & ~scope.newcomers & ~scope.dead.get(name, np.False_), one, np.nan
            )
            for name, one in stack.numbers.items()
        }
        self._lookups = self._usable_lookups()
        self._names, self._candidates = self._usable_numbers()
        self._centred: dict[int, np.ndarray] = {}

    def views(self, name: str) -> list[View]:
        """The column by its categories comes first."""
        values = self._numbers[name]
        sample = values[self._rows][np.isfinite(values[self._rows])]
        if len(sample) < 20 or sample.min() == sample.max():
            return []
        logs = _is_skewed(sample)
        views = self._views(name, values, logs, related=True)
        if not logs and np.mean(sample >= 0) < _POSITIVE_SHARE:  # around zero, a factor shows in magnitudes
            views += self._views(name, values, logs=True, related=False)
        return views

    def associates(self, name: str) -> set[str]:
        """The columns that each explain a fair share of this one, and so may be in any model of it."""
        y = np.nan_to_num(self._centre(self._numbers[name], None))
        X = np.nan_to_num(self._centred_candidates(None))
        explained = (X @ y) ** 2 / (np.einsum("ij,ij->i", X, X) * (y @ y))
        numbers = {other for other, share in zip(self._names, explained, strict=True) if share > _LEAST_GAIN}
        return numbers | {lookup.column for lookup in self._lookups if self._gain(lookup, y) > _LEAST_GAIN}

    def _centred_candidates(self, lookup: _Lookup | None) -> np.ndarray:
        if id(lookup) not in self._centred:
            centred = [self._centre(one, lookup) for one in self._candidates]
            self._centred[id(lookup)] = np.reshape(centred, (len(centred), len(self._rows)))
        return self._centred[id(lookup)]

    def _views(self, name: str, values: np.ndarray, logs: bool, related: bool) -> list[View]:
        y = magnitudes(values) if logs else values
        sample = y[self._rows][np.isfinite(y[self._rows])]
        if len(sample) < 20:
            return []
        centre, spread = median_and_scale(sample)
        if not spread:
            return []
        y = np.clip(y, centre - 1e6 * spread, centre + 1e6 * spread)  # so that running sums stay exact enough
        width = max(spread, np.ptp(np.quantile(sample[: len(sample) // 2], [0.05, 0.95])) / _NINETY_PERCENT)
        lookups = [lookup for lookup in self._lookups if lookup.column != name]
        plain = self._looked_up(y, [], spread).scale

        def view(fit: _Fit, numbers: list[str]) -> View:
            used = frozenset([*numbers, *(lookup.column for lookup in fit.lookups)])
            kinds = {"related": bool(numbers), "signed": not related, "coarse": name in self._stack.codes}
            return View(
                name, logs, y, fit.residuals, used, fit.scale, fit.scale / plain, centre, width, **kinds
            )

        own = self._looked_up(y, [one for one in lookups if one.column not in self._stack.codes], spread)
        if related and (slopes := self._slopes(name, y, own)):
            line = sum(slope * self._candidates[at] for at, slope in slopes.items())
            fit = self._looked_up(
                y - line, [one for one in lookups if one.column not in self._stack.times], spread
            )
            if fit.scale < _RELATED_GAIN * own.scale:
                return [view(own, []), view(fit, [self._names[at] for at in slopes])]
        return [view(own, [])]

    def _within_nights(self, y: np.ndarray) -> np.ndarray:
        """Each night's middle value, for each of its rows, judged by the rows that fits use."""
        rows = self._rows[ordering(y[self._rows])]
        return _filled(self._nights.slices(y, rows)[0][1, :, 0])[self._stack.night]

    def _weights(self, residuals: np.ndarray, least: float) -> tuple[np.ndarray, float]:
        sample = residuals[self._rows]
        sample = np.abs(sample[np.isfinite(sample)])
        # The upper quartile, since most residuals of a price are exactly zero.
        scale = (
            max(np.partition(sample, 3 * len(sample) // 4)[3 * len(sample) // 4] / 1.15, least)
            if len(sample)
            else np.inf
        )
        return np.where(self._earlier & np.isfinite(residuals), cauchy_weights(residuals, scale), 0), scale

    def _looked_up(self, y: np.ndarray, lookups: list[_Lookup], spread: float) -> _Fit:
        """Take off the level means of the few categories that explain the most."""
        least = 1e-3 * spread
        chosen: list[_Lookup] = []
        residuals, centres = y, self._within_nights(y)
        weights, scale = self._weights(y - centres, least)
        while lookups and len(chosen) < _MOST_LOOKUPS and scale > least:
            left = np.nan_to_num(residuals - centres)
            gains = [
                self._gain(lookup, np.clip(left[self._rows], -4 * scale, 4 * scale)) for lookup in lookups
            ]
            if max(gains) < _LEAST_GAIN:
                break
            lookup = lookups[int(np.argmax(gains))]
            lookups = [other for other in lookups if other is not lookup]
            means = self._level_means(lookup, residuals - centres, weights, least)
            tried = residuals - (np.nan_to_num(means) if chosen else means)
            tried_centres = self._within_nights(tried)
            tried_weights, tried_scale = self._weights(tried - tried_centres, least)
            if tried_scale > scale:
                break
            residuals, centres, weights, scale = tried, tried_centres, tried_weights, tried_scale
            chosen.append(lookup)
        return _Fit(residuals - np.median(centres[self._rows]), tuple(chosen), scale)

    def _gain(self, lookup: _Lookup, left: np.ndarray) -> float:
        """The share of the variance that the level means explain, less what as many would by chance."""
        codes, left = lookup.codes[self._rows], left - left.mean()
        counts, total = np.bincount(codes), left @ left
        within = total - np.sum(np.bincount(codes, left) ** 2 / np.maximum(counts, 1))
        return 1 - within / max(len(left) - np.count_nonzero(counts), 1) / (total / len(left)) if total else 0

    def _level_means(self, lookup: _Lookup, y: np.ndarray, weights: np.ndarray, least: float) -> np.ndarray:
        """For each row, its level's robust mean on the other nights."""
        filled = np.nan_to_num(y)
        for _ in range(2):
            means = np.bincount(lookup.codes, weights * filled) / np.bincount(lookup.codes, weights)
            weights, _ = self._weights(y - means[lookup.codes], least)

        def on_other_nights(values: np.ndarray) -> np.ndarray:
            return (
                np.bincount(lookup.codes, values)[lookup.codes]
                - np.bincount(lookup.pairs, values)[lookup.pairs]
            )

        weight = on_other_nights(weights)
        return np.where(weight > 1e-9, on_other_nights(weights * filled) / weight, np.nan)

    def _slopes(self, name: str, y: np.ndarray, own: _Fit) -> dict[int, float]:
        """The best few of the other numbers, by forward selection, with the first category or without."""
        others = np.array([at for at, other in enumerate(self._names) if other != name], int)
        best: tuple[float, dict[int, float]] = (np.inf, {})
        categories = [lookup for lookup in own.lookups if lookup.column not in self._stack.times]
        for lookup in (None, *categories[:1]) if len(others) else ():
            scale, slopes = _forward_selection(
                self._centred_candidates(lookup), others, self._centre(y, lookup), own.scale
            )
            if scale < best[0]:
                best = scale, slopes
        return best[1]

    def _centre(self, values: np.ndarray, lookup: _Lookup | None) -> np.ndarray:
        """The fit's rows less their night's mean and their level's; NaN where missing or far out."""
        values = values[self._rows]
        centre, scale = median_and_scale(values[np.isfinite(values)])
        present = np.abs(values - centre) <= _FAR * scale
        left = np.where(present, values - centre, 0)
        groupings = [self._stack.night, *([lookup.codes, self._stack.night] if lookup else [])]
        for codes in (grouping[self._rows] for grouping in groupings):
            left -= present * (np.bincount(codes, left) / np.maximum(np.bincount(codes, present), 1))[codes]
        return np.where(present, left, np.nan)

    def _usable_numbers(self) -> tuple[list[str], list[np.ndarray]]:
        names, candidates = [], []
        for name, values in self._numbers.items():
            sample = values[self._rows]
            forms = [values, magnitudes(values)] if np.mean(sample <= 0) < 1 - _POSITIVE_SHARE else [values]
            if np.isfinite(sample).mean() >= _PRESENT_SHARE:
                names += [name] * len(forms)
                candidates += forms
        return names, candidates

    def _usable_lookups(self) -> list[_Lookup]:
        stack = self._stack
        every = {**stack.categories, **stack.codes}
        codings = [(name, np.where(stack.usable(name), one.codes, -1) + 1) for name, one in every.items()]
        codings += [
            (name, np.nan_to_num(times % DAY // 3600).astype(int)) for name, times in stack.times.items()
        ]
        for name, levels in stack.categories.items():  # whether there is a customer at all may say the most
            if 0.05 < np.mean(levels.codes[self._rows] < 0) < 0.95:
                codings.append((name, (levels.codes < 0).astype(int)))
        lookups = []
        for name, codes in codings:
            size = int(codes.max()) + 1
            pairs = stack.night * size + codes
            if size * len(stack.nights) > len(codes):
                pairs = np.unique(pairs, return_inverse=True)[1]
            recurs = np.bincount(codes)[codes[self._rows]] > np.bincount(pairs)[pairs[self._rows]]
            if recurs.mean() >= _RECURRING_SHARE and np.ptp(codes[self._rows]):
                lookups.append(_Lookup(name, codes, size, pairs))
        return lookups


def _filled(centres: np.ndarray) -> np.ndarray:
    present = centres[np.isfinite(centres)]
    return np.where(np.isfinite(centres), centres, np.median(present) if len(present) else 0)


def _is_skewed(sample: np.ndarray) -> bool:
    if np.mean(sample >= 0) < _POSITIVE_SHARE or not (sample > 0).any():
        return False
    low, middle, high = np.quantile(sample[sample > 0], [0.05, 0.5, 0.95])
    return bool(high - middle > _SKEW * (middle - low) and high > 3 * low)


def _forward_selection(
    X: np.ndarray, allowed: np.ndarray, y: np.ndarray, reach: float
) -> tuple[float, dict[int, float]]:
    """The mean size of the residuals up to `reach`, and robust slopes by row of X (candidates, rows)."""
    present = np.isfinite(y)
    X, y = np.nan_to_num(X[allowed][:, present]), y[present]
    if len(allowed) > _MOST_CANDIDATES:
        closest = np.argsort(-np.nan_to_num(np.abs(X @ y) / np.linalg.norm(X, axis=1)))[:_MOST_CANDIDATES]
        X, allowed = X[closest], allowed[closest]
    A, residuals, slopes = np.vstack([X, y]), y, np.zeros(0)
    chosen: list[int]
    for _ in range(3):
        scale = np.quantile(np.abs(residuals), 0.75) / 1.15 + 1e-12 * np.abs(y).max() + 1e-300
        gram = (A * cauchy_weights(residuals, scale)) @ A.T
        left, chosen = gram.copy(), []
        while len(chosen) < _MOST_SLOPES and left[-1, -1] > 1e-7 * gram[-1, -1]:
            variance = left.diagonal()[:-1]
            gains = np.where(variance > 1e-6 * gram.diagonal()[:-1], left[-1, :-1] ** 2 / variance, 0)
            at = int(np.argmax(gains))
            if gains[at] < _LEAST_GAIN * left[-1, -1]:
                break
            chosen.append(at)
            left = left - np.outer(left[at], left[at]) / left[at, at]
        if not chosen:
            return np.inf, {}
        slopes = solve(gram[np.ix_(chosen, chosen)], gram[-1, chosen])
        residuals = y - slopes @ X[chosen]
    return float(np.minimum(np.abs(residuals), reach).mean()), dict(
        zip(allowed[chosen].tolist(), slopes, strict=True)
    )
