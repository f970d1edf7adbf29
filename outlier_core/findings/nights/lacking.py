"""Columns that the settings name and tonight lacks: an incident if they are usual, and else a mistake."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from outlier_core.columns.values import kind_of
from outlier_core.findings.nights.incident import Incident
from outlier_core.findings.nights.night import Night
from outlier_core.settings import Settings, split_names
from outlier_core.sources.names import folded

_ROLES = ("target", "features", "group_by", "exclude")


@dataclass(frozen=True)
class Lacking:
    settings: Settings  # without them, for a fit of what did come
    needed: frozenset[str]  # folded, as are the next
    excluded: frozenset[str]

    @classmethod
    def of(cls, asked: Settings, schema: pa.Schema) -> "Lacking | None":
        """A target that has no type, as in a CSV file where it is always empty, is lacking too."""
        present = set(map(folded, schema.names))
        empty = {folded(one.name) for one in schema if kind_of(one.type) == "empty"}
        kept, lacking = {}, {}
        for role in _ROLES:
            items = getattr(asked, role)
            names = [
                name for item in items for name in ([item] if folded(item) in present else split_names(item))
            ]
            usable = present - empty if role == "target" else present
            kept[role] = tuple(name for name in names if folded(name) in usable)
            lacking[role] = frozenset(map(folded, names)) - usable
        if not any(lacking.values()):
            return None
        settings = replace(asked, **kept)  # type: ignore[arg-type]
        if asked.target and not settings.target:  # the options of one column's model go with it
            settings = replace(settings, method="auto", learner="auto", group_by=())
        excluded = lacking.pop("exclude")
        return cls(settings, frozenset().union(*lacking.values()), excluded)

    def to_compare(self, settled: Settings) -> Settings:
        """Every column is watched, since the ones that would have narrowed the choice are not there."""
        settled = replace(settled, exclude=(*settled.exclude, *self.excluded))
        return replace(settled, target=(), features=()) if self.needed else settled

    def is_explained(self, incidents: Sequence[Incident], earlier: Sequence[Night]) -> bool:
        at_fault = {folded(one.column) for one in incidents if one.column}
        known = {folded(name) for night in earlier for name in night.columns}
        return self.needed <= at_fault and self.excluded <= known
