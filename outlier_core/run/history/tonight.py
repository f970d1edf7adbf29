"""Tonight beside its history, from the comparison to what the output keeps of it."""

import hashlib
from dataclasses import dataclass, field, replace

from outlier_core.findings.nights import Comparison, Incident
from outlier_core.findings.nights.tally import could_be_source
from outlier_core.run.history import stored
from outlier_core.run.history.earlier import Earlier
from outlier_core.run.history.watch import Seen, Watch
from outlier_core.run.outputs import documents, manifest
from outlier_core.run.request import Notes
from outlier_core.sources.location import Location


@dataclass(frozen=True, repr=False)
class Tonight:
    comparison: Comparison
    earlier: Earlier
    ignore: tuple[str, ...]  # the keys, and the columns that were excluded
    flagged: list[int] = field(default_factory=list)  # of the rows that history/ keeps, once they are written

    @property
    def incidents(self) -> tuple[Incident, ...]:
        return self.comparison.incidents

    @property
    def identity(self) -> str:
        """Of what the stages learn from, besides the source."""
        nights = [
            (date, night.digest, night.passed, night.flagged.sum())
            for date, night in self.earlier.nights.items()
        ]
        return hashlib.sha256(repr((sorted(nights), self.incidents)).encode()).hexdigest()

    @property
    def watch(self) -> Watch:
        return Watch(self.comparison.night.positions, self.comparison.night.files, self.ignore)

    @property
    def sources(self) -> list[str]:
        """The columns whose levels are watched, whether or not the output keeps them."""
        sample = self.comparison.night.sample
        return [
            name for name in sample.column_names if name not in self.ignore and could_be_source(sample[name])
        ]

    def after(self, seen: Seen) -> "Tonight":
        return replace(self, comparison=self.comparison.with_flags(seen.tally), flagged=seen.flagged)

    def summary(self) -> Notes:
        """Without cell values."""
        earlier = self.earlier
        return {
            "history": {
                "date": str(self.comparison.night.date),
                "nights": self.comparison.nights,
                "from_outputs": earlier.n_judged,
                "from_source": len(earlier.nights) - earlier.n_judged,
                "notes": [*earlier.notes, *self.comparison.notes],
            },
            "incidents": [
                {"kind": one.kind, "column": one.column, "rows": one.rows, "message": one.safe_message}
                for one in self.incidents
            ],
        }

    def write(self, draft: Location, passed: bool) -> None:
        night = self.comparison.night.judged(self.flagged, passed)
        assert night.date
        stored.write(draft, self.earlier.carried | {stored.name_of(night.date): night.to_bytes()})
        incidents = [one.to_json() for one in self.incidents]
        documents.write_json(draft / "incidents.json", {"format": manifest.FORMAT, "incidents": incidents})
