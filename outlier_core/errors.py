"""The product's own errors. Messages name files, columns and settings, never cell values: they are logged."""


def printable(text: str, keep: str = "") -> str:
    """Line breaks and terminal escapes in a name or a cell are spelled out, not obeyed."""
    return "".join(
        letter if letter.isprintable() or letter in keep else repr(letter)[1:-1] for letter in text
    )


class OutlierError(Exception):
    """Base of every error that is not a fault of ours."""

    def __str__(self) -> str:
        return printable(super().__str__(), keep="\n")


class InputError(OutlierError, ValueError):
    """The data or the call is wrong (exit status 2)."""


class MissingDataError(InputError):
    """The input is not there, or holds no rows (exit status 2)."""


class ValidationFailedError(OutlierError):
    """The run finished and wrote its evidence, but the checks did not pass (exit status 1)."""
