"""The output folder: claim it, build its next content aside, and put that in place.

On a disk the folder is swapped by two renames. Where it cannot be renamed (an object store, a mount point,
the current directory), its files are replaced one by one: summary.json goes first and comes last.
Either way, the next run finishes or undoes what a kill interrupted.
"""

from __future__ import annotations

import errno
import os
import re
import shutil
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from outlier_core.errors import InputError
from outlier_core.run.outputs import manifest
from outlier_core.run.outputs.locks import DiskLock, Lease, Lock, wait_for
from outlier_core.sources.layouts import RUN_MARKER
from outlier_core.sources.listing import Pattern
from outlier_core.sources.location import STORE_THREADS, Location

SUMMARY = "summary.json"
WAIT_SECONDS = 3600.0
PUBLISH_SECONDS = 30.0

_REFUSALS = {errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST, errno.ENAMETOOLONG}
_STORE_REFUSAL = re.compile(r"ACCESS_DENIED|PERMISSION_DENIED|NO_SUCH_BUCKET|Bucket '[^']*' not found")


class OutputFolder:
    def __init__(self, out: Location) -> None:
        self.out = out
        self._beside = (
            out.is_local
            and not os.path.ismount(out.path)
            and (not out.exists() or os.access(out.parent.path, os.W_OK))
        )
        self._work = out.parent / f".{out.last}{manifest.WORK}" if self._beside else out / manifest.WORK
        lock_file = self._work.parent / f"{self._work.last}.lock"
        self._lock: Lock = DiskLock(lock_file) if out.is_local else Lease(self._work / "leases")
        self._claimed = False
        self._run = self._work / f"run-{uuid.uuid4().hex[:12]}"  # a killed run's Dask workers may still write
        self.draft = self._run / "draft"
        self.scratch = self._run / "scratch"

    def refuse_overlap(self, source: Pattern, files: list[str]) -> None:
        if source.overlaps(self.out, files):
            raise InputError(
                f"The input {source} lies in the output folder {self.out}, which a run replaces."
            )
        if source.reaches(self.out):
            raise InputError(
                f"The output folder {self.out} lies inside the input {source}, "
                "so the next run would read it as data. Write it somewhere else."
            )

    def claim(self, waiting: Callable[[], None]) -> bool:
        """Wait for any other run, and make sure that this one may and can write. Safe to repeat."""
        try:
            return self._claim(waiting)
        except OSError as error:
            if error.errno in _REFUSALS or _STORE_REFUSAL.search(str(error)):
                raise InputError(f"Cannot write to {self.out}: {error}") from error
            raise

    def _claim(self, waiting: Callable[[], None]) -> bool:
        if self.out.info().is_file:
            raise InputError(f"The output {self.out} is a file. Give a folder.")
        if self.out.is_local and self.out.exists() and not os.access(self.out.path, os.W_OK):
            raise InputError(f"Cannot write to {self.out}: permission is denied.")
        self._claimed = self._claimed or wait_for(self._lock, WAIT_SECONDS, waiting)
        if self._claimed:
            self._tidy()
            manifest.inventory(self.out)
            for folder in (self._run, self.draft):
                folder.make_folder()
                if self._beside and self.out.exists():
                    _copy_access(self.out, folder)
        return self._claimed

    def publish(self) -> None:
        """Safe to repeat."""
        if not self._lock.held():
            raise PermissionError(f"another run took over {self.out} while this one was stalled")
        if not (self._run / "ready").exists():
            _, bystanders = manifest.inventory(self.out)
            manifest.write(self.draft)
            if self._beside and not Path.cwd().is_relative_to(self.out.path) and self._swap(bystanders):
                return
            (self._run / "ready").write(b"")
        self._replace_files(self._run)

    def release(self) -> None:
        """Whatever cannot be cleared away now is left to the next run."""
        if not self._claimed:
            return
        with suppress(OSError):
            if self._lock.held():
                self._tidy()
                if self.out.is_local:
                    self._work.remove()
        with suppress(OSError):
            self._lock.release()

    def _swap(self, bystanders: list[str]) -> bool:
        for name in bystanders:
            (self.draft / name).write((self.out / name).read())
        if self.out.exists():
            try:
                self.out.move(self._run / "earlier")
            except OSError as error:
                # Part of a container's image; another's, in /tmp.
                if error.errno in (errno.EXDEV, errno.EPERM):
                    return False
                raise
        self.draft.move(self.out)
        return True

    def _replace_files(self, run: Location) -> None:
        draft = run / "draft"
        with ThreadPoolExecutor(STORE_THREADS) as pool:
            if (draft / RUN_MARKER).exists():
                earlier, _ = manifest.inventory(self.out)
                (self.out / SUMMARY).remove()
                list(pool.map(Location.remove, [self.out / name for name in earlier]))
                self._remove_empty_folders({name.split("/")[0] for name in earlier if "/" in name})
                (draft / RUN_MARKER).move(self.out / RUN_MARKER)
            names = [name for name in draft.files() if name != SUMMARY]
            list(pool.map(lambda name: (draft / name).move(self.out / name), names))
        if (draft / SUMMARY).exists():
            (draft / SUMMARY).move(self.out / SUMMARY)
        (run / "ready").remove()

    def _remove_empty_folders(self, names: set[str]) -> None:
        for name in names:
            if not (self.out / name).files():
                (self.out / name).remove()

    def _tidy(self) -> None:
        for name in self._work.entries():
            run = self._work / name
            if not name.startswith("run-"):
                continue
            if (run / "ready").exists():
                self._replace_files(run)
            elif (run / "earlier").exists() and (run / "draft").exists() and not self.out.exists():
                (run / "earlier").move(self.out)
            run.remove()


def await_publishing(out: Location) -> None:
    """Wait while a run is putting its files in `out`. One that was killed at it is given up on."""
    deadline = time.monotonic() + PUBLISH_SECONDS
    works = [out / manifest.WORK, *([out.parent / f".{out.last}{manifest.WORK}"] if out.is_local else [])]

    def is_publishing() -> bool:
        runs = [work / name for work in works if work.is_folder() for name in work.entries()]
        return any(
            (run / "ready").exists() or ((run / "earlier").exists() and not out.exists()) for run in runs
        )

    while is_publishing() and time.monotonic() < deadline:
        time.sleep(0.1)


def _copy_access(original: Location, to: Location) -> None:
    """A folder that was private, or shared with a group, stays so."""
    with suppress(PermissionError):
        shutil.chown(to.path, group=Path(original.path).stat().st_gid)
    shutil.copystat(original.path, to.path)
