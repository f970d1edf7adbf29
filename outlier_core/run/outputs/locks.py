"""One run at a time in an output folder."""

import os
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from random import SystemRandom
from typing import Protocol

from filelock import FileLock, Timeout

from outlier_core.sources.location import Location

LEASE_SECONDS = 60.0


class Lock(Protocol):
    def acquire(self) -> bool:
        """Try once."""

    def held(self) -> bool: ...

    def release(self) -> None: ...


def wait_for(lock: Lock, seconds: float, waiting: Callable[[], None]) -> bool:
    deadline, pause = time.monotonic() + seconds, 0.1
    while not lock.acquire():
        if time.monotonic() > deadline:
            return False
        waiting()
        time.sleep(pause * SystemRandom().uniform(0.5, 1.5))  # or two rivals would collide every time
        pause = min(2 * pause, 2.0)
    return True


class DiskLock:
    """The operating system lets go of it when a run is killed."""

    def __init__(self, file: Location) -> None:
        self._path = Path(file.path)
        self._lock = FileLock(self._path, blocking=False, thread_local=False)

    def acquire(self) -> bool:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a") as file, suppress(Timeout):
            self._lock.acquire()
            if os.fstat(file.fileno()).st_nlink == 0:  # its last holder deleted it meanwhile
                self._lock.release()
        return self.held()

    def held(self) -> bool:
        return self._lock.is_locked

    def release(self) -> None:
        if self.held():
            with suppress(OSError):
                self._path.unlink()
            self._lock.release()


class Lease:
    """For object stores, which have no locks but list every finished write.

    A run puts down a file of its own and then looks for others: of two rivals, the later sees the earlier.
    A killed run's file stops being renewed, and is cleared away once it is LEASE_SECONDS old.
    """

    def __init__(self, folder: Location) -> None:
        self._folder = folder
        self._own = folder / uuid.uuid4().hex
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def acquire(self) -> bool:
        self._own.write(b"")
        leases = self._folder.files()
        own = leases.pop(self._own.last, None)
        # Both times are the store's, so the clocks of the machines do not matter.
        if own is None or any(
            own.mtime_ns - other.mtime_ns < LEASE_SECONDS * 1e9 for other in leases.values()
        ):
            self._own.remove()
            return False
        for name in leases:
            (self._folder / name).remove()
        self._renewer.start()
        return True

    def held(self) -> bool:
        return self._own.exists()

    def release(self) -> None:
        self._released.set()
        if self._renewer.is_alive():
            self._renewer.join()
        self._own.remove()

    def _renew(self) -> None:
        while not self._released.wait(LEASE_SECONDS / 6):
            with suppress(OSError):
                if not self._own.exists():
                    return
                self._own.write(b"")
