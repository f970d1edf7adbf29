"""Whether a figure has stepped away from its earlier values, and on which night.

The night is the unit of chance: its rows share weather and trade, so a figure is judged by how much it has
moved from night to night, and sampling noise is only a floor under that.
"""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from outlier_core.numerics.robust import MAD_TO_SIGMA, median

WEEK = 7
LEAST_NIGHTS = 5  # fewer say too little of how much nights differ
_RECENT = (3, 7, 28)  # the forecast is the median of so many nights, whichever has served best
_ERROR_QUANTILE, _ITS_Z = 0.8, 1.28  # high enough to feel a heavy tail, low enough to pass over a past fault
_GROSS_Z = 0.65  # the share of the errors that a gross move needs
_LONG_MARGIN = 1.4  # times as far must a level have moved if it has stayed there, as a new price does
_LONG, _WOBBLES = 4, 6  # a step that has lasted so many nights must also dwarf their own moves
_ABRUPT_SHARE = 0.7  # of a step that must come within two nights; a season takes longer
_HELD = 0.7  # of the move that counts, which keeps a step going that the last nights have shown
_LENIENT = 0.85  # of that move, to spare a figure the full test
_BEGUN = 0.4  # of the move that counts, which a step's first night must show
_SEASONAL_GAIN = 0.8  # weekdays are allowed for if they bring the errors below this share


@dataclass(frozen=True)
class Limits:
    """How far a figure must move to count."""

    z: float  # in its usual errors
    least: float  # whatever those are
    sign: int = 0  # the direction that is a fault, or 0 for both
    nights: int = LEAST_NIGHTS  # that must come before the step
    gross: float = np.inf  # seasons and holidays stop short of such a move, so it needs fewer errors

    def needed(self, scale: np.ndarray) -> np.ndarray:
        return np.minimum(
            np.maximum(self.least, self.z * scale), np.maximum(self.gross, _GROSS_Z * self.z * scale)
        )


@dataclass(frozen=True)
class Step:
    onset: int  # the first night that shows it
    usual: float  # what tonight should have had
    observed: float
    scale: float  # of the forecast's error

    @property
    def change(self) -> float:
        return self.observed - self.usual

    @property
    def z(self) -> float:
        return abs(self.change) / self.scale


def phases(dates: Sequence[dt.date | None]) -> np.ndarray:
    """Each night's place in its cycle: the weekday, or the month in a monthly feed."""
    known = [date for date in dates if date]
    if len(known) < len(dates):
        return np.arange(len(dates)) % WEEK
    gap = np.median(np.diff([date.toordinal() for date in known]))
    return np.array([date.month if gap > 20 else date.weekday() * (gap < 5) for date in known])


def steps(
    figures: np.ndarray, noise: np.ndarray, phase: np.ndarray, limits: Limits
) -> Iterator[tuple[int, Step]]:
    """The parts whose figure has stepped, of (nights, parts) figures with their sampling errors."""
    earlier = figures[:-1].T
    counts = np.isfinite(earlier).sum(axis=1)
    oldest = np.where(np.isfinite(earlier).cumsum(axis=1) <= limits.nights, earlier, np.nan)
    moves = figures[-1] - medians(np.array([oldest, earlier]))
    moves = np.vstack([moves, figures[-1] - medians(earlier[:, -3:])])
    furthest = np.fmax.reduce(moves * limits.sign if limits.sign else np.abs(moves))
    # Most figures fail on a scale that is surely too small, and are spared the full test.
    jitter = np.sort(np.abs(np.diff(earlier)))[np.arange(len(counts)), counts // 3] * (counts > 2 * WEEK)
    needed = _LENIENT * limits.needed(np.fmax(noise[-1], jitter))
    for part in np.flatnonzero((furthest >= needed) & (counts >= limits.nights)):
        if step := find_step(figures[:, part], noise[:, part], phase, limits):
            yield int(part), step


def find_step(figure: np.ndarray, noise: np.ndarray, phase: np.ndarray, limits: Limits) -> Step | None:
    """The earliest step that tonight still shows. The nights since it are no part of the baseline."""
    nights = np.flatnonzero(np.isfinite(figure))
    if len(nights) <= limits.nights or nights[-1] != len(figure) - 1:
        return None
    figure, noise, phase = figure[nights], noise[nights], phase[nights]
    onsets = _onsets(figure, limits)
    while onsets:
        onset = onsets.pop(0)
        usual, scale = forecast(figure, noise, phase, onset)
        moves = figure[onset:] - usual
        sign = limits.sign or np.sign(moves[-1])
        needed = limits.needed(scale) * (_LONG_MARGIN if len(moves) > _LONG and not limits.sign else 1)
        excess = sign * moves / needed
        if excess[-1] < (_HELD if len(moves) > 2 else 1) or (
            not limits.sign and _is_return(figure, onset, needed[-1])
        ):
            continue
        if excess[0] < _BEGUN:  # a weekend that only looked like tonight
            onsets = sorted({*onsets, onset + int(np.argmax(excess >= _BEGUN))})
        elif len(moves) == 1 or _is_lasting(sign * figure, onset, excess, needed[0], limits):
            return Step(int(nights[onset]), float(usual[-1]), float(figure[-1]), float(scale[-1]))
    return None


def _is_lasting(figure: np.ndarray, onset: int, excess: np.ndarray, needed: float, limits: Limits) -> bool:
    """Whether a rise came at once, as a fault does and a season does not, and has held since.

    It may begin in the middle of a night, and so take two.
    """
    around = figure[onset - 2 : onset + 2]
    jump, rise = (around[2:] - around[:2]).max(), median(figure[onset:]) - median(figure[onset - 3 : onset])
    wobble = median(np.abs(np.diff(figure[onset:])))
    is_abrupt = jump >= max(needed, _ABRUPT_SHARE * rise)
    is_steady = limits.sign or len(excess) <= _LONG or jump >= _WOBBLES * wobble
    return bool(is_abrupt and is_steady and median(excess) >= 1)


def _is_return(figure: np.ndarray, onset: int, needed: float) -> bool:
    """Whether tonight is back where the oldest nights were, before a step away that is now over."""
    oldest, away = median(figure[:3]), median(figure[onset - 3 : onset])
    is_back = abs(figure[-1] - oldest) < abs(away - oldest) / 2
    return bool(is_back and np.abs(np.diff(figure[:onset])).max() > max(needed, abs(away - oldest)) / 2)


def latest(figure: np.ndarray, noise: np.ndarray, phase: np.ndarray, onset: int) -> Step | None:
    """Tonight beside the nights before `onset`, however little it differs."""
    nights = np.append(np.flatnonzero(np.isfinite(figure[:onset])), len(figure) - 1)
    if len(nights) < 3 or not np.isfinite(figure[-1]):
        return None
    usual, scale = forecast(figure[nights], noise[nights], phase[nights], len(nights) - 1)
    return Step(onset, float(usual[-1]), float(figure[-1]), float(scale[-1]))


def _onsets(figure: np.ndarray, limits: Limits) -> list[int]:
    """Where the run of nights like tonight begins, as against the oldest nights or the typical one."""
    onsets = set()
    for reference in (median(figure[: limits.nights]), median(figure[:-1]), median(figure[-8:-1])):
        change = figure[-1] - reference
        if abs(change) >= limits.least / 2 and limits.sign * change >= 0:
            unlike = np.flatnonzero((figure - reference) / change < 0.5)
            onsets.add(unlike[-1] + 1 if len(unlike) else 0)
    if onsets or limits.sign:
        onsets.add(len(figure) - 1)
    return sorted(onset for onset in onsets if onset >= limits.nights)


def forecast(
    figure: np.ndarray, noise: np.ndarray, phase: np.ndarray, onset: int
) -> tuple[np.ndarray, np.ndarray]:
    """What the nights from `onset` on should have had, by those before; and the scale of the error."""
    before = figure[:onset]
    level, error = _level(before)
    usual = np.full(len(figure) - onset, level)
    if np.ptp(phase) and (phase[:onset] == phase[-1]).any():
        # A fault that has lasted a whole cycle tells of the weekdays too, about its own level.
        after = figure[onset:] - median(figure[onset:]) if len(figure) - onset > WEEK else np.zeros(0)
        deviations = np.concatenate([before - median(before), after])
        same = phase[:, None] == phase[: len(deviations)]
        effects = medians(np.where(same, deviations, np.nan))
        np.fill_diagonal(same, False)
        held_out = medians(np.where(same[:onset], deviations, np.nan))
        seasonal = _level(before - effects[:onset])[0] + np.nan_to_num(effects[onset:])
        seasonal_error = _level(before - np.nan_to_num(held_out))[1]
        if seasonal_error < _SEASONAL_GAIN * error:
            usual, error = seasonal, seasonal_error
        else:  # one quiet day a week hardly shows in the errors, and tonight may be that day
            if onset < 2 * WEEK:  # too few nights to hold a weekday out, and the weekend is no error
                usual, error = (
                    np.full(len(usual), median(before)),
                    min(error, MAD_TO_SIGMA * median(np.abs(np.diff(before)))),
                )
            if onset < 2 * WEEK or same[-1].sum() > 1:
                usual = np.where(
                    np.abs(figure[onset:] - seasonal) < np.abs(figure[onset:] - usual), seasonal, usual
                )
    usual_noise = median(noise[:onset])
    error = np.sqrt(max(error**2 - usual_noise**2, 0) + np.maximum(noise[onset:], usual_noise) ** 2)
    return usual, np.maximum(error * (1 + 2 / onset), 1e-12)  # few nights tell their spread less surely


def _level(before: np.ndarray) -> tuple[float, float]:
    """The best forecast by a median of recent nights, and the scale of its errors so far."""
    n = len(before)
    ago = np.arange(1, n + 1)[:, None] - np.arange(n)
    recent = np.array(_RECENT)[:, None, None]
    forecasts = medians(np.where((ago > 0) & (ago <= recent), before, np.nan))
    errors = np.sort(np.abs(forecasts[:, :-1] - before[1:]))
    scales = errors[:, int(_ERROR_QUANTILE * (n - 1.5))] / _ITS_Z
    best = np.argmin(scales + errors[:, : int(0.9 * n)].mean(axis=1))
    return float(forecasts[best, -1]), float(scales[best])


def medians(values: np.ndarray) -> np.ndarray:
    """Along the last axis, without the NaNs, at a fraction of the cost of `np.nanmedian`."""
    ordered = np.sort(values).reshape(-1, values.shape[-1])
    counts, rows = np.isfinite(ordered).sum(axis=1), np.arange(len(ordered))
    return ((ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2]) / 2).reshape(values.shape[:-1])
