"""Subjects' ids, and the ways in which one id can turn into another on its way through a file."""

import re
import unicodedata

from ..errors import InputError
from ..text.tables import NOT_UTF8, undecoded

_NOISE = re.compile(
    r"""^['"=]+ | ['"]+$  # that keep a cell as text, as in our own CSV
    | [\x00-\x1f\xad\u200b-\u200f\u202a-\u202e\u2060\ufeff]  # invisible
    | (?<=\d),(?=\d{3}\b) | (?<![\d,])0+(?=\d) | (?<=\d)\.0+$  # in numbers""",
    re.VERBOSE,
)
_DASHES = dict.fromkeys(map(ord, "‐‑‒–—−"), "-")
_SCIENTIFIC = re.compile(r"\d(\.\d+)?e\+0?\d")  # as R writes 100000
_SPOILT = re.compile(
    r"""\d([.,]\d+)?e\+[1-9]\d | \#(ref!|n/a|value!|name\?|\#+)
    | \d\d?-(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)""",
    re.VERBOSE | re.IGNORECASE,
)


def canonical(text: str) -> str:
    """An id as its draw sees it."""
    return unicodedata.normalize("NFC", text.strip().casefold())


def spelling(text: str) -> str:
    """Ids with the same spelling are one subject's."""
    if undecoded(text):
        raise InputError(f"The id {text[:40]!a} {NOT_UTF8}")
    if _SPOILT.fullmatch(text):
        raise InputError(
            f"The id {text} has been rewritten by a spreadsheet. Save the ids as text."
        )
    return unicodedata.normalize("NFC", text)


def likeness(text: str) -> str:
    """Ids that are alike, but spelled differently, may or may not be one subject's."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_DASHES)
    text = _NOISE.sub("", text.casefold())
    return f"{float(text):.10g}" if _SCIENTIFIC.fullmatch(text) else text


def ambiguous(name: str, other: str, line: int) -> InputError:
    where = f"on line {line}" if line else "in the journal"
    return InputError(
        f"The id {name!r} is ambiguous: it differs from {other!r}, {where}, only by leading "
        "zeros, letter case or a stray mark. If they are one subject, spell both as that subject "
        "was allocated. If not, give the new subject another id."
    )


def checked_id(subject: object) -> str:
    """The id of a subject to allocate, which must come back unchanged from the log."""
    if not isinstance(subject, str) or not subject.strip():
        raise InputError(f"A subject's id must be text that is not empty, not {subject!r}.")
    if not (name := spelling(subject.strip())).isprintable():
        raise InputError(f"The id {name!a} has a character that cannot be seen. Type it again.")
    return name
