"""The nights that tonight is compared with, and what tonight's output keeps of them."""

import datetime as dt
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from outlier_core.columns.values import holds_numbers, holds_times
from outlier_core.findings.nights.acceptance import acceptance_of
from outlier_core.findings.nights.incident import Incident
from outlier_core.findings.nights.night import Night

EARLIER_ROWS = 2000  # of each earlier night: together they hold far more than tonight's sample
_KEPT_NIGHTS, _KEPT_ROWS = 14, 1000  # two of each weekday


@dataclass(frozen=True)
class Window:
    nights: tuple[Night, ...]  # oldest first, without tonight
    notes: tuple[str, ...]

    @classmethod
    def of(cls, tonight: Night, earlier: Sequence[Night], accepted: Sequence[Incident]) -> "Window":
        earlier = [night.spelled_as(tonight.columns) for night in earlier]
        numbered = [
            (_name(night, at), night) for at, night in enumerate(earlier) if _precedes(night, tonight)
        ]
        usual = _usual_columns(tonight, [night for _, night in numbered])
        nights, notes = [], []
        for name, night in numbered:
            if why := _unfit(night, usual, tonight):
                notes.append(f"{name} was passed over: {why}.")
            else:
                nights.append(night)
        kept = [night.spelled_as(tonight.columns) for night in _kept_by(nights)]
        kept = [night for night in kept if not _unfit(night, usual, tonight)]
        nights = [_cleared(night, accepted).thinned(EARLIER_ROWS) for night in kept + nights]
        for incident in accepted:
            nights = _at_accepted_size(nights, tonight, incident)
        return cls(tuple(nights), tuple(notes))

    def to_keep(self, incidents: Sequence[Incident]) -> tuple[bytes, ...]:
        """The last good nights, for as long as an incident leaves the window short of good ones."""
        if not incidents and not any(night.incidents for night in self.nights[-_KEPT_NIGHTS:]):
            return ()
        began = min((incident.since for incident in incidents if incident.since), default=dt.date.max)
        good = [night for night in self.nights if night.date and night.date < began and not night.incidents]
        return tuple(replace(night, kept=()).thinned(_KEPT_ROWS).to_bytes() for night in good[-_KEPT_NIGHTS:])


def _name(night: Night, at: int) -> str:
    return f"The night of {night.date}" if night.date else f"history[{at}]"


def _precedes(night: Night, tonight: Night) -> bool:
    return night.date is None or tonight.date is None or night.date < tonight.date


def _usual_columns(tonight: Night, earlier: Sequence[Night]) -> dict[str, str]:
    """Tonight's columns that most earlier nights have too, each with its commonest kind of type."""
    usual = {}
    for name in tonight.kinds:
        kinds = Counter(night.kinds[name] for night in earlier if name in night.kinds)
        if 2 * kinds.total() > len(earlier):
            del kinds["empty"]
            usual[name] = max(kinds, key=kinds.__getitem__, default="empty")
    return usual


def _unfit(night: Night, usual: dict[str, str], tonight: Night) -> str:
    if not night.n_rows:
        return "it has no rows"
    if not night.kinds.keys() & tonight.kinds.keys():
        return "it has none of tonight's columns"
    for name, kind in usual.items():
        if name not in night.kinds:
            return f"it has no column {name!r}"
        if night.kinds[name] not in (kind, tonight.kinds[name], "empty") and not _is_respelled(
            night, name, kind
        ):
            return f"its column {name!r} has another type"
    return ""


def _is_respelled(night: Night, name: str, usual: str) -> bool:
    """Whether the column differs from the usual only in having its numbers or dates as text."""
    holds = {"number": holds_numbers, "time": holds_times}.get(usual)
    return night.kinds[name] == "text" and holds is not None and holds(night.sample[name])


def _kept_by(nights: Sequence[Night]) -> list[Night]:
    """What the latest night to keep any has kept, from before the window."""
    stored = next((night.kept for night in reversed(nights) if night.kept), ())
    return [night for night in map(Night.from_bytes, stored) if _precedes(night, nights[0])]


def _at_accepted_size(nights: list[Night], tonight: Night, accepted: Incident) -> list[Night]:
    """If too few rows were accepted and have stayed so, the counts before that are scaled down to match."""
    since = accepted.since
    if not accepted.is_short_night or not (since and accepted.rows and accepted.usual):
        return nights
    ratio = accepted.rows / accepted.usual
    before = [night for night in nights if night.date and night.date < since]
    after = [night.n_rows for night in (*nights[len(before) :], tonight)]
    if not before or max(after) > ratio**0.5 * max(night.n_rows for night in before):
        return nights
    scaled = [replace(night, n_rows=max(round(ratio * night.n_rows), 1)) for night in before]
    return scaled + nights[len(before) :]


def _cleared(night: Night, accepted: Sequence[Incident]) -> Night:
    """Without the incidents that have been accepted since it was stored."""
    left = tuple(one for one in night.incidents if not acceptance_of(one, accepted))
    return night if left == night.incidents else replace(night, incidents=left, passed=not left)
