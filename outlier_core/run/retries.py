"""Only reading and writing are tried again: a fit that failed would fail the same way."""

import errno
import time
from collections.abc import Callable
from typing import TypeVar

from outlier_core.errors import OutlierError

T = TypeVar("T")

PAUSES = (1.0, 4.0)  # seconds before the second and the third try
_LASTING = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EPERM}


class StorageError(OutlierError):
    """A disk, an object store or a cluster failed; neither the data nor we are at fault (exit status 3)."""


def retrying(what: str, action: Callable[[], T]) -> T:
    """Do `action`, which must be safe to repeat. `what` completes "Could not ..."."""
    pauses = iter(PAUSES)
    while True:
        try:
            return action()
        except OSError as error:
            pause = next(pauses, None)
            if pause is None or error.errno in _LASTING:
                raise StorageError(f"Could not {what}: {error}") from error
            time.sleep(pause)
