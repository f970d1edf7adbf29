"""Whether a figure has stepped away from its earlier values, and on which night.

The night is the unit of chance: its rows share weather and trade, so a figure is judged by how much it has
moved from night to night, and sampling noise is only a floor under that.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from outlier_core.findings.nights.parts.forecasts import WEEK, forecast, medians
from outlier_core.numerics.robust import MAD_TO_SIGMA, median

LEAST_NIGHTS = 5  # fewer say too little of how much nights differ
_GROSS_Z = 0.65  # the share of the errors that a gross move needs
_LONG_MARGIN = 1.4  # times as far must a level have moved if it has stayed there, as a new price does
_LONG, _WOBBLES = 4, 6  # a step that has lasted so many nights must also dwarf their own moves
_ABRUPT_SHARE = 0.7  # of a step that must come within two nights; a season takes longer
_HELD = 0.7  # of the move that counts, which keeps a one-sided step going, as of a noisy count
_LENIENT = 0.85  # of that move, to spare a figure the full test
_BEGUN = 0.4  # of the move that counts, which a step's first night must show
_MOST_Z = 1e100  # so that its square is a number
_FEW = 3  # nights, whose median passes over one odd night
_DRIFT_BEGUN = 0.1  # of a drift, from which on its nights are counted


@dataclass(frozen=True)
class Limits:
    """How far a figure must move to count."""

    z: float  # in its usual errors
    least: float  # whatever those are
    sign: int = 0  # the direction that is a fault, or 0 for both
    nights: int = LEAST_NIGHTS  # that must come before the step
    gross: float = np.inf  # seasons and holidays stop short of such a move, so it needs fewer errors
    drift: float = np.inf  # a move from the oldest nights that counts however slowly it came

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
        return min(abs(self.change) / self.scale, _MOST_Z)


def steps(
    figures: np.ndarray, noise: np.ndarray, phase: np.ndarray, limits: Limits
) -> Iterator[tuple[int, Step]]:
    """The parts whose figure has stepped, of (nights, parts) figures with their sampling errors."""
    earlier = figures[:-1].T
    counts = np.isfinite(earlier).sum(axis=1)
    oldest = np.where(np.isfinite(earlier).cumsum(axis=1) <= limits.nights, earlier, np.nan)
    moves = figures[-1] - medians(np.array([oldest, earlier]))
    moves = np.vstack([moves, figures[-1] - medians(earlier[:, -_FEW:])])
    furthest = np.fmax.reduce(moves * limits.sign if limits.sign else np.abs(moves))
    # Most figures fail on a scale that is surely too small, and are spared the full test.
    jitter = np.sort(np.abs(np.diff(earlier)))[np.arange(len(counts)), counts // 3] * (counts > 2 * WEEK)
    needed = _LENIENT * limits.needed(np.fmax(noise[-1], jitter))
    for part in np.flatnonzero((furthest >= needed) & (counts >= limits.nights)):
        figure, errors = figures[:, part], noise[:, part]
        if step := find_step(figure, errors, phase, limits) or _find_drift(figure, errors, limits):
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
        if excess[-1] < (_HELD if limits.sign and len(moves) > 2 else 1) or (
            not limits.sign and _is_return(figure, onset, needed[-1])
        ):
            continue
        if excess[0] < _BEGUN:  # a weekend that only looked like tonight
            onsets = sorted({*onsets, onset + int(np.argmax(excess >= _BEGUN))})
        elif len(moves) == 1 or _is_lasting(sign * figure, onset, excess, needed[0], limits):
            return Step(int(nights[onset]), float(usual[-1]), float(figure[-1]), float(scale[-1]))
    return None


def _find_drift(figure: np.ndarray, noise: np.ndarray, limits: Limits) -> Step | None:
    """A move that has built up night by night since the oldest week, as a fouled sensor's does."""
    nights = np.flatnonzero(np.isfinite(figure))
    if np.isinf(limits.drift) or len(nights) <= WEEK or nights[-1] != len(figure) - 1:
        return None
    oldest = figure[nights[:WEEK]]
    usual, scale = median(oldest), max(MAD_TO_SIGMA * median(np.abs(np.diff(oldest))), noise[-1])
    change = figure[-1] - usual
    if abs(change) < max(limits.drift, limits.z * scale) or limits.sign * change < 0:
        return None
    progress = (medians(sliding_window_view(np.pad(figure[nights], 1, "edge"), _FEW)) - usual) / change
    if np.max(np.abs(np.diff(progress)) / np.diff(nights)) > 1 - _ABRUPT_SHARE:  # a step, or the end of one
        return None
    onset = nights[np.flatnonzero(progress < _DRIFT_BEGUN)[-1] + 1]
    return Step(max(int(onset), limits.nights), usual, float(figure[-1]), scale)


def _is_lasting(figure: np.ndarray, onset: int, excess: np.ndarray, needed: float, limits: Limits) -> bool:
    """Whether a rise came at once, as a fault does and a season does not, and has held since.

    It may begin in the middle of a night, and so take two.
    """
    around = figure[onset - 2 : onset + 2]
    jump, rise = (
        (around[2:] - around[:2]).max(),
        median(figure[onset:]) - median(figure[onset - _FEW : onset]),
    )
    wobble = median(np.abs(np.diff(figure[onset:])))
    is_abrupt = jump >= max(needed, _ABRUPT_SHARE * rise)
    is_steady = limits.sign or len(excess) <= _LONG or jump >= _WOBBLES * wobble
    return bool(is_abrupt and is_steady and median(excess) >= 1)


def _is_return(figure: np.ndarray, onset: int, needed: float) -> bool:
    """Whether tonight is back where the oldest nights were, before a step away that is now over."""
    oldest, away = median(figure[:_FEW]), median(figure[onset - _FEW : onset])
    is_back = abs(figure[-1] - oldest) < abs(away - oldest) / 2
    return bool(is_back and np.abs(np.diff(figure[:onset])).max() > max(needed, abs(away - oldest)) / 2)


def latest(figure: np.ndarray, noise: np.ndarray, phase: np.ndarray, onset: int) -> Step | None:
    """Tonight beside the nights before `onset`, however little it differs."""
    nights = np.append(np.flatnonzero(np.isfinite(figure[:onset])), len(figure) - 1)
    if len(nights) < _FEW or not np.isfinite(figure[-1]):
        return None
    usual, scale = forecast(figure[nights], noise[nights], phase[nights], len(nights) - 1)
    return Step(onset, float(usual[-1]), float(figure[-1]), float(scale[-1]))


def _onsets(figure: np.ndarray, limits: Limits) -> list[int]:
    """Where the run of nights like tonight begins, as against the oldest nights or the typical one."""
    onsets = set()
    for reference in (median(figure[: limits.nights]), median(figure[:-1]), median(figure[-WEEK - 1 : -1])):
        change = figure[-1] - reference
        if abs(change) >= limits.least / 2 and limits.sign * change >= 0:
            unlike = np.flatnonzero((figure - reference) / change < 0.5)
            onsets.add(unlike[-1] + 1 if len(unlike) else 0)
    if onsets or limits.sign:
        onsets.add(len(figure) - 1)
    return sorted(onset for onset in onsets if onset >= limits.nights)
