"""How each kind of failure reads, in Prefect and on the command line. Standard library only."""

import copyreg
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from outlier_core.errors import InputError, MissingDataError, OutlierError, ValidationFailedError

# The first match counts: (kind, heading, exit status).
_KINDS = (
    (ValidationFailedError, "Validation failed", 1),
    (MissingDataError, "Missing data", 2),
    (InputError, "Bad input", 2),
    (OutlierError, "Service or storage failure", 3),
    (Exception, "Fault in prefect-outliers", 3),
)


class Fault(RuntimeError):
    """Stands in for an unexpected error, whose own message may quote the table."""


def explain(error: Exception) -> tuple[str, int]:
    """The message and the exit status."""
    heading, status = next((heading, status) for kind, heading, status in _KINDS if isinstance(error, kind))
    return f"{heading}: {error}", status


def without_values(error: Exception) -> Exception:
    """An error that Prefect may log and store: a library's message, even as a cause, can hold cell values."""
    kind = type(error) if isinstance(error, OutlierError) else Fault
    # Importing Dask has errors pickled with their context, and a flow may persist this one.
    copyreg.pickle(kind, kind.__reduce__)
    if isinstance(error, OutlierError):
        return kind(*error.args)
    frames = "".join(traceback.format_tb(error.__traceback__))
    return Fault(
        f"{type(error).__name__}. Its message is withheld, as it may quote the table; "
        f"running outside Prefect shows it.\n{frames}"
    )


@contextmanager
def withholding_values() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise without_values(error) from None
