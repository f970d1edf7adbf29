"""The product's own errors. Messages name files, columns and settings, never cell values: they are logged."""


class OutlierError(Exception):
    """Base of every error that is not a fault of ours."""


class InputError(OutlierError, ValueError):
    """The data or the call is wrong (exit status 2)."""


class MissingDataError(InputError):
    """The input is not there, or holds no rows (exit status 2)."""


class ValidationFailedError(OutlierError):
    """The run finished and wrote its evidence, but the checks did not pass (exit status 1)."""
