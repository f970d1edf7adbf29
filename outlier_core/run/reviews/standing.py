"""The reviews that are in force for a run."""

from dataclasses import dataclass

from outlier_core.findings.nights import Incident
from outlier_core.findings.reviews import AcceptedRows, Review, in_force, read_reviews
from outlier_core.run.request import Notes, Request
from outlier_core.run.reviews import places
from outlier_core.sources.location import Location


@dataclass(frozen=True, repr=False)
class Standing:
    folders: tuple[str, ...] = ()  # as `places.folders_of` gives them
    reviews: tuple[Review, ...] = ()

    @classmethod
    def read(cls, request: Request, out: Location) -> "Standing":
        folders = places.folders_of(request, out)
        return cls(tuple(folders), tuple(in_force(read_reviews(places.located(out, f) for f in folders))))

    @property
    def incidents(self) -> list[Incident]:
        return [Incident.from_json(incident) for review in self.reviews for incident in review.incidents]

    def summary(self, rows: AcceptedRows, key: tuple[str, ...], n_spared: int) -> Notes:
        """What `accept` will need to know of this run. It holds no cell values."""
        return {
            "folders": self.folders,
            "key": key,
            "columns": rows.hashed,
            "accepted_rows": n_spared,
            "accepted_incidents": sum(len(review.incidents) for review in self.reviews),
        }
