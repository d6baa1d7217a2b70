"""The failures that `bb` explains. Each message gives the cause, and any remedy."""

from collections.abc import Iterator
from contextlib import contextmanager


class BanditError(Exception):
    """A job could not be done, for instance for want of memory or disk."""


class InputError(BanditError, ValueError):
    """What was asked for is not valid."""


class TooLargeError(InputError):
    """A schedule is past the limits of exact work."""


class BusyError(BanditError):
    """Another run is writing the same file."""


class DamagedFileError(BanditError):
    """A design file cannot be trusted."""


@contextmanager
def prefixed(subject: object) -> Iterator[None]:
    """Say what any bad input in the block is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error.__cause__


class PowerError(InputError):
    """No design was found with the power required."""

    def __init__(self, message: str, most: float = 0.0) -> None:
        super().__init__(message)
        self.most = most
