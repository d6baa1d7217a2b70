"""A log's dates and times, in ISO 8601."""

import re
from contextlib import suppress
from datetime import datetime, time
from typing import NamedTuple

from ..errors import InputError

_ISO = re.compile(r"(?:\d{4}-\d\d-\d\d|\d{8})([T ]\d.*)?")


class When(NamedTuple):
    """A time, or for a date the whole day."""

    first: datetime
    last: datetime

    @property
    def zoned(self) -> bool:
        return self.first.tzinfo is not None

    @property
    def is_day(self) -> bool:
        return self.first != self.last


def when(cell: str) -> When:
    with suppress(ValueError):
        if match := _ISO.fullmatch(cell.upper()):
            first = datetime.fromisoformat(match[0])
            return When(first, first if match[1] else datetime.combine(first, time.max))
    raise InputError(
        f"the date {cell[:40]!a} is not in ISO 8601. Write it as 2027-01-31, or with a time as "
        "2027-01-31T14:05, year first."
    )
