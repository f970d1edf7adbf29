"""The values that a suspect cell may have been meant to hold, and how likely each such error is."""

from typing import NamedTuple

import numpy as np

from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.labels.lookups import Label
from outlier_core.models.table.labels.spelling import Spelling
from outlier_core.models.table.network import Network
from outlier_core.models.table.numbers.relation import NumberRelation
from outlier_core.models.table.relation import Reading
from outlier_core.numerics.robust import is_placeholder
from outlier_core.numerics.slips import slip_factor, unslipped
from outlier_core.stages.assessment import REASONS

REASON_CODES = {reason: code for code, reason in enumerate(REASONS)}
_FEW_LEVELS = 8  # with no more, each is tried
_SLIP_CHANCE = np.log(0.25)  # that an error is a moved decimal point
_SLIP_SPREADS = 3.5  # within which the value must fit once the point is moved back
_SLIP_WINDOW = 0.5  # decades: in a wider range, some power of ten would fit by chance
_LEAST_CHANCE = -5.0  # of any other error, so that a tight relation does not speak against its own column
_LATE_CHANCE = -0.5  # of two dates that are out of order, the one that should be later takes a close call
_USUAL_SPREADS = 1.5  # a date that is further from its column's median is the likelier to be wrong
_COMMON_CHANCE = _LEAST_CHANCE - 0.5  # so that an expected value that does as well is preferred
_MOST_LOST = 1 / 3  # of a value may have been cut off by a slip, for what is left to show it
_SURE = 0.05  # the chance of another level, under which a look-up is certain


class Mend(NamedTuple):
    value: np.ndarray  # to try in the cell, as `Rows` holds it
    log_chance: np.ndarray  # that an error would turn such a value into the one observed
    suggested: np.ndarray  # the rest are fields of SUSPECT
    relation: np.ndarray
    center: np.ndarray
    spread: np.ndarray
    evidence: np.ndarray
    reason: np.ndarray
    certain: np.ndarray

    def take(self, rows: np.ndarray) -> "Mend":
        return Mend(*(field[rows] for field in self))


def mends(network: Network, column: int, rows: Rows, readings: list[Reading]) -> tuple[Mend, np.ndarray]:
    """Values to try, and the row of each. `readings` are by the column's own relations."""
    name = network.checked[column]
    if name in network.labels:
        return _other_levels(network, column, network.labels[name], rows, readings)
    y = rows.observed(name)
    if network.kinds[name] == "date":
        return _other_date(rows.values((name, "")), y, readings)
    pieces: list[Mend] = []
    common: set[float] = set()
    within, unseen = [], np.ones(rows.n, bool)
    for place, j in enumerate(network.own[column]):
        relation, is_last = network.relations[j], place == len(readings) - 1
        offers = (~readings[place].blind | is_last) & (unseen | (not relation.backup))
        some, unseen = np.flatnonzero(offers & ~np.isnan(y)), unseen & readings[place].blind
        assert isinstance(relation, NumberRelation)
        common |= {value for value, where in relation.accepted.items() if where.partition}
        if len(some) or not pieces:
            sign = relation.sign(rows.take(some))
            mend = _expected_number(relation, j, y[some] * sign, readings[place].take(some))
            pieces.append(_with_sign(mend, sign))
            within.append(some)
    for value in sorted(common):
        some = np.flatnonzero((y != value) & ~np.isnan(y))
        pieces.append(_common_value(value, y[some]))
        within.append(some)
    return Mend(*map(np.concatenate, zip(*pieces, strict=True))), np.concatenate(within)


def _expected_number(relation: NumberRelation, place: int, y: np.ndarray, reading: Reading) -> Mend:
    scale, center, spread = relation.scale, reading.center, reading.spread
    expected = relation.expected(center)
    low, high = (scale.inverse(center + side * _SLIP_SPREADS * spread) for side in (-1, 1))
    low, high = low - scale.slack(low), high + scale.slack(high)
    factor = slip_factor(y, expected)
    restored, lost = y / factor, np.where(factor < 1, scale.slack(y) / factor, 0)  # digits may be cut off
    slipped = (
        (factor != 1)
        & (low - lost <= restored)
        & (restored <= high + lost)
        & (lost < _MOST_LOST * np.abs(restored))
    )
    slipped &= np.abs(np.log10(high / low)) < 2 * _SLIP_WINDOW
    by_chance = np.clip(relation.tails.log_chance_of_fitting(spread / relation.width), _LEAST_CHANCE, 0)
    reason = np.select(
        [is_placeholder(y), slipped, y > expected],
        [REASON_CODES[name] for name in ("placeholder", "power_of_ten", "too_high")],
        REASON_CODES["too_low"],
    )
    chance = np.where(slipped | is_placeholder(y), np.maximum(by_chance + 1, _SLIP_CHANCE), by_chance)
    # A date that is off by a few days upsets nothing but the rules that read it.
    is_exact = (relation.exact and not any(term.held for term in relation.terms)) & ~reading.blind
    restores = slipped & ~is_exact
    return Mend(
        expected,
        np.where(np.abs(y - expected) <= scale.slack(y), -np.inf, chance),
        np.where(restores, unslipped(y, expected), expected),
        np.full(len(y), place),
        center,
        spread,
        reading.evidence,
        reason,
        is_exact | restores,
    )


def _common_value(value: float, y: np.ndarray) -> Mend:
    """No formula gives it, but it is what some kind of row holds, as an idle machine has no load."""
    values, nothing, no = np.full(len(y), value), np.full(len(y), np.nan), np.zeros(len(y), bool)
    reason = np.where(y > value, REASON_CODES["too_high"], REASON_CODES["too_low"])
    return Mend(values, no + _COMMON_CHANCE, values, no - 1, nothing, nothing, nothing, reason, no)


def _other_date(dates: np.ndarray, written: np.ndarray, readings: list[Reading]) -> tuple[Mend, np.ndarray]:
    """As the row's nearest other date has it. The last reading, of the own range, suggests none."""
    suggested = np.full(len(dates), np.nan)
    for reading in readings[-2::-1]:
        suggested = np.where(reading.blind, suggested, reading.center)
    value, nothing = (
        np.where(np.isnan(suggested), readings[-1].center, suggested),
        np.full(len(dates), np.nan),
    )
    is_early = written < value
    reason = np.where(is_early, REASON_CODES["too_low"], REASON_CODES["too_high"])
    reason[np.isnan(dates)] = REASON_CODES["placeholder"]
    oddity = np.abs(written - readings[-1].center) / readings[-1].spread
    chance = np.where(is_early, 0, _LATE_CHANCE) + np.clip(oddity - _USUAL_SPREADS, 0, -_LEAST_CHANCE)
    no = np.zeros(len(dates), bool)
    return Mend(value, chance, suggested, no - 1, nothing, nothing, nothing, reason, no), np.arange(
        len(dates)
    )


def _with_sign(mend: Mend, sign: np.ndarray) -> Mend:
    reasons, high, low = mend.reason.copy(), REASON_CODES["too_high"], REASON_CODES["too_low"]
    reasons[(sign < 0) & (mend.reason == high)] = low
    reasons[(sign < 0) & (mend.reason == low)] = high
    return mend._replace(value=mend.value * sign, suggested=mend.suggested * sign, reason=reasons)


def _other_levels(
    network: Network, column: int, label: Label, rows: Rows, readings: list[Reading]
) -> tuple[Mend, np.ndarray]:
    observed, relations = label.partition.codes(rows), [network.relations[j] for j in network.own[column]]
    misspelt, sure = np.zeros(rows.n, bool), np.full(rows.n, np.nan)
    for relation, reading in zip(relations[::-1], readings[::-1], strict=True):
        if isinstance(relation, Spelling):
            misspelt = reading.evidence > 0
        if relation.exact:
            sure = np.where((reading.spread < _SURE) & (reading.center >= 0), reading.center, sure)
    levels = np.argsort(-label.shares, kind="stable")[: np.count_nonzero(label.shares)]
    offers = [reading.center for reading in readings]
    offers += [np.full(rows.n, level) for level in levels[: _FEW_LEVELS if len(levels) <= _FEW_LEVELS else 1]]
    tried = np.nan_to_num(np.array(offers), nan=-1).astype(int)
    offer, within = np.nonzero((tried >= 0) & (tried != observed) & (observed != label.gap))
    within, codes = np.divmod(np.unique(within * len(label.shares) + tried[offer, within]), len(label.shares))
    # A level that was tried only for want of a better one is no suggestion.
    is_offered = (tried[: len(readings), within] == codes).any(axis=0) | (len(levels) <= _FEW_LEVELS)
    # The level that was meant is a common one as often as not, and the error may have drawn any other.
    chance = np.maximum(np.log(label.shares[codes] / max(len(levels) - 1, 1)) / 2, _LEAST_CHANCE)
    nothing, values = np.full(len(codes), np.nan), label.values(codes)
    mend = Mend(
        values,
        np.where(misspelt[within], 0, chance),
        np.where(is_offered, values, np.nan),
        np.full(len(codes), -1),
        nothing,
        nothing,
        nothing,
        np.where(misspelt[within], REASON_CODES["misspelling"], REASON_CODES["mismatch"]),
        sure[within] == codes,
    )
    return mend, within
