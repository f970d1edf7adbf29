"""Checks that a saved model could see the new rows, and that they do not all lean one way."""

from collections.abc import Iterable, Mapping
from math import sqrt

from outlier_core.models.safeguards import Tally
from outlier_core.numerics.drift import most_leaning
from outlier_core.validation.suite import Check

# A column is lost once this share of the rows that had it in the fit lack it. New stores and products come
# well under it, and a broken feed or a renamed code well over.
MOST_LOST_SHARE = 0.25
_UNKNOWN_USUAL = 0.9  # a format-1 model does not say how usual a gap was: only a total loss is certain
_ALL_BUT_LOST = 0.99  # so that a sparse column can fail too
_MOST_NAMED = 3
_LEAST_ROWS = 3  # one or two rows fail no table, however small

_GAPS = {
    "missing": "is missing, unreadable or a placeholder",
    "unseen": "holds a value that the model never saw",
    "far": "lies far outside the fitted range, as if in another unit,",
    "excused": "holds one common value, where the other columns predict another,",
}


def sight_checks(
    tallies: Iterable[Tally], usual: Mapping[tuple[str, str], float], scored: int
) -> tuple[Check, ...]:
    """Those that fail. `tallies` are the model's, of each batch, and `usual` the fit's shares of gaps."""
    total = Tally()
    for tally in tallies:
        total.update(tally)  # unlike +, this keeps negative counts
    counts = sorted(item for item in total.items() if abs(item[1]) >= _LEAST_ROWS)
    checks = [
        _gap(column, what, rows, scored, usual.get((column, what), _UNKNOWN_USUAL))
        for (column, what), rows in counts
        if what in _GAPS
    ]
    leans = {column: rows for (column, what), rows in counts if what not in _GAPS}
    if shifted := {name: lean for name, lean in leans.items() if abs(lean) > scored * most_leaning(scored)}:
        checks.append(_shift(shifted, scored))
    return tuple(check for check in checks if not check.passed)


def _gap(column: str, gap: str, rows: int, scored: int, usual: float) -> Check:
    chance = 3 * sqrt(usual * (1 - usual) / scored)
    limit = min(usual + (1 - usual) * MOST_LOST_SHARE + chance, _ALL_BUT_LOST)
    message = (
        f"Column {column!r} {_GAPS[gap]} in {rows:,} of {scored:,} rows ({rows / scored:.0%}), "
        f"so the model could not check them in full; the limit is {limit:.0%}."
    )
    return Check(f"{gap}:{column}", rows / scored, None, limit if usual < _ALL_BUT_LOST else None, message)


def _shift(leans: dict[str, int], scored: int) -> Check:
    """One check for them all, since a shifted column moves the expected values of those that it explains."""
    column, *others = sorted(leans, key=lambda name: -abs(leans[name]))
    lean = leans[column]
    side, other = ("above", "below") if lean > 0 else ("below", "above")
    limit = most_leaning(scored)
    message = (
        f"Column {column!r} has shifted: {abs(lean):,} more of the {scored:,} rows lie well {side} their "
        f"expected value than well {other} it ({abs(lean) / scored:.0%}); the limit is {limit:.0%}."
    )
    if others:
        message += f" The fault may lie in {' or '.join(map(repr, others[:_MOST_NAMED]))} instead."
    return Check(f"shift:{column}", abs(lean) / scored, None, limit, message)
