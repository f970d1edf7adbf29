"""Record a review of an output folder."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from outlier_core.columns.words import counted
from outlier_core.errors import InputError, MissingDataError
from outlier_core.findings.nights import Incident
from outlier_core.findings.reviews import ROW_HASH, Review, in_force, read_reviews, save_review
from outlier_core.run.outputs import documents, manifest
from outlier_core.run.outputs.folder import SUMMARY, OutputFolder, await_publishing
from outlier_core.run.request import Notes
from outlier_core.run.retries import StorageError, retrying
from outlier_core.run.reviews import places
from outlier_core.run.reviews.choosing import FlaggedRows
from outlier_core.run.reviews.request import LAST, Acceptance, numbers
from outlier_core.sources.location import Location


def accept(asked: Acceptance, waiting: Callable[[], None] = lambda: None) -> Notes:
    """The review's id and counts, with no cell values. `waiting` is called while a run has the folder."""
    attempt = partial(retrying, "record the review")
    out = attempt(lambda: Location.parse(asked.folder))
    attempt(lambda: await_publishing(out))
    attempt(lambda: _summary(out))  # before the claim, which would create a mistyped folder
    with ExitStack() as stack:
        # A run reads the reviews as it starts, and copies those inside the folder as it ends.
        folder = OutputFolder(out)
        stack.callback(folder.release)
        if not attempt(lambda: folder.claim(waiting)):
            raise StorageError(f"A run has been writing {out} for over an hour.")
        reviewed = attempt(lambda: _Reviewed(out))
        review = (
            reviewed.undoing(asked.undo.strip()) if asked.undo else attempt(lambda: reviewed.accepting(asked))
        )
        review = replace(review, note=asked.note)
        if is_new := bool(review.undoes or review.incidents or review.rows):
            attempt(lambda: reviewed.record(review, folder.draft))
    return {
        "out": str(out),
        "id": review.id if is_new else "",
        "undoes": review.undoes,
        "rows": len(review.rows),
        "incidents": [Incident.from_json(incident).safe_message for incident in review.incidents],
    }


class _Reviewed:
    """An output, and the reviews of its feed."""

    def __init__(self, out: Location) -> None:
        self.out, self.summary = out, _summary(out)
        self.folders = [places.located(out, path) for path in self.summary["reviews"]["folders"]]
        self.names = [places.relative(out, folder) for folder in self.folders]  # as reviews know this output
        self.every = read_reviews(self.folders)

    def own(self, reviews: list[Review]) -> list[Review]:
        return [review for review in reviews if review.output in self.names]

    def accepting(self, asked: Acceptance) -> Review:
        if not asked.accepts:
            raise InputError(
                f"Say what to accept: incidents, rows, keys or a file. {self.out} has "
                f"{counted(len(self.summary.get('incidents', [])), 'incident')} and "
                f"{counted(self.summary['outliers'], 'flagged row')}."
            )
        review = Review(self.names[0], incidents=self._incidents(numbers(asked.incidents)))
        # Such an incident is no more than its flags, so accepting it accepts those rows.
        of_flags = [Incident.from_json(one) for one in review.incidents if one["kind"] == "flagged"]
        names_rows = asked.rows.strip() or asked.keys or asked.from_file
        if not (of_flags or names_rows):
            return review
        accepted, key = in_force(self.every), self.summary["reviews"]["key"]
        flagged = FlaggedRows(self.out, key, accepted, self.own(accepted))
        chosen = np.any([flagged.chosen(asked), *map(flagged.under, of_flags)], axis=0)
        return replace(
            review,
            rows=flagged.numbers[chosen].tolist(),
            keys={name: list(compress(cells, chosen)) for name, cells in flagged.keys.items()},
            columns=self.summary["reviews"]["columns"],
            hashes=list(compress(flagged.cells[ROW_HASH].to_pylist(), chosen)),
        )

    def _incidents(self, wanted: list[int] | None) -> list[dict[str, Any]]:
        file = self.out / "incidents.json"
        found = json.loads(file.read())["incidents"] if file.exists() else []
        if wanted is None:
            return found
        if unknown := [number for number in wanted if not 1 <= number <= len(found)]:
            raise InputError(f"{self.out} has no incident {unknown[0]}: it has {len(found)}.")
        return [found[number - 1] for number in sorted(set(wanted))]

    def undoing(self, which: str) -> Review:
        standing = in_force(self.every)
        own = [review.id for review in self.own(standing)]
        if which.lower() == LAST and own:
            which = own[-1]
        if which not in [review.id for review in standing]:
            raise InputError(
                f"There is no such review to undo. In force for {self.out}: {', '.join(own) or 'none'}."
            )
        return Review(self.names[0], undoes=which)

    def record(self, review: Review, scratch: Location) -> None:
        save_review(self.folders[0], review)
        every = [*self.every, review]
        listing = places.review_list(self.summary["reviews"]["folders"], self.own(every), every)
        documents.write_json(scratch / manifest.REVIEW_LIST, listing)
        (scratch / manifest.REVIEW_LIST).move(self.out / manifest.REVIEW_LIST)


def _summary(out: Location) -> Notes:
    if not (out / SUMMARY).exists():
        raise MissingDataError(f"{out} is not the output folder of a run: it has no {SUMMARY}.")
    try:
        summary = json.loads((out / SUMMARY).read())
    except ValueError:
        raise InputError(f"{out / SUMMARY} is damaged. Run that night again.") from None
    if "reviews" not in summary:
        raise InputError(
            f"{out} was written by an older prefect-outliers. Run that night again, then accept."
        )
    return summary
