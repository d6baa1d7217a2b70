"""A subject's random number, which only the holder of a secret key can find or predict."""

import hmac
import os

from ..errors import InputError
from ..runtime.files import PathLike
from .ids import canonical

SHORTEST, LONGEST = 16, 4096


def read_key(key: PathLike | bytes, log: PathLike) -> bytes:
    """The key itself or a file's content, without the blanks around it."""
    if isinstance(key, str | os.PathLike):
        try:
            if os.path.exists(log) and os.path.samefile(key, log):
                raise InputError("The log cannot be its own key. Give the key's file.")
            with open(key, "rb") as file:
                key = file.read(2 * LONGEST)
        except OSError as error:  # its name is left out, in case the key itself was given
            raise InputError(
                f"Cannot read the key file from {os.getcwd()}: {error.strerror}."
            ) from None
    elif not isinstance(key, bytes | bytearray | memoryview):
        raise InputError(f"A key is a file's name or bytes, not {type(key).__name__}.")
    key = bytes(key).strip()
    if not SHORTEST <= len(key) <= LONGEST:
        raise InputError(
            f"A key must have from {SHORTEST} to {LONGEST} bytes. "
            "Make one with: (umask 077; openssl rand -hex 32 > trial.key)"
        )
    return key


def draw_for(key: bytes, subject: str) -> float:
    """Uniform from 0 up to 1."""
    digest = hmac.digest(key, canonical(subject).encode(), "sha256")
    return (int.from_bytes(digest[:8]) >> 11) / 2**53
