"""The steps that an unfinished run got through, so that the next one need not repeat them.

An entry holds sampled cell values. Only its owner can read it, and it goes when the run ends in any way
that a rerun would not mend.
"""

from __future__ import annotations

import hashlib
import os
import pickle
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import NamedTemporaryFile

from outlier_core.models.pipeline import AnyState
from outlier_core.settings import Settings
from outlier_core.sources.source import Source

MOST_ENTRIES, MOST_BYTES, MOST_SECONDS = 16, 2 << 30, 7 * 86400
# A large state is saved only once the work since the last save has outlasted a slow write of it.
_SMALL_BYTES, _BYTES_A_SECOND = 1 << 20, 100e6


def cache_home() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    return Path(home) / "prefect-outliers"


class Cache:
    """A cache that cannot be read or written costs time, and never the run."""

    def __init__(self, source: Source, settings: Settings) -> None:
        identity = (version("prefect-outliers"), source.pattern.base.path, source.fingerprint, source.stamps)
        self._key = hashlib.sha256(repr((identity, settings)).encode()).hexdigest()
        self._worth_saving_at = 0.0
        self._folder = cache_home() / "steps"
        self._file = self._folder / f"{self._key}.pickle"

    def depend_on(self, history: str) -> None:
        """What was learned with other earlier nights is of no use."""
        self._file = self._folder / f"{hashlib.sha256((self._key + history).encode()).hexdigest()}.pickle"

    def load(self) -> tuple[list[str], AnyState | None]:
        """The names of the finished steps, and what the last of them gave."""
        try:
            self._open_folder()
            self._prune()
            with self._file.open("rb") as file:
                finished, state = pickle.load(file)
        except Exception:  # a damaged pickle can raise anything
            return [], None
        return finished, state

    def save(self, finished: list[str], state: AnyState) -> None:
        if time.monotonic() < self._worth_saving_at:
            return
        with suppress(OSError):
            self._open_folder()
            with NamedTemporaryFile(dir=self._folder, delete=False) as file:  # mode 600
                try:
                    pickle.dump((finished, state), file, pickle.HIGHEST_PROTOCOL)
                    self._worth_saving_at = time.monotonic() + (file.tell() - _SMALL_BYTES) / _BYTES_A_SECOND
                    file.close()
                    Path(file.name).replace(self._file)
                finally:
                    Path(file.name).unlink(missing_ok=True)
            self._prune()

    def forget(self) -> None:
        with suppress(OSError):
            self._file.unlink()

    def _open_folder(self) -> None:
        """Unpickling runs code, so nobody else may be able to write here."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = self._folder.stat()
        if os.name == "posix" and (status.st_uid != os.geteuid() or status.st_mode & 0o077):
            raise PermissionError(f"{self._folder} is not private")

    def _prune(self) -> None:
        entries = sorted(
            ((file.stat(), file) for file in self._folder.iterdir()), key=lambda e: -e[0].st_mtime
        )
        total = 0
        for count, (status, file) in enumerate(entries, 1):
            total += status.st_size
            if count > MOST_ENTRIES or total > MOST_BYTES or time.time() - status.st_mtime > MOST_SECONDS:
                file.unlink(missing_ok=True)
