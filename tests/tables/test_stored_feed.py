"""The outputs of a feed that an earlier release checked must still serve as its history and its reviews.

To add a format's fixture, run this file: `PYTHONPATH=tests python tests/tables/test_stored_feed.py NAME`.
Never rewrite one.
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq
import pytest
from tables.feeds import day, orders

from outlier_core import job
from outlier_core.run.request import build_request
from outlier_core.run.reviews.accept import accept
from outlier_core.run.reviews.request import Acceptance

SAVED = Path(__file__).with_name("saved")
CHANGED = 7  # the night from which York's prices are in pence


def check(folder, number, york):
    """The source is overwritten each night, so the outputs are all the history that there is."""
    pq.write_table(orders(number, york=york), folder / "tonight.parquet")
    options = {"source": folder / "tonight.parquet", "out": folder / "{date}", "date": day(number)}
    return job.run(build_request(options)).summary


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.zip")), ids=lambda path: path.stem)
@pytest.mark.parametrize(("york", "verdict"), [(100, "passed"), (10_000, "failed")])
def test_the_next_night_knows_the_stored_nights_and_what_was_accepted(path, york, verdict, tmp_path):
    shutil.unpack_archive(path, tmp_path)
    summary = check(tmp_path, CHANGED + 1, york)
    assert (summary["history"]["nights"], summary["history"]["notes"]) == (CHANGED + 1, [])
    assert (summary["reviews"]["accepted_incidents"], summary["verdict"]) == (1, verdict)


def store(name):
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for number in range(CHANGED + 1):
            check(folder, number, york=100 if number == CHANGED else 1)
        accept(Acceptance(str(folder / str(day(CHANGED))), incidents="all"))
        for file in folder.rglob("*"):  # the others are not read by a later night, and name this folder
            if file.is_file() and file.parent.name not in ("history", "_reviews"):
                file.unlink()
        shutil.make_archive(str(SAVED / name), "zip", folder)


if __name__ == "__main__":
    store(sys.argv[1])
