"""Signals from a column's missing values."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from outlier_core.findings.nights.parts.angles import share_of
from outlier_core.findings.nights.parts.groups import PROBE_ROWS
from outlier_core.findings.nights.parts.scope import Scope
from outlier_core.findings.nights.parts.stack import LEAST_ROWS
from outlier_core.findings.nights.signals.shares import ALL, MOST, SOME, Shares
from outlier_core.findings.nights.signals.signal import Signal

_COMPANION_SHARE = 0.8  # of a column's gaps that another shares, if they usually go missing together
_QUIET = 0.5, 0.85  # the share of the nights that are searched for usual gaps, and then if they hold few
_SWINGS = 2  # usual changes of the share of gaps, which a part's own gaps must exceed
_OPTIONAL = 0.5  # a column that is usually missing more often, as gusts are, may be so all night
_WHOLE_LEVEL = 3 * LEAST_ROWS  # a smaller carrier may have all its flights cancelled


def gap_signals(scope: Scope, name: str) -> Iterator[Signal]:
    """Gaps that come together mark a kind of row, such as a cancelled flight, whose share swings."""
    stack, shares = scope.stack, Shares(scope, name)
    if name not in stack.gaps:
        return
    missing, usable = stack.gaps[name], scope.comparable(name)
    companions = _companions(scope, name, usable)
    alone = usable & ~np.any([stack.gaps[other] for other in companions], axis=0)
    # Where the share of gaps swings from night to night, a few more may well fall in one small part.
    swing = np.nanmedian(np.abs(np.diff(scope.nights.shares(missing, alone)[0][:, 0])))
    signals = [
        signal
        for signal in shares.of_marks("null", missing, alone, SOME)
        if not np.mean((missing & signal.rows)[stack.tonight]) < _SWINGS * swing
    ]
    if companions:
        together = shares.of_marks("null", missing, usable, MOST)
        signals += [one for one in together if one.where.by != "level" or _is_whole(scope, one)]
    for signal in signals:
        if np.mean(missing[signal.rows & usable & (stack.night < signal.step.onset)]) < _OPTIONAL:
            yield replace(signal, predictors=companions)


def _companions(scope: Scope, name: str, usable: np.ndarray) -> frozenset[str]:
    """The columns that are missing with this one on the nights when it is missing the least."""
    gaps = scope.stack.gaps
    shares, _ = scope.nights.shares(gaps[name], usable)
    for quantile in _QUIET:
        is_quiet = (shares[:, 0] <= np.nanquantile(shares[:-1], quantile))[scope.stack.night]
        usual = np.flatnonzero(gaps[name] & usable & is_quiet)[:PROBE_ROWS]
        if len(usual) >= LEAST_ROWS:
            break
    else:
        return frozenset()
    others = (other for other in gaps if other != name and gaps[other].mean() < _OPTIONAL)
    return frozenset(other for other in others if gaps[other][usual].mean() >= _COMPANION_SHARE)


def _is_whole(scope: Scope, signal: Signal) -> bool:
    size = np.count_nonzero(signal.rows[scope.stack.tonight])
    return bool(share_of(signal.step.observed) >= ALL and size >= _WHOLE_LEVEL)
