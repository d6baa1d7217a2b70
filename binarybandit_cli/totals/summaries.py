"""Tell a table's arms from its rows of sums or means."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ..text.tables import line_error

if TYPE_CHECKING:
    from .counts import Count

Rows = Mapping[int, "Count"]  # by line

_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
_SUM = re.compile(rf"{_TOTAL.pattern}|(sum|all|overall)?:?", re.IGNORECASE)
_WORD = (
    r"(sub)?tota(l|ls|le|les|al|ux)|sum|summary|overall|combined|mean|average|avg"
    r"|(ins)?gesamt\w*|summe|durchschnitt|mittelwert|somme|moyenne|suma|promedio"
)
_SUMMARY = re.compile(
    rf"^\W*({_WORD})\b|\b({_WORD})\W*$|^\W*all( (variant|variation|arm|group|version)s)?\W*$",
    re.IGNORECASE,
)
_CONTROL = re.compile(r"\bcontrol\b", re.IGNORECASE)


def _is_sum(line: int, rows: Rows, fewest: int = 0) -> bool:
    """Of two or more other rows with so many subjects, with or without other summaries."""
    others = [x for at, x in rows.items() if at != line and x.subjects >= fewest]
    plain = [x for x in others if not _SUMMARY.search(x.name or "")]
    return any(
        rows[line][1:] == (sum(x.successes for x in some), sum(x.subjects for x in some))
        for some in (others, plain)
        if len(some) > 1
    )


def _doubt(line: int, rows: Rows) -> str | None:
    """Why it may be no arm. A sum shows nothing unless two of its rows have subjects."""
    name = rows[line].name or ""
    if _is_sum(line, rows, 1) and not _CONTROL.search(name):
        return "is the sum of the others"
    return "is named like a total or a mean" if _SUMMARY.search(name) else None


def arms_among(rows: Rows, arms: int | None) -> Rows:
    """The number of `arms`, if it is given, settles the rows that are in doubt."""
    sums = [at for at, x in rows.items() if x.name is not None and _SUM.fullmatch(x.name)]
    rows = {at: x for at, x in rows.items() if not (at in sums and _is_sum(at, rows))}
    for line, (name, *_) in rows.items():
        if _TOTAL.fullmatch(name or ""):
            raise line_error(
                line,
                f"the row {name} is not the sum of the others. Is an arm missing? "
                "If not, delete this row, or rename it if it is an arm.",
            )
    doubts = {line: doubt for line in rows if (doubt := _doubt(line, rows))}
    if doubts and arms is None:
        line, name = min(doubts), rows[min(doubts)].name
        raise line_error(
            line,
            f"{f'the row {name!r}' if name else 'this row'} {doubts[line]}. If it is no arm, "
            f"delete it or give --arms {len(rows) - len(doubts)}. "
            f"If it is one, give --arms {len(rows)}.",
        )
    return rows if arms == len(rows) else {at: x for at, x in rows.items() if at not in doubts}
