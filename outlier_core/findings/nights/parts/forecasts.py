"""What a figure should be on a night, by the nights before it, and how far it usually strays from that."""

import datetime as dt
from collections.abc import Sequence

import numpy as np

from outlier_core.numerics.robust import MAD_TO_SIGMA, median

WEEK = 7
_WEEKLY_GAP, _MONTHLY_GAP = 5, 20  # days between nights, from which on a feed is weekly or monthly
_RECENT = (3, 7, 28)  # the forecast is the median of so many nights, whichever has served best
_ERROR_QUANTILE, _ITS_Z = 0.8, 1.28  # high enough to feel a heavy tail, low enough to pass over a past fault
_TRIMMED = 0.9  # of the errors, whose mean settles the choice between forecasts
_SEASONAL_GAIN = 0.8  # weekdays are allowed for if they bring the errors below this share
_LEAST_ERROR = 1e-12  # a figure that has never moved still has a z


def phases(dates: Sequence[dt.date | None]) -> np.ndarray:
    """Each night's place in its cycle: the weekday, or the month in a monthly feed."""
    known = [date for date in dates if date]
    if len(known) < len(dates):
        return np.arange(len(dates)) % WEEK
    gap = np.median(np.diff([date.toordinal() for date in known]))
    if gap > _MONTHLY_GAP:
        return np.array([date.month for date in known])
    return np.array([date.weekday() if gap < _WEEKLY_GAP else 0 for date in known])


def forecast(
    figure: np.ndarray, noise: np.ndarray, phase: np.ndarray, onset: int
) -> tuple[np.ndarray, np.ndarray]:
    """What the nights from `onset` on should have had, by those before; and the scale of the error."""
    level, error = _level(figure[:onset])
    usual = np.full(len(figure) - onset, level)
    if np.ptp(phase) and (phase[:onset] == phase[-1]).any():
        usual, error = _with_weekdays(figure, phase, usual, error)
    usual_noise = median(noise[:onset])
    error = np.sqrt(max(error**2 - usual_noise**2, 0) + np.maximum(noise[onset:], usual_noise) ** 2)
    # Few nights tell their spread less surely.
    return usual, np.maximum(error * (1 + 2 / onset), _LEAST_ERROR)


def _with_weekdays(
    figure: np.ndarray, phase: np.ndarray, usual: np.ndarray, error: float
) -> tuple[np.ndarray, float]:
    """`usual` and `error` are those of a forecast that knows none."""
    before, after = np.split(figure, [len(figure) - len(usual)])
    onset = len(before)
    deviations = before - median(before)
    if len(after) > WEEK:  # a fault that has lasted a whole cycle tells of the weekdays too
        deviations = np.concatenate([deviations, after - median(after)])
    same = phase[:, None] == phase[: len(deviations)]
    effects = medians(np.where(same, deviations, np.nan))
    seasonal = _level(before - effects[:onset])[0] + np.nan_to_num(effects[onset:])
    np.fill_diagonal(same, False)
    held_out = medians(np.where(same[:onset], deviations, np.nan))
    seasonal_error = _level(before - np.nan_to_num(held_out))[1]
    if seasonal_error < _SEASONAL_GAIN * error:
        return seasonal, seasonal_error
    if onset < 2 * WEEK:  # too few nights to hold a weekday out, and the weekend is no error
        usual = np.full(len(usual), median(before))
        error = min(error, MAD_TO_SIGMA * median(np.abs(np.diff(before))))
    elif same[-1].sum() <= 1:
        return usual, error
    # One quiet day a week hardly shows in the errors, and tonight may be that day.
    return np.where(np.abs(after - seasonal) < np.abs(after - usual), seasonal, usual), error


def _level(before: np.ndarray) -> tuple[float, float]:
    """The best forecast by a median of recent nights, and the scale of its errors so far."""
    n = len(before)
    ago = np.arange(1, n + 1)[:, None] - np.arange(n)
    recent = np.array(_RECENT)[:, None, None]
    forecasts = medians(np.where((ago > 0) & (ago <= recent), before, np.nan))
    errors = np.sort(np.abs(forecasts[:, :-1] - before[1:]))
    scales = errors[:, int(_ERROR_QUANTILE * (n - 1.5))] / _ITS_Z
    best = np.argmin(scales + errors[:, : int(_TRIMMED * n)].mean(axis=1))
    return float(forecasts[best, -1]), float(scales[best])


def medians(values: np.ndarray) -> np.ndarray:
    """Along the last axis, without the NaNs, at a fraction of the cost of `np.nanmedian`."""
    ordered = np.sort(values).reshape(-1, values.shape[-1])
    counts, rows = np.isfinite(ordered).sum(axis=1), np.arange(len(ordered))
    return ((ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2]) / 2).reshape(values.shape[:-1])
