"""Counts whose thousands are set apart. Alone, 1,000 or 1.000 might be 1, but a table may tell."""

import re
from collections.abc import Collection, Sequence

from ..errors import InputError
from ..text.statelist import parse_count

_GROUPED = re.compile(r"([1-9]\d{0,2})([,.'\s])\d{3}(\2\d{3})*")


def _is_plain(grouped: re.Match[str]) -> bool:
    """Whether its mark is no decimal point, whatever else is known."""
    return bool(grouped[3]) or grouped[2] != "." and not re.fullmatch(r"\d+,000", grouped[0])


def thousands_marks(pairs: Sequence[tuple[str, str]]) -> set[str]:
    """Those that some arm's successes and subjects show, and that no count has before decimals."""
    cells = [cell for pair in pairs for cell in pair]
    marks = {x[2] for x in map(_GROUPED.fullmatch, cells) if x and _is_plain(x)}
    for successes, subjects in pairs:
        least, grouped = re.match(r"\d+", successes), _GROUPED.fullmatch(subjects)
        if least and grouped and float(least[0]) > int(grouped[1]):
            marks.add(grouped[2])
    return marks - {x[1] for cell in cells if (x := re.fullmatch(r"\d+([,.])\d\d?", cell))}


def number(name: str, cell: str, marks: Collection[str]) -> int:
    if not (grouped := _GROUPED.fullmatch(text := cell.strip())):
        return parse_count(name, text)
    digits = re.sub(r"\D", "", text)
    if not (_is_plain(grouped) or grouped[2] in marks):
        raise InputError(
            f"{name} is {text}, which could mean {float(text.replace(',', '.')):g} or {digits}. "
            "Write the counts as plain digits: in a spreadsheet, give them the format General."
        )
    return int(digits)
