"""Where a feed's reviews are kept, and review.json, which lists those of one output."""

import json
import posixpath
from contextlib import suppress
from typing import Any

from outlier_core.findings.reviews import Review
from outlier_core.run import dates
from outlier_core.run.outputs import manifest
from outlier_core.run.request import Request
from outlier_core.sources.location import Location


def folders_of(request: Request, out: Location) -> list[str]:
    """Relative to `out`, so that the outputs can be moved. New reviews go into the first.

    Dated outputs share one, which has the date's place in their path: it stays when old nights are deleted.
    The others are those that review.json names, should a night be rerun under a path typed in full.
    """
    template = request.out
    if request.is_dated and not dates.is_dated(template):
        template = "{date}".join(template.rsplit(request.date, 1))
    shared = dates.PLACEHOLDER.sub(manifest.REVIEWS, template)
    folders = [relative(Location.parse(shared), out) if shared != template else manifest.REVIEWS]
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        folders += json.loads((out / manifest.REVIEW_LIST).read())["folders"]
    return list(dict.fromkeys(folders))


def relative(place: Location, start: Location) -> str:
    return posixpath.relpath(f"/{place.path.lstrip('/')}", f"/{start.path.lstrip('/')}")


def located(start: Location, path: str) -> Location:
    for step in path.split("/"):
        start = start.parent if step == ".." else start / step
    return start


def review_list(folders: list[str], own: list[Review], every: list[Review]) -> dict[str, Any]:
    """The content of review.json."""
    undoing = {review.undoes: review for review in every if review.undoes}
    return {
        "format": manifest.FORMAT,
        "folders": folders,
        "reviews": [_entry(review, undoing.get(review.id)) for review in own if not review.undoes],
    }


def _entry(review: Review, undoing: Review | None) -> dict[str, Any]:
    return {
        "id": review.id,
        "time": review.time,
        "note": review.note,
        "undone": undoing and {"time": undoing.time, "note": undoing.note},
        "incidents": [incident["message"] for incident in review.incidents],
        "rows": review.rows,
        "keys": review.keys,
    }
