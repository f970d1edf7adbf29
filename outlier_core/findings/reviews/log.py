"""Reviews in storage: a folder with one file for each, which is never changed or deleted.

A file appears whole or not at all, under a name of its own. Neither a kill nor a second writer can therefore
lose a review. Undoing one is another review.
"""

import json
import os
import uuid
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from outlier_core.errors import InputError
from outlier_core.sources.location import STORE_THREADS, Location

FORMAT = 1


@dataclass(frozen=True, repr=False)
class Review:
    """One act of accepting, or of undoing. It holds cell values."""

    output: str  # the folder whose findings were reviewed, relative to the folder of reviews
    note: str = ""
    incidents: list[dict[str, Any]] = field(default_factory=list)  # as in incidents.json
    rows: list[int] = field(default_factory=list)  # counting from 1
    keys: dict[str, list[str | None]] = field(default_factory=dict)  # key column -> its text in those rows
    columns: list[str] = field(default_factory=list)
    hashes: list[str] = field(default_factory=list)  # of those rows' values in `columns`
    undoes: str = ""  # another review's id
    id: str = field(default_factory=lambda: f"r{uuid.uuid4().hex[:10]}")
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="microseconds"))


def save_review(folder: Location, review: Review) -> None:
    """Safe to repeat."""
    content = json.dumps({"format": FORMAT, **vars(review)}).encode()
    partial = folder / f".{review.id}.partial"
    partial.write(content)
    if partial.is_local:
        with Path(partial.path).open("rb+") as file:
            os.fsync(file.fileno())  # or a power cut could leave the name without the content
    partial.move(folder / f"{review.time[:10]}-{review.id}.json")


def read_reviews(folders: Iterable[Location]) -> list[Review]:
    """Oldest first."""
    files = [
        folder / name
        for folder in folders
        if folder.is_folder()
        for name in folder.entries()
        if name.endswith(".json") and not name.startswith(".")
    ]
    with ThreadPoolExecutor(STORE_THREADS) as pool:
        return sorted(pool.map(_read, files), key=lambda review: review.time)


def in_force(reviews: list[Review]) -> list[Review]:
    undone = {review.undoes for review in reviews}
    return [review for review in reviews if not review.undoes and review.id not in undone]


def _read(file: Location) -> Review:
    content = file.read()
    try:
        stored = json.loads(content)
        if stored.pop("format") <= FORMAT:
            return Review(**stored)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            f"The review {file} is damaged. Restore it, or delete it and accept again."
        ) from None
    raise InputError(f"The review {file} was written by a newer prefect-outliers. Upgrade this one.")
